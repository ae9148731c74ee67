"""Ways to choose a question's words: greedily, by sampling at a temperature, or by beam search."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from gw_jax.agents.words.speech import END, Decoder, Writer
from gw_jax.core.choice import NEVER, greedy, sample, scripted
from gw_jax.runtime.rows import take
from gw_jax.settings.words import Words


def decoder(writer: Writer, settings: Words) -> Decoder:
    """The one that play uses."""
    if settings.decoding == "beam":
        return lambda carry, _: scripted(beam_search(writer, carry, settings.beam, settings.length))
    return lambda *_: greedy if settings.decoding == "greedy" else sample


def tempered(temperature: Callable[[Float[Array, " words"]], Any]) -> Decoder:
    """Draws each word from p ** (1 / temperature), which may depend on its logits."""

    def choose(logits: Array, uniform: Array, place: Array | int) -> Array:
        return sample(logits / temperature(logits), uniform, place)

    return lambda *_: choose


class Beams(NamedTuple):
    """Questions under way, the best first."""

    carries: Any
    questions: Int[Array, "beams words"]
    log_probs: Float[Array, " beams"]
    lengths: Int[Array, " beams"]  # with the END, if it has come


def beam_search(writer: Writer, carry: Any, width: int, length: int) -> Int[Array, " words"]:
    """The question with the highest log-probability a word, of those that `width` beams reach."""

    def extend(place: Array, beams: Beams) -> Beams:
        writing = (place == 0) | (beams.questions[:, place - 1] != END)
        gains = jax.nn.log_softmax(jax.vmap(writer.logits)(beams.carries))
        only_end = jnp.full_like(gains, NEVER).at[:, END].set(0)
        totals = beams.log_probs[:, None] + jnp.where(writing[:, None], gains, only_end)
        lengths = beams.lengths + writing
        ranked = jax.lax.top_k((totals / lengths[:, None]).ravel(), width)[1]
        parents, words = jnp.divmod(ranked, gains.shape[1])
        carries = jax.vmap(writer.say)(take(beams.carries, parents), words)
        questions = beams.questions[parents].at[:, place].set(words)
        return Beams(carries, questions, totals[parents, words], lengths[parents])

    carries = jax.tree.map(lambda x: jnp.broadcast_to(x, (width, *x.shape)), carry)
    only_first = jnp.full(width, NEVER).at[0].set(0)
    start = Beams(carries, jnp.full((width, length), END), only_first, jnp.zeros(width, jnp.int32))
    return jax.lax.fori_loop(0, length, extend, start).questions[0]
