"""Many scenes as flat tables over their objects. A game is arithmetic on a few rows."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from numpy.typing import ArrayLike

from gw_jax.core.answerers import FixedAnswers, SampledAnswers
from gw_jax.core.views import Answerer, AnswerModel, Game, Scene
from gw_jax.errors import InputError
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.parallel import tabulate
from gw_jax.runtime.rows import Computed, take
from gw_jax.runtime.tuning import tuning

Whole = Array | int | np.integer


class Tables(NamedTuple):
    """Scene `s` owns `counts[s]` rows of `model` and `answerer`, from `first[s]` on."""

    first: Int[Array, " scenes"]
    counts: Int[Array, " scenes"]
    features: Float[Array, "scenes features"]
    model: AnswerModel | Computed
    answerer: Answerer | Computed

    @classmethod
    def of(
        cls,
        probs: ArrayLike,
        counts: ArrayLike | None = None,
        answerer: Answerer | None = None,
        features: ArrayLike | None = None,
    ) -> "Tables":
        """Check your own p(a | c, q), of shape [objects, answers, questions], and ready it.

        The rows are cut into scenes of `counts` objects; by default they are one scene. Unless
        there is an `answerer`, the likeliest answer is given.
        """
        table = np.asarray(probs, np.float32)
        if table.ndim != 3 or table.size == 0:
            raise InputError(f"probs must be [objects, answers, questions], not {table.shape}")
        _check_distributions("probs", table)
        sizes = np.asarray([len(table)] if counts is None else counts)
        if sizes.ndim != 1 or sizes.dtype.kind not in "iu" or sizes.sum() != len(table):
            raise InputError(f"counts must be whole numbers that sum to {len(table)} objects")
        if sizes.min() < 1:
            raise InputError("every scene needs at least one object")
        images = np.zeros((len(sizes), 0)) if features is None else np.asarray(features, np.float32)
        if images.ndim != 2 or len(images) != len(sizes) or not np.isfinite(images).all():
            raise InputError(f"features must have a finite row for each of {len(sizes)} scenes")
        model, likeliest = tabulate(_digest, None, (), table, tuning().rows, 2 * table[0].nbytes)
        if answerer is not None:
            _check_answerer(answerer, *table.shape)
        return cls.assemble(model, sizes, likeliest if answerer is None else answerer, images)

    @classmethod
    def assemble(
        cls,
        model: AnswerModel | Computed,
        counts: np.ndarray,
        answerer: Answerer | Computed,
        features: np.ndarray | Array | None = None,
    ) -> "Tables":
        """Put trusted parts on the devices."""
        if features is None or not features.size:  # a checkpoint cannot hold empty weights
            features = np.zeros((len(counts), 1), np.float32)
        first, counts = (np.cumsum(counts) - counts).astype(np.int32), counts.astype(np.int32)
        return replicate(cls(first, counts, features, model, answerer))  # type: ignore[arg-type]

    def scene(self, index: Array | int, size: int) -> Scene:
        """One scene, padded to `size` objects."""
        rows, present = padded_rows(self.first[index], self.counts[index], size)
        return Scene(self.features[index], present, take(self.model, rows))

    def game(self, index: Whole, target: Whole, size: int) -> Game:
        """The game in which `target` is hidden in that scene, padded to `size` objects.

        One that does not exist or fit is refused. Under `jit` or `vmap` it cannot be, and gets NaN
        features and no object, so that no result looks right.
        """
        count = jnp.where((index >= 0) & (index < len(self.counts)), self.counts[index], 0)
        fits = (target >= 0) & (target < count) & (count <= size)
        if not isinstance(fits, jax.core.Tracer) and not fits:
            raise InputError(
                f"scene {index} of {len(self.counts)} has {count} objects: "
                f"the target ({target}) must be among them, and the size ({size}) hold them all"
            )
        game = self.deal(jnp.asarray(index), jnp.asarray(target), size)
        features, present, model = game.scene
        return game._replace(scene=Scene(jnp.where(fits, features, jnp.nan), present & fits, model))

    def deal(self, index: Array, target: Array, size: int) -> Game:
        """`game`, for callers that know that it fits. A scene's games can then share its rows."""
        answerer = take(self.answerer, self.first[index] + target)
        return Game(self.scene(index, size), target, answerer)

    @property
    def questions(self) -> int:
        return self._row_shape()[1]

    @property
    def answers(self) -> int:
        return self._row_shape()[0]

    def _row_shape(self) -> tuple[int, ...]:
        computed = isinstance(self.model, Computed)
        model: Any = jax.eval_shape(take, self.model, 0) if computed else self.model
        return model.probs.shape[-2:]


def padded_rows(
    first: Array, count: Array, size: int
) -> tuple[Int[Array, " size"], Bool[Array, " size"]]:
    """The rows of a scene's objects, then copies of its last; and which are not copies."""
    slots = jnp.arange(size)
    return first + jnp.minimum(slots, count - 1), slots < count


def draws_from(model: AnswerModel | Computed) -> Answerer | Computed:
    """The answerer that the model describes."""
    if isinstance(model, Computed):
        return Computed(_draws, None, tuning().rows, (), model)
    return _draws(None, (), model)


def _draws(_: None, __: tuple, model: AnswerModel) -> SampledAnswers:
    return SampledAnswers(model.probs)


def likeliest_answers(probs: Float[Array, "answers questions"]) -> FixedAnswers:
    """The argmax answerer for one object."""
    return FixedAnswers(probs.argmax(axis=0).astype(np.min_scalar_type(-len(probs))))


def _digest(_: None, __: tuple, probs: Array) -> tuple[AnswerModel, FixedAnswers]:
    return AnswerModel.of(probs), likeliest_answers(probs)


def check_indices(name: str, indices: np.ndarray, count: int) -> None:
    """JAX would clamp one that is out of range."""
    if indices.dtype.kind not in "iu" or not indices.size:
        raise InputError(f"{name} must be whole numbers")
    if indices.min() < 0 or indices.max() >= count:
        raise InputError(f"{name} must be from 0 to {count - 1}")


def _check_distributions(name: str, probs: np.ndarray) -> None:
    if not (probs.min() >= 0 and np.allclose(probs.sum(axis=1), 1, atol=1e-2)):
        raise InputError(f"{name} must be non-negative and sum to 1 over answers (axis 1)")


def _check_answerer(answerer: Answerer, objects: int, answers: int, questions: int) -> None:
    # JAX clamps an index that is out of range, so a wrong shape would go unnoticed.
    if any(np.shape(leaf)[:1] != (objects,) for leaf in jax.tree.leaves(answerer)):
        raise InputError(f"each array of the answerer needs a row for each of {objects} objects")
    if isinstance(answerer, SampledAnswers):
        if answerer.probs.shape[1:] != (answers, questions):
            raise InputError(f"the answerer's probs must be [{objects}, {answers}, {questions}]")
        _check_distributions("the answerer's probs", np.asarray(answerer.probs))
    if isinstance(answerer, FixedAnswers):
        given = np.asarray(answerer.answers)
        if given.shape != (objects, questions) or not 0 <= given.min() <= given.max() < answers:
            raise InputError(f"answers must be [{objects}, {questions}], from 0 to {answers - 1}")
