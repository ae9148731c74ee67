"""The adapter that lets a Flax network play."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from gw_jax.core.tables import Tables
from gw_jax.core.views import View, shown_to, view_of
from gw_jax.runtime.devices import program


@struct.dataclass
class Policy:
    """A network with `start`, `logits` and `observe`, and its weights: a questioner."""

    network: nn.Module = struct.field(pytree_node=False)
    params: Any

    @classmethod
    def untrained(cls, network: nn.Module, tables: Tables, key: Array) -> "Policy":
        """Fresh weights, shaped for those tables."""
        return cls(network, initial_policy(network, tables, jax.random.key_data(key)))

    @property
    def sees(self) -> type[View]:
        return view_of(self.network)

    def init(self, view: View) -> Any:
        return self._call("start", view)

    def logits(self, carry: Any) -> Float[Array, " questions"]:
        return self._call("logits", carry)

    def observe(self, carry: Any, question: Array, answer: Array) -> Any:
        return self._call("observe", carry, question, answer)

    def _call(self, method: str, *args: Any) -> Any:
        return self.network.apply({"params": self.params}, *args, method=method)


@program(static=1)
def initial_policy(network: nn.Module, tables: Tables, key_data: Array) -> Any:
    def one_round(bound: Any) -> Array:
        carry = bound.start(shown_to(network, tables.scene(0, size=2)))
        return bound.logits(bound.observe(carry, jnp.int32(0), jnp.int32(0)))

    return network.init(jax.random.wrap_key_data(key_data), method=one_round)["params"]
