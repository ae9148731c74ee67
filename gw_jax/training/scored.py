"""Imitation of an expert's scores for all questions, and not only of its best move.

An expert's best move depends on objects that a blind learner cannot see, so the likeliest is
seldom a good one. Its scores can be averaged over what is hidden: the learner raises the mean
score of its own move, in the states that it reaches itself.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from gw_jax.core.choice import NEVER, best
from gw_jax.core.combinators import Both
from gw_jax.core.rollout import Questioner, roll_out
from gw_jax.core.tables import Tables
from gw_jax.core.views import Game
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.parallel import Metrics
from gw_jax.settings.config import Dagger
from gw_jax.training.episodes import (
    Shape,
    Shapes,
    batch_gradient,
    over_targets,
    scene_keys,
    shapes_for,
)
from gw_jax.training.loop import Optax, Training, TrainState, clipped_adamw, descend, dispatch

_COOLING = 0.1  # the share of the temperature that is left at the end


def regret(
    logits: Float[Array, " questions"], scores: Float[Array, " questions"], temperature: Array
) -> Float[Array, ""]:
    """The score that a move is expected to miss, less a bonus for entropy.

    The bonus keeps every question in play. It shrinks with the stakes, which are small late in
    a game. A negative score, as of a forbidden question, counts as 0.
    """
    scores = jnp.maximum(scores, 0)
    log_probs, top = jnp.maximum(jax.nn.log_softmax(logits), NEVER), scores.max()
    return (jnp.exp(log_probs) * (top - scores + temperature * top * log_probs)).sum()


def scene_regret(
    settings: Dagger,
    shape: Shape,
    learner: Questioner,
    tables: Tables,
    expert: Questioner,
    temperature: Array,
    key: Array,
) -> Metrics:
    """The mean over one scene's games, which the learner plays greedily."""

    def choose(logits: Array, uniform: Array, turn: Array | int) -> Array:
        return best(logits[0])

    def note(logits: Array, question: Array, turn: Array | int) -> Array:
        return regret(logits[0], jax.lax.stop_gradient(logits[1]), temperature)

    def loss(game: Game, key: Array) -> Array:
        both = Both(learner, expert)
        return roll_out(both, game, key, shape.rounds, choose, settings.unroll, note)[2].mean()

    return {"loss": over_targets(loss, tables, key, settings.targets, shape.size).mean()}


def scored_step(
    static: tuple[Dagger, Shapes, Optax | None], state: TrainState, data: tuple
) -> tuple[TrainState, Metrics]:
    """One update, on fresh games."""
    (settings, shapes, optimiser), (tables, expert, seed) = static, data
    done = state.step / (settings.iterations * settings.steps)
    keys = scene_keys(seed, state.step, settings.batch)
    loss, temperature = partial(scene_regret, settings), settings.temperature * _COOLING**done
    common = tables, expert, temperature
    gradient = batch_gradient(loss, state.params, shapes, settings.targets, common, (keys,))
    return descend(state, gradient, optimiser or clipped_adamw(settings, done))


def scored_training(
    learner: Questioner,
    expert: Questioner,
    tables: Tables,
    settings: Dagger,
    *,
    optimiser: Optax | None = None,
    seed: int = 0,
    chunk: int | None = None,
) -> Training:
    static = settings, shapes_for(tables, settings.rounds, settings.targets, chunk), optimiser
    update = partial(dispatch, scored_step, static, replicate((tables, expert, np.uint32(seed))))
    state = TrainState.of(learner, optimiser=optimiser)
    return Training(update, state, settings.iterations * settings.steps)
