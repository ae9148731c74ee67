"""REINFORCE (Eq. 4), with a leave-one-out baseline over the games of a scene."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gw_jax.choice import sample
from gw_jax.config import Reinforce
from gw_jax.game import Game
from gw_jax.parallel import Metrics, replicate
from gw_jax.rollout import Questioner, play, successes
from gw_jax.tables import Tables
from gw_jax.training.episodes import Shape, log_chance, over_targets
from gw_jax.training.loop import Monitor, TrainState, descend, fit


def leave_one_out(returns: Float[Array, "games rounds"]) -> Float[Array, "games rounds"]:
    """Each return less the mean of the others, which its own moves cannot have changed."""
    others = (returns.sum(axis=0, keepdims=True) - returns) / max(len(returns) - 1, 1)
    return returns - others


def returns_of(success: Float[Array, " rounds"], anytime: bool) -> Float[Array, " rounds"]:
    """The reward that each move can still affect: the last success, or the mean over rounds."""
    if anytime:
        return jnp.cumsum(success[::-1])[::-1] / len(success)
    return jnp.full_like(success, success[-1])


def scene_loss(
    policy: Questioner, tables: Tables, key: Array, settings: Reinforce, shape: Shape
) -> Metrics:
    """A loss over one scene's games whose gradient estimates that of -J (Eq. 4)."""

    def episode(game: Game, key: Array) -> tuple[Array, ...]:
        dialogue = play(policy, game, key, shape.rounds, sample, settings.unroll)
        success = successes(game, dialogue)
        log_probs = jax.nn.log_softmax(dialogue.logits)
        entropy = -(jnp.exp(log_probs) * log_probs).sum(axis=1).mean()
        chances = log_chance(dialogue.logits, dialogue.questions)
        return chances, returns_of(success, settings.anytime), success[-1], entropy

    chances, returns, won, entropy = over_targets(
        episode, tables, key, settings.targets, shape.size
    )
    gain = (leave_one_out(returns) * chances).sum(axis=1).mean()
    loss = -gain - settings.entropy * entropy.mean()
    return {"loss": loss, "success": won.mean(), "entropy": entropy.mean()}


@jax.jit(static_argnames=("settings", "shape"), donate_argnames="state")
def reinforce_step(
    state: TrainState, tables: Tables, seed: Array, settings: Reinforce, shape: Shape
) -> tuple[TrainState, Metrics]:
    """Play a batch of games and improve the policy, without leaving the devices."""
    key = jax.random.fold_in(jax.random.key(seed), state.step)

    def losses(policy: Questioner, shared: tuple[Tables, Array], items: Array) -> Metrics:
        tables, key = shared
        keys = jax.vmap(partial(jax.random.fold_in, key))(items)
        return jax.vmap(lambda key: scene_loss(policy, tables, key, settings, shape))(keys)

    return descend(state, losses, (tables, key), settings, settings.steps, shape.chunk)


def train_reinforce(
    policy: Questioner,
    tables: Tables,
    rounds: int,
    settings: Reinforce,
    *,
    seed: int = 0,
    chunk: int | None = None,
    monitor: Monitor | None = None,
) -> Questioner:
    """Improve a questioner, whose leaves are its weights, at games of `rounds` rounds."""
    shape = Shape.of(tables, rounds, settings.targets, chunk)
    seed_array = replicate(np.uint32(seed))

    def update(state: TrainState, step: int) -> tuple[TrainState, Metrics]:
        return reinforce_step(state, tables, seed_array, settings, shape)

    return fit(update, TrainState.of(policy), settings.steps, monitor).params
