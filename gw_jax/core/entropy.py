"""The terms of an entropy. IGE takes three logarithms for each question, in every round."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.polynomial import Chebyshev, Polynomial

from gw_jax.runtime.tuning import tuning

# Added to probabilities inside logarithms and quotients, so that no answer is quite impossible.
TINY = 1e-30

_LOWEST = np.float32(0.5**0.5)  # mantissas run from this to twice this, so that ln 1 is exactly 0
_MANTISSA_BITS = 23
_FITTED = Chebyshev.interpolate(lambda x: np.log1p(x) / x, 7, (0.5**0.5 - 1, 2**0.5 - 1))
_SERIES = _FITTED.convert(kind=Polynomial).coef.tolist()  # ln(1 + x) / x, rising in degree


def entr(probs: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """-p ln p, which is 0 at 0."""
    by_series = tuning().series_logarithm and probs.dtype == jnp.float32
    return -probs * (_series_log if by_series else jnp.log)(probs + TINY)


@jax.custom_jvp
def _series_log(x: Array) -> Array:
    """For positive numbers, within a few roundings. It spares the special cases of `jnp.log`."""
    bits = x.view(jnp.int32) - _LOWEST.view(np.int32)
    exponent = (bits >> _MANTISSA_BITS).astype(jnp.float32)
    excess = ((bits & (2**_MANTISSA_BITS - 1)) + _LOWEST.view(np.int32)).view(jnp.float32) - 1
    # Estrin's scheme, whose steps need not wait for each other as Horner's do.
    terms, power = _SERIES, excess
    while len(terms) > 1:
        terms = [low + high * power for low, high in zip(terms[::2], terms[1::2], strict=True)]
        power = power * power
    return terms[0] * excess + exponent * np.float32(np.log(2))


_series_log.defjvps(lambda tangent, _, x: tangent / x)
