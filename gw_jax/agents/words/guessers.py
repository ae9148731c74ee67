"""The two networks that pick an object, given a dialogue."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float

from gw_jax.agents.words.reading import State, WordNetwork
from gw_jax.agents.words.speech import END, Transcript
from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import CATEGORIES
from gw_jax.core.choice import NEVER
from gw_jax.training.layers import Embed

_ATTENTION_SCALE = 14**-0.5  # the published network has 14 memories

Scores = Float[Array, "rounds objects"]


@struct.dataclass
class Guesser:
    network: nn.Module = struct.field(pytree_node=False)
    params: Any

    def log_probs(self, said: Transcript, objects: Objects, present: Bool[Array, " _"]) -> Scores:
        """Its belief after each round. Once the dialogue has ended, that stays as it is."""
        scores: Any = self.network.apply({"params": self.params}, said, objects, present)
        return jax.nn.log_softmax(jnp.where(present[None], scores.astype(jnp.float32), NEVER))


def _mlp(width: int, dtype: str) -> nn.Module:
    dense = partial(nn.Dense, width, dtype=dtype, kernel_init=nn.initializers.he_normal())
    return nn.Sequential([dense(), nn.relu, dense(), nn.relu])


class StrubGuesser(WordNetwork):
    """De Vries et al. (2017): an LSTM of the dialogue, times an MLP of each object."""

    def setup(self) -> None:
        self.embed, self.encoder = self.embedding(), self.lstm("encoder")
        self.category = Embed(CATEGORIES, (self.sizes.width + 1) // 2, self.dtype)
        self.objects = _mlp(self.sizes.width, self.dtype)

    def __call__(self, said: Transcript, objects: Objects, present: Array) -> Scores:
        encoder, (tokens, real) = self.encoder, jax.vmap(self.turn)(*said)

        def one_round(state: State, turn: tuple[Array, Array]) -> tuple[State, Array]:
            state = encoder.read(state, *turn)
            return state, state[1]

        heard = jax.lax.scan(one_round, encoder.blank, (self.embed(tokens), real))[1]
        described = jnp.concatenate([self.category(objects.categories), objects.spatial], axis=1)
        return heard @ self.objects(described).T


class MemoryGuesser(WordNetwork):
    """Zhao and Tresp (2018): the scene attends twice to a memory of each question and answer."""

    def setup(self) -> None:
        width, dtype = self.sizes.width, self.dtype
        self.embed, self.encoder = self.embedding(), self.lstm("encoder")
        self.category = Embed(CATEGORIES, self.sizes.embedding, dtype)
        self.from_category, self.from_box = (nn.Dense((width + 1) // 2, dtype=dtype) for _ in "12")
        self.keys, self.objects, self.query = (_mlp(width, dtype) for _ in range(3))
        self.from_query = nn.Dense(width, dtype=dtype)

    def __call__(self, said: Transcript, objects: Objects, present: Array) -> Scores:
        encoder, (tokens, real) = self.encoder, jax.vmap(self.turn)(*said)
        memories = jax.vmap(partial(encoder.read, encoder.blank))(self.embed(tokens), real)[1]
        keys = self.keys(memories)
        # A row for each length of game, which knows only the rounds so far.
        known = jnp.tri(len(memories), dtype=bool) & (said.questions[None, :, 0] != END)

        def hop(queries: Float[Array, "_ width"]) -> Float[Array, "rounds width"]:
            likeness = jnp.where(known, _ATTENTION_SCALE * queries @ keys.T, NEVER)
            return jax.nn.softmax(likeness) @ memories

        kinds = self.from_category(nn.relu(self.category(objects.categories)))
        described = nn.relu(jnp.concatenate([self.from_box(objects.spatial), kinds], axis=1))
        query = self.query(self.objects(described.sum(0, keepdims=True, where=present[:, None])))
        return hop(hop(query) + self.from_query(query)) @ self.objects(described).T
