"""REINFORCE (Eq. 4), with a leave-one-out baseline over the games of a scene."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gw_jax.core.choice import NEVER, sample
from gw_jax.core.rollout import Questioner, roll_out, successes
from gw_jax.core.tables import Tables
from gw_jax.core.views import Game
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.parallel import Metrics
from gw_jax.settings.config import Reinforce
from gw_jax.training.episodes import (
    Shape,
    Shapes,
    batch_gradient,
    log_prob,
    over_targets,
    scene_keys,
    shapes_for,
)
from gw_jax.training.loop import (
    Monitor,
    Optax,
    Training,
    TrainState,
    clipped_adamw,
    descend,
    dispatch,
    fit,
)


def leave_one_out(returns: Float[Array, "games rounds"]) -> Float[Array, "games rounds"]:
    """Each return less the mean of the others, which its own moves cannot have changed."""
    others = (returns.sum(axis=0, keepdims=True) - returns) / max(len(returns) - 1, 1)
    return returns - others


def policy_gain(
    advantages: Float[Array, "*games moves"], log_probs: Float[Array, "*games moves"]
) -> Float[Array, "*games"]:
    """Its gradient estimates that of J (Eq. 4), if no move could change its own baseline."""
    return (jax.lax.stop_gradient(advantages) * log_probs).sum(axis=-1)


def returns_of(
    success: Float[Array, " length"], rounds: Int[Array, ""] | int, anytime: bool
) -> Float[Array, " length"]:
    """The reward that each move can still affect: the last success, or the mean over rounds."""
    played = jnp.arange(len(success)) < rounds
    if anytime:
        return jnp.cumsum((played * success)[::-1])[::-1] / rounds
    return played * success[rounds - 1]


def _log_prob_and_entropy(logits: Array, question: Array, turn: Array | int) -> tuple[Array, Array]:
    log_probs = jax.nn.log_softmax(logits)
    return log_prob(logits, question), -(jnp.exp(log_probs) * jnp.maximum(log_probs, NEVER)).sum()


def scene_loss(
    policy: Questioner,
    tables: Tables,
    key: Array,
    rounds: Int[Array, ""] | int,
    settings: Reinforce,
    shape: Shape,
) -> Metrics:
    """A loss over one scene's games whose gradient estimates that of -J (Eq. 4).

    The games are padded to `shape.rounds`, and only their first `rounds` count.
    """

    def episode(game: Game, key: Array) -> tuple[Array, ...]:
        *said, (log_probs, entropies) = roll_out(
            policy, game, key, shape.rounds, sample, settings.unroll, _log_prob_and_entropy
        )
        success = successes(game, *said)
        entropy = entropies.sum(where=jnp.arange(shape.rounds) < rounds) / rounds
        returns = returns_of(success, rounds, settings.anytime)
        return log_probs, returns, success[rounds - 1], entropy

    log_probs, returns, won, entropy = over_targets(
        episode, tables, key, settings.targets, shape.size
    )
    gain = policy_gain(leave_one_out(returns), log_probs).mean()
    loss = -gain - settings.entropy * entropy.mean()
    return {"loss": loss, "success": won.mean(), "entropy": entropy.mean()}


def reinforce_step(
    static: tuple[Reinforce, Shapes, Optax | None], state: TrainState, data: tuple
) -> tuple[TrainState, Metrics]:
    """Play a batch of games and improve the policy."""
    (settings, shapes, optimiser), (tables, seed, rounds, steps) = static, data
    keys = scene_keys(seed, state.step, settings.batch)

    def loss(
        shape: Shape, policy: Questioner, tables: Tables, rounds: Array, key: Array
    ) -> Metrics:
        return scene_loss(policy, tables, key, rounds, settings, shape)

    common = tables, rounds
    gradient = batch_gradient(loss, state.params, shapes, settings.targets, common, (keys,))
    return descend(state, gradient, optimiser or clipped_adamw(settings, state.step / steps))


def reinforce_training(
    policy: Questioner,
    tables: Tables,
    rounds: int,
    settings: Reinforce,
    *,
    optimiser: Optax | None = None,
    seed: int = 0,
    chunk: int | None = None,
    padded_to: int | None = None,
) -> Training:
    """Games that are `padded_to` one length share a program, whatever their rounds and steps."""
    shapes = shapes_for(tables, max(rounds, padded_to or 0), settings.targets, chunk)
    static = replace(settings, steps=0), shapes, optimiser
    data = replicate((tables, np.uint32(seed), np.int32(rounds), np.int32(settings.steps)))
    update = partial(dispatch, reinforce_step, static, data)
    return Training(update, TrainState.of(policy, optimiser=optimiser), settings.steps)


def train_reinforce(
    policy: Questioner,
    tables: Tables,
    rounds: int,
    settings: Reinforce,
    *,
    monitor: Monitor | None = None,
    **options: Any,
) -> Questioner:
    """Improve a questioner, whose leaves are its weights, at games of `rounds` rounds."""
    return fit(reinforce_training(policy, tables, rounds, settings, **options), monitor).params
