import itertools
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import struct

import gw_jax as gw
from gw_jax.agents.blind import BlindNetwork
from gw_jax.agents.planning import plan_tree
from gw_jax.agents.policy import Policy
from gw_jax.agents.sighted import SightedNetwork, question_scores
from gw_jax.settings.config import Dagger, Reinforce
from gw_jax.training.dagger import train_dagger
from gw_jax.training.episodes import Shape, shapes_for
from gw_jax.training.reinforce import scene_loss, train_reinforce

KEY = jax.random.key(0)


@struct.dataclass
class Lookup:
    """Logits for the start (row 0) and after each (question, answer)."""

    table: object
    sees = gw.Observation

    def init(self, view):
        return jnp.int32(0)

    def logits(self, row):
        return self.table[row]

    def observe(self, row, question, answer):
        return 1 + 3 * question + answer


@pytest.mark.parametrize(("anytime", "padded_to"), [(False, 2), (True, 2), (False, 3), (True, 3)])
def test_reinforce_estimates_the_enumerated_gradient(random_tables, anytime, padded_to):
    tables = random_tables([4], questions=3, seed=3)
    probs = np.asarray(tables.model.probs, np.float64)

    def expected_reward(table):
        total = 0
        for target, first, second in itertools.product(range(4), range(3), range(3)):
            answers = probs[target].argmax(axis=0)[[first, second]]
            beliefs = np.cumprod(probs[:, answers, [first, second]], axis=1)
            won = beliefs.argmax(axis=0) == target
            policy = jax.nn.softmax(table)
            chance = policy[0, first] * policy[1 + 3 * first + answers[0], second] / 4
            total += chance * float(won.mean() if anytime else won[-1])
        return total

    def loss(table):
        shape = Shape(padded_to, 4, 1)
        settings = Reinforce(targets=4, entropy=0.0, anytime=anytime)
        one = partial(scene_loss, Lookup(table), tables, rounds=2, settings=settings, shape=shape)
        return jax.vmap(one)(jax.random.split(KEY, 100_000))["loss"].mean()

    table = jax.random.normal(KEY, (10, 3))
    exact = jax.grad(expected_reward)(table)
    assert np.abs(exact).max() > 0.01
    np.testing.assert_allclose(-jax.jit(jax.grad(loss))(table), exact, atol=1e-3)


@pytest.fixture(scope="module")
def tables():
    """Of twelve questions, only 3, 7 and 9 tell eight objects apart."""
    yes = np.full((8, 12), 0.9)
    yes[:, [3, 7, 9]] = 0.05 + 0.9 * ((np.arange(8)[:, None] >> np.arange(3)) & 1)
    return gw.Tables.of(np.stack([yes, 1 - yes, 0 * yes], axis=1))


def success(questioner, tables):
    targets = np.arange(256) % 8
    return (
        gw.play_games(questioner, tables, 0 * targets, targets, 3, choose=gw.sample)
        .success[:, -1]
        .mean()
    )


DAGGER = Dagger(
    rounds=3, iterations=3, scenes=16, steps=30, batch=8, learning_rate=0.02, unroll=False
)


def test_dagger_improves_a_small_policy(tables):
    policy = Policy.untrained(BlindNetwork(12, 16), tables, KEY)
    taught = train_dagger(policy, gw.InformationGainExpert(), tables, DAGGER)
    assert success(policy, tables) < 0.4 and success(taught, tables) > 0.9


def test_reinforce_improves_a_small_policy(tables):
    policy = gw.NoRepeats(Policy.untrained(BlindNetwork(12, 16), tables, KEY))
    trained = train_reinforce(policy, tables, 3, Reinforce(batch=8, steps=150, learning_rate=0.01))
    assert success(policy, tables) < 0.4 and success(trained, tables) > 0.9


@pytest.mark.slow
def test_setting_huge_scenes_apart_changes_no_weight_and_no_tree(random_tables, monkeypatch):
    tables, dagger = random_tables([3, 4, 30, 5]), replace(DAGGER, iterations=1, steps=2, rounds=2)

    def trained():
        expert, sgd = gw.InformationGainExpert(), optax.sgd(1.0)
        taught = train_dagger(Lookup(jnp.zeros((37, 12))), expert, tables, dagger, optimiser=sgd)
        settings = Reinforce(batch=8, steps=2, unroll=False)
        return train_reinforce(taught, tables, 2, settings, optimiser=sgd), plan_tree(tables, 3)

    assert [shape.size for shape in shapes_for(tables, 2, 8, None)] == [5, 30]
    apart = trained()
    monkeypatch.setattr("gw_jax.core.sizes.USUAL_SIZE", 30)
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-6), apart, trained())


def test_the_sighted_policy_starts_as_ige(random_tables):
    tables = random_tables([7])
    sighted = Policy.untrained(SightedNetwork(12, 8), tables, KEY)
    games = tables, [0] * 7, np.arange(7), 2
    np.testing.assert_array_equal(
        gw.play_games(sighted, *games).questions,
        gw.play_games(gw.InformationGainExpert(), *games).questions,
    )


def test_the_hit_score_holds_once_the_belief_is_sharp(random_tables):
    model = random_tables([6]).scene(0, 6).model
    belief = np.array([0.995, 0.004, 0.001, 0, 0, 0])
    joint = belief[:, None, None] * np.asarray(model.probs, np.float64)
    hit = (joint**2 / joint.sum(axis=0)).sum(axis=(0, 1)) - belief @ belief
    scores = question_scores(jnp.asarray(belief, jnp.float32), model)
    np.testing.assert_allclose(scores[1], hit / (hit.max() + 1e-4), atol=1e-3)


class Recorder:
    def begin(self, state, steps):
        self.buffers = []
        return state

    def record(self, step, metrics):
        pass

    def pause(self, step, state):
        self.buffers.append(jax.tree.map(np.array, state.extra))


def test_dagger_keeps_every_iteration_and_hands_over_to_the_learner(tables):
    policy, recorder = Policy.untrained(BlindNetwork(12, 16), tables, KEY), Recorder()
    settings = replace(DAGGER, iterations=2, steps=10, expert_decay=0.0, learning_rate=1e-9)
    train_dagger(policy, gw.InformationGainExpert(), tables, settings, monitor=recorder)
    first, *_, second = recorder.buffers
    np.testing.assert_array_equal(second.labels[:16], first.labels[:16])
    np.testing.assert_array_equal(second.questions[:16], second.labels[:16])
    assert (second.questions[16:] == second.labels[16:]).mean() < 0.3
    assert set(np.unique(second.labels)) == {3, 7, 9}


def test_dagger_learns_from_later_iterations_too(tables):
    """Only the learner's own games reach the states after a question that tells nothing."""
    settings = replace(DAGGER, iterations=2, steps=5, expert_decay=0.0, learning_rate=1e-3)
    taught = train_dagger(Lookup(jnp.zeros((37, 12))), gw.InformationGainExpert(), tables, settings)
    assert taught.table[1 + 3 * 5].argmax() in (3, 7, 9)


def test_the_entropy_bonus_rewards_variety(tables):
    def loss(weight):
        settings, policy = Reinforce(entropy=weight), Lookup(jnp.zeros((37, 12)))
        return jax.jit(partial(scene_loss, settings=settings, shape=Shape(2, 8, 1)))(
            policy, tables, KEY, 2
        )["loss"]

    assert loss(0.5) - loss(0.0) == pytest.approx(-0.5 * np.log(12), abs=1e-4)


def test_the_blind_policy_heeds_the_image_and_the_answer(random_tables):
    tables = random_tables([4, 4])
    policy = Policy.untrained(BlindNetwork(12, 8), tables, KEY)
    policy.params["image"]["kernel"] = jax.random.normal(KEY, (4, 8))

    def logits(scene, answer):
        start = policy.init(gw.Observation(tables.features[scene]))
        return policy.logits(policy.observe(start, jnp.int32(2), jnp.int32(answer)))

    assert not np.allclose(logits(0, 0), logits(1, 0)) and not np.allclose(
        logits(0, 0), logits(0, 1)
    )


def test_a_forbidden_question_does_not_stop_reinforce(tables):
    start = jnp.zeros((37, 12)).at[:, 0].set(-jnp.inf)
    trained = train_reinforce(Lookup(start), tables, 2, Reinforce(batch=2, steps=2)).table
    assert np.isfinite(trained[:, 1:]).all() and trained[:, 1:].any()


def test_a_loss_that_is_not_finite_stops_the_run(tables):
    broken = Lookup(jnp.full((37, 12), jnp.nan))
    with pytest.raises(gw.InputError, match="stopped being finite"):
        train_reinforce(broken, tables, 2, Reinforce(batch=2, steps=2))
    sound = Lookup(jnp.zeros((37, 12)))
    with pytest.raises(gw.InputError, match="NaN in the logits"):
        train_dagger(sound, broken, tables, replace(DAGGER, iterations=1, steps=1))
