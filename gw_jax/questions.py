"""Choosing the bank of questions: countQ, and an order of candidates by their use to IGE."""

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
