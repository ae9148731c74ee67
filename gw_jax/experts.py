"""The analytic experts: information gain (Eq. 1) and target posterior (Eq. 3)."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int

from gw_jax.belief import Belief
from gw_jax.game import TINY, AnswerModel, Game, Scene, entr
from gw_jax.questioners import Mixture

# A gain is a small difference of two products, which accelerators would round to 8 or 11 bits.
EXACT = "highest"


def answer_marginal(
    belief: Float[Array, " objects"], model: AnswerModel
) -> Float[Array, "answers questions"]:
    """p(a | q): the answers to expect, given the belief."""
    return jnp.einsum("c,caq->aq", belief, model.probs, precision=EXACT)


def information_gain(
    belief: Float[Array, " objects"], model: AnswerModel
) -> Float[Array, " questions"]:
    """I[C; A | q] for every question (Eq. 1), as H(A | q) - E_c H(A | c, q)."""
    noise = jnp.dot(belief, model.entropy, precision=EXACT)
    # Python's sum unrolls over the few answers, so that XLA fuses it with the logarithm.
    return sum(entr(answer_marginal(belief, model)), start=-noise)


def target_posterior(
    belief: Float[Array, " objects"],
    model: AnswerModel,
    target: Int[Array, ""],
    odds: Float[Array, "answers questions"],
) -> Float[Array, " questions"]:
    """p(c* | h, q, a) for every question (Eq. 3), averaged over the answerer's `odds`."""
    after = (model.probs[target] + TINY) / (answer_marginal(belief, model) + TINY)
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
