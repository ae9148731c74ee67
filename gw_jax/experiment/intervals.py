"""Intervals. Games on one image are not independent, so it is images that are resampled."""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse, stats

RESAMPLES = 1000
_BLOCK = 100  # resamples drawn at once


def bootstrap(
    values: Float[np.ndarray, "games columns"], images: Int[np.ndarray, " games"]
) -> Float[np.ndarray, "columns 2"]:
    """A 95% interval for each column's mean. For a paired interval, pass differences."""
    image = np.unique(images, return_inverse=True)[1]
    members = sparse.csr_array((np.ones(len(image)), (image, np.arange(len(image)))))
    totals, sizes = members @ values.astype(np.float64), members.sum(axis=1)
    rng, count = np.random.default_rng(0), len(sizes)
    means = []
    for _ in range(RESAMPLES // _BLOCK):
        draws = rng.integers(count, size=(_BLOCK, count))
        weights = np.stack([np.bincount(row, minlength=count) for row in draws]).astype(np.float64)
        means.append(weights @ totals / (weights @ sizes)[:, None])
    return np.quantile(np.concatenate(means), [0.025, 0.975], axis=0).T


def across_seeds(values: list[float]) -> list[float]:
    """Student's 95% interval for the mean of two or more runs."""
    half = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return [float(np.mean(values) - half), float(np.mean(values) + half)]
