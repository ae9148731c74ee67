import jax
import numpy as np
import optax
import pytest

from gw_jax.answers.batches import SPARE, plan_epoch, width_ladder
from gw_jax.answers.fitting import Examples, initial_oracle, oracle_step
from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import OracleNetwork
from gw_jax.settings.answers import Oracle
from gw_jax.training.loop import TrainState, dispatch


def asked(rng, distinct, count, words=20):
    """Questions of any length, of which a few are asked far more often than the others."""
    lengths = rng.integers(1, words + 1, size=(distinct, 1))
    tokens = rng.integers(1, 9, size=(distinct, words)) * (np.arange(words) < lengths)
    return tokens.astype(np.int32), (distinct * rng.random(count) ** 3).astype(np.int32)


@pytest.mark.parametrize(
    ("distinct", "batch", "places"), [(90, 10, 1), (90, 128, 2), (90, 512, 4), (10**5, 512, 1)]
)
def test_an_epoch_covers_every_example_and_cuts_no_word(distinct, batch, places):
    rng = np.random.default_rng(0)
    tokens, questions = asked(rng, distinct, 2003)
    ladder = width_ladder(OracleNetwork.widths, 20)
    batches, steps, _ = plan_epoch(tokens, questions, batch, ladder, rng)
    real, widths = batches != SPARE, np.array(ladder)[steps]
    assert batches.shape[::2] == (-(-2003 // batch), places)
    assert set(batches[real]) == set(range(2003)) and real.sum() < 2003 + len(batches) * places
    assert (questions[batches] == questions[batches[..., :1]])[real].all()
    lengths = np.count_nonzero(tokens, axis=1)[questions[batches[..., 0]]]
    assert (lengths.max(axis=1) <= widths).all() and min(widths) < 20


@jax.default_matmul_precision("highest")
def test_sharing_a_questions_encoding_gives_the_plain_loss_and_gradient():
    rng, count = np.random.default_rng(1), 200
    objects = Objects(
        rng.integers(9, size=count),
        rng.random((count, 8), "f4"),
        np.zeros((count, 6, 2), int),
        np.zeros((count, 10)),
    )
    examples = Examples(*asked(rng, 30, count, words=5), objects, rng.integers(3, size=count))
    network = OracleNetwork(9, Oracle(batch=256, embedding=3, lstm=4, category=3, hidden=5))
    params = initial_oracle(network, examples, np.uint32(0))

    def plain(params):
        predict = jax.vmap(lambda *pair: network.apply({"params": params}, *pair, training=True))
        logits = predict(examples.tokens[examples.questions], objects)
        return optax.softmax_cross_entropy_with_integer_labels(logits, examples.answers).mean()

    loss, gradient = jax.jit(jax.value_and_grad(plain))(params)
    epoch = plan_epoch(*examples[:2], 256, (5,), rng)
    assert (epoch.batches == SPARE).any()
    state = TrainState.of(params)
    _, [record] = dispatch(oracle_step, (network, 1, 7), (examples, epoch), state, 0, 1)
    expected = {"loss": loss, "gradient_norm": optax.tree.norm(gradient)}
    assert record == pytest.approx(jax.tree.map(float, expected), rel=1e-4)
