"""A game played one answer at a time, from Python, with the rollout's own questioners."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from gw_jax.core.belief import Belief, guess
from gw_jax.core.choice import NO_MOVE, best
from gw_jax.core.rollout import Questioner
from gw_jax.core.sizes import USUAL_SIZE
from gw_jax.core.tables import Tables
from gw_jax.core.views import Game, Scene, shown_to, view_of
from gw_jax.errors import InputError
from gw_jax.runtime.devices import program


def _decide(questioner: Questioner, carry: Any, belief: Belief) -> tuple:
    return (carry, belief), best(questioner.logits(carry)), belief.posterior


@program(static=1)
def _scene(size: int, tables: Tables, index: Array) -> Scene:
    return tables.scene(index, size)


@program()
def _begin(questioner: Questioner, scene: Scene) -> tuple:
    return _decide(questioner, questioner.init(shown_to(questioner, scene)), Belief.prior(scene))


@program()
def _hear(
    questioner: Questioner, state: tuple, question: Array | int, answer: Array | int
) -> tuple:
    carry, belief = state
    turn: Any = question, answer
    return _decide(questioner, questioner.observe(carry, *turn), belief.update(*turn))


_guess = program()(guess)


@dataclass(frozen=True, eq=False)
class Conversation:
    """A game so far. `answer` returns a new one, so to undo is to keep the old."""

    question: int
    """The question to answer next, as an index into the bank."""
    posterior: Float[np.ndarray, " objects"]
    _questioner: Questioner
    _state: tuple

    def __post_init__(self) -> None:
        if self.question == NO_MOVE:
            raise InputError("the questioner's logits hold a NaN")

    @classmethod
    def start(cls, questioner: Questioner, tables: Tables, scene: int = 0) -> "Conversation":
        if view_of(questioner) is Game:
            raise InputError("a questioner that needs to see the target cannot play live")
        if not 0 <= scene < len(tables.counts):
            raise InputError(f"scene must be from 0 to {len(tables.counts) - 1}, not {scene}")
        # Each size is compiled for, and one game hardly pays for padding.
        count = int(np.asarray(tables.counts)[scene])
        view = _scene(USUAL_SIZE << ((count - 1) // USUAL_SIZE).bit_length(), tables, scene)
        # One game needs one device, and is quickest without the mesh.
        questioner, view = jax.device_put(jax.device_get((questioner, view)))
        state, question, posterior = _begin.in_place(questioner, view)
        return cls(int(question), np.asarray(posterior)[:count], questioner, state)

    def answer(self, answer: int | np.integer) -> "Conversation":
        """Answer the question: 0 for yes, 1 for no, 2 for n/a."""
        answers = self._state[1].model.probs.shape[1]
        if answer not in range(answers):
            raise InputError(f"an answer is a number from 0 to {answers - 1}, not {answer!r}")
        state, question, posterior = _hear.in_place(
            self._questioner, self._state, self.question, int(answer)
        )
        posterior = np.asarray(posterior)[: len(self.posterior)]
        return Conversation(int(question), posterior, self._questioner, state)

    @property
    def guess(self) -> int:
        """The likeliest object; of several, the first."""
        return int(_guess.in_place(self._state[1].log_weights, np.float32(0)))
