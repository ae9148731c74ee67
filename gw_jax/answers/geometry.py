"""Objects as the answer networks see them: a category, a box, and a place among the others."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from gw_jax.data.packed import Scenes
from gw_jax.runtime.rows import take


class Objects(NamedTuple):
    categories: Int[np.ndarray, "*objects"]
    spatial: Float[np.ndarray, "*objects 8"]
    ranks: Int[np.ndarray, "*objects 6 2"]
    offsets: Float[np.ndarray, "*objects 10"]

    @classmethod
    def of(cls, scenes: Scenes) -> "Objects":
        owners = scenes.owners
        spatial = spatial_features(scenes.boxes, scenes.image_sizes[owners])
        kinds = np.unique(owners * 2**16 + scenes.categories, return_inverse=True)[1]
        _, bottom, _, top, x, y, width, height = spatial.T
        measures: tuple = x, y, width * height
        ranks = [ranks_within(groups, values) for groups in (kinds, owners) for values in measures]
        measures = x, y, np.log(width * height + 1e-6) / 4, bottom, top
        offsets = [from_mean(groups, values) for groups in (kinds, owners) for values in measures]
        categories = scenes.categories.astype(np.int32)
        return cls(categories, spatial, np.stack(ranks, axis=1), np.stack(offsets, axis=1))

    def take(self, rows: Any) -> "Objects":
        return take(self, rows)


def spatial_features(
    boxes: Float[np.ndarray, "objects 4"], image_sizes: Float[np.ndarray, "objects 2"]
) -> Float[np.ndarray, "objects 8"]:
    """Left, bottom, right, top, centre x and y, width and height; the image is [-1, 1]^2, y up."""
    x, y, w, h = (2 * boxes / np.tile(image_sizes, 2)).T
    columns = x - 1, 1 - y - h, x + w - 1, 1 - y, x + w / 2 - 1, 1 - y - h / 2, w, h
    return np.stack(columns, axis=1).astype(np.float32)


def ranks_within(
    groups: Int[np.ndarray, " objects"], values: Float[np.ndarray, " objects"]
) -> Int[np.ndarray, "objects 2"]:
    """How many of an object's group have a lower value, and how many a higher."""
    starts = groups.astype(np.int64) * len(values)
    keys = starts + np.unique(values, return_inverse=True)[1]
    position = np.sort(keys).searchsorted
    lower = position(keys) - position(starts)
    higher = position(starts + len(values)) - position(keys, "right")
    return np.stack([lower, higher], axis=1).astype(np.int32)


def from_mean(
    groups: Int[np.ndarray, " objects"], values: Float[np.ndarray, " objects"]
) -> Float[np.ndarray, " objects"]:
    """Each value less the mean of its group."""
    means = np.bincount(groups, values)[groups] / np.bincount(groups)[groups]
    return (values - means).astype(np.float32)
