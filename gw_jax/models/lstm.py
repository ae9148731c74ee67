"""The LSTM cell that the oracle and the policy share."""

import jax.numpy as jnp
from jaxtyping import Array, Float


def _sigmoid(x: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5  # faster than jax.nn.sigmoid on a CPU


def lstm_update(
    gates: Float[Array, "*batch four_widths"], cell: Float[Array, "*batch width"]
) -> tuple[Float[Array, "*batch width"], Float[Array, "*batch width"]]:
    """The next cell and hidden state. Callers sum the gates, so an input can be a look-up."""
    write, forget, content, read = jnp.split(gates, 4, axis=-1)
    cell = _sigmoid(forget + 1) * cell + _sigmoid(write) * jnp.tanh(content)
    return cell, _sigmoid(read) * jnp.tanh(cell)
