"""Imitating an expert's scores, and the image's axes."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.special import softmax

import gw_jax as gw
from gw_jax.agents.blind import SumNetwork
from gw_jax.agents.image import OnAxes, all_coordinates, principal_axes
from gw_jax.core.choice import NEVER
from gw_jax.training.scored import regret


def test_the_least_regret_is_at_the_softmax_of_the_mean_scores():
    """Each hidden scene's best question is another, and the steady second is best on average."""
    scores = np.array([[1, 0.8, 0, NEVER], [0, 0.8, 1, NEVER]], np.float32)
    best = jnp.log(softmax(np.array([0.5, 0.8, 0.5, -np.inf]) / 0.2)).clip(NEVER)

    def mean(logits):
        return sum(regret(logits, jnp.asarray(each), jnp.float32(0.2)) for each in scores)

    np.testing.assert_allclose(jax.grad(mean)(best), 0, atol=1e-6)
    assert mean(best) < mean(best.at[0].add(0.5))


def test_a_blind_learner_asks_what_the_image_says_will_split_the_objects():
    kinds = np.arange(40) % 2  # a scene's kind is the one question that tells its two apart
    yes = np.stack([np.eye(3)[kinds], np.zeros((40, 3))], axis=1).reshape(80, 3)
    features = 50 + kinds[:, None] + np.random.default_rng(0).normal(0, 0.1, (40, 6))
    tables = gw.Tables.of(np.stack([yes, 1 - yes, 0 * yes], axis=1), [2] * 40, features=features)
    axes = principal_axes(features, 2)
    seen = tables._replace(features=all_coordinates(axes, tables.features))
    learner = gw.Policy.untrained(SumNetwork(3, 8), seen, jax.random.key(0))
    settings = gw.Dagger(lesson="scores", rounds=1, iterations=1, steps=60, batch=8, targets=1)
    expert, adam = gw.InformationGainExpert(), optax.adam(0.02)
    learner = gw.train_dagger(learner, expert, seen, settings, optimiser=adam)
    played = gw.play_games(OnAxes(learner, axes), tables, range(40), [0] * 40, 1)
    np.testing.assert_array_equal(played.questions[:, 0], kinds)


def test_the_axes_are_the_leading_singular_vectors():
    features = 7 + np.random.default_rng(0).normal(size=(200, 5)) * [1, 9, 2, 5, 1]
    found = principal_axes(features, 2).directions
    expected = np.linalg.svd(features - features.mean(axis=0)).Vh[:2]
    cosines = expected @ (found / np.linalg.norm(found, axis=0))
    assert abs(cosines) == pytest.approx(np.eye(2), abs=1e-5)


def test_images_that_are_all_alike_have_no_coordinates():
    assert not principal_axes(np.ones((3, 4)), 80).directions.any()
