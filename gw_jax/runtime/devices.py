"""The mesh, how arrays get onto it, and how functions are compiled for it."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, is_dataclass
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from gw_jax.runtime.allocation import aligned
from gw_jax.runtime.tuning import compiler_options, on_cpu

AXIS = "games"
_SHARED_FROM = 2**20  # bytes


@cache
def mesh() -> Mesh:
    """Every device of every host."""
    return Mesh(np.array(jax.devices()), (AXIS,), axis_types=(AxisType.Auto,))


def everywhere() -> NamedSharding:
    """A copy on each device."""
    return NamedSharding(mesh(), PartitionSpec())


def place(value: Any) -> Array:
    sharding = everywhere()
    if isinstance(value, jax.Array) and value.sharding.is_equivalent_to(sharding, value.ndim):
        # An array's type names its mesh. On a single device it may have none, and compile anew.
        on_mesh = isinstance(value.sharding, NamedSharding)
        return value if on_mesh else jax.device_put(value, sharding)
    host = np.asarray(value)
    if on_cpu() and host.nbytes >= _SHARED_FROM:
        host = aligned(host)
    return jax.make_array_from_callback(host.shape, sharding, host.__getitem__)


def replicate(tree: Any) -> Any:
    """Put the same arrays, which every host must hold, on every device."""
    return jax.tree.map(place, tree)


def on_one_device(tree: Any) -> Any:
    """This host's first copy of each array. One on the mesh or in NumPy is not moved."""

    def first_copy(x: Any) -> Any:
        return place(x).addressable_data(0) if isinstance(x, jax.Array) else np.asarray(x)

    return jax.tree.map(first_copy, tree)


@dataclass(frozen=True)
class Program:
    """A function compiled for the mesh. Its first `static` arguments are not arrays.

    Accelerators round the factors of a float32 product to 11 or 8 bits by default. Only training
    may do so: answers, beliefs and scores must not depend on the device.
    """

    function: Callable
    static: int = 0
    training: bool = False  # it then also reuses the memory of its first array argument
    arithmetic: bool = False  # it works on rows of a table, and has no large matrix product

    def __call__(self, *args: Any) -> Any:
        return self.in_place(*args[: self.static], *replicate(args[self.static :]))

    def in_place(self, *args: Any) -> Any:
        """Run it on its arrays where they are, without copying them to every device."""
        with self._precision():
            return self._jitted_for(args)(*args)

    def trace(self, *args: Any) -> Any:
        """What a call would compile, for arrays or their `ShapeDtypeStruct`s."""
        with self._precision():
            return self._jitted_for(args).trace(*args)

    def _jitted_for(self, args: tuple) -> Any:
        return _jitted(self, _dataclasses_in(args[self.static :]))

    def _precision(self) -> Any:
        return nullcontext() if self.training else jax.default_matmul_precision("highest")


def _dataclasses_in(tree: Any) -> tuple[type, ...]:
    nodes: list[Any] = []
    jax.tree.leaves(tree, is_leaf=lambda node: bool(nodes.append(node)))  # type: ignore[func-returns-value]
    return tuple(type(node) for node in nodes if is_dataclass(node))


@cache
def _jitted(of: Program, classes: tuple[type, ...]) -> Any:
    """A function of its own for arguments of those classes, and so a cache of its own.

    JAX holds two dataclasses equal if their fields match, and its caches then confuse them now
    and then: one questioner would be played by the code of another.
    """
    return jax.jit(
        partial(of.function),
        static_argnums=tuple(range(of.static)),
        donate_argnums=(of.static,) if of.training else (),
        compiler_options=compiler_options(jax.default_backend(), of.training, of.arithmetic),
    )


def program(static: int = 0, **kind: Any) -> Callable[[Callable], Program]:
    """A decorator that makes a `Program`."""
    return partial(Program, static=static, **kind)
