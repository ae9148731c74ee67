"""The model of people's answers, written for one question and one object."""

from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import (
    ANSWER_COUNT,
    CATEGORIES,
    AnswerNetwork,
    ObjectEncoder,
    QuestionEncoder,
    describe,
)
from gw_jax.answers.pieces import PLACES
from gw_jax.answers.vocabulary import PADDING
from gw_jax.core.entropy import TINY
from gw_jax.settings.answers import People
from gw_jax.training.layers import Embed


def answer_probs(
    tests: Float[Array, "tests questions"], slips: Float[Array, " answers"]
) -> Float[Array, "answers questions"]:
    """The first test says that a question has no answer. Otherwise it is yes if all others pass.

    Each answer is also given by mistake, at its rate in `slips`.
    """
    moot, holds = nn.sigmoid(tests[0] - 3), nn.sigmoid(tests[1:] + 1).prod(axis=0)
    meant = jnp.stack([(1 - moot) * holds, (1 - moot) * (1 - holds), moot])
    return (1 - slips.sum()) * meant + slips[:, None]


class PeopleNetwork(AnswerNetwork):
    """A question's pieces are summed, and give a few linear tests of the object in its scene.

    So "is it the leftmost animal?" can be learned as "animal" and "leftmost", and be answered
    about kinds of object that it was never asked of.
    """

    sizes: People
    widths: ClassVar[tuple[int, ...]] = 24, 40

    def setup(self) -> None:
        sizes, dtype, normal = self.sizes, self.dtype, nn.initializers.normal
        self.pieces = Embed(self.words, sizes.embedding, dtype, embedding_init=normal(0.07))
        self.places = Embed(PLACES, sizes.embedding, dtype, embedding_init=nn.initializers.zeros)
        self.pretrained = nn.Dense(sizes.embedding, dtype=dtype)
        self.phrases = nn.Dense(sizes.hidden, dtype=dtype)
        self.tests = nn.Dense((1 + sizes.tests) * (sizes.hidden // 2 + 1), dtype=dtype)
        self.dropout = nn.Dropout(min(0.9, sizes.dropout * (2 if sizes.vectors else 1)))

        self.category = Embed(CATEGORIES, sizes.hidden, dtype, embedding_init=normal(0.5))
        self.layers = [nn.Dense(sizes.hidden, dtype=dtype) for _ in range(2)]
        self.summary = nn.Dense(sizes.hidden // 2, dtype=dtype)
        self.slips = self.param("slips", nn.initializers.zeros, (ANSWER_COUNT,))

    def question(
        self, tokens: Int[Array, " words"], vector: Any = None, training: bool = False
    ) -> Array:
        piece, place = jnp.divmod(tokens, PLACES)
        weights = self.dropout((tokens != PADDING) / jnp.sqrt(place.max() + 1), not training)
        x = weights.astype(self.dtype) @ (self.pieces(piece) * (1 + self.places(place)))
        if vector is not None:
            x = jnp.concatenate([x, self.pretrained(self.dropout(vector, not training))])
        x = jnp.concatenate([x, nn.silu(self.phrases(x))])
        return self.tests(x).reshape(1 + self.sizes.tests, -1)

    def logits(self, questions: Array, item: Objects) -> Float[Array, "answers questions"]:
        x = describe(item, self.sizes.sees_scene)
        x = jnp.concatenate([x, 2 * item.offsets]) if self.sizes.sees_scene else x
        x = nn.silu(self.category(item.categories) + self.layers[0](x))
        summary = self.summary(x + nn.silu(self.layers[1](x)))
        slips = nn.softmax(jnp.append(4 * self.slips - 4, 0))[:-1]  # about 2% each at first
        return jnp.log(answer_probs(_applied(questions, summary), slips) + TINY)


class LstmPeopleNetwork(AnswerNetwork):
    """An LSTM turns each question into a linear classifier of the object in its scene."""

    sizes: People

    def setup(self) -> None:
        sizes, dtype = self.sizes, self.dtype
        self.encoder = QuestionEncoder(self.words, sizes.embedding, sizes.lstm, dtype)
        self.objects = ObjectEncoder(sizes.category, sizes.hidden, sizes.sees_scene, dtype)
        self.summary = nn.Dense(sizes.hidden // 2, dtype=dtype)
        self.classifier = nn.Dense(ANSWER_COUNT * (sizes.hidden // 2 + 1), dtype=dtype)

    def question(
        self, tokens: Int[Array, " words"], vector: Any = None, training: bool = False
    ) -> Array:
        return self.classifier(self.encoder(tokens, training)).reshape(ANSWER_COUNT, -1)

    def logits(self, questions: Array, item: Objects) -> Float[Array, "answers questions"]:
        return _applied(questions, self.summary(self.objects(item)))


def _applied(questions: Array, summary: Array) -> Float[Array, "tests questions"]:
    """Each question's linear tests of one object. Their last weight is a bias."""
    summary = jnp.append(summary * len(summary) ** -0.5, 1)
    return jnp.einsum("qtd,d->tq", questions, summary).astype(jnp.float32)
