"""Reading rows of a table, whether it is held or computed."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array


def take(tree: Any, rows: Any) -> Any:
    """Those rows of each array."""
    return jax.tree.map(lambda x: x[rows], tree, is_leaf=lambda x: isinstance(x, Computed))


@struct.dataclass
class Computed:
    """A table too large to hold. Each row is `function(static, shared, item)`, made when read."""

    function: Callable = struct.field(pytree_node=False)
    static: Hashable = struct.field(pytree_node=False)
    chunk: int = struct.field(pytree_node=False)  # rows that are made at once
    shared: Any
    items: Any

    def __getitem__(self, rows: Any) -> Any:
        return _computed_rows(self, jnp.asarray(rows))


@jax.custom_batching.custom_vmap
def _computed_rows(table: Computed, rows: Array) -> Any:
    row, items = (
        partial(table.function, table.static, table.shared),
        take(table.items, rows.ravel()),
    )
    with jax.default_matmul_precision("highest"):  # even within training, as a held table is
        made = jax.lax.map(row, items, batch_size=table.chunk)
    return jax.tree.map(lambda x: x.reshape(rows.shape + x.shape[1:]), made)


@_computed_rows.def_vmap
def _all_in_one_list(_: int, batched: list, table: Computed, rows: Array) -> tuple[Any, Any]:
    """However many games ask for rows, only a chunk's activations are held."""
    made = _computed_rows(table, rows)
    return made, jax.tree.map(lambda _: True, made)
