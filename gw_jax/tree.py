"""The blind expert: a decision tree that sees the image and the answers, but no object."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from gw_jax.choice import best
from gw_jax.game import Observation
from gw_jax.tuning import tuning

UNHEARD = -1
Place = tuple[Int[Array, ""], Int[Array, " questions"]]  # the node, and the answers heard


@struct.dataclass
class TreeExpert:
    """Node k is the root for images like `centres[k]`. The last node ends every branch."""

    centres: Any  # Float[Array, "roots features"], of unit length
    question: Any  # Int[Array, "nodes"]; -1 at the end
    child: Any  # Int[Array, "nodes answers"]
    questions: int = struct.field(pytree_node=False)
    depth: int = struct.field(pytree_node=False)
    sees = Observation

    def init(self, view: Observation) -> Place:
        likeness = jnp.dot(self.centres, view.features, precision="highest")
        return best(likeness), jnp.full(self.questions, UNHEARD, jnp.int32)

    def logits(self, place: Place) -> Float[Array, " questions"]:
        return jax.nn.one_hot(self.question[place[0]], self.questions)

    def observe(self, place: Place, question: Array, answer: Array) -> Place:
        """Go down as far as the answers allow, in whatever order a learner asked for them."""
        node, heard = place
        heard = heard.at[question].set(answer)

        def answered(node: Array) -> Array:
            return (self.question[node] >= 0) & (heard[self.question[node]] != UNHEARD)

        def descend(node: Array) -> Array:
            return self.child[node, heard[self.question[node]]]

        def try_descending(_: Array, node: Array) -> Array:
            return jnp.where(answered(node), descend(node), node)

        if tuning().stops_early:
            return jax.lax.while_loop(answered, descend, node), heard
        return jax.lax.fori_loop(0, self.depth, try_descending, node), heard
