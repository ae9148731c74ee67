"""The order in which games are played: grouped by size, and side by side within a scene."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from gw_jax.core.sizes import group_numbers, padded_sizes, scenes_at_once
from gw_jax.core.tables import Tables


class Group(NamedTuple):
    """The rows of games whose scenes are padded to one size."""

    size: int
    rows: int
    chunk: int


class Seating(NamedTuple):
    """The games of a scene sit side by side, in rows of `width`, and share one reading of it."""

    width: int
    groups: tuple[Group, ...]


def plan_seating(
    tables: Tables,
    counts: Int[np.ndarray, " scenes"],
    scenes: Int[np.ndarray, " games"],
    rounds: int,
    widest: int,
    blind: bool,
) -> Seating:
    """Rows are as wide as the average scene needs, up to `widest`."""
    games = np.bincount(scenes)
    played = np.flatnonzero(games)
    games, counts = games[played], counts[played]
    width = min(widest, round(games.mean()))
    sizes = padded_sizes(counts, 0 if blind else len(scenes) * rounds)
    rows = np.bincount(sizes, weights=np.ceil(games / width))
    groups = (
        Group(size, int(rows[size]), scenes_at_once(tables, size, width, blind))
        for size in np.flatnonzero(rows).tolist()
    )
    return Seating(width, tuple(groups))


def by_group_and_scene(seating: Seating, counts: Any, scenes: Any) -> Any:
    """The games' order. It is written for NumPy's arrays and JAX's alike."""
    group = group_numbers(counts[scenes], [each.size for each in seating.groups])
    return (group * len(counts) + scenes).argsort()


def seat(
    seating: Seating, scenes: Int[Array, " games"], order: Int[Array, " games"]
) -> tuple[Int[Array, "rows width"], Int[Array, " games"]]:
    """The games in each row, by group and scene, and each game's place among them all.

    Spare places repeat their row's first game.
    """
    width, groups = seating
    games, keys = jnp.arange(len(scenes)), scenes[order]
    first_of_scene = jax.lax.cummax(jnp.where(keys != jnp.roll(keys, 1), games, 0))
    column = (games - first_of_scene) % width
    row = jnp.cumsum(column == 0) - 1
    rows = jnp.full((sum(each.rows for each in groups), width), -1)
    rows = rows.at[row, column].set(order, unique_indices=True)
    places = jnp.empty_like(games).at[order].set(row * width + column, unique_indices=True)
    return jnp.where(rows < 0, rows[:, :1], rows), places


def in_order[T](seating: Seating, played: list[T], places: Any) -> T:
    """Each game's outcomes. This too is written for NumPy's arrays and JAX's alike."""

    def whole(*parts: Any) -> Any:
        rows = [part[: group.rows] for part, group in zip(parts, seating.groups, strict=True)]
        joined = places.__array_namespace__().concat(rows)
        return joined.reshape(-1, joined.shape[-1]).take(places, axis=0)

    return jax.tree.map(whole, *played)
