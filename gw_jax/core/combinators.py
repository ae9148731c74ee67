"""Ways to make one questioner out of others."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from gw_jax.core.choice import NEVER
from gw_jax.core.rollout import Questioner
from gw_jax.core.views import VIEWS, View, shown_to, view_of


@struct.dataclass
class NoRepeats:
    """Never asks a question twice: Eq. 2 would count the same answer as fresh evidence.

    If a game outlasts the bank, its remaining rounds ask question 0.
    """

    inner: Questioner

    @property
    def sees(self) -> Any:
        return getattr(self.inner, "sees", None)

    def init(self, view: View) -> tuple[Any, Array]:
        carry = self.inner.init(view)
        return carry, jnp.zeros(jax.eval_shape(self.inner.logits, carry).shape, bool)

    def logits(self, carry: tuple[Any, Array]) -> Float[Array, " questions"]:
        inner, asked = carry
        return jnp.where(asked, NEVER, self.inner.logits(inner))

    def observe(
        self, carry: tuple[Any, Array], question: Array, answer: Array
    ) -> tuple[Any, Array]:
        inner, asked = carry
        asked |= jnp.arange(len(asked)) == question
        return self.inner.observe(inner, question, answer), asked


Carries = tuple[Any, Any, Array]  # the first's, the second's, and the round


@struct.dataclass
class Both:
    """Two questioners that hear the same answers. The chooser is given both rows of logits."""

    first: Questioner
    second: Questioner

    @property
    def sees(self) -> type[View]:
        return max(view_of(self.first), view_of(self.second), key=VIEWS.index)

    def init(self, view: View) -> Carries:
        first, second = (q.init(shown_to(q, view)) for q in (self.first, self.second))
        return first, second, jnp.int32(0)

    def logits(self, carry: Carries) -> Float[Array, "*rows questions"]:
        return jnp.stack([self.first.logits(carry[0]), self.second.logits(carry[1])])

    def observe(self, carry: Carries, question: Array, answer: Array) -> Carries:
        first, second, turn = carry
        return (
            self.first.observe(first, question, answer),
            self.second.observe(second, question, answer),
            turn + 1,
        )


@struct.dataclass
class Mixture(Both):
    """`first` asks the `opening` rounds, and `second` the rest."""

    opening: int = struct.field(pytree_node=False)

    def logits(self, carry: Carries) -> Float[Array, " questions"]:
        first, second, turn = carry
        return jax.lax.cond(
            turn < self.opening,
            lambda: self.first.logits(first),
            lambda: self.second.logits(second),
        )
