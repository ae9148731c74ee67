"""Supervised training in epochs, which keeps the weights with the lowest validation loss."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import optax

from gw_jax.runtime.devices import program
from gw_jax.training.loop import Record, Training, TrainState, dispatch


class Best(NamedTuple):
    """The lowest validation loss after an epoch, and the weights that had it."""

    loss: Any
    params: Any


@program()
def better_of(new: Best, old: Best) -> Best:
    return optax.tree.where(new.loss < old.loss, new, old)


def by_epochs(
    step: Callable,
    static: Hashable,
    data_for: Callable[[int], Any],
    validate: Callable[[Any], Record],
    params: Any,
    steps: int,
    per_epoch: int,
) -> Training:
    """`step` is given the `data_for` its epoch. The state's `extra` is the `Best` so far."""
    data_for = lru_cache(maxsize=1)(data_for)

    def update(state: TrainState, start: int, stop: int) -> tuple[TrainState, list[Record]]:
        state, records = dispatch(step, static, data_for(start // per_epoch), state, start, stop)
        if stop % per_epoch == 0 or stop == steps:
            score = validate(state.params)
            records[-1] |= {f"valid_{name}": value for name, value in score.items()}
            best = better_of(Best(np.float32(score["loss"]), state.params), state.extra)
            state = state._replace(extra=best)
        return state, records

    state = TrainState.of(params, extra=Best(np.float32(np.inf), params))
    return Training(update, state, steps, period=per_epoch)
