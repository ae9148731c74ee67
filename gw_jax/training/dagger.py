"""DAgger (Algorithm 1): the expert labels the states that the learner reaches."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from gw_jax.choice import best, sample, scripted
from gw_jax.config import Dagger
from gw_jax.game import Game
from gw_jax.parallel import Metrics, map_items, replicate
from gw_jax.questioners import Both
from gw_jax.rollout import Questioner, play
from gw_jax.tables import Tables
from gw_jax.training.episodes import Shape, log_chance, over_targets
from gw_jax.training.loop import Monitor, TrainState, descend, fit


class Lessons(NamedTuple):
    """Games, and the expert's move in each state. A slot's number gives its scene and answers."""

    questions: Int[Array, "*slots targets rounds"]
    labels: Int[Array, "*slots targets rounds"]


def slot_key(seed: Array, slot: Array) -> Array:
    return jax.random.fold_in(jax.random.key(seed), slot)


def collect_scene(static: tuple[int, Shape], shared: tuple, slot: Array) -> Lessons:
    """Play one scene's games, the expert making a share of the moves and labelling them all."""
    targets, shape = static
    learner, expert, tables, seed, share = shared

    def lesson(game: Game, key: Array) -> Lessons:
        experts_turn = jax.random.bernoulli(jax.random.fold_in(key, 2**31), share, (shape.rounds,))

        def choose(logits: Array, luck: Array, turn: Array | int) -> Array:
            return jnp.where(experts_turn[turn], best(logits[1]), sample(logits[0], luck, turn))

        dialogue = play(Both(learner, expert), game, key, shape.rounds, choose)
        return Lessons(dialogue.questions, jax.vmap(best)(dialogue.logits[:, 1]))

    return over_targets(lesson, tables, slot_key(seed, slot), targets, shape.size)


@jax.jit(static_argnames=("settings", "shape"), donate_argnames="state")
def dagger_step(
    state: TrainState, tables: Tables, seed: Array, settings: Dagger, shape: Shape
) -> tuple[TrainState, Metrics]:
    """One supervised update, on scenes drawn from every iteration so far."""
    filled = (state.step // settings.steps + 1) * settings.scenes
    key = jax.random.fold_in(jax.random.key(~seed), state.step)
    slots = jax.random.randint(key, (settings.batch,), 0, filled)

    def scene_loss(learner: Questioner, tables: Tables, key: Array, lessons: Lessons) -> Metrics:
        def loss(game: Game, key: Array, lesson: Lessons) -> Array:
            replay = scripted(lesson.questions)
            logits = play(learner, game, key, shape.rounds, replay, settings.unroll).logits
            # An expert may ask what the learner is forbidden to, which teaches it nothing.
            return -jnp.maximum(log_chance(logits, lesson.labels), -100).mean()

        return {
            "loss": over_targets(loss, tables, key, settings.targets, shape.size, lessons).mean()
        }

    def losses(learner: Questioner, shared: tuple, items: Array) -> Metrics:
        tables, seed, slots, buffer = shared
        keys = jax.vmap(slot_key, (None, 0))(seed, slots[items])
        lessons = jax.tree.map(lambda column: column[slots[items]], buffer)
        return jax.vmap(scene_loss, (None, None, 0, 0))(learner, tables, keys, lessons)

    steps = settings.iterations * settings.steps
    return descend(state, losses, (tables, seed, slots, state.extra), settings, steps, shape.chunk)


@jax.jit(donate_argnums=0)
def _store(buffer: Lessons, lessons: Lessons, start: Array) -> Lessons:
    return jax.tree.map(
        lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, start, 0), buffer, lessons
    )


def train_dagger(
    learner: Questioner,
    expert: Questioner,
    tables: Tables,
    settings: Dagger,
    *,
    seed: int = 0,
    chunk: int | None = None,
    monitor: Monitor | None = None,
) -> Questioner:
    """Teach a questioner, whose leaves are its weights, to ask as the expert does."""
    shape = Shape.of(tables, settings.rounds, settings.targets, chunk)
    seed_array = replicate(np.uint32(seed))

    def update(state: TrainState, step: int) -> tuple[TrainState, Metrics]:
        iteration, place = divmod(step, settings.steps)
        if place == 0:
            slots = np.arange(settings.scenes, dtype=np.int32) + iteration * settings.scenes
            share = np.float32(settings.expert_decay**iteration)
            shared = state.params, expert, tables, seed_array, share
            new = map_items(collect_scene, (settings.targets, shape), shared, slots, shape.chunk)
            state = state._replace(extra=_store(state.extra, *replicate((new, slots[0]))))
        return dagger_step(state, tables, seed_array, settings, shape)

    slots = settings.iterations * settings.scenes
    empty = np.zeros((slots, settings.targets, settings.rounds), np.int32)
    state = TrainState.of(learner, extra=Lessons(empty, empty))  # type: ignore[arg-type]
    return fit(update, state, settings.iterations * settings.steps, monitor).params
