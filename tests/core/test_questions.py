"""The bank, the tree, and how objects are described."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gw_jax as gw
from gw_jax.choice import scripted
from gw_jax.geometry import ranks_within, spatial_features
from gw_jax.questions import confused_pairs, count_q, separators, usefulness
from gw_jax.training.planning import image_clusters, plan_tree


def test_count_q_refuses_questions_that_agree_too_often():
    base = np.arange(100) % 2
    answers = {"a": base, "96%": base ^ (np.arange(100) < 4), "95%": base ^ (np.arange(100) < 5)}
    answers["opposite"] = 1 - base

    def answers_to(questions):
        return np.stack([answers[question] for question in questions], axis=1)

    assert count_q(list(answers), answers_to, 3, 0.95) == ["a", "95%", "opposite"]
    with pytest.raises(gw.InputError, match="too few distinct questions"):
        count_q(list(answers), answers_to, 4, 0.95)


def test_count_q_remembers_the_questions_of_earlier_blocks(monkeypatch):
    monkeypatch.setattr("gw_jax.questions.BLOCK", 7)
    answers, expected = np.random.default_rng(0).integers(2, size=(10, 70)), []
    for question in range(70):
        if all(np.mean(answers[:, question] == answers[:, other]) <= 0.7 for other in expected):
            expected.append(question)
    bank = count_q(list(map(str, range(70))), lambda q: answers[:, list(map(int, q))], 12, 0.7)
    assert bank == list(map(str, expected[:12])) and expected[11] > 14


def test_each_confused_object_is_paired_with_the_next_like_it():
    rng = np.random.default_rng(0)
    answers, owners = rng.integers(2, size=(60, 2)), np.sort(rng.integers(9, size=60))
    keys = [(owner, *row) for owner, row in zip(owners, answers, strict=True)]
    expected = [[i, keys.index(key, i + 1)] for i, key in enumerate(keys) if key in keys[i + 1 :]]
    assert confused_pairs(answers, owners).tolist() == expected


def test_separators_cover_the_pairs_greedily():
    rng = np.random.default_rng(0)
    answers, pairs = (rng.random((40, 30)) < 0.2).astype(np.int8), rng.integers(40, size=(75, 2))
    splits = [{i for i, (a, b) in enumerate(pairs) if row[a] != row[b]} for row in answers.T]
    alike, expected = set(range(75)), []
    for _ in range(15):
        unused = [question for question in range(30) if question not in expected]
        expected.append(max(unused, key=lambda question: len(splits[question] & alike)))
        alike -= splits[expected[-1]]
    assert separators(answers, pairs, 15) == expected


def test_images_are_clustered_by_direction_and_no_cluster_is_empty():
    kind = np.array([0, 0, 0, 1, 1, 1, 0, 1])
    features = (np.array([[-1, 0], [0, -1]])[kind] * np.arange(1, 9)[:, None]).astype(np.float32)
    centres, cluster, used = jax.device_get(image_clusters(4, features, np.arange(8) % 4))
    assert used == 2
    np.testing.assert_allclose(centres[cluster], np.array([[-1, 0], [0, -1]])[kind], atol=1e-6)
    assert cluster.max() == 1


@pytest.fixture(scope="module")
def nested():
    """Question 2 halves four objects; 0 then splits one half and 3 the other; 1 says nothing."""
    yes = np.tile([[1, 0, 1, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]], (5, 1))
    return gw.Tables.of(np.stack([yes, 1 - yes, 0 * yes], axis=1), [4] * 5)


def test_usefulness_ranks_the_halving_question_first(nested):
    use = usefulness(nested, 2, seed=0)
    assert use.argmax() == 2 and use[1] == 0


def test_the_tree_asks_what_each_branch_needs(nested):
    played = gw.play_games(plan_tree(nested, 2), nested, [0] * 4, np.arange(4), 2)
    assert played.questions.tolist() == [[2, 0], [2, 0], [2, 3], [2, 3]]
    assert played.success[:, -1].tolist() == [1] * 4


def test_the_tree_advises_a_learner_that_left_it(nested, each_tuning):
    tree, script = plan_tree(nested, 3), scripted(jnp.array([0, 2, 1]))
    advice = gw.play(tree, nested.game(0, 1, 4), jax.random.key(0), 3, script).logits.argmax(1)
    assert advice[:2].tolist() == [2, 2]
    assert advice[2] not in (0, 2)  # both have been answered


def test_spatial_features_of_the_top_left_quarter():
    features = spatial_features(np.array([[0.0, 0, 100, 50]]), np.array([[200.0, 100]]))
    assert features.tolist() == [[-1, 0, 0, 1, -0.5, 0.5, 1, 1]]


def test_ranks_match_counting():
    rng = np.random.default_rng(0)
    groups, values = rng.integers(6, size=60), rng.integers(8, size=60).astype(float)
    expected = [
        [np.sum(values[groups == g] < v), np.sum(values[groups == g] > v)]
        for g, v in zip(groups, values, strict=True)
    ]
    np.testing.assert_array_equal(ranks_within(groups, values), expected)
