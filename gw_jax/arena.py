"""Thousands of games at once: the rollout, mapped over size groups, chunks and devices."""

from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int
from numpy.typing import ArrayLike

from gw_jax.belief import log_weights_by_round
from gw_jax.choice import Chooser, greedy
from gw_jax.errors import InputError
from gw_jax.game import Observation
from gw_jax.parallel import map_items, on_cpu, replicate
from gw_jax.rollout import Questioner, play, successes
from gw_jax.tables import Tables

_GROUPS_FROM = 200_000  # decisions; below this, compiling for each size costs more than padding


class Outcomes(NamedTuple):
    """What was said in each game, and the guesser's success after each round."""

    questions: Int[np.ndarray, "*games rounds"]
    answers: Int[np.ndarray, "*games rounds"]
    success: Float[np.ndarray, "*games rounds"]


class Rules(NamedTuple):
    rounds: int
    size: int
    choose: Chooser


def play_scene(rules: Rules, shared: tuple, item: tuple) -> Outcomes:
    """The games of one scene, which share its rows of the tables."""
    questioner, tables, seen, seed = shared
    index, targets, numbers = item

    def one_game(target: Array, number: Array) -> Outcomes:
        game = tables.game(index, target, rules.size)
        shown = game if seen is None else game._replace(scene=seen.scene(index, rules.size))
        key = jax.random.fold_in(jax.random.key(seed), number)
        dialogue = play(questioner, shown, key, rules.rounds, rules.choose)
        return Outcomes(dialogue.questions, dialogue.answers, successes(game, dialogue))  # type: ignore[arg-type]

    return jax.vmap(one_game)(targets, numbers)


def size_groups(counts: Int[np.ndarray, " scenes"]) -> Int[np.ndarray, " scenes"]:
    """The size to pad each scene to: 5, 8, 12, 20, then doubling, and at most the largest."""
    ladder = np.array([5, 8, 12, *(20 * 2 ** np.arange(24))])
    return np.minimum(ladder[np.searchsorted(ladder, counts)], counts.max())


def scenes_at_once(tables: Tables, size: int, targets: int = 1) -> int:
    """On a CPU, few enough for their tables to stay in cache; elsewhere, all that fit in 2 GB."""
    _, answers, questions = tables.model.probs.shape
    scene_bytes = 4 * (size + targets) * (answers + 1) * questions
    return max(1, (3 * 2**19 if on_cpu() else 2**31) // scene_bytes)


def play_games(
    questioner: Questioner,
    tables: Tables,
    scenes: ArrayLike,
    targets: ArrayLike,
    rounds: int,
    *,
    choose: Chooser = greedy,
    seed: int = 0,
    seen: Tables | None = None,
) -> Outcomes:
    """Play a game for each target: `targets` is [games], or [games, k] for k in each scene.

    With `seen`, the questioner is shown those tables' objects, as AQM is shown a detector's.
    The guess is always over the objects of `tables`.
    """
    scenes, targets = np.asarray(scenes), np.asarray(targets)
    counts = _checked_counts(tables, scenes, targets, rounds)
    if seen is not None:
        counts = np.maximum(counts, np.asarray(seen.counts)[scenes])
    shape, targets = targets.shape, targets.reshape(len(scenes), -1).astype(np.int32)
    numbers = np.arange(targets.size, dtype=np.int32).reshape(targets.shape)
    blind = questioner.sees is Observation
    grouped = not blind and targets.size * rounds * max(1, counts.max() // 20) >= _GROUPS_FROM
    sizes = size_groups(counts) if grouped else np.full_like(counts, counts.max())

    shared = replicate((questioner, tables, seen, np.uint32(seed)))
    outcomes = Outcomes(*(np.empty((*targets.shape, rounds), t) for t in ("i4", "i4", "f4")))
    for size in np.unique(sizes).tolist():
        group = np.flatnonzero(sizes == size)
        group = group[np.argsort(scenes[group], kind="stable")]  # a scene's rows are read once
        # A blind questioner's work is matrix products, which want more rows than a cache holds.
        chunk = scenes_at_once(tables, size, targets.shape[1]) * (16 if blind and on_cpu() else 1)
        items = scenes[group].astype(np.int32), targets[group], numbers[group]
        played = map_items(play_scene, Rules(rounds, size, choose), shared, items, chunk)
        for whole, part in zip(outcomes, played, strict=True):
            whole[group] = part
    return Outcomes(*(whole.reshape(*shape, rounds) for whole in outcomes))


def posteriors(
    tables: Tables,
    scenes: Int[np.ndarray, " games"],
    questions: Int[np.ndarray, "games rounds"],
    answers: Int[np.ndarray, "games rounds"],
) -> Float[np.ndarray, "games rounds objects"]:
    """The guesser's belief after each answer of given dialogues, padded with zeros."""
    items = scenes.astype(np.int32), questions, answers
    return map_items(_posteriors, tables.largest, tables, items, 1024 if on_cpu() else 65536)


def _posteriors(size: int, tables: Tables, item: tuple) -> Float[Array, "rounds objects"]:
    scene, *dialogue = item
    return jax.nn.softmax(log_weights_by_round(tables.scene(scene, size), *dialogue))


def _checked_counts(
    tables: Tables, scenes: np.ndarray, targets: np.ndarray, rounds: int
) -> np.ndarray:
    """The number of objects in each game's scene."""
    if rounds < 1:
        raise InputError(f"a game needs at least one round, not {rounds}")
    if scenes.ndim != 1 or targets.shape[:1] != scenes.shape or targets.size == 0:
        raise InputError(f"scenes {scenes.shape} and targets {targets.shape} must list games alike")
    if scenes.dtype.kind not in "iu" or targets.dtype.kind not in "iu":
        raise InputError("scenes and targets must be whole numbers")
    if scenes.min() < 0 or scenes.max() >= len(tables.counts):
        raise InputError(f"scenes must be from 0 to {len(tables.counts) - 1}")
    counts = np.asarray(tables.counts)[scenes]
    if targets.min() < 0 or (counts <= targets.T).any():
        raise InputError("each target must be an index among the objects of its scene")
    return counts
