from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import gw_jax as gw
from gw_jax.bench.stepping import by_questioner

COUNTS = [3, 7, 1, 5]


@pytest.fixture(scope="module")
def tables(random_tables):
    return random_tables(COUNTS)


@jax.jit
def stepped(env, actions):
    """For actions [games, steps]: the first states, and all that each step gave."""

    def one(key, actions):
        def step(state, move):
            given = env.step(move[0], state, move[1])
            return given[1], given

        first = env.reset(key)[1]
        return first, jax.lax.scan(step, first, (jax.random.split(key, len(actions)), actions))[1]

    return jax.vmap(one)(jax.random.split(jax.random.key(0), len(actions)), actions)


def test_it_plays_the_rollouts_games(tables):
    expert = gw.NoRepeats(gw.InformationGainExpert())
    scenes, targets, played = by_questioner(gw.Env(tables, 3, gw.Scene, False), expert, 200)
    rolled = gw.play_games(expert, tables, scenes, targets, 3)
    assert len(set(zip(scenes.tolist(), targets.tolist(), strict=True))) == sum(COUNTS)
    informative = np.array(COUNTS)[scenes] > 1  # with one object, every gain is rounding noise
    for ours, theirs in zip(played, rolled, strict=True):
        np.testing.assert_array_equal(ours[informative], theirs[informative])


def test_a_game_ends_in_its_reward_and_a_fresh_one(tables):
    actions = np.random.default_rng(0).integers(12, size=(2000, 4))
    first, (seen, state, reward, done, info) = stepped(gw.Env(tables, 2, gw.Scene), actions)
    assert (done == np.array([[False, True, False, True]])).all() and not reward[:, ::2].any()
    beliefs = gw.posteriors(tables, first.scene, actions[:, :2], info["answer"][:, :2])
    np.testing.assert_allclose(seen.posterior[:, 0], beliefs[:, 0], atol=1e-6)
    np.testing.assert_array_equal(reward[:, 1], beliefs[:, 1].argmax(axis=1) == first.target)
    assert (seen.questions[:, 0] == np.stack([actions[:, 0], -np.ones(2000)], axis=1)).all()

    assert (seen.answers[:, 1] == -1).all() and not seen.turn[:, 1].any()
    present = seen.view.present[:, 1]
    np.testing.assert_allclose(seen.posterior[:, 1], present / present.sum(1, keepdims=True), 1e-6)
    drawn = np.bincount(np.asarray(tables.first)[state.scene[:, 1]] + state.target[:, 1])
    assert stats.chisquare(drawn, np.repeat(500 / np.array(COUNTS), COUNTS)).pvalue > 1e-3


def test_sampled_answers_follow_their_table():
    probs = np.array([[[0.6], [0.3], [0.1]]])
    env = gw.Env(gw.Tables.of(probs, answerer=gw.SampledAnswers(probs)), 2)
    answers = stepped(env, np.zeros((1000, 2), int))[1][4]["answer"]
    pairs = np.bincount(3 * answers[:, 0] + answers[:, 1])
    assert stats.chisquare(pairs, 1000 * np.outer(probs, probs).ravel()).pvalue > 1e-3


def test_a_blind_observation_has_no_object_and_an_illegal_action_tells_nothing(tables):
    first, (seen, state, _, _, info) = stepped(
        gw.Env(tables, 5, repeats=False), np.tile([4, 4, 12, -1], (20, 1))
    )
    assert type(seen.view) is gw.Observation and seen.posterior is None
    np.testing.assert_array_equal(seen.view.features[:, 0], tables.features[first.scene])
    assert (seen.action_mask == (np.arange(12) != 4)[None, None]).all()
    assert (info["answer"][:, 0] >= 0).all() and (info["answer"][:, 1:] == -1).all()
    np.testing.assert_array_equal(state.log_weights[:, 0], state.log_weights[:, 3])


def test_its_methods_can_be_transformed_as_they_are(tables):
    env, keys = gw.Env(tables, 1), jax.random.split(jax.random.key(0), 3)
    _, state = jax.jit(jax.vmap(env.reset))(keys)
    assert jax.jit(jax.vmap(env.step))(keys, state, jnp.arange(3))[3].all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [((0,), "at least one"), ((13, gw.Scene, False), "must repeat"), ((1, dict), "sees must")],
)
def test_bad_settings_are_refused(tables, settings, message):
    with pytest.raises(gw.InputError, match=message):
        gw.Env(tables, *settings)


def test_dialogues_that_do_not_fit_the_tables_are_refused(tables):
    beliefs = partial(gw.posteriors, tables)
    for dialogue, message in (
        (([4], [[0]], [[0]]), "scenes must be from 0 to 3"),
        (([0], [[12]], [[0]]), "questions must be from 0 to 11"),
        (([0], [[0]], [[-1]]), "answers must be from 0 to 2"),
        (([0], [0], [0]), "games, rounds"),
        (([0, 1], [[0]], [[0]]), "each of 1 games"),
    ):
        with pytest.raises(gw.InputError, match=message):
            beliefs(*dialogue)
