"""Answerers that read a table. In `Tables`, their arrays have a leading axis of objects."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from gw_jax.core.choice import draw


class FixedAnswers(NamedTuple):
    """Always the same reply to the same question: an oracle's argmax, or a recording."""

    answers: Int[Array, "*objects questions"]

    def answer(self, question: Int[Array, ""], uniform: Float[Array, ""]) -> Int[Array, ""]:
        return self.answers[question].astype(jnp.int32)

    def answer_probs(self, answers: int) -> Float[Array, "answers questions"]:
        return jax.nn.one_hot(self.answers, answers, axis=0)


class SampledAnswers(NamedTuple):
    """A fresh draw each time that a question is asked."""

    probs: Float[Array, "*objects answers questions"]

    def answer(self, question: Int[Array, ""], uniform: Float[Array, ""]) -> Int[Array, ""]:
        return draw(self.probs[:, question], uniform)

    def answer_probs(self, answers: int) -> Float[Array, "answers questions"]:
        return self.probs
