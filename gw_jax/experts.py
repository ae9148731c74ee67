"""The analytic experts: information gain (Eq. 1) and target posterior (Eq. 3)."""

from functools import reduce

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from gw_jax.belief import Belief
from gw_jax.game import TINY, AnswerModel, Game, Scene, entr
from gw_jax.questioners import Mixture

_UNROLLED_OBJECTS = 24


def expectation(
    belief: Float[Array, " objects"], values: Float[Array, "objects *rest"]
) -> Float[Array, "*rest"]:
    """The mean of `values` under the belief."""
    if len(belief) > _UNROLLED_OBJECTS:
        # A gain is a small difference, which an accelerator's default precision would drown.
        return jnp.tensordot(belief, values, axes=1, precision="highest")
    # Term by term, so that XLA fuses it with what follows into one pass over the table.
    return reduce(jnp.add, map(jnp.multiply, belief, values))


def information_gain(
    belief: Float[Array, " objects"], model: AnswerModel
) -> Float[Array, " questions"]:
    """I[C; A | q] for every question (Eq. 1), as H(A | q) - E_c H(A | c, q)."""
    marginal = expectation(belief, model.probs)
    return sum(entr(marginal), start=-expectation(belief, model.entropy))


def target_posterior(
    belief: Float[Array, " objects"],
    model: AnswerModel,
    target: Int[Array, ""],
    odds: Float[Array, "answers questions"],
) -> Float[Array, " questions"]:
    """p(c* | h, q, a) for every question (Eq. 3), averaged over the answerer's `odds`."""
    after = (model.probs[target] + TINY) / (expectation(belief, model.probs) + TINY)
    return belief[target] * sum(odds * after)


@struct.dataclass
class InformationGainExpert:
    """IGE: asks what is expected to tell the most about the target."""

    sees = Scene

    def init(self, scene: Scene) -> Belief:
        return Belief.prior(scene)

    def logits(self, belief: Belief) -> Float[Array, " questions"]:
        return information_gain(belief.posterior, belief.model)

    def observe(self, belief: Belief, question: Array, answer: Array) -> Belief:
        return belief.update(question, answer)


Insight = tuple[Belief, Int[Array, ""], Float[Array, "answers questions"]]


@struct.dataclass
class TargetPosteriorExpert:
    """TPE: knows the target, and asks what will best convince the guesser of it."""

    sees = Game

    def init(self, game: Game) -> Insight:
        odds = game.answerer.odds(game.scene.model.probs.shape[1])
        return Belief.prior(game.scene), game.target, odds

    def logits(self, carry: Insight) -> Float[Array, " questions"]:
        belief, target, odds = carry
        return target_posterior(belief.posterior, belief.model, target, odds)

    def observe(self, carry: Insight, question: Array, answer: Array) -> Insight:
        belief, target, odds = carry
        return belief.update(question, answer), target, odds


def mixture_of_experts(rounds: int = 5) -> Mixture:
    """The paper's teacher: IGE in every round but the last, which is TPE's."""
    last = jnp.arange(rounds) == rounds - 1
    return Mixture(InformationGainExpert(), TargetPosteriorExpert(), last)
