"""DAgger (Algorithm 1): the expert labels the states that the learner reaches."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from gw_jax.core.choice import NO_MOVE, best, sample, scripted
from gw_jax.core.combinators import Both
from gw_jax.core.rollout import Questioner, roll_out
from gw_jax.core.tables import Tables
from gw_jax.core.views import Game
from gw_jax.runtime.devices import everywhere, program, replicate
from gw_jax.runtime.parallel import Among, Metrics, map_among
from gw_jax.runtime.rows import take
from gw_jax.settings.config import Dagger
from gw_jax.training.episodes import (
    Shape,
    Shapes,
    batch_gradient,
    log_prob,
    over_targets,
    shapes_for,
    sum_over_shapes,
)
from gw_jax.training.loop import (
    Monitor,
    Optax,
    Record,
    Training,
    TrainState,
    clipped_adamw,
    descend,
    dispatch,
    fit,
)
from gw_jax.training.scored import scored_training


class Demonstrations(NamedTuple):
    """Games, and the expert's move in each state. A slot's number gives its scene and answers."""

    questions: Int[Array, "*slots targets rounds"]
    labels: Int[Array, "*slots targets rounds"]


def slot_keys(seed: Array, slots: Int[Array, " slots"]) -> Array:
    return jax.vmap(partial(jax.random.fold_in, jax.random.key(seed)))(slots)


def collect_scene(static: tuple[int, Shape], shared: tuple, key: Array) -> Demonstrations:
    """Play one scene's games, the expert making a share of the moves and labelling them all."""
    targets, shape = static
    learner, expert, tables, _, share = shared

    def demonstrate(game: Game, key: Array) -> Demonstrations:
        experts_turn = jax.random.bernoulli(jax.random.fold_in(key, 2**31), share, (shape.rounds,))

        def choose(logits: Array, uniform: Array, turn: Array | int) -> Array:
            return jnp.where(experts_turn[turn], best(logits[1]), sample(logits[0], uniform, turn))

        def label(logits: Array, question: Array, turn: Array | int) -> Array:
            return best(logits[1])

        both = Both(learner, expert)
        questions, _, labels = roll_out(both, game, key, shape.rounds, choose, False, label)
        return Demonstrations(questions, labels)

    return over_targets(demonstrate, tables, key, targets, shape.size)


@program(static=1, training=True)
def collect(
    static: tuple[Dagger, Shapes], buffer: Demonstrations, shared: tuple, first: Array
) -> Demonstrations:
    """The buffer, with an iteration's games in the slots from `first` on."""
    (settings, shapes), (_, _, tables, seed, _) = static, shared
    keys = slot_keys(seed, first + jnp.arange(settings.scenes))

    def share(shape: Shape, among: Among) -> Demonstrations:
        return map_among(collect_scene, (settings.targets, shape), shape.chunk, shared, keys, among)

    demos = sum_over_shapes(share, shapes, tables, keys, settings.targets)
    return jax.tree.map(
        lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, first, 0), buffer, demos
    )


@program(static=1)
def empty_buffer(settings: Dagger) -> Demonstrations:
    shape = settings.iterations * settings.scenes, settings.targets, settings.rounds
    empty = jnp.zeros(shape, jnp.int32, device=everywhere())
    return Demonstrations(empty, empty)


def imitation_loss(
    settings: Dagger,
    shape: Shape,
    learner: Questioner,
    tables: Tables,
    key: Array,
    demos: Demonstrations,
) -> Metrics:
    """The cross-entropy of the expert's labels, as one scene's games are played again."""

    def loss(game: Game, key: Array, demo: Demonstrations) -> Array:
        def cross_entropy(logits: Array, question: Array, turn: Array | int) -> Array:
            # An expert may ask what the learner is forbidden to, which teaches it nothing.
            return -jnp.maximum(log_prob(logits, demo.labels[turn]), -100)

        replay, rounds, unroll = scripted(demo.questions), shape.rounds, settings.unroll
        *_, losses = roll_out(learner, game, key, rounds, replay, unroll, cross_entropy)
        return losses.mean()

    mean = over_targets(loss, tables, key, settings.targets, shape.size, demos).mean()
    return {"loss": jnp.where(demos.labels.min() == NO_MOVE, jnp.nan, mean)}


def dagger_step(
    static: tuple[Dagger, Shapes, Optax | None], state: TrainState, data: tuple
) -> tuple[TrainState, Metrics]:
    """One supervised update, on scenes drawn from every iteration so far."""
    (settings, shapes, optimiser), (tables, seed) = static, data
    filled = (state.step // settings.steps + 1) * settings.scenes
    key = jax.random.fold_in(jax.random.key(~seed), state.step)
    slots = jax.random.randint(key, (settings.batch,), 0, filled)
    loss = partial(imitation_loss, settings)
    each = slot_keys(seed, slots), take(state.extra, slots)
    gradient = batch_gradient(loss, state.params, shapes, settings.targets, (tables,), each)
    done = state.step / (settings.iterations * settings.steps)
    return descend(state, gradient, optimiser or clipped_adamw(settings, done))


def dagger_training(
    learner: Questioner,
    expert: Questioner,
    tables: Tables,
    settings: Dagger,
    *,
    optimiser: Optax | None = None,
    seed: int = 0,
    chunk: int | None = None,
) -> Training:
    """Each iteration collects games, then learns from the whole buffer."""
    static = settings, shapes_for(tables, settings.rounds, settings.targets, chunk)
    expert, data = replicate((expert, (tables, np.uint32(seed))))

    def update(state: TrainState, start: int, stop: int) -> tuple[TrainState, list[Record]]:
        iteration, place = divmod(start, settings.steps)
        if place == 0:
            shared = state.params, expert, *data, np.float32(settings.expert_decay**iteration)
            first = np.int32(iteration * settings.scenes)
            state = state._replace(extra=collect(static, state.extra, shared, first))
        return dispatch(dagger_step, (*static, optimiser), data, state, start, stop)

    state = TrainState.of(learner, empty_buffer(settings), optimiser)
    return Training(update, state, settings.iterations * settings.steps, period=settings.steps)


def imitation(
    learner: Questioner, expert: Questioner, tables: Tables, settings: Dagger, **options: Any
) -> Training:
    training = scored_training if settings.lesson == "scores" else dagger_training
    return training(learner, expert, tables, settings, **options)


def train_dagger(
    learner: Questioner,
    expert: Questioner,
    tables: Tables,
    settings: Dagger,
    *,
    monitor: Monitor | None = None,
    **options: Any,
) -> Questioner:
    """Teach a questioner, whose leaves are its weights, to ask as the expert does."""
    return fit(imitation(learner, expert, tables, settings, **options), monitor).params
