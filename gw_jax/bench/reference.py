"""The equations in float64 NumPy, straight from the paper, to check what was timed."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

Weights = Float[np.ndarray, " objects"]
Probs = Float[np.ndarray, "objects answers questions"]
Score = Callable[[Weights, Probs, int], Float[np.ndarray, " questions"]]


def posteriors(probs: Probs, questions: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """Eq. 2 before the first answer and after each."""
    weights = np.cumprod(np.vstack([np.ones(len(probs)), probs[:, answers, questions].T]), axis=0)
    return weights / weights.sum(axis=1, keepdims=True)


def information_gain(belief: Weights, probs: Probs, target: int) -> Float[np.ndarray, " questions"]:
    """Eq. 1."""
    return np.einsum("c,caq->q", belief, probs * np.log(probs / np.tensordot(belief, probs, 1)))


def target_posterior(belief: Weights, probs: Probs, target: int) -> Float[np.ndarray, " questions"]:
    """Eq. 3, for argmax answers."""
    joint = belief[:, None] * probs[:, probs[target].argmax(axis=0), np.arange(probs.shape[2])]
    return joint[target] / joint.sum(axis=0)


def regret(
    score: Score, probs: Probs, target: int, questions: np.ndarray, answers: np.ndarray
) -> float:
    """How far the worst question of a dialogue fell short of the best one that was open."""
    beliefs = posteriors(probs, questions, answers)[:-1]
    scores = np.stack([score(belief, probs, target) for belief in beliefs])
    return float(np.max(scores.max(axis=1) - scores[np.arange(len(questions)), questions]))
