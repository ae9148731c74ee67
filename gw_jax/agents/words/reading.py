"""How the generators and the guessers read: an LSTM over words, and the answers as three more."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int

from gw_jax.agents.words.speech import END
from gw_jax.answers.networks import ANSWER_COUNT
from gw_jax.settings.words import Supervised
from gw_jax.training.layers import Embed, lstm_update

State = tuple[Float[Array, " width"], Float[Array, " width"]]  # the cell, and the hidden state


class Lstm(NamedTuple):
    from_word: Float[Array, "embedding gates"]
    from_state: Float[Array, "width gates"]
    bias: Float[Array, " gates"]

    @property
    def blank(self) -> State:
        return (jnp.zeros_like(self.from_state, shape=len(self.from_state)),) * 2

    def step(self, state: State, vector: Float[Array, " embedding"]) -> State:
        cell, hidden = state
        return lstm_update(vector @ self.from_word + hidden @ self.from_state + self.bias, cell)

    def read(
        self, state: State, vectors: Float[Array, "tokens embedding"], real: Bool[Array, " tokens"]
    ) -> State:
        def one_token(state: State, token: tuple[Array, Array]) -> tuple[State, None]:
            return optax.tree.where(token[1], self.step(state, token[0]), state), None

        return jax.lax.scan(one_token, state, (vectors, real))[0]


class WordNetwork(nn.Module):
    """Its tokens are the `words`, then the answers, then the start of a dialogue or a question."""

    words: int
    sizes: Supervised
    dtype: str = "float32"

    @property
    def start_token(self) -> int:
        return self.words + ANSWER_COUNT

    @nn.nowrap
    def embedding(self) -> Embed:
        init = nn.initializers.normal(0.3)
        return Embed(self.start_token + 1, self.sizes.embedding, self.dtype, embedding_init=init)

    @nn.nowrap
    def lstm(self, name: str) -> Lstm:
        gates, init = 4 * self.sizes.width, nn.initializers.lecun_normal()
        weights = (
            self.param(f"{name}_from_word", init, (self.sizes.embedding, gates)),
            self.param(f"{name}_from_state", init, (self.sizes.width, gates)),
            self.param(f"{name}_bias", nn.initializers.zeros, (gates,)),
        )
        return Lstm(*(jnp.asarray(each, self.dtype) for each in weights))

    def turn(
        self, question: Int[Array, " words"], answer: Int[Array, ""]
    ) -> tuple[Int[Array, " tokens"], Bool[Array, " tokens"]]:
        """A question, its END and its answer as tokens, and which of them are not padding."""
        real = jnp.concatenate([jnp.ones(1, bool), question[:-1] != END, jnp.ones(1, bool)])
        return jnp.append(question, self.words + answer), real & (question[0] != END)
