"""Ways to turn scores into a move."""

from collections.abc import Callable

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from gw_jax.tuning import tuning

# (logits, a uniform number in [0, 1), the round counted from 0) -> question
Chooser = Callable[[Array, Array, Array | int], Array]

NEVER = -1e30  # a logit that rules a move out; finite, so that 0 * NEVER is 0


def first_true(flags: Bool[Array, " options"]) -> Int[Array, ""]:
    """The first index that is flagged, or the last index if none is."""
    index = jnp.arange(len(flags), dtype=jnp.float32)
    return jnp.where(flags, index, len(flags) - 1).min().astype(jnp.int32)


def best(scores: Float[Array, " options"]) -> Int[Array, ""]:
    """The argmax."""
    # On a CPU, XLA vectorises a maximum and a minimum but not argmax, which makes IGE 4 times
    # slower. On a GPU, argmax fuses with the scores into one kernel.
    return first_true(scores >= scores.max()) if tuning().two_pass_argmax else scores.argmax()


def draw(weights: Float[Array, " options"], luck: Float[Array, ""]) -> Int[Array, ""]:
    """An index with probability in proportion to its weight, by the inverse of the CDF."""
    total = jnp.cumsum(weights)
    return first_true((total > luck * total[-1]) & (weights > 0))


def greedy(logits: Float[Array, " questions"], luck: Array, turn: Array | int) -> Int[Array, ""]:
    """Ask the best question."""
    return best(logits)


def sample(logits: Float[Array, " questions"], luck: Array, turn: Array | int) -> Int[Array, ""]:
    """Ask a question drawn from the softmax."""
    return draw(jnp.exp(logits - logits.max()), luck)


def scripted(questions: Int[Array, " rounds"]) -> Chooser:
    """Ask the given questions, whatever the questioner prefers."""
    return lambda logits, luck, turn: questions[turn]
