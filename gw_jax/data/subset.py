"""A few scenes or games cut out of a split, so that tables are built for those alone."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Int

from gw_jax.data.packed import Games, Scenes, Split, ranges


def take_games(split: Split, chosen: Sequence[int]) -> Split:
    """Those games, each with a scene of its own."""
    games, index = split.games, np.asarray(chosen)
    turns, offsets = _spans(games.offsets, index)
    taken = Games(
        take_scenes(games.scenes, games.scene[index]),
        games.ids[index],
        np.arange(len(index)),
        games.target[index],
        games.status[index],
        offsets,
        games.questions[turns],
        games.answers[turns],
        games.texts,
    )
    return Split(taken, split.features[games.scene[index]])


def take_scenes(scenes: Scenes, index: Int[np.ndarray, " chosen"]) -> Scenes:
    objects, offsets = _spans(scenes.offsets, index)
    return Scenes(
        scenes.image_ids[index],
        scenes.image_sizes[index],
        tuple(scenes.file_names[scene] for scene in index),
        offsets,
        scenes.object_ids[objects],
        scenes.categories[objects],
        scenes.boxes[objects],
    )


def _spans(offsets: np.ndarray, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that those owners own, and their offsets among these rows."""
    owner, place = ranges(counts := np.diff(offsets)[index])
    return offsets[index][owner] + place, np.append(0, np.cumsum(counts))
