"""How answers are dealt into batches, so that a network reads few words for many of them."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from gw_jax.answers.vocabulary import PADDING
from gw_jax.data.packed import ranges

SPARE = -1  # a place in a row that holds no example
_LONGEST_ROW = 4  # 8 trains a fifth sooner, but to a higher validation loss
_FEWEST_ROWS = 64  # in a batch, whose gradient is noisier the fewer questions it has


class Epoch(NamedTuple):
    """Every example, in rows that each have one question."""

    batches: Int[np.ndarray, "batches rows places"]
    widths: Int[np.ndarray, " batches"]  # steps of `width_ladder`
    filled: np.float32  # places in the average row


def width_ladder(widths: tuple[int, ...], longest: int) -> tuple[int, ...]:
    """The numbers of tokens that a batch may be padded to."""
    return (*(width for width in widths if width < longest), longest)


def plan_epoch(
    tokens: Int[np.ndarray, "distinct words"],
    questions: Int[np.ndarray, " examples"],
    batch: int,
    ladder: tuple[int, ...],
    rng: np.random.Generator,
) -> Epoch:
    """Shuffled batches of questions of like width, with `batch` examples in the average one."""
    repeats = round(len(questions) / np.count_nonzero(np.bincount(questions)))
    rows = _by_question(questions, max(1, min(_LONGEST_ROW, repeats, batch // _FEWEST_ROWS)), rng)
    lengths = (tokens != PADDING).sum(axis=1)[questions[rows[:, 0]]]
    widths = np.searchsorted(ladder, lengths).astype(np.int32)

    count = math.ceil(len(questions) / batch)
    order = np.resize(rng.permutation(len(rows)), count * math.ceil(len(rows) / count))
    dealt = rng.permutation(order[widths[order].argsort(kind="stable")].reshape(count, -1))
    return Epoch(rows[dealt], widths[dealt].max(axis=1), np.float32(len(questions) / len(rows)))


def _by_question(
    questions: Int[np.ndarray, " examples"], places: int, rng: np.random.Generator
) -> Int[np.ndarray, "rows places"]:
    """Each question's examples, in a random order, cut into rows."""
    order = np.argsort(questions + rng.random(len(questions)))
    column = ranges(np.bincount(questions))[1] % places
    row = np.cumsum(column == 0) - 1
    rows = np.full((row[-1] + 1, places), SPARE, np.int32)
    rows[row, column] = order
    return rows
