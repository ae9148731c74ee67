"""How training games are drawn: a scene, then several targets in it."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from gw_jax.core.sizes import group_numbers, padded_sizes
from gw_jax.runtime.parallel import Among, Metrics, mean_gradient
from gw_jax.runtime.rows import take
from gw_jax.training.loop import games_at_once


@runtime_checkable
class Dealer(Protocol):
    """Scenes that games are drawn from, such as `Tables`."""

    @property
    def counts(self) -> Int[Array, " scenes"]: ...

    def deal(self, index: Array, target: Array, size: int) -> Any: ...


class Shape(NamedTuple):
    """What a compiled step needs to know beyond its settings."""

    rounds: int
    size: int  # objects that a scene is padded to
    chunk: int  # scenes that a device takes at once


Shapes = tuple[Shape, ...]  # by rising size; just one, unless some scenes dwarf the others


def shapes_for(tables: Dealer, rounds: int, targets: int, chunk: int | None) -> Shapes:
    sizes = np.unique(padded_sizes(np.asarray(tables.counts))).tolist()
    objects = games_at_once(chunk, rounds) // targets * sizes[0]
    return tuple(Shape(rounds, size, max(1, objects // size)) for size in sizes)


def scene_keys(seed: Array, step: Int[Array, ""], batch: int) -> Array:
    """A key for each fresh scene of an update."""
    key = jax.random.fold_in(jax.random.key(seed), step)
    return jax.vmap(partial(jax.random.fold_in, key))(jnp.arange(batch))


def sum_over_shapes(
    function: Callable[[Shape, Among], Any],
    shapes: Shapes,
    tables: Dealer,
    keys: Array,
    targets: int,
) -> Any:
    """`function` is given each shape, and flags for those of the keys whose scenes need it."""
    scenes, *_ = jax.vmap(partial(_draw, tables, targets))(keys)
    return sum_by_size(function, shapes, tables.counts[scenes])


def sum_by_size(
    function: Callable[[Shape, Among], Any], shapes: Shapes, counts: Int[Array, " batch"]
) -> Any:
    """Likewise, for scenes of those sizes."""
    if len(shapes) == 1:
        return function(shapes[0], None)
    group = group_numbers(counts, [shape.size for shape in shapes])
    return reduce(optax.tree.add, (function(shape, group == n) for n, shape in enumerate(shapes)))


def batch_gradient(
    loss: Callable[..., Metrics],
    params: Any,
    shapes: Shapes,
    targets: int,
    common: tuple,
    each: tuple,
) -> tuple[Any, Metrics]:
    """`mean_gradient` of `loss(shape, params, *common, *row)` over a batch of scenes.

    `common` begins with the tables. `each` has a row for every scene, and begins with their keys.
    """
    tables, keys = common[0], each[0]

    def losses(shape: Shape, params: Any, shared: tuple, items: Array) -> Metrics:
        common, each = shared
        return jax.vmap(partial(loss, shape, params, *common))(*take(each, items))

    def share(shape: Shape, among: Among) -> tuple[Any, Metrics]:
        padded = partial(losses, shape)
        return mean_gradient(padded, params, (common, each), len(keys), shape.chunk, among)

    return sum_over_shapes(share, shapes, tables, keys, targets)


def over_targets(
    function: Callable[..., Any], tables: Dealer, key: Array, targets: int, size: int, *args: Any
) -> Any:
    """`function(game, key, *arg)` for uniformly drawn targets of one uniformly drawn scene.

    The games depend on `key` alone, so a key is enough to play them again on any device.
    """
    scene, hidden, keys = _draw(tables, targets, key)

    def one_game(target: Array, key: Array, *arg: Any) -> Any:
        return function(tables.deal(scene, target, size), key, *arg)

    return jax.vmap(one_game)(hidden, keys, *args)


def _draw(tables: Dealer, targets: int, key: Array) -> tuple[Array, Array, Array]:
    """A scene, its targets, and a key for each game."""
    keys = jax.random.split(key, targets + 1)
    draws = (jax.random.bits(keys[0], (targets + 1,), jnp.uint32) >> 1).astype(jnp.int32)
    scene = draws[0] % len(tables.counts)
    return scene, draws[1:] % tables.counts[scene], keys[1:]


def log_prob(logits: Float[Array, " questions"], question: Int[Array, ""]) -> Float[Array, ""]:
    """ln pi(q)."""
    chosen = jnp.arange(len(logits)) == question  # a gather's gradient is slow
    return jnp.where(chosen, jax.nn.log_softmax(logits), 0).sum()
