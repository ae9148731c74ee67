"""Choosing the bank of questions: by countQ, or by what each question adds."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float, Int

from gw_jax.arena import play_games
from gw_jax.errors import InputError
from gw_jax.experts import InformationGainExpert
from gw_jax.questioners import NoRepeats
from gw_jax.tables import Tables

_BLOCK = 512  # candidates that are answered at once


def count_q(
    candidates: Sequence[str],
    answers_to: Callable[[Sequence[str]], Int[np.ndarray, "targets questions"]],
    size: int,
    max_agreement: float,
) -> list[str]:
    """Accept candidates in turn, unless their answers are too like an accepted question's."""
    bank: list[str] = []
    accepted: list[np.ndarray] = []
    for start in range(0, len(candidates), _BLOCK):
        block = candidates[start : start + _BLOCK]
        for question, answers in zip(block, np.ascontiguousarray(answers_to(block).T), strict=True):
            most = max_agreement * len(answers)
            if all(np.count_nonzero(answers == other) <= most for other in accepted):
                bank.append(question)
                accepted.append(answers)
            if len(bank) == size:
                return bank
    raise InputError(
        f"too few distinct questions for a bank of {size}: {len(candidates)} were asked often "
        f"enough in training, and {len(bank)} of those have answers that differ enough"
    )


def usefulness(
    tables: Tables, rounds: int, seed: int, targets: int = 8
) -> Float[np.ndarray, " questions"]:
    """How often IGE asks each question while the guesser is still wrong."""
    counts = np.asarray(tables.counts)
    hidden = np.random.default_rng(seed).integers(counts[:, None], size=(len(counts), targets))
    expert = NoRepeats(InformationGainExpert())
    played = play_games(expert, tables, np.arange(len(counts)), hidden, rounds, seed=seed)
    doubt = np.ones_like(played.success)
    doubt[..., 1:] -= played.success[..., :-1]
    return np.bincount(played.questions.ravel(), doubt.ravel(), tables.questions)


def confused_pairs(
    answers: Int[np.ndarray, "objects questions"], owners: Int[np.ndarray, " objects"]
) -> Int[np.ndarray, "pairs 2"]:
    """Objects of one scene that no question tells apart, each paired with the next such."""
    order = np.lexsort((*answers.T, owners))
    first, second = order[:-1], order[1:]
    alike = (owners[first] == owners[second]) & (answers[first] == answers[second]).all(axis=1)
    return np.stack([first[alike], second[alike]], axis=1)


def separators(
    answers: Int[np.ndarray, "objects questions"], pairs: Int[np.ndarray, "pairs 2"], count: int
) -> list[int]:
    """Greedy set cover: in turn, the question that splits the most pairs that are still alike."""
    splits = answers[pairs[:, 0]] != answers[pairs[:, 1]]
    gains, chosen = splits.sum(axis=0), []
    for _ in range(count):
        chosen.append(best := int(gains.argmax()))
        gains -= splits[splits[:, best]].sum(axis=0)
        gains[best], splits = -1, splits[~splits[:, best]]
    return chosen
