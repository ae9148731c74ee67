"""Fitting a generator or a guesser to recorded dialogues."""

import math
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from gw_jax.agents.words.games import WordGame, WordScenes, games_in_a_chunk
from gw_jax.agents.words.generators import Generator
from gw_jax.agents.words.guessers import Guesser
from gw_jax.agents.words.reading import WordNetwork
from gw_jax.agents.words.recorded import Recorded
from gw_jax.agents.words.speech import END, Transcript, Writer, recite
from gw_jax.answers.vocabulary import UNKNOWN
from gw_jax.core.belief import success
from gw_jax.core.sizes import padded_sizes
from gw_jax.runtime.devices import program, replicate
from gw_jax.runtime.parallel import Among, Metrics, map_items, mean_gradient
from gw_jax.runtime.rows import take
from gw_jax.training.episodes import Shape, Shapes, shapes_for, sum_by_size
from gw_jax.training.epochs import by_epochs
from gw_jax.training.loop import Record, Training, TrainState, clipped_adamw, descend


def generator_loss(network: nn.Module, params: Any, game: WordGame, said: Transcript) -> Metrics:
    """The cross-entropy of a dialogue's known words and ENDs, for each round that it might have."""
    notes = recite(Writer(network, params), game.view, said)
    return {"loss": -notes.log_probs.sum(where=said.questions != UNKNOWN) / len(said.answers)}


def guesser_loss(network: nn.Module, params: Any, game: WordGame, said: Transcript) -> Metrics:
    log_probs = Guesser(network, params).log_probs(said, game.objects, game.present)[-1]
    return {"loss": -log_probs[game.target], "accuracy": success(log_probs, game.target)}


def _game_metrics(static: tuple[WordNetwork, int], shared: tuple, game: Recorded) -> Metrics:
    (network, size), (params, scenes) = static, shared
    loss = generator_loss if isinstance(network, Generator) else guesser_loss
    return loss(network, params, scenes.deal(game.scenes, game.targets, size), game.said)


def mean_metrics(network: WordNetwork, params: Any, scenes: WordScenes, games: Recorded) -> Record:
    sizes, parts = padded_sizes(np.asarray(scenes.counts)[games.scenes]), []
    chunk = games_in_a_chunk(None, games.said.questions[0].size)
    for size in np.unique(sizes).tolist():
        group = take(games, sizes == size)
        parts.append(map_items(_game_metrics, (network, size), (params, scenes), group, chunk))
    return {name: float(np.concatenate([x[name] for x in parts]).mean()) for name in parts[0]}


def supervised_step(
    static: tuple[WordNetwork, Shapes, int], state: TrainState, data: tuple
) -> tuple[TrainState, Metrics]:
    """One update, on the epoch's next batch."""
    (network, shapes, steps), (scenes, games, batches) = static, data
    batch = take(games, batches[state.step % len(batches)])

    def losses(size: int, params: Any, shared: tuple, items: Array) -> Metrics:
        metrics = partial(_game_metrics, (network, size), (params, shared[0]))
        return jax.vmap(metrics)(take(shared[1], items))

    def share(shape: Shape, among: Among) -> tuple[Any, Metrics]:
        padded, count = partial(losses, shape.size), batches.shape[1]
        return mean_gradient(padded, state.params, (scenes, batch), count, shape.chunk, among)

    gradient = sum_by_size(share, shapes, scenes.counts[batch.scenes])
    return descend(state, gradient, clipped_adamw(network.sizes, state.step / steps))


@program(static=1)
def initial_words(network: WordNetwork, scenes: WordScenes, seed: Array) -> Any:
    game, word = scenes.deal(jnp.int32(0), jnp.int32(0), 1), jnp.int32(END)

    def one_round(bound: Any) -> Array:
        if isinstance(network, Generator):
            return bound.logits(bound.observe(bound.start(game.view), word[None], word))
        return bound(Transcript(word[None, None], word[None]), game.objects, game.present)

    return network.init(jax.random.key(seed), method=one_round)["params"]


def supervised_training(
    network: WordNetwork,
    train: tuple[WordScenes, Recorded],
    valid: tuple[WordScenes, Recorded],
    *,
    seed: int = 0,
    chunk: int | None = None,
) -> Training:
    settings, (count, rounds, length) = network.sizes, train[1].said.questions.shape
    per_epoch, data = math.ceil(count / settings.batch), replicate(train)
    steps = math.ceil(settings.epochs * per_epoch)
    shapes = shapes_for(train[0], rounds, 1, games_in_a_chunk(chunk, rounds * length))
    if isinstance(network, Generator):  # it reads no object
        shapes = shapes[:1]

    def data_for(epoch: int) -> tuple:
        order = np.random.default_rng([seed, epoch]).permutation(count).astype(np.int32)
        return *data, replicate(np.resize(order, (per_epoch, settings.batch)))

    def validate(params: Any) -> Record:
        return mean_metrics(network, params, *valid)

    params, static = initial_words(network, data[0], np.uint32(seed)), (network, shapes, steps)
    return by_epochs(supervised_step, static, data_for, validate, params, steps, per_epoch)
