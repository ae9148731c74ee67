"""One game, and the three views of it that say what a questioner may see."""

from typing import NamedTuple, Protocol, runtime_checkable

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

# Added to probabilities inside logarithms and quotients, so that no answer is quite impossible.
TINY = 1e-30


def entr(probs: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """-p ln p, which is 0 at 0."""
    return -probs * jnp.log(probs + TINY)


class AnswerModel(NamedTuple):
    """p(a | c, q), as the questioner believes it. Questions come last so that scores vectorise."""

    probs: Float[Array, "objects answers questions"]
    entropy: Float[Array, "objects questions"]

    @classmethod
    def of(cls, probs: Float[Array, "*objects answers questions"]) -> "AnswerModel":
        return cls(probs, entr(probs).sum(axis=-2))


@runtime_checkable
class Answerer(Protocol):
    """Whoever knows the target: a pytree that holds what they need to know about it."""

    def answer(self, question: Int[Array, ""], luck: Float[Array, ""]) -> Int[Array, ""]:
        """The reply. `luck` is a fresh uniform number in [0, 1)."""

    def odds(self, answers: int) -> Float[Array, "answers questions"]:
        """The distribution of replies to every question. Only TPE asks for it."""


class Observation(NamedTuple):
    """The blind view: the image, and neither its objects nor the target."""

    features: Float[Array, " features"]


class Scene(NamedTuple):
    """The sighted view: the image and its objects, of which padding is not `present`."""

    features: Float[Array, " features"]
    present: Bool[Array, " objects"]
    model: AnswerModel


class Game(NamedTuple):
    """The whole truth. A questioner with this view can teach, but not compete."""

    scene: Scene
    target: Int[Array, ""]
    answerer: Answerer


View = Observation | Scene | Game


def narrow(view: View, to: type[View]) -> View:
    """Drop all that a view of type `to` does not show."""
    if isinstance(view, Game) and to is not Game:
        view = view.scene
    if isinstance(view, Scene) and to is Observation:
        view = Observation(view.features)
    return view
