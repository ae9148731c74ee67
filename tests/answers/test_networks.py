from dataclasses import replace
from functools import reduce

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

from gw_jax.answers.calibration import likeliest_calibration
from gw_jax.answers.fitting import Examples
from gw_jax.answers.geometry import Objects
from gw_jax.answers.models import VOCABULARY, answer_network, members, predictor, reader
from gw_jax.answers.predict import Predictor
from gw_jax.answers.stages import oracles_answers
from gw_jax.experiment.store import RunStore
from gw_jax.training.epochs import Best, better_of
from gw_jax.training.layers import look_up, lstm_update


@jax.default_matmul_precision("highest")
def test_the_lstm_is_flaxs_with_a_forget_bias_of_one():
    cell, hidden, x = jax.random.normal(jax.random.key(0), (3, 4))
    reference = nn.LSTMCell(4)
    params = reference.init(jax.random.key(1), (cell, hidden), x)["params"]
    gates = [x @ params[f"i{g}"]["kernel"] + hidden @ params[f"h{g}"]["kernel"] for g in "ifgo"]
    params["hf"]["bias"] += 1
    expected = reference.apply({"params": params}, (cell, hidden), x)[0]
    np.testing.assert_allclose(lstm_update(jnp.concatenate(gates), cell), expected, atol=1e-6)


@jax.default_matmul_precision("highest")
def test_rows_that_are_looked_up_twice_get_both_gradients(each_tuning):
    table, weights = jax.random.normal(jax.random.key(0), (2, 5, 3))
    rows, expected = jnp.array([4, 1, 4, 4, 0]), np.zeros((5, 3))
    np.add.at(expected, np.asarray(rows), np.asarray(weights))
    found, pull = jax.vjp(lambda t: jax.vmap(lambda row: look_up(t, row, "float32"))(rows), table)
    np.testing.assert_array_equal(found, table[rows])
    np.testing.assert_allclose(pull(weights)[0], expected, atol=1e-6)


@pytest.mark.parametrize("setting", ["trueA", "people"])
def test_a_table_holds_what_the_network_says_of_each_pair(tiny_run, setting):
    bank, objects = tiny_run.bank("paper"), Objects.of(tiny_run.split().games.scenes)
    network, params = (
        answer_network(tiny_run.store, setting),
        tiny_run.store.arrays(f"oracle-{setting}"),
    )
    table = np.asarray(predictor(tiny_run.store, setting, bank).model(objects).probs)
    rows, columns = np.arange(40) * 3, np.arange(40) % len(bank)
    tokens = np.pad(reader(tiny_run.store, setting).encode(bank), ((0, 0), (0, 3)))
    pairs = Predictor.of(network, [params], tokens).log_probs(columns, objects.take(rows))
    np.testing.assert_allclose(table[rows, :, columns], np.exp(pairs), atol=1e-5)
    if setting == "people":  # its training leaves pieces out
        network = network.clone(sizes=replace(network.sizes, dropout=0.0))
    item = jax.tree.map(jnp.asarray, objects.take(0))
    with jax.default_matmul_precision("highest"):  # as training is not
        padded = network.apply({"params": params}, jnp.asarray(tokens[0]), item, training=True)
    np.testing.assert_allclose(jax.nn.log_softmax(padded), pairs[0], atol=1e-5)


def test_depa_is_taught_by_draws_when_the_oracle_samples(tiny_run, tiny_config):
    examples = Examples.of(
        tiny_run.split().games, tiny_run.store.read(VOCABULARY), successful_only=False
    )
    oracle = answer_network(tiny_run.store, "trueA"), members(tiny_run.store, "trueA")
    probs = np.exp(examples.log_probs(*oracle))
    np.testing.assert_array_equal(
        oracles_answers(tiny_run.store, examples, "a").answers, probs.argmax(1)
    )
    config = replace(tiny_config, answers="sampled")
    sampling = RunStore(tiny_run.folder, replace(tiny_run.manifest, config=config))
    drawn = np.asarray(oracles_answers(sampling, examples, "a").answers)
    assert np.mean(drawn == probs.argmax(1)) == pytest.approx(probs.max(1).mean(), abs=0.04)
    assert np.mean(drawn == probs.argmax(1)) < 0.9


def test_the_epoch_with_the_least_validation_loss_is_kept():
    epochs = [Best(np.float32(loss), np.int32(n)) for n, loss in enumerate([0.5, 0.3, 0.4])]
    assert reduce(lambda old, new: better_of(new, old), epochs).params == 1


def test_calibration_recovers_the_scale_and_floor_that_made_the_answers():
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((20_000, 3))
    truth = 0.9 * softmax(4 * logits, axis=1) + 0.1 / 3
    answers = (truth.cumsum(axis=1) < rng.random((20_000, 1))).sum(axis=1)
    assert likeliest_calibration(softmax(logits, axis=1), answers) == pytest.approx(
        (4, 0.1), rel=0.2
    )
    exact = likeliest_calibration(softmax(logits, axis=1), logits.argmax(axis=1))
    assert exact.scale > 1000 and exact.floor == 0
