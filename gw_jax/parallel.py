"""Chunks and sharding: the one place where work is spread over devices and hosts.

Arrays that all games share are replicated; the games are split over a one-axis mesh.
"""

import math
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxtyping import Array, Float, Int

AXIS = "games"
_SLAB_BYTES = 2**27  # of results in one call of `map_items`


@cache
def mesh() -> Mesh:
    """Every device of every host."""
    return Mesh(np.array(jax.devices()), (AXIS,), axis_types=(AxisType.Auto,))


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def _place(value: Any, spec: P) -> Array:
    sharding = NamedSharding(mesh(), spec)
    if isinstance(value, jax.Array) and value.sharding.is_equivalent_to(sharding, value.ndim):
        return value
    host = np.asarray(value)
    return jax.make_array_from_callback(host.shape, sharding, host.__getitem__)


def replicate(tree: Any) -> Any:
    """Put the same arrays, which every host must hold, on every device."""
    return jax.tree.map(partial(_place, spec=P()), tree)


def _aligned_empty(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """CPU devices share a 64-byte aligned array instead of each taking a copy."""
    size = math.prod(shape) * dtype.itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def _layout(count: int, chunk: int) -> tuple[int, int]:
    """Passes and items a pass, on each device, that cover `count` with the least padding."""
    each = math.ceil(count / mesh().size)
    passes = math.ceil(each / chunk)
    return passes, math.ceil(each / passes)


def map_slab(function: Callable, static: Hashable, chunk: int, shared: Any, items: Any) -> Any:
    """The compiled part of `map_items`: the items fill a whole number of chunks on each device."""

    def on_device(shared: Any, items: Any) -> Any:
        results = jax.lax.map(partial(function, static, shared), items, batch_size=chunk)
        return jax.lax.all_gather(results, AXIS, tiled=True) if gathered else results

    gathered = jax.process_count() > 1  # a host can read only its own devices
    specs: Any = {"in_specs": (P(), P(AXIS)), "out_specs": P() if gathered else P(AXIS)}
    return jax.shard_map(on_device, mesh=mesh(), check_vma=False, **specs)(shared, items)


@cache
def _compiled_map_slab() -> Callable:
    # XLA stops at 256-bit vectors unless told that it may use wider ones.
    options = {"xla_cpu_prefer_vector_width": 512} if on_cpu() else None
    return jax.jit(map_slab, static_argnums=(0, 1, 2), compiler_options=options)


def map_items(
    function: Callable, static: Hashable, shared: Any, items: Any, chunk: int, item_bytes: int = 1
) -> Any:
    """`function(static, shared, item)` for each row of the NumPy `items`, as NumPy arrays.

    A device works on `chunk` items at once. `item_bytes`, the size of one result, bounds how
    many are kept on the devices.
    """
    count = len(jax.tree.leaves(items)[0])
    slabs = math.ceil(count * item_bytes / _SLAB_BYTES)
    passes, chunk = _layout(math.ceil(count / slabs), chunk)
    slab = passes * chunk * mesh().size
    shared, results = replicate(shared), None
    for start in range(0, count, slab):
        rows = np.minimum(np.arange(start, start + slab), count - 1)
        part = jax.tree.map(lambda x, rows=rows: _place(x[rows], P(AXIS)), items)
        leaves, structure = jax.tree.flatten(
            _compiled_map_slab()(function, static, chunk, shared, part)
        )
        results = results or [_aligned_empty((count, *x.shape[1:]), x.dtype) for x in leaves]
        for result, leaf in zip(results, jax.device_get(leaves), strict=True):
            result[start : start + slab] = leaf[: count - start]
    return jax.tree.unflatten(structure, results or [])


Metrics = dict[str, Float[Array, "..."]]
Losses = Callable[[Any, Any, Int[Array, " chunk"]], Metrics]  # of (params, shared, items)


def mean_gradient(
    losses: Losses, params: Any, shared: Any, count: int, chunk: int
) -> tuple[Any, Metrics]:
    """The gradient of the mean of the metric "loss" over items, and the mean of each metric.

    The items are the numbers below `count`, and each counts once, on any mesh and for any chunk.
    """
    passes, chunk = _layout(count, chunk)

    def total(params: Any, shared: Any, number: Array | int) -> tuple[Array, Metrics]:
        items = (jax.lax.axis_index(AXIS) * passes + number) * chunk + jnp.arange(chunk)
        weights = (items < count) / count
        metrics = losses(params, shared, jnp.minimum(items, count - 1))
        sums = {name: (weights * values).sum() for name, values in metrics.items()}
        return sums["loss"], sums

    def on_device(params: Any, shared: Any) -> tuple[Any, Metrics]:
        one_pass = partial(jax.grad(total, has_aux=True), params, shared)
        if passes == 1:
            return jax.lax.psum(one_pass(0), AXIS)
        zeros = optax.tree.zeros_like(jax.eval_shape(one_pass, 0))
        sums = jax.lax.fori_loop(
            0, passes, lambda i, sums: optax.tree.add(sums, one_pass(i)), zeros
        )
        return jax.lax.psum(sums, AXIS)

    sharded = jax.shard_map(on_device, mesh=mesh(), in_specs=P(), out_specs=P(), check_vma=False)
    return sharded(params, shared)
