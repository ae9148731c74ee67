"""Stopping when sure: a game ends once the guesser believes enough in one object."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from gw_jax.errors import InputError
from gw_jax.experiment.intervals import bootstrap
from gw_jax.experiment.match import Match
from gw_jax.experiment.rows import described


def checked_thresholds(given: float | Sequence[float]) -> list[float]:
    thresholds = sorted(set(np.ravel(given).astype(float).tolist()))
    if wrong := [each for each in thresholds if not 0 < each <= 1]:
        raise InputError(f"--stop-at is a belief above 0 and up to 1, as in 0.95, not {wrong[0]:g}")
    return thresholds


def last_rounds(
    confidence: Float[np.ndarray, "games rounds"], threshold: float
) -> Int[np.ndarray, " games"]:
    """Each game's first round, from 0, that reaches the threshold, or else its last."""
    sure = confidence >= threshold
    return np.where(sure.any(axis=1), sure.argmax(axis=1), confidence.shape[1] - 1)


def stopping_rows(match: Match, thresholds: Sequence[float]) -> list[dict[str, Any]]:
    games, rows = match.split.games, []
    for entry, (questions, answers, success) in match.longest.items():
        agent = match.run.agent(entry.questioner)
        replayed = match.venue.replay(agent, games.scene, (questions, answers), seed=0)
        confidence = np.stack([belief.max(axis=1) for belief in replayed.beliefs])
        last = np.stack([last_rounds(confidence, each) for each in thresholds], axis=1)
        won, believed = (np.take_along_axis(x, last, axis=1) for x in (success, confidence))
        asked = np.minimum(last + 1, replayed.lengths[:, None])
        columns = {"accuracy": won, "mean_rounds": asked, "mean_belief": believed}
        intervals = bootstrap(won, games.scenes.image_ids[games.scene]).round(6).tolist()
        rows += [
            described(match.run, entry)
            | {"threshold": threshold}
            | {name: round(float(x[:, i].mean(dtype=np.float64)), 6) for name, x in columns.items()}
            | {"ci95": intervals[i], "games": len(games)}
            for i, threshold in enumerate(thresholds)
        ]
    return rows
