"""The one host loop, and the optimiser step that every kind of training shares."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Int

from gw_jax.config import Optimiser
from gw_jax.errors import InputError
from gw_jax.parallel import Losses, Metrics, mean_gradient, on_cpu, replicate

REPORT_EVERY = 10  # steps; a report waits for the devices


class TrainState(NamedTuple):
    """All that a resumed run needs. Randomness comes from `step`, so none is stored."""

    step: Int[Array, ""]
    params: Any
    optimiser: Any
    extra: Any = None

    @classmethod
    def of(cls, params: Any, extra: Any = None) -> "TrainState":
        moments = jax.eval_shape(optax.scale_by_adam().init, params)
        zeros = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), moments)
        # Steps donate their state, so it must own its memory.
        return _copy(replicate(cls(np.int32(0), params, zeros, extra)))  # type: ignore[arg-type]


_copy = jax.jit(lambda tree: jax.tree.map(jnp.copy, tree))


@runtime_checkable
class Monitor(Protocol):
    """The world outside a training run: checkpoints, logs and progress."""

    def begin(self, state: TrainState, steps: int) -> TrainState:
        """The state to start from: the one given, or a saved one."""

    def impatient(self) -> bool:
        """Whether a report is wanted at once."""

    def report(self, step: int, state: TrainState, metrics: dict[str, float]) -> None:
        """Take note of the state after `step` steps. It may raise, to stop the run."""


def fit(
    update: Callable[[TrainState, int], tuple[TrainState, Metrics]],
    state: TrainState,
    steps: int,
    monitor: Monitor | None = None,
) -> TrainState:
    """Call `update(state, step)` until `steps` steps are done."""
    if monitor:
        state = _copy(replicate(monitor.begin(state, steps)))
    recent: list[Metrics] = []
    for step in range(int(state.step), steps):
        state, metrics = update(state, step)
        recent.append(metrics)
        jax.block_until_ready(recent[-2:-1])  # stay one step ahead of the devices, and no more
        if (step + 1) % REPORT_EVERY == 0 or step + 1 == steps or (monitor and monitor.impatient()):
            means, recent = _means(jax.device_get(recent)), []
            if not all(map(math.isfinite, means.values())):
                raise InputError(
                    f"the loss stopped being finite by step {step + 1}, and no such weights "
                    "were saved; lower its learning rate"
                )
            if monitor:
                monitor.report(step + 1, state, means)
    return state


def _means(steps: list[dict[str, Any]]) -> dict[str, float]:
    names = sorted({name for metrics in steps for name in metrics})
    return {name: float(np.mean([m[name] for m in steps if name in m])) for name in names}


def descend(
    state: TrainState, losses: Losses, shared: Any, settings: Optimiser, steps: int, chunk: int
) -> tuple[TrainState, Metrics]:
    """One clipped Adam step on the mean loss of a batch, `chunk` items a device at a time."""
    grads, metrics = mean_gradient(losses, state.params, shared, settings.batch, chunk)
    norm = optax.tree.norm(grads)
    grads = optax.tree.scale(settings.clip / jnp.maximum(norm, settings.clip), grads)
    moves, optimiser = optax.scale_by_adam().update(grads, state.optimiser)
    if settings.weight_decay:
        moves = optax.tree.add_scale(moves, settings.weight_decay, state.params)
    rate = optax.cosine_decay_schedule(settings.learning_rate, max(steps, 1), settings.final_rate)
    params = optax.tree.add_scale(state.params, -rate(state.step), moves)
    state = state._replace(step=state.step + 1, params=params, optimiser=optimiser)
    return state, metrics | {"gradient_norm": norm}


def games_at_once(chunk: int | None) -> int:
    """How many games or examples a device holds the activations of."""
    return chunk or (256 if on_cpu() else 32768)
