"""What training holds in memory, roughly."""

import math

import jax

from gw_jax.runtime.tuning import on_cpu
from gw_jax.training.loop import games_at_once

Needs = dict[str, int]  # the bytes that one stage holds at once, by the flag that governs them
_WEIGHT_COPIES = 6  # weights, two moments, the gradient, its running sum, and the update


def copies() -> int:
    """CPU devices all draw on the same memory."""
    return jax.local_device_count() if on_cpu() else 1


def weight_bytes(weights: int) -> int:
    return 4 * _WEIGHT_COPIES * copies() * weights


def activation_bytes(values: int, batch: int, chunk: int | None, rounds: int = 1) -> int:
    """For a batch whose games or examples have that many `values` each."""
    each = math.ceil(batch / jax.device_count())
    return 4 * values * copies() * min(games_at_once(chunk, rounds), each)
