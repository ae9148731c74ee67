"""The bank, the tree, and how objects are described."""

import numpy as np
import pytest

import gw_jax as gw
from gw_jax.answers.bank import (
    confused_pairs,
    count_q,
    kinds_asked_about,
    separators,
    usefulness,
    without_paraphrases,
)
from gw_jax.data.corpus import load_corpus
from gw_jax.data.wording import as_question, question_counts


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
    monkeypatch.setattr("gw_jax.answers.bank.BLOCK", 7)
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


def test_usefulness_ranks_the_halving_question_first(nested):
    use = usefulness(nested, 2, seed=0)
    assert use.argmax() == 2 and use[1] == 0


def test_a_paraphrase_or_an_opposite_is_dropped_but_not_one_of_the_dropped():
    a, b = np.random.default_rng(0).random((2, 500))
    yes = np.stack([a, 1 - a, a + 0.2 * b, a + 0.4 * b, b, 0 * a], axis=1)
    assert abs(np.corrcoef(yes[:, 2], yes[:, 3])[0, 1]) > 0.95
    assert without_paraphrases(yes, 0.95) == [0, 3, 4, 5]


def test_support_counts_the_categories_that_a_question_was_asked_about(world):
    games, kinds = load_corpus(world).train.games, {}
    for question, game in zip(games.questions, games.owners, strict=True):
        text = as_question(games.texts[question]).lower()
        kinds.setdefault(text, set()).add(games.scenes.categories[games.target_rows[game]])
    asked = [text for text, _ in question_counts(games)]
    assert kinds_asked_about(games, asked).tolist() == [len(kinds[q.lower()]) for q in asked]
