"""Trained answer networks at work: tables over all objects, and answers to recorded questions.

A model is one or more `members`: weights of the same network, whose probabilities are averaged.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import ANSWER_COUNT, AnswerNetwork, OracleNetwork
from gw_jax.core.answerers import FixedAnswers
from gw_jax.core.entropy import TINY
from gw_jax.core.tables import likeliest_answers
from gw_jax.core.views import AnswerModel
from gw_jax.runtime.parallel import map_items, tabulate
from gw_jax.runtime.rows import Computed, take
from gw_jax.runtime.tuning import tuning

MODEL_BYTES = 4 * (ANSWER_COUNT + 1)  # of an object and a question: probabilities, and entropy


class Calibration(NamedTuple):
    """Sharpen the logits by `scale`, then give a share `floor` of the mass to all answers alike."""

    scale: Any = np.float32(1)
    floor: Any = np.float32(0)  # or a row, with one for each question

    def probs(self, logits: Float[Array, "answers *rest"]) -> Float[Array, "answers *rest"]:
        weights = jnp.exp(self.scale * (logits - logits.max(axis=0, keepdims=True)))
        return (1 - self.floor) * weights / sum(list(weights[:, None])) + self.floor / len(logits)


def pooled(logits: list[Array]) -> Float[Array, "answers *rest"]:
    """Logits of the members' mean probability."""
    if len(logits) == 1:
        return logits[0]
    return jnp.log(sum(map(Calibration().probs, logits)) + TINY)


class Predictor(NamedTuple):
    """A trained model, ready for one list of questions."""

    network: nn.Module
    members: Sequence[Any]
    encoded: Sequence[Any]  # the questions, as each member understands them
    questions: int

    @classmethod
    def of(
        cls,
        network: AnswerNetwork,
        members: Sequence[Any],
        tokens: Int[np.ndarray | Array, "questions words"],
        vectors: Float[np.ndarray | Array, "questions size"] | None = None,
    ) -> "Predictor":
        sizes = tuning().rows, 4 * network.sizes.hidden  # an encoding has about that many bytes
        encoded = [tabulate(_encode, network, each, (tokens, vectors), *sizes) for each in members]
        return cls(network, members, encoded, len(tokens))

    def log_probs(self, questions: Int[np.ndarray | Array, " pairs"], objects: Objects) -> Any:
        """ln p(a | c, q) for pairs of a place in the list and an object."""
        shared = self.members, self.encoded
        return map_items(_pair, self.network, shared, (questions, objects), tuning().rows)

    def model(
        self, objects: Objects, calibration: Calibration | None = None, room: float = math.inf
    ) -> Any:
        """p(a | c, q) for every object and question. Over `room` bytes, it is `Computed`."""
        held = MODEL_BYTES * self.questions * len(objects.categories) <= room
        return self._table(_model_row, objects, calibration or Calibration(), held)

    def answers(self, objects: Objects, room: float = math.inf) -> Any:
        """The likeliest answer for every object and question, likewise."""
        held = self.questions * len(objects.categories) <= room
        return self._table(_answer_row, objects, None, held)

    def _table(
        self, row: Any, objects: Objects, calibration: Calibration | None, held: bool
    ) -> Any:
        shared = self.members, self.encoded, calibration
        # The oracle has a hidden layer for each pair, which should stay in a CPU's cache.
        chunk = tuning().rows
        if isinstance(self.network, OracleNetwork):
            chunk = max(1, tuning().hidden_values // self.encoded[0].size)
        if not held:
            return Computed(row, self.network, chunk, shared, objects)
        return tabulate(row, self.network, shared, objects, chunk, MODEL_BYTES * self.questions)


def _encode(network: nn.Module, params: Any, question: tuple) -> Any:
    return network.apply({"params": params}, *question, method="question")


def _logits(network: Any, shared: tuple, item: Objects) -> Float[Array, "answers questions"]:
    members = zip(*shared[:2], strict=True)
    return pooled([network.apply({"params": p}, q, item, method="logits") for p, q in members])


def _model_row(network: nn.Module, shared: tuple, item: Objects) -> AnswerModel:
    return AnswerModel.of(shared[2].probs(_logits(network, shared, item)))


def _answer_row(network: nn.Module, shared: tuple, item: Objects) -> FixedAnswers:
    return likeliest_answers(_logits(network, shared, item))


def _pair(network: Any, shared: tuple, pair: tuple) -> Float[Array, " answers"]:
    (members, encoded), (question, item) = shared, pair
    return jax.nn.log_softmax(
        _logits(network, (members, take(encoded, question[None])), item)[:, 0]
    )
