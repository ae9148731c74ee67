"""Fitting an answer network to recorded answers."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Int

from gw_jax.data.packed import Games
from gw_jax.data.text import PADDING, Vocabulary
from gw_jax.geometry import Objects
from gw_jax.models.oracle import AnswerNetwork
from gw_jax.models.predict import log_probs
from gw_jax.parallel import Metrics, replicate
from gw_jax.training.loop import Monitor, TrainState, descend, fit, games_at_once

_WIDTHS = (6, 9, 14)  # words that a batch is padded to, before the longest question's


class Examples(NamedTuple):
    """Questions about objects, with their answers."""

    tokens: Int[np.ndarray, "examples words"]
    objects: Objects
    answers: Int[np.ndarray, " examples"]

    @classmethod
    def of(cls, games: Games, vocabulary: Vocabulary, successful_only: bool) -> "Examples":
        turns = np.flatnonzero(games.successful[games.owners] | (not successful_only))
        tokens = vocabulary.encode(games.texts)[games.questions[turns]]
        objects = Objects.of(games.scenes).take(games.target_rows[games.owners[turns]])
        return cls(tokens, objects, games.answers[turns].astype(np.int32))

    def relabelled(self, network: AnswerNetwork, params: Any) -> "Examples":
        """The same questions with that network's answers, which is what depA learns from."""
        predicted = log_probs(network, [params], self.tokens, self.objects)
        return self._replace(answers=predicted.argmax(axis=1).astype(np.int32))

    def score(self, network: AnswerNetwork, members: list[Any]) -> dict[str, float]:
        predicted = log_probs(network, members, self.tokens, self.objects)
        given = predicted[np.arange(len(predicted)), self.answers]
        right = predicted.argmax(axis=1) == self.answers
        return {"loss": -float(given.mean(dtype=np.float64)), "accuracy": float(right.mean())}


def plan_epoch(
    tokens: Int[np.ndarray, "examples words"], batch: int, rng: np.random.Generator
) -> tuple[Int[np.ndarray, "batches batch"], list[int]]:
    """Shuffled batches of questions of like length, and the words that each batch needs."""
    ladder = np.array([*(width for width in _WIDTHS if width < tokens.shape[1]), tokens.shape[1]])
    widths = ladder[np.searchsorted(ladder, (tokens != PADDING).sum(axis=1))]
    order = np.resize(rng.permutation(len(tokens)), math.ceil(len(tokens) / batch) * batch)
    batches = rng.permutation(order[np.argsort(widths[order], kind="stable")].reshape(-1, batch))
    return batches.astype(np.int32), widths[batches].max(axis=1).tolist()


@jax.jit(static_argnames=("network", "words", "chunk"), donate_argnames="state")
def oracle_step(
    state: TrainState,
    examples: Examples,
    batches: Int[Array, "batches batch"],
    network: AnswerNetwork,
    words: int,
    chunk: int,
) -> tuple[TrainState, Metrics]:
    """One update, on the epoch's next batch."""

    def losses(params: Any, shared: tuple[Examples, Array], items: Array) -> Metrics:
        examples, rows = shared
        tokens, objects, answers = jax.tree.map(lambda column: column[rows[items]], examples)
        predict = jax.vmap(lambda *pair: network.apply({"params": params}, *pair, training=True))
        logits = predict(tokens[:, :words], objects)
        return {"loss": optax.softmax_cross_entropy_with_integer_labels(logits, answers)}

    shared = examples, batches[state.step % len(batches)]
    steps = network.sizes.epochs * len(batches)
    return descend(state, losses, shared, network.sizes, steps, chunk)


@jax.jit(static_argnums=0)
def initial_params(network: AnswerNetwork, seed: Any, tokens: Any, thing: Objects) -> Any:
    return network.init(jax.random.key(seed), tokens, thing)["params"]


def train_oracle(
    network: AnswerNetwork,
    train: Examples,
    valid: Examples,
    *,
    seed: int = 0,
    chunk: int | None = None,
    monitor: Monitor | None = None,
) -> Any:
    """The weights after the epoch with the lowest validation loss."""
    settings, examples = network.sizes, replicate(train)
    per_epoch = math.ceil(len(train.answers) / settings.batch)

    @lru_cache(maxsize=1)
    def plan(epoch: int) -> tuple[Array, list[int]]:
        rng = np.random.default_rng([seed, epoch])
        batches, widths = plan_epoch(train.tokens, settings.batch, rng)
        return replicate(batches), widths

    def update(state: TrainState, step: int) -> tuple[TrainState, Metrics]:
        epoch, place = divmod(step, per_epoch)
        batches, widths = plan(epoch)
        best, state = state.extra, state._replace(extra=None)
        state, metrics = oracle_step(
            state, examples, batches, network, widths[place], games_at_once(chunk)
        )
        if place == per_epoch - 1:
            score = valid.score(network, [state.params])
            metrics |= {f"valid_{name}": jnp.asarray(value) for name, value in score.items()}
            if score["loss"] < float(best[0]):
                best = np.float32(score["loss"]), jax.tree.map(np.array, state.params)
        return state._replace(extra=best), metrics

    params = initial_params(network, np.uint32(seed), train.tokens[0], train.objects.take(0))
    state = TrainState.of(params, extra=(np.float32(np.inf), params))
    return fit(update, state, settings.epochs * per_epoch, monitor).extra[1]
