"""One game, word by word. Imitation, REINFORCE and play differ only in its arguments."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Bool, Float, Int

from gw_jax.agents.policy import Policy
from gw_jax.answers.vocabulary import PADDING
from gw_jax.core.choice import Chooser, scripted
from gw_jax.core.views import Observation
from gw_jax.training.episodes import log_prob

END = PADDING  # of a question. A question without words ends the dialogue.

Decoder = Callable[[Any, Array], Chooser]  # (the writer's carry, the round) -> how words are chosen
Reply = Callable[[Array, Array, Array], Array]  # (question, uniform, round) -> answer


class Transcript(NamedTuple):
    """All that follows an END in a question, or an empty question in a game, is END too."""

    questions: Any  # Int[Array, "*games rounds words"]
    answers: Any  # Int[Array, "*games rounds"]


class Notes(NamedTuple):
    """What a loss needs to know of each word."""

    chosen: Bool[Array, "*rounds words"]  # false for padding
    log_probs: Float[Array, "*rounds words"]  # 0 for padding
    states: Float[Array, "*rounds words width"]  # that the words were chosen from


@struct.dataclass
class Writer(Policy):
    """A questioner whose logits are over words. Its carry has the `hidden` state behind them."""

    def say(self, carry: Any, word: Int[Array, ""]) -> Any:
        """The carry after a word of its own."""
        return self._call("say", carry, word)


def write(
    writer: Writer,
    carry: Any,
    playing: Bool[Array, ""],
    choose: Chooser,
    uniform: Float[Array, " words"],
) -> tuple[Any, Int[Array, " words"], Notes]:
    """One question, and the carry after it."""

    def one_word(state: tuple[Any, Array], place: Array) -> tuple[tuple[Any, Array], tuple]:
        carry, writing = state
        logits = writer.logits(carry)
        word = jnp.where(writing, choose(jax.lax.stop_gradient(logits), uniform[place], place), END)
        notes = Notes(writing, jnp.where(writing, log_prob(logits, word), 0), carry.hidden)
        carry = optax.tree.where(writing, writer.say(carry, word), carry)
        return (carry, word != END), (word, notes)

    (carry, _), written = jax.lax.scan(one_word, (carry, playing), jnp.arange(len(uniform)))
    return carry, *written


def uniforms(key: Array, rounds: int, length: int) -> Float[Array, "rounds draws"]:
    """A number for each word, and last for each answer."""
    return jax.random.uniform(key, (rounds, length + 1), jnp.float32)


def converse(
    writer: Writer,
    view: Observation,
    uniform: Float[Array, "rounds draws"],
    decode: Decoder,
    reply: Reply,
) -> tuple[Transcript, Notes]:
    """Play one game. Gradients flow from the notes to the writer."""

    def one_round(state: tuple[Any, Array], turn: Array) -> tuple[tuple[Any, Array], tuple]:
        carry, question, notes = write(writer, *state, decode(state[0], turn), uniform[turn, :-1])
        playing = question[0] != END
        answer = jnp.where(playing, reply(question, uniform[turn, -1], turn), 0)
        carry = writer.observe(carry, question, answer)
        return (carry, playing), (Transcript(question, answer), notes)

    start = writer.init(view), jnp.bool(True)
    return jax.lax.scan(one_round, start, jnp.arange(len(uniform)))[1]


def recite(writer: Writer, view: Observation, said: Transcript) -> Notes:
    """Say those words, and hear those answers."""
    rounds, length = said.questions.shape

    def decode(_: Any, turn: Array) -> Chooser:
        return scripted(said.questions[turn])

    def reply(question: Array, uniform: Array, turn: Array) -> Array:
        return said.answers[turn]

    return converse(writer, view, jnp.zeros((rounds, length + 1)), decode, reply)[1]
