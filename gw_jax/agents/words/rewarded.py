"""REINFORCE over words, with the baseline and the tempering of either paper."""

import math
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from gw_jax.agents.words.decoding import tempered
from gw_jax.agents.words.games import WordGame, WordOracle, WordScenes, games_in_a_chunk
from gw_jax.agents.words.guessers import Guesser
from gw_jax.agents.words.speech import Writer, converse, uniforms
from gw_jax.core.belief import success
from gw_jax.core.choice import best
from gw_jax.runtime.devices import program, replicate
from gw_jax.runtime.parallel import Metrics
from gw_jax.settings.words import Rewarded
from gw_jax.training.episodes import (
    Shape,
    Shapes,
    batch_gradient,
    over_targets,
    scene_keys,
    shapes_for,
)
from gw_jax.training.loop import Optax, Training, TrainState, clipped_adamw, descend, dispatch
from gw_jax.training.reinforce import policy_gain


class Team(NamedTuple):
    writer: Writer
    guesser: Guesser
    critic: Any = None  # the weights of a learned baseline


class Tally(NamedTuple):
    """Means over the games so far."""

    reward: Float[Array, ""]  # in this epoch, which has a game for each scene
    usage: Float[Array, " words"]  # the times that a game has each word


class Critic(nn.Module):
    """Strub et al.'s baseline: the reward that is expected, given the generator's state."""

    @nn.compact
    def __call__(self, states: Float[Array, "*words width"]) -> Float[Array, "*words"]:
        hidden = nn.relu(nn.Dense(100, name="hidden")(states))
        # The last ReLU would pass no gradient if it began below zero.
        zeros, half = nn.initializers.zeros, nn.initializers.constant(0.5)
        return nn.relu(nn.Dense(1, kernel_init=zeros, bias_init=half, name="value")(hidden))[..., 0]


def temperatures(settings: Rewarded) -> tuple[float, ...]:
    """One for each time that a game is played. Dynamic tempering replaces it word by word."""
    hot = settings.hottest
    return {"single": (hot,), "parallel": (1.0, hot)}.get(settings.tempering, (1.0,))


def dynamic_temperature(
    settings: Rewarded, usage: Float[Array, " words"], logits: Float[Array, " words"]
) -> Float[Array, ""]:
    """The more the likeliest word has been used, the more others are tried."""
    heat = usage[best(logits)] / settings.rounds
    return settings.coldest + (settings.hottest - settings.coldest) * heat


def game_loss(
    settings: Rewarded,
    length: int,
    team: Team,
    oracle: WordOracle,
    tally: Tally,
    game: WordGame,
    key: Array,
) -> Metrics:
    """Its gradient is REINFORCE's for the writer, and a supervised one for the others."""

    def episode(temperature: Array, key: Array) -> Metrics:
        dynamic = partial(dynamic_temperature, settings, tally.usage)
        decode = tempered(dynamic if settings.tempering == "dynamic" else lambda _: temperature)
        reply = partial(oracle.answer, game.objects.take(game.target))
        uniform = uniforms(key, settings.rounds, length)
        said, notes = converse(team.writer, game.view, uniform, decode, reply)
        belief = team.guesser.log_probs(said, game.objects, game.present)[-1]
        reward = success(belief, game.target)

        expected: Any = tally.reward
        if settings.baseline == "learned":
            expected = Critic().apply({"params": team.critic}, jax.lax.stop_gradient(notes.states))
        advantages = notes.chosen * (reward - expected)
        loss = -policy_gain(advantages.ravel(), notes.log_probs.ravel())
        if settings.baseline == "learned":
            loss += jnp.square(advantages).mean()
        if settings.guesser_rate:  # it learns from the games that it wins
            loss -= reward * belief[game.target]
        usage = jnp.bincount(jnp.where(notes.chosen, said.questions, words).ravel(), length=words)
        return {"loss": loss, "success": reward, "usage": usage}

    each, words = jnp.array(temperatures(settings)), len(tally.usage)
    metrics = jax.vmap(episode)(each, jax.random.split(key, len(each)))
    return {name: values.mean(axis=0) for name, values in metrics.items()}


def _with_guesser_rate(optimiser: Optax, share: float) -> Optax:
    def update(grads: Any, moments: Any, params: Any = None) -> tuple[Any, Any]:
        moves: Any
        moves, moments = optimiser.update(grads, moments, params)
        return moves._replace(guesser=optax.tree.scale(share, moves.guesser)), moments

    return optax.GradientTransformation(optimiser.init, update)


def rewarded_step(
    static: tuple[Rewarded, int, Shapes], state: TrainState, data: tuple
) -> tuple[TrainState, Metrics]:
    """Play a batch of games, and improve the team."""
    (settings, length, shapes), (scenes, oracle, seed) = static, data

    def loss(shape: Shape, team: Team, scenes: WordScenes, *rest: Any) -> Metrics:
        *known, key = rest
        one_game = partial(game_loss, settings, length, team, *known)
        return jax.tree.map(lambda x: x[0], over_targets(one_game, scenes, key, 1, shape.size))

    common, keys = (scenes, oracle, state.extra), scene_keys(seed, state.step, settings.batch)
    grads, metrics = batch_gradient(loss, state.params, shapes, 1, common, (keys,))
    (reward, usage), epoch = state.extra, math.ceil(len(scenes.counts) / settings.batch)
    reward += (metrics["success"] - reward) / (state.step % epoch + 1)
    usage += (metrics.pop("usage") - usage) / (state.step + 1)
    adamw = clipped_adamw(settings, state.step / settings.steps)
    optimiser = _with_guesser_rate(adamw, settings.guesser_rate)
    return descend(state._replace(extra=Tally(reward, usage)), (grads, metrics), optimiser)


@program(static=1)
def initial_critic(width: int, seed: Array) -> Any:
    return Critic().init(jax.random.key(seed), jnp.zeros(width))["params"]


def rewarded_training(
    team: Team,
    scenes: WordScenes,
    oracle: WordOracle,
    settings: Rewarded,
    length: int,
    *,
    seed: int = 0,
    chunk: int | None = None,
) -> Training:
    network = team.writer.network
    if settings.baseline == "learned":
        team = team._replace(critic=initial_critic(network.sizes.width, np.uint32(seed)))
    words = settings.rounds * length * len(temperatures(settings))
    shapes = shapes_for(scenes, settings.rounds, 1, games_in_a_chunk(chunk, words))
    data = replicate((scenes, oracle, np.uint32(seed)))
    tally: Any = np.float32(0), np.zeros(network.words, np.float32)
    update = partial(dispatch, rewarded_step, (settings, length, shapes), data)
    return Training(update, TrainState.of(team, Tally(*tally)), settings.steps)
