"""Networks that predict an answer from a question and an object, written for one of each.

Each has a question part and an object part, so that a table encodes every question once.
"""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from gw_jax.answers.geometry import Objects
from gw_jax.answers.vocabulary import PADDING
from gw_jax.data.packed import ANSWERS
from gw_jax.settings.answers import Oracle
from gw_jax.training.layers import Embed, lstm_update

ANSWER_COUNT = len(ANSWERS)
CATEGORIES = 91  # COCO's ids reach 90


class QuestionEncoder(nn.Module):
    """The last state of an LSTM over a question's words."""

    words: int
    embedding: int
    width: int
    dtype: str

    @nn.compact
    def __call__(self, tokens: Int[Array, " words"], training: bool) -> Float[Array, " width"]:
        init = nn.initializers.normal(0.3)
        vectors = Embed(self.words, self.embedding, self.dtype, embedding_init=init)(tokens)
        shape = (self.embedding + self.width, 4 * self.width)
        kernel = self.param("kernel", nn.initializers.lecun_normal(), shape).astype(self.dtype)
        bias = self.param("bias", nn.initializers.zeros, shape[1:]).astype(self.dtype)

        def read(index: Any, state: tuple[Array, Array]) -> tuple[Array, Array]:
            cell, hidden = state
            cell, new = lstm_update(jnp.concatenate([vectors[index], hidden]) @ kernel + bias, cell)
            return cell, jnp.where(tokens[index] == PADDING, hidden, new)

        # Stopping at the last word is faster, even where the host must be asked whether to go on,
        # but only a loop of fixed length has a gradient.
        length = len(tokens) if training else (tokens != PADDING).sum()
        blank = jnp.zeros(self.width, self.dtype)
        return jax.lax.fori_loop(0, length, read, (blank, blank))[1]


class AnswerNetwork(nn.Module):
    """What the oracle and the model of people have in common."""

    words: int
    sizes: Oracle
    dtype: str = "float32"
    widths: ClassVar[tuple[int, ...]] = 6, 9, 14  # tokens that a batch may be padded to

    def __call__(
        self,
        tokens: Int[Array, " words"],
        item: Objects,
        vector: Any = None,
        training: bool = False,
    ) -> Float[Array, " answers"]:
        return self.logits(self.question(tokens, vector, training)[None], item)[:, 0]

    def question(
        self, tokens: Int[Array, " words"], vector: Any = None, training: bool = False
    ) -> Array:
        """`vector` is the question's pretrained one, if there is any."""
        raise NotImplementedError

    def logits(self, questions: Array, item: Objects) -> Float[Array, "answers questions"]:
        """Logits for one object and many encoded questions."""
        raise NotImplementedError


class OracleNetwork(AnswerNetwork):
    """The paper's oracle: one hidden layer over the question, the category and the box."""

    def setup(self) -> None:
        sizes, dtype = self.sizes, self.dtype
        self.encoder = QuestionEncoder(self.words, sizes.embedding, sizes.lstm, dtype)
        self.category = Embed(CATEGORIES, sizes.category, dtype)
        self.from_question = nn.Dense(sizes.hidden, dtype=dtype)
        self.from_object = nn.Dense(sizes.hidden, use_bias=False, dtype=dtype)
        self.head = nn.Dense(ANSWER_COUNT, dtype=dtype)

    def question(
        self, tokens: Int[Array, " words"], vector: Any = None, training: bool = False
    ) -> Array:
        return self.from_question(self.encoder(tokens, training))

    def logits(self, questions: Array, item: Objects) -> Float[Array, "answers questions"]:
        part = self.from_object(jnp.concatenate([self.category(item.categories), item.spatial]))
        return self.head(nn.relu(questions + part[None])).T.astype(jnp.float32)


def describe(item: Objects, sees_scene: bool) -> Float[Array, " features"]:
    """A box in forms that make thresholds easy to learn, and its ranks within the scene."""
    x, y, width, height = jnp.asarray(item.spatial[4:])
    log_sides = jnp.log(jnp.stack([width, height]) + 1e-3)
    measures = jnp.stack([x, y, log_sides.sum() / 4 + 0.6])  # each roughly within [-1, 1]
    steps = jnp.clip((measures[:, None] - jnp.linspace(-1, 1, 21)[None]) * 10, -0.5, 0.5)
    parts: list[Any] = [item.spatial, log_sides / 2, steps / 2]
    if sees_scene:
        others = item.ranks.sum(axis=1)
        share = (item.ranks[:, 0] - others / 2) / jnp.maximum(others, 1)
        parts += [jax.nn.one_hot(item.ranks, 4), 2 * share, jnp.log1p(others) / 2]
    return jnp.concatenate([part.ravel() for part in parts])


class ObjectEncoder(nn.Module):
    category: int
    width: int
    sees_scene: bool
    dtype: str

    @nn.compact
    def __call__(self, item: Objects) -> Float[Array, " width"]:
        init = nn.initializers.normal(0.5)
        kind = Embed(CATEGORIES, self.category, self.dtype, embedding_init=init)
        x = jnp.concatenate([kind(item.categories), describe(item, self.sees_scene)])
        x = nn.silu(nn.Dense(self.width, dtype=self.dtype)(x))
        return x + nn.silu(nn.Dense(self.width, dtype=self.dtype)(x))


class StudentNetwork(nn.Module):
    """Answers to a fixed bank of questions, each with outputs of its own."""

    questions: int
    width: int
    dtype: str = "float32"

    @nn.compact
    def logits(self, questions: None, item: Objects) -> Float[Array, "answers questions"]:
        x = ObjectEncoder(self.width // 4, self.width, False, self.dtype)(item)
        logits = nn.Dense(ANSWER_COUNT * self.questions, dtype=self.dtype)(x)
        return logits.reshape(ANSWER_COUNT, -1).astype(jnp.float32)
