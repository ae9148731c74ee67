"""Fitting an answer network to recorded answers."""

import math
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Int

from gw_jax.answers.geometry import Objects
from gw_jax.answers.networks import AnswerNetwork
from gw_jax.answers.predict import pair_log_probs
from gw_jax.answers.vocabulary import PADDING, Vocabulary
from gw_jax.data.packed import Games
from gw_jax.runtime.devices import program, replicate
from gw_jax.runtime.parallel import Metrics, mean_gradient
from gw_jax.runtime.rows import take
from gw_jax.training.loop import (
    Monitor,
    Record,
    Training,
    TrainState,
    clipped_adamw,
    descend,
    dispatch,
    fit,
    games_at_once,
)

_WIDTHS = (6, 9, 14)  # words that a batch is padded to, before the longest question's


class Examples(NamedTuple):
    """Questions about objects, with their answers."""

    tokens: Int[np.ndarray | Array, "examples words"]
    objects: Objects
    answers: Int[np.ndarray | Array, " examples"]

    @classmethod
    def of(cls, games: Games, vocabulary: Vocabulary, successful_only: bool) -> "Examples":
        turns = np.flatnonzero(games.successful[games.owners] | (not successful_only))
        tokens = vocabulary.encode(games.texts)[games.questions[turns]]
        objects = Objects.of(games.scenes).take(games.target_rows[games.owners[turns]])
        return cls(tokens, objects, games.answers[turns].astype(np.int32))

    def relabelled(self, network: AnswerNetwork, params: Any, seed: int | None) -> "Examples":
        """The same questions with that network's answers: its likeliest, or drawn with `seed`."""
        drawn_by = None if seed is None else np.uint32(seed)
        return self._replace(answers=oracle_labels(network, params, self, drawn_by))

    def score(self, network: AnswerNetwork, members: list[Any]) -> Record:
        scores = jax.device_get(answer_scores(network, members, self))
        return {name: float(value) for name, value in scores.items()}


@program(static=1)
def oracle_labels(
    network: AnswerNetwork, params: Any, examples: Examples, seed: Array | None
) -> Int[Array, " examples"]:
    predicted = pair_log_probs(network, [params], examples.tokens, examples.objects)
    if seed is None:
        return predicted.argmax(axis=1)
    return jax.random.categorical(jax.random.key(seed), predicted)


@program(static=1)
def answer_scores(network: AnswerNetwork, members: list[Any], examples: Examples) -> Metrics:
    predicted = pair_log_probs(network, members, examples.tokens, examples.objects)
    given = predicted[jnp.arange(len(predicted)), examples.answers]
    return {"loss": -given.mean(), "accuracy": (predicted.argmax(1) == examples.answers).mean()}


def width_ladder(words: int) -> tuple[int, ...]:
    """The numbers of words that a batch may be padded to."""
    return (*(width for width in _WIDTHS if width < words), words)


@program()
def width_steps(tokens: Int[Array, "examples words"]) -> Int[Array, " examples"]:
    """For each question, the first step of the ladder that holds it."""
    ladder = jnp.array(width_ladder(tokens.shape[1]))
    steps = ladder.searchsorted((tokens != PADDING).sum(axis=1), method="compare_all")
    return steps.astype(jnp.int8)


def plan_epoch(
    widths: Int[np.ndarray, " examples"], batch: int, rng: np.random.Generator
) -> tuple[Int[np.ndarray, "batches batch"], Int[np.ndarray, " batches"]]:
    """Shuffled batches of questions of like width, and the greatest width in each."""
    order = np.resize(rng.permutation(len(widths)), math.ceil(len(widths) / batch) * batch)
    batches = rng.permutation(order[np.argsort(widths[order], kind="stable")].reshape(-1, batch))
    return batches.astype(np.int32), widths[batches].max(axis=1).astype(np.int32)


def oracle_step(
    static: tuple[AnswerNetwork, int, int], state: TrainState, data: tuple
) -> tuple[TrainState, Metrics]:
    """One update, on the epoch's next batch."""
    (network, steps, chunk), (examples, batches, widths) = static, data
    place = state.step % len(batches)

    def losses(words: int, params: Any, shared: tuple[Examples, Array], items: Array) -> Metrics:
        examples, rows = shared
        tokens, objects, answers = take(examples, rows[items])
        predict = jax.vmap(lambda *pair: network.apply({"params": params}, *pair, training=True))
        logits = predict(tokens[:, :words], objects)
        return {"loss": optax.softmax_cross_entropy_with_integer_labels(logits, answers)}

    def gradient(words: int) -> tuple[Any, Metrics]:
        shared, batch = (examples, batches[place]), network.sizes.batch
        return mean_gradient(partial(losses, words), state.params, shared, batch, chunk)

    by_width = [partial(gradient, words) for words in width_ladder(examples.tokens.shape[1])]
    optimiser = clipped_adamw(network.sizes, state.step / steps)
    return descend(state, jax.lax.switch(widths[place], by_width), optimiser)


@program(static=1)
def initial_oracle(network: AnswerNetwork, examples: Examples, seed: Array) -> Any:
    return network.init(jax.random.key(seed), *take(examples, 0)[:2])["params"]


class Best(NamedTuple):
    """The lowest validation loss after an epoch, and the weights that had it."""

    loss: Any
    params: Any


@program()
def better_of(new: Best, old: Best) -> Best:
    return optax.tree.where(new.loss < old.loss, new, old)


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
    steps, widths = math.ceil(settings.epochs * per_epoch), np.asarray(width_steps(train.tokens))

    @lru_cache(maxsize=1)
    def plan(epoch: int) -> tuple:
        return replicate(plan_epoch(widths, settings.batch, np.random.default_rng([seed, epoch])))

    def update(state: TrainState, start: int, stop: int) -> tuple[TrainState, list[Record]]:
        static, data = (network, steps, games_at_once(chunk)), (train, *plan(start // per_epoch))
        state, records = dispatch(oracle_step, static, data, state, start, stop)
        if stop % per_epoch == 0 or stop == steps:
            score = valid.score(network, [state.params])
            records[-1] |= {f"valid_{name}": value for name, value in score.items()}
            best = better_of(Best(np.float32(score["loss"]), state.params), state.extra)
            state = state._replace(extra=best)
        return state, records

    params = initial_oracle(network, train, np.uint32(seed))
    state = TrainState.of(params, extra=Best(np.float32(np.inf), params))
    return Training(update, state, steps, period=per_epoch)


def train_oracle(
    network: AnswerNetwork, train: Examples, valid: Examples, *, monitor: Monitor, **options: Any
) -> Any:
    """The weights after the epoch with the lowest validation loss."""
    return fit(oracle_training(network, train, valid, **options), monitor).extra.params
