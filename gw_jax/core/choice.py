"""Ways to turn scores into a move."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from gw_jax.errors import InputError
from gw_jax.runtime.tuning import tuning

# (logits, a uniform number in [0, 1), the round counted from 0) -> question
Chooser = Callable[[Array, Array, Array | int], Array]

NEVER = -1e30  # a logit that rules a move out; finite, so that 0 * NEVER is 0
NO_MOVE = -1  # chosen when a logit is NaN: compiled code cannot raise
_FLOAT = np.finfo(np.float32)


def first_true(flags: Bool[Array, " options"]) -> Int[Array, ""]:
    """The first index that is flagged, or the last index if none is."""
    index = jnp.arange(len(flags), dtype=jnp.float32)
    return jnp.where(flags, index, len(flags) - 1).min().astype(jnp.int32)


def best(scores: Float[Array, " options"]) -> Int[Array, ""]:
    """The first argmax, or NO_MOVE if a score is NaN."""
    # On a CPU, XLA vectorises a maximum and a minimum but not argmax, which makes IGE 4 times
    # slower. On a GPU, argmax fuses with the scores into one kernel.
    scores = scores.astype(jnp.float32)
    if tuning().two_pass_argmax:
        # XLA would compute the scores anew for each pass, unless they end in a division.
        scores /= jnp.where(jnp.isnan(scores), scores, 1)
        return _nearest(scores, scores.max())
    index = scores.argmax()  # that of a NaN, if there is one
    return jnp.where(jnp.isnan(scores[index]), NO_MOVE, index)


def _nearest(scores: Float[Array, " options"], top: Float[Array, ""]) -> Int[Array, ""]:
    """The first score that is least below `top`, by a minimum of gaps that end in their index.

    None need equal it, in case XLA does compute them anew for this pass, and rounds otherwise.
    """
    low_bits = 2 ** len(scores).bit_length() - 1
    gaps = jnp.clip(top - scores, 2 * _FLOAT.tiny, _FLOAT.max)  # smaller floats are flushed to 0
    gap_bits = jnp.where(scores >= top, _FLOAT.tiny, gaps).view(jnp.int32) & ~low_bits
    keys = (gap_bits | jnp.arange(len(scores), dtype=jnp.int32)).view(jnp.float32)
    least = jnp.where(jnp.isnan(scores), -1, keys).min()  # a CPU's reductions may pass over a NaN
    return jnp.where(least > 0, least.view(jnp.int32) & low_bits, NO_MOVE)


def draw(weights: Float[Array, " options"], uniform: Float[Array, ""]) -> Int[Array, ""]:
    """An index with probability in proportion to its weight, by the inverse of the CDF."""
    total = jnp.cumsum(weights)
    index = first_true((total > uniform * total[-1]) & (weights > 0))
    return jnp.where(jnp.isnan(total[-1]), NO_MOVE, index)


def greedy(logits: Float[Array, " questions"], uniform: Array, turn: Array | int) -> Int[Array, ""]:
    """Ask the best question."""
    return best(logits)


def sample(logits: Float[Array, " questions"], uniform: Array, turn: Array | int) -> Int[Array, ""]:
    """Ask a question drawn from the softmax."""
    finite = jnp.clip(logits.astype(jnp.float32), 2 * NEVER, -NEVER)
    return draw(jnp.exp(finite - finite.max()), uniform)


def scripted(questions: Int[Array, " rounds"]) -> Chooser:
    """Ask the given questions, whatever the questioner prefers."""
    return lambda logits, uniform, turn: questions[turn]


def check_moves(questions: Int[np.ndarray, "*games rounds"]) -> None:
    if questions.min() == NO_MOVE:
        turn = np.nonzero(questions == NO_MOVE)[-1].min()
        raise InputError(f"the questioner's logits hold a NaN in round {turn + 1}")
