"""The one host loop, and the optimiser step that every kind of training shares."""

import math
import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from gw_jax.errors import InputError
from gw_jax.runtime.devices import program
from gw_jax.runtime.hosts import most_on_any_host
from gw_jax.runtime.parallel import Metrics
from gw_jax.runtime.tuning import tuning
from gw_jax.settings.optimiser import Optimiser

RECORD_EVERY = 10  # steps
_DISPATCH_SECONDS = 0.5  # a signal waits for the dispatch at hand

type Optax = optax.GradientTransformation
Record = dict[str, float]  # the metrics of a step, on the host


class TrainState(NamedTuple):
    """All that a resumed run needs. Randomness comes from `step`, so none is stored."""

    step: Int[Array, ""]
    params: Any
    optimiser: Any
    extra: Any = None

    @classmethod
    def of(cls, params: Any, extra: Any = None, optimiser: Optax | None = None) -> "TrainState":
        """At step 0 of that optimiser, or of `clipped_adamw`."""
        return fresh_state(optimiser, params, extra)


@program(static=1)
def fresh_state(optimiser: Optax | None, params: Any, extra: Any) -> TrainState:
    moments = (optimiser or clipped_adamw(Optimiser(), 0.0)).init(params)
    return _owned(TrainState(jnp.int32(0), params, moments, extra))


def _owned(state: TrainState) -> TrainState:
    """Updates overwrite their state, so it must share no memory."""
    return jax.tree.map(jnp.copy, state)


restored_state = program()(_owned)


class Training(NamedTuple):
    """`update(state, start, stop)` does those steps, which never span a multiple of `period`."""

    update: Callable[[TrainState, int, int], tuple[TrainState, list[Record]]]
    state: TrainState
    steps: int
    period: int | None = None


@runtime_checkable
class Monitor(Protocol):
    """The world outside a training run: checkpoints, logs and progress."""

    def begin(self, state: TrainState, steps: int) -> TrainState:
        """The state to start from: the one given, or a saved one."""

    def record(self, step: int, metrics: Record) -> None:
        """Take note of the mean metrics since the last record."""

    def pause(self, step: int, state: TrainState) -> None:
        """The state between two dispatches. It may be saved, and raising stops the run."""


def fit(training: Training, monitor: Monitor | None = None) -> TrainState:
    """Do the steps that are left, as many to a dispatch as take about half a second."""
    update, state, steps, period = training
    if monitor and (saved := monitor.begin(state, steps)) is not state:
        state = restored_state(saved)
    step, group, period = int(state.step), 1, period or steps
    recent: list[Record] = []
    while step < steps:
        ends = (_next_multiple(step, each) for each in (period, tuning().updates))
        start, began = step, time.perf_counter()
        state, records = update(state, start, min(start + group, steps, *ends))
        seconds = most_on_any_host(time.perf_counter() - began)
        group = max(1, int(len(records) * _DISPATCH_SECONDS / seconds))
        for step, record in enumerate(records, start + 1):
            _check_finite(record, step)
            recent.append(record)
            if step % RECORD_EVERY == 0 or step % period == 0 or step == steps:
                if monitor:
                    monitor.record(step, _means(recent))
                recent = []
        if monitor:
            monitor.pause(step, state)
    return state


def _next_multiple(step: int, period: int) -> int:
    return (step // period + 1) * period


def _check_finite(record: Record, step: int) -> None:
    if not all(map(math.isfinite, record.values())):
        raise InputError(
            f"the loss stopped being finite by step {step}, and no such weights "
            "were saved; lower its learning rate, or look for a NaN in the logits"
        )


def _means(records: list[Record]) -> Record:
    names = sorted({name for record in records for name in record})
    return {name: float(np.mean([r[name] for r in records if name in r])) for name in names}


def dispatch(
    step: Callable, static: Hashable, data: Any, state: TrainState, start: int, stop: int
) -> tuple[TrainState, list[Record]]:
    """Those updates, each by `step(static, state, data)`, without leaving the devices."""
    count = stop - start
    state, history = updates(step, static, state, data, np.int32(count))
    columns = {name: column.tolist() for name, column in jax.device_get(history).items()}
    return state, [{name: column[i] for name, column in columns.items()} for i in range(count)]


@program(static=2, training=True)
def updates(
    step: Callable, static: Hashable, state: TrainState, data: Any, count: Array
) -> tuple[TrainState, Metrics]:
    """`count` is data, so every grouping runs the same code and gives the same weights."""
    once = jax.jit(partial(step, static))  # so that its shapes and its body share one tracing

    def body(index: Array, carry: tuple[TrainState, Metrics]) -> tuple[TrainState, Metrics]:
        state, metrics = once(carry[0], data)
        return state, {name: carry[1][name].at[index].set(metrics[name]) for name in metrics}

    history = {name: jnp.zeros(tuning().updates) for name in once.eval_shape(state, data)[1]}
    return jax.lax.fori_loop(0, count, body, (state, history))


def descend(
    state: TrainState, gradient: tuple[Any, Metrics], optimiser: Optax
) -> tuple[TrainState, Metrics]:
    """One step of the optimiser, along what `mean_gradient` gave."""
    grads, metrics = gradient
    moves, moments = optimiser.update(grads, state.optimiser, state.params)
    params = optax.apply_updates(state.params, moves)
    state = state._replace(step=state.step + 1, params=params, optimiser=moments)
    return state, metrics | {"gradient_norm": optax.tree.norm(grads)}


def clipped_adamw(settings: Optimiser, done: Float[Array, ""] | float) -> Optax:
    """The default optimiser, at the rate that it has once a share `done` of training is over.

    That share is data, so trainings of any length can share a program.
    """
    rate = optax.cosine_decay_schedule(settings.learning_rate, 1, settings.final_rate)(done)
    adamw = optax.adamw(rate, weight_decay=settings.weight_decay)
    return optax.chain(optax.clip_by_global_norm(settings.clip), adamw)


def games_at_once(chunk: int | None, rounds: int = 1) -> int:
    """How many games, questions or objects a device holds the activations of."""
    return chunk or min(tuning().training_games, tuning().training_moves // rounds)
