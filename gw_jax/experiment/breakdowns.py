"""Success by the kind of game."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gw_jax.data.packed import Games
from gw_jax.experiment.intervals import bootstrap


class Binning(NamedTuple):
    measure: str
    of: Callable[[Games], np.ndarray]
    starts: tuple[float, ...]  # of each bin but the first
    names: tuple[str, ...]


def _object_counts(games: Games) -> Int[np.ndarray, " games"]:
    return games.scenes.counts[games.scene]


def _target_percent(games: Games) -> Float[np.ndarray, " games"]:
    areas = games.scenes.boxes[games.target_rows, 2:].prod(axis=1)
    return 100 * areas / games.scenes.image_sizes[games.scene].prod(axis=1)


BINNINGS = (
    Binning(
        "Objects in the scene",
        _object_counts,
        (5, 7, 10, 15),
        ("up to 4", "5-6", "7-9", "10-14", "15+"),
    ),
    Binning(
        "Target's box, as a share of the image",
        _target_percent,
        (1, 3, 10, 30),
        ("under 1%", "1-3%", "3-10%", "10-30%", "over 30%"),
    ),
)


def breakdown_rows(
    rows: Sequence[dict[str, Any]], successes: Sequence[np.ndarray], games: Games
) -> list[dict[str, Any]]:
    """Each row, which is the mean of its `successes`, again for every bin that has games."""
    columns, images, parts = np.stack(successes, axis=1), games.scenes.image_ids[games.scene], []
    for measure, of, starts, names in BINNINGS:
        bins = np.digitize(of(games), starts)
        for index in np.unique(bins).tolist():
            inside = bins == index
            means = columns[inside].mean(axis=0, dtype=np.float64).round(6).tolist()
            intervals = bootstrap(columns[inside], images[inside]).round(6).tolist()
            about = {"measure": measure, "bin": names[index], "games": int(inside.sum())}
            parts += [
                row | about | {"accuracy": mean, "ci95": interval}
                for row, mean, interval in zip(rows, means, intervals, strict=True)
            ]
    return parts
