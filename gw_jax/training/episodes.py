"""How training games are drawn: a scene, then several targets in it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from gw_jax.core.tables import Tables
from gw_jax.training.loop import games_at_once


class Shape(NamedTuple):
    """What a compiled step needs to know beyond its settings."""

    rounds: int
    size: int  # objects that a scene is padded to
    chunk: int  # scenes that a device takes at once

    @classmethod
    def of(cls, tables: Tables, rounds: int, targets: int, chunk: int | None) -> "Shape":
        return cls(rounds, tables.largest, max(1, games_at_once(chunk, rounds) // targets))


def over_targets(
    function: Callable[..., Any], tables: Tables, key: Array, targets: int, size: int, *args: Any
) -> Any:
    """`function(game, key, *arg)` for uniformly drawn targets of one uniformly drawn scene.

    The games depend on `key` alone, so a key is enough to play them again on any device.
    """
    keys = jax.random.split(key, targets + 1)
    draws = (jax.random.bits(keys[0], (targets + 1,), jnp.uint32) >> 1).astype(jnp.int32)
    scene = draws[0] % len(tables.counts)

    def one_game(target: Array, key: Array, *arg: Any) -> Any:
        return function(tables.deal(scene, target, size), key, *arg)

    return jax.vmap(one_game)(draws[1:] % tables.counts[scene], keys[1:], *args)


def log_prob(logits: Float[Array, " questions"], question: Int[Array, ""]) -> Float[Array, ""]:
    """ln pi(q)."""
    chosen = jnp.arange(len(logits)) == question  # a gather's gradient is slow
    return jnp.where(chosen, jax.nn.log_softmax(logits), 0).sum()
