"""The layers that the answer networks and the policies share: embeddings and an LSTM cell."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from gw_jax.runtime.tuning import tuning


def look_up(table: Float[Array, "rows width"], row: Any, dtype: str) -> Float[Array, "... width"]:
    """`table[row]`, as `dtype`."""
    if len(table) > tuning().one_hot_rows:
        return table[row].astype(dtype)
    return _rows(table.astype(dtype), row)


@jax.custom_jvp
def _rows(table: Array, row: Array) -> Array:
    return table[row]


@_rows.defjvp
def _rows_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    # A gather's gradient is a scatter, in which games that share a row queue for it, and a GPU
    # adds them in another order each time. A product with one-hot rows has neither fault.
    table, row = primals
    return table[row], jax.nn.one_hot(row, len(table), dtype=table.dtype) @ tangents[0]


class Embed(nn.Module):
    """A vector for each number below `rows`. Stored weights are named after the class."""

    rows: int
    width: int
    dtype: str = "float32"
    embedding_init: Any = nn.initializers.variance_scaling(1.0, "fan_in", "normal", out_axis=0)

    @nn.compact
    def __call__(self, row: Any) -> Float[Array, "... width"]:
        table = self.param("embedding", self.embedding_init, (self.rows, self.width))
        return look_up(jnp.asarray(table), row, self.dtype)


def _sigmoid(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5  # faster than jax.nn.sigmoid on a CPU


def lstm_update(
    gates: Float[Array, "*batch four_widths"], cell: Float[Array, "*batch width"]
) -> tuple[Float[Array, "*batch width"], Float[Array, "*batch width"]]:
    """The next cell and hidden state. Callers sum the gates, so an input can be a look-up."""
    write, forget, content, read = jnp.split(gates, 4, axis=-1)
    cell = _sigmoid(forget + 1) * cell + _sigmoid(write) * jnp.tanh(content)
    return cell, _sigmoid(read) * jnp.tanh(cell)
