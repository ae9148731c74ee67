"""Fitting an answer network to recorded answers."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from gw_jax.answers.batches import SPARE, Epoch, plan_epoch, width_ladder
from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import AnswerNetwork
from gw_jax.answers.pieces import Pieces
from gw_jax.answers.predict import Predictor
from gw_jax.answers.vocabulary import Vocabulary
from gw_jax.data.packed import Games
from gw_jax.data.wording import distinct_questions
from gw_jax.runtime.devices import program, replicate
from gw_jax.runtime.parallel import Metrics, mean_gradient
from gw_jax.runtime.rows import take
from gw_jax.training.epochs import by_epochs
from gw_jax.training.loop import (
    Monitor,
    Record,
    Training,
    TrainState,
    clipped_adamw,
    descend,
    fit,
    games_at_once,
)


class Examples(NamedTuple):
    """Questions about objects, with their answers."""

    tokens: Int[np.ndarray | Array, "distinct words"]  # of each question, however often it is asked
    questions: Int[np.ndarray | Array, " examples"]  # rows of `tokens`
    objects: Objects
    answers: Int[np.ndarray | Array, " examples"]
    vectors: Float[np.ndarray | Array, "distinct size"] | None = None  # pretrained

    @classmethod
    def of(cls, games: Games, reader: Vocabulary | Pieces, successful_only: bool) -> "Examples":
        turns = np.flatnonzero(games.successful[games.owners] | (not successful_only))
        texts, rows = distinct_questions(games)
        questions, answers = rows[games.questions[turns]], games.answers[turns].astype(np.int32)
        objects = Objects.of(games.scenes).take(games.target_rows[games.owners[turns]])
        return cls(reader.encode(texts), questions, objects, answers, reader.vectors(texts))

    def take(self, rows: Any) -> "Examples":
        questions, objects, answers = take(self[1:4], rows)
        return Examples(self.tokens, questions, objects, answers, self.vectors)

    def log_probs(self, network: AnswerNetwork, members: list[Any]) -> Any:
        predictor = Predictor.of(network, members, self.tokens, self.vectors)
        return predictor.log_probs(self.questions, self.objects)

    def relabelled(self, network: AnswerNetwork, params: Any, seed: int | None) -> "Examples":
        """The same questions with that network's answers: its likeliest, or drawn with `seed`."""
        drawn_by = None if seed is None else np.uint32(seed)
        return self._replace(answers=oracle_labels(self.log_probs(network, [params]), drawn_by))

    def score(self, network: AnswerNetwork, members: list[Any]) -> Record:
        scores = jax.device_get(answer_scores(self.log_probs(network, members), self.answers))
        return {name: float(value) for name, value in scores.items()}


@program()
def oracle_labels(log_probs: Float[Array, "examples _"], seed: Array | None) -> Array:
    if seed is None:
        return log_probs.argmax(axis=1)
    return jax.random.categorical(jax.random.key(seed), log_probs)


@program()
def answer_scores(log_probs: Float[Array, "examples _"], answers: Array) -> Metrics:
    given = log_probs[jnp.arange(len(answers)), answers]
    return {"loss": -given.mean(), "accuracy": (log_probs.argmax(axis=1) == answers).mean()}


def oracle_step(
    static: tuple[AnswerNetwork, int, int], state: TrainState, data: tuple[Examples, Epoch]
) -> tuple[TrainState, Metrics]:
    """One update, on the epoch's next batch."""
    (network, steps, chunk), (examples, epoch) = static, data
    place = state.step % len(epoch.batches)

    def row_loss(words: int, params: Any, examples: Examples, step: Array, row: Array) -> Array:
        tokens, questions, objects, answers, vectors = examples.take(row)
        asked = {"vector": take(vectors, questions[0]), "training": True}
        rngs = {"dropout": jax.random.fold_in(jax.random.key(step), row[0])}
        # Only the objects are mapped over, so their question is encoded once.
        ask = partial(network.apply, {"params": params}, tokens[questions[0], :words], rngs=rngs)
        logits = jax.vmap(partial(ask, **asked))(objects)
        losses = optax.softmax_cross_entropy_with_integer_labels(logits, answers)
        return losses.sum(where=row != SPARE)

    def losses(words: int, params: Any, shared: tuple, items: Array) -> Metrics:
        examples, step, batch, filled = shared
        loss = partial(row_loss, words, params, examples, step)
        return {"loss": jax.vmap(loss)(batch[items]) / filled}

    def gradient(words: int) -> tuple[Any, Metrics]:
        shared = examples, state.step, epoch.batches[place], epoch.filled
        rows = epoch.batches.shape[1]
        return mean_gradient(partial(losses, words), state.params, shared, rows, chunk)

    ladder = width_ladder(network.widths, examples.tokens.shape[1])
    by_width = [partial(gradient, words) for words in ladder]
    optimiser = clipped_adamw(network.sizes, state.step / steps)
    return descend(state, jax.lax.switch(epoch.widths[place], by_width), optimiser)


@program(static=1)
def initial_oracle(network: AnswerNetwork, examples: Examples, seed: Array) -> Any:
    first = examples.tokens[0], examples.objects.take(0), take(examples.vectors, 0)
    return network.init(jax.random.key(seed), *first)["params"]


def oracle_training(
    network: AnswerNetwork,
    train: Examples,
    valid: Examples,
    *,
    seed: int = 0,
    chunk: int | None = None,
) -> Training:
    """The state's `extra` is the `Best` so far."""
    settings, (train, valid) = network.sizes, replicate((train, valid))
    per_epoch = math.ceil(len(train.answers) / settings.batch)
    steps, (tokens, questions) = math.ceil(settings.epochs * per_epoch), jax.device_get(train[:2])

    def data_for(epoch: int) -> tuple[Examples, Epoch]:
        rng = np.random.default_rng([seed, epoch])
        ladder = width_ladder(network.widths, tokens.shape[1])
        return train, replicate(plan_epoch(tokens, questions, settings.batch, ladder, rng))

    def validate(params: Any) -> Record:
        return valid.score(network, [params])

    params = initial_oracle(network, train, np.uint32(seed))
    static = network, steps, games_at_once(chunk)
    return by_epochs(oracle_step, static, data_for, validate, params, steps, per_epoch)


def train_oracle(
    network: AnswerNetwork, train: Examples, valid: Examples, *, monitor: Monitor, **options: Any
) -> Any:
    """The weights after the epoch with the lowest validation loss."""
    return fit(oracle_training(network, train, valid, **options), monitor).extra.params
