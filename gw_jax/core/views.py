"""One game, and the three views of it that say what a questioner may see."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

from jaxtyping import Array, Bool, Float, Int

from gw_jax.core.entropy import entr
from gw_jax.errors import InputError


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

    def answer(self, question: Int[Array, ""], uniform: Float[Array, ""]) -> Int[Array, ""]:
        """The reply. `uniform` is a fresh random number in [0, 1)."""

    def answer_probs(self, answers: int) -> Float[Array, "answers questions"]:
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
VIEWS = Observation, Scene, Game  # each shows more than the one before


def view_of(questioner: Any) -> type[View]:
    """What it says that it sees. A subclass of a view counts as that view."""
    sees = getattr(questioner, "sees", None)
    for view in VIEWS:
        if isinstance(sees, type) and issubclass(sees, view):
            return view
    raise InputError(
        f"{type(questioner).__name__}.sees must be the class gw.Observation or gw.Scene, "
        f"not {sees!r}"
    )


def shown_to(questioner: Any, view: View) -> View:
    """The view, without all that the questioner may not see."""
    sees = view_of(questioner)
    if isinstance(view, Game) and sees is not Game:
        view = view.scene
    if isinstance(view, Scene) and sees is Observation:
        view = Observation(view.features)
    return view
