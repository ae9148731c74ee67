"""The one rollout. Experts, DAgger, REINFORCE and evaluation differ only in its arguments."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from gw_jax.core.belief import log_weights_by_round, success
from gw_jax.core.choice import Chooser, check_moves, greedy
from gw_jax.core.views import Game, View, shown_to
from gw_jax.errors import InputError

_MOST_UNROLLED = 10  # rounds; compiling takes time and memory for each


@runtime_checkable
class Questioner(Protocol):
    """A pytree with three pure methods, written for one game."""

    @property
    def sees(self) -> type[View]:
        """The type of the view that `init` is given: Observation, Scene or Game."""

    def init(self, view: Any) -> Any:
        """The carry at the start of a game."""

    def logits(self, carry: Any) -> Float[Array, " questions"]:
        """A score for every question."""

    def observe(self, carry: Any, question: Int[Array, ""], answer: Int[Array, ""]) -> Any:
        """The carry after an answer."""


def check_questioner(name: str, given: Any) -> None:
    if isinstance(given, type) or not isinstance(given, Questioner):
        raise InputError(
            f"{name} is no questioner: that is an object with sees, init, logits and observe"
        )
    if any(leaf is given for leaf in jax.tree.leaves(given)):
        raise InputError(f"{name} must be a pytree, as @flax.struct.dataclass makes its class")


class Dialogue(NamedTuple):
    questions: Int[Array, " rounds"]
    answers: Int[Array, " rounds"]
    logits: Float[Array, "rounds questions"]


def play(
    questioner: Questioner,
    game: Game,
    key: Array,
    rounds: int,
    choose: Chooser = greedy,
    unroll: bool = False,
) -> Dialogue:
    """Play one game. Gradients flow from the logits to the questioner.

    A NaN logit is refused. Under `jit` or `vmap` it cannot be, and that round's question is -1.
    """
    played = Dialogue(*roll_out(questioner, game, key, rounds, choose, unroll, lambda x, *_: x))
    if not isinstance(played.questions, jax.core.Tracer):
        check_moves(np.asarray(played.questions))
    return played


def roll_out(
    questioner: Questioner,
    game: Game,
    key: Array,
    rounds: int,
    choose: Chooser,
    unroll: bool,
    note: Callable[[Array, Array, Array | int], Any],
) -> tuple[Array, Array, Any]:
    """Each round's question, answer and `note(logits, question, round)`.

    A loss that notes only what it needs saves storing all the logits, and reading them again.
    Unrolling compiles slower but trains faster: under `vmap` over a scene's targets, whatever
    precedes the first answer is then computed once. Long games are never unrolled.
    """
    uniform = jax.random.uniform(key, (rounds, 2), jnp.float32)

    def step(carry: Any, turn: Array | int) -> tuple[Any, tuple]:
        logits = questioner.logits(carry)
        # JAX would clamp a stray question.
        if logits.shape[-1:] != (count := game.scene.model.probs.shape[2],):
            raise InputError(
                f"the questioner's logits, {logits.shape}, must score each of {count} questions"
            )
        question = choose(jax.lax.stop_gradient(logits), uniform[turn, 0], turn)
        carry, answer = ask(questioner, carry, game, question, uniform[turn, 1])
        return carry, (question, answer, note(logits, question, turn))

    carry = questioner.init(shown_to(questioner, game))
    if not unroll or rounds > _MOST_UNROLLED:
        return jax.lax.scan(step, carry, jnp.arange(rounds))[1]
    turns = []
    for turn in range(rounds):
        carry, played = step(carry, turn)
        turns.append(played)
    return jax.tree.map(lambda *parts: jnp.stack(parts), *turns)


def ask(
    questioner: Questioner, carry: Any, game: Game, question: Int[Array, ""], uniform: Array
) -> tuple[Any, Int[Array, ""]]:
    """Put one question to the answerer: the questioner's next carry, and the answer."""
    answer = game.answerer.answer(question, uniform)
    return questioner.observe(carry, question, answer), answer


def successes(
    game: Game, questions: Int[Array, " rounds"], answers: Int[Array, " rounds"]
) -> Float[Array, " rounds"]:
    """The guesser's success, had the game stopped after each round."""
    log_weights = log_weights_by_round(game.scene, questions, answers)
    return jax.vmap(success, (0, None))(log_weights, game.target)
