"""Small questioners, and ways to make one questioner out of others."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from gw_jax.choice import NEVER, best
from gw_jax.game import Game, Observation, Scene, View, narrow
from gw_jax.rollout import Questioner


@struct.dataclass
class Uniform:
    """Prefers no question. Played with `sample`, it asks at random."""

    questions: int = struct.field(pytree_node=False)
    sees = Observation

    def init(self, view: Observation) -> None:
        return None

    def logits(self, carry: None) -> Float[Array, " questions"]:
        return jnp.zeros(self.questions)

    def observe(self, carry: None, question: Array, answer: Array) -> None:
        return None


@struct.dataclass
class NoRepeats:
    """Never asks a question twice: Eq. 2 would count the same answer as fresh evidence.

    If a game outlasts the bank, its remaining rounds ask question 0.
    """

    inner: Questioner

    @property
    def sees(self) -> type[View]:
        return self.inner.sees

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


@struct.dataclass
class Decided:
    """Puts all the probability on the best question, so that sampling picks it."""

    inner: Questioner

    @property
    def sees(self) -> type[View]:
        return self.inner.sees

    def init(self, view: View) -> Any:
        return self.inner.init(view)

    def logits(self, carry: Any) -> Float[Array, " questions"]:
        scores = self.inner.logits(carry)
        return jnp.where(jnp.arange(len(scores)) == best(scores), 0.0, NEVER)

    def observe(self, carry: Any, question: Array, answer: Array) -> Any:
        return self.inner.observe(carry, question, answer)


Both = tuple[Any, Any, Array]


@struct.dataclass
class Mixture:
    """Both hear every answer. `second` asks in the rounds flagged, the last flag holding on."""

    first: Questioner
    second: Questioner
    second_asks: Any  # Bool[Array, "rounds"]

    @property
    def sees(self) -> type[View]:
        return max(self.first.sees, self.second.sees, key=(Observation, Scene, Game).index)

    def init(self, view: View) -> Both:
        first, second = (q.init(narrow(view, q.sees)) for q in (self.first, self.second))
        return first, second, jnp.int32(0)

    def logits(self, carry: Both) -> Float[Array, " questions"]:
        first, second, turn = carry
        second_asks = jnp.take(self.second_asks, turn, mode="clip")
        return jnp.where(second_asks, self.second.logits(second), self.first.logits(first))

    def observe(self, carry: Both, question: Array, answer: Array) -> Both:
        first, second, turn = carry
        return (
            self.first.observe(first, question, answer),
            self.second.observe(second, question, answer),
            turn + 1,
        )
