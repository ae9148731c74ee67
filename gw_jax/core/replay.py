"""The guesser's beliefs in dialogues that have been held."""

from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import Array, Float, Int
from numpy.typing import ArrayLike

from gw_jax.core.belief import guess, log_weights_by_round
from gw_jax.core.sizes import padded_sizes, scenes_at_once
from gw_jax.core.tables import Tables, check_indices
from gw_jax.errors import InputError
from gw_jax.runtime.devices import program
from gw_jax.runtime.parallel import tabulate


def posteriors(
    tables: Tables, scenes: ArrayLike, questions: ArrayLike, answers: ArrayLike
) -> Float[np.ndarray, "games rounds objects"]:
    """The belief after each answer, with zeros up to the largest of those scenes."""
    scenes, questions, answers = map(np.asarray, (scenes, questions, answers))
    if not (questions.ndim == 2 and answers.shape == questions.shape[:2]):
        raise InputError(
            f"questions {questions.shape} and answers {answers.shape} must be [games, rounds]"
        )
    if scenes.shape != questions.shape[:1]:
        raise InputError(f"scenes {scenes.shape} must list each of {len(questions)} games")
    check_indices("scenes", scenes, len(tables.counts))
    check_indices("questions", questions, tables.questions)
    check_indices("answers", answers, tables.answers)
    items = tuple(each.astype(np.int32, copy=False) for each in (scenes, questions, answers))
    size = int(np.asarray(tables.counts)[scenes].max())
    chunk = scenes_at_once(tables, size, blind=True)
    return np.asarray(tabulate(_posteriors, size, tables, items, chunk, size * items[1][0].nbytes))


def _posteriors(size: int, tables: Tables, item: tuple) -> Float[Array, "rounds objects"]:
    scene, *dialogue = item
    return jax.nn.softmax(log_weights_by_round(tables.scene(scene, size), *dialogue))


def beliefs_and_guesses(
    padded_posteriors: Callable[[np.ndarray], np.ndarray],
    counts: Int[np.ndarray, " games"],
    seed: int,
) -> tuple[list[Float[np.ndarray, "rounds _"]], Int[np.ndarray, " games"]]:
    """Each game's posteriors over its own objects, and its guess, with ties broken at random.

    The function is given the numbers of games whose `counts` of objects are alike.
    """
    guessed = np.empty(len(counts), int)
    beliefs: dict[int, np.ndarray] = {}
    sizes, uniform = padded_sizes(counts), np.random.default_rng(seed).random(len(counts), "f4")
    for games in (np.flatnonzero(sizes == size) for size in np.unique(sizes)):
        padded = padded_posteriors(games)
        guessed[games] = _guesses(padded[:, -1], uniform[games])
        beliefs |= dict(zip(games.tolist(), padded, strict=True))
    return [beliefs[game][:, :count] for game, count in enumerate(counts.tolist())], guessed


_guesses = program()(jax.vmap(guess))
