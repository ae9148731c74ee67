"""Chunks and sharding: the one place where work is spread over devices and hosts.

Every device holds all the arrays, and works on its share of the items, a chunk at a time.
"""

import math
from collections.abc import Callable, Hashable
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jax.sharding import PartitionSpec as P
from jaxtyping import Array, Bool, Float, Int

from gw_jax.runtime import devices
from gw_jax.runtime.allocation import aligned_empty
from gw_jax.runtime.devices import AXIS, Program, replicate
from gw_jax.runtime.rows import take
from gw_jax.runtime.tuning import tuning

_SLAB_BYTES = 2**25  # that CPU devices fill in one call; a larger buffer is mapped afresh each time

Among = Bool[Array, " items"] | None  # which items to work on; None is all


def _layout(count: int, chunk: int) -> tuple[int, int]:
    """Passes and items a pass, on each device, that cover `count` with the least padding."""
    each = math.ceil(count / devices.mesh().size)
    passes = math.ceil(each / chunk)
    return passes, math.ceil(each / passes)


def _on_each_device(function: Callable, results: P) -> Callable:
    return jax.shard_map(
        function, mesh=devices.mesh(), in_specs=P(), out_specs=results, check_vma=False
    )


def _count(items: Any) -> int:
    return len(jax.tree.leaves(items)[0])


def map_chunks(
    function: Callable, static: Hashable, chunk: int, shared: Any, items: Any, gather: bool = True
) -> Any:
    """`map_items` within a program. Without `gather`, the results stay sharded and padded."""
    count = _count(items)
    passes, chunk = _layout(count, chunk)

    def on_device(shared: Any, items: Any) -> Any:
        rows = jax.lax.axis_index(AXIS) * passes * chunk + jnp.arange(passes * chunk)
        own = take(items, jnp.minimum(rows, count - 1))
        results = jax.lax.map(partial(function, static, shared), own, batch_size=chunk)
        if gather:
            return take(jax.lax.all_gather(results, AXIS, tiled=True), slice(count))
        return results

    return _on_each_device(on_device, P() if gather else P(AXIS))(shared, items)


_map_gathered = Program(map_chunks, static=3)
_map_sharded = Program(partial(map_chunks, gather=False), static=3)


def map_items(function: Callable, static: Hashable, shared: Any, items: Any, chunk: int) -> Any:
    """`function(static, shared, item)` for each row of `items`. The results stay on the devices."""
    return _map_gathered(function, static, chunk, shared, items)


def tabulate(
    function: Callable, static: Hashable, shared: Any, items: Any, chunk: int, item_bytes: int
) -> Any:
    """`map_items` for large results, each of `item_bytes`, of which CPU devices share one copy."""
    if not tuning().shared_memory:
        return map_items(function, static, shared, items, chunk)
    count, shared, items = _count(items), replicate(shared), jax.device_get(items)
    slab = math.ceil(count / math.ceil(count * item_bytes / _SLAB_BYTES))
    mapped = _map_gathered if jax.process_count() > 1 else _map_sharded  # a host reads only its own

    def begin(start: int) -> Any:
        rows = np.minimum(np.arange(start, start + slab), count - 1)
        return mapped(function, static, chunk, shared, take(items, rows))

    tables, coming = None, begin(0)
    for start in range(0, count, slab):
        parts, structure = jax.tree.flatten(coming)
        # The devices go on while the host copies, and waits for the system to map fresh memory.
        coming = begin(start + slab) if start + slab < count else None
        tables = tables or [aligned_empty((count, *x.shape[1:]), x.dtype) for x in parts]
        for table, part in zip(tables, jax.device_get(parts), strict=True):
            table[start : start + slab] = part[: min(slab, count - start)]
    return replicate(jax.tree.unflatten(structure, tables or []))


@struct.dataclass
class Sum:
    """Over the numbers below `count`, by `add(total, shared, items, real)` for each chunk.

    A `total` of None is zero. Items that only fill a chunk are not `real`, and must add nothing.
    With `among`, there are only as many passes as the flagged numbers need.
    """

    add: Callable = struct.field(pytree_node=False)
    count: int = struct.field(pytree_node=False)
    chunk: int = struct.field(pytree_node=False)
    among: Among = None


def sum_chunks(shared: Any, *sums: Sum) -> Any:
    """All those sums together, which the devices exchange once."""

    def on_device(shared: Any, sums: tuple[Sum, ...]) -> Any:
        return jax.lax.psum(reduce(partial(_add_own_share, shared), sums, None), AXIS)

    return _on_each_device(on_device, P())(shared, sums)


def _add_own_share(shared: Any, total: Any, of: Sum) -> Any:
    passes: Any
    (passes, chunk), wanted, order = _layout(of.count, of.chunk), of.count, None
    if of.among is not None:
        wanted, order = of.among.sum(), jnp.flatnonzero(of.among, size=of.count)  # type: ignore[assignment]
        passes = -(-wanted // (chunk * devices.mesh().size))

    def one_pass(number: Array | int, total: Any) -> Any:
        places = (jax.lax.axis_index(AXIS) * passes + number) * chunk + jnp.arange(chunk)
        items = jnp.minimum(places, wanted - 1)
        return of.add(total, shared, items if order is None else order[items], places < wanted)

    if order is None and passes == 1:
        return one_pass(0, total)
    if total is None:
        total = optax.tree.zeros_like(jax.eval_shape(one_pass, 0, None))
    return jax.lax.fori_loop(0, passes, one_pass, total)


def map_among(
    function: Callable, static: Hashable, chunk: int, shared: Any, items: Any, among: Among
) -> Any:
    """`map_chunks` for the flagged items. The results of the others are zero."""
    if among is None:
        return map_chunks(function, static, chunk, shared, items)
    count = len(among)

    def add(total: Any, both: tuple, rows: Array, real: Array) -> Any:
        part = jax.vmap(partial(function, static, both[0]))(take(both[1], rows))
        if total is None:
            total = jax.tree.map(lambda x: jnp.zeros((count, *x.shape[1:]), x.dtype), part)
        rows = jnp.where(real, rows, count)
        return jax.tree.map(lambda whole, x: whole.at[rows].set(x, mode="drop"), total, part)

    return sum_chunks((shared, items), Sum(add, count, chunk, among))


Metrics = dict[str, Float[Array, "..."]]
Losses = Callable[[Any, Any, Int[Array, " chunk"]], Metrics]  # of (params, shared, items)


def mean_gradient(
    losses: Losses, params: Any, shared: Any, count: int, chunk: int, among: Among = None
) -> tuple[Any, Metrics]:
    """The gradient of the mean of the metric "loss" over items, and the mean of each metric.

    The items are the numbers below `count`, and each counts once, on any mesh and for any chunk.
    With `among`, this is the flagged items' share of those means.
    """

    def share(params: Any, shared: Any, items: Array, real: Array) -> tuple[Array, Metrics]:
        metrics, weighted = losses(params, shared, items), jax.vmap(jnp.multiply)
        sums = {name: weighted(real / count, x).sum(axis=0) for name, x in metrics.items()}
        return sums["loss"], sums

    def add(total: Any, both: tuple, items: Array, real: Array) -> tuple[Any, Metrics]:
        part = jax.grad(share, has_aux=True)(*both, items, real)
        return part if total is None else optax.tree.add(total, part)

    return sum_chunks((params, shared), Sum(add, count, chunk, among))
