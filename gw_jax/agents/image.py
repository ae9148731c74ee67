"""An image's features as a policy can learn from them: of unit length, or along principal axes.

fc8 has a large mean, a few directions of great variance and hundreds of little.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from gw_jax.core.rollout import Questioner
from gw_jax.core.views import Observation
from gw_jax.runtime.devices import program

_IMAGES = 10_000  # that the axes are found from, at most
_SPREAD = 0.5  # the root mean square of a coordinate


class Axes(NamedTuple):
    centre: Any  # Float[Array, " features"]
    directions: Any  # Float[Array, "features axes"]


def of_unit_length(view: Observation) -> Float[Array, " features"]:
    """fc8's scale is arbitrary."""
    return view.features * jax.lax.rsqrt(jnp.square(view.features).sum() + 1e-6)


def principal_axes(features: Float[np.ndarray, "images features"], count: int) -> Axes:
    """The `count` of most variance, or all that there are."""
    sample = features[:: -(-len(features) // _IMAGES)].astype(np.float64)
    centred = sample - sample.mean(axis=0)
    directions = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :count]
    # Hosts must agree on the signs, which LAPACK leaves open.
    directions = directions * np.where(directions.sum(axis=0) < 0, -1, 1)
    spread = (centred @ directions).std()
    directions *= _SPREAD / spread if spread else 0
    return Axes(sample.mean(axis=0).astype(np.float32), directions.astype(np.float32))


def coordinates(axes: Axes, features: Float[Array, " features"]) -> Float[Array, " axes"]:
    return (features - axes.centre) @ axes.directions


@program()
def all_coordinates(axes: Axes, features: Array) -> Float[Array, "images axes"]:
    return jax.vmap(coordinates, (None, 0))(axes, features)


@struct.dataclass
class OnAxes:
    """A blind questioner that is shown the image's coordinates in place of its features."""

    inner: Questioner
    axes: Axes
    sees = Observation

    def init(self, view: Observation) -> Any:
        axes = jax.lax.stop_gradient(self.axes)  # a trainer takes every leaf for a weight
        return self.inner.init(Observation(coordinates(axes, view.features)))

    def logits(self, carry: Any) -> Float[Array, " questions"]:
        return self.inner.logits(carry)

    def observe(self, carry: Any, question: Array, answer: Array) -> Any:
        return self.inner.observe(carry, question, answer)
