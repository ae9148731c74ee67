"""A policy that is given what IGE is given: the belief, and a few scores for each question."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from gw_jax.agents.agent import Agent, Setup
from gw_jax.agents.learning import imitation_stages, learning_memory, reinforce_stage, trained
from gw_jax.core.belief import Belief
from gw_jax.core.entropy import entr
from gw_jax.core.experts import expectation, information_gain
from gw_jax.core.rollout import Questioner
from gw_jax.core.views import AnswerModel, Scene
from gw_jax.data.packed import Split
from gw_jax.stages.keys import Store
from gw_jax.stages.stage import Stage
from gw_jax.training.layers import Embed
from gw_jax.training.memory import Needs

_GAIN_WEIGHT = 20.0  # on the gain as a share of the best, so that the policy starts close to IGE


class Sight(NamedTuple):
    belief: Belief
    turn: Int[Array, ""]
    history: Float[Array, " width"]  # of the questions asked, to discourage their paraphrases


def question_scores(belief: Float[Array, " objects"], model: AnswerModel) -> list[Array]:
    """For each question: its gain, its noise, its balance, and what it does for the leader."""
    gain, marginal = information_gain(belief, model), expectation(belief, model.probs)
    # The chance of being right after the answer, for a guesser who draws from the posterior.
    # It is a small difference once the belief is sharp, so it takes no rounded product.
    squares = expectation(belief**2, model.probs**2)
    hit = sum(squares / (marginal + 1e-12)) - (belief**2).sum()
    shares = [score / (jnp.maximum(score.max(), 0) + 1e-4) for score in (gain, hit)]
    return [*shares, expectation(belief, model.entropy), (marginal**2).sum(axis=0), marginal[0]]


class SightedNetwork(nn.Module):
    """Weighs the scores, by weights that depend on the round and on the doubt that is left."""

    questions: int
    width: int
    sees = Scene

    def setup(self) -> None:
        zeros, dense = nn.initializers.zeros, partial(nn.Dense, precision="highest")
        self.context = dense(self.width)
        self.weights = dense(5, kernel_init=zeros)
        self.taste = dense(self.questions, kernel_init=zeros)
        self.asked = Embed(self.questions, self.width)

    def start(self, scene: Scene) -> Sight:
        return Sight(Belief.prior(scene), jnp.int32(0), jnp.zeros(self.width))

    def logits(self, sight: Sight) -> Float[Array, " questions"]:
        belief = sight.belief.posterior
        doubt = jnp.stack([entr(belief).sum(), belief.max(), (belief**2).sum()])
        context = nn.tanh(self.context(jnp.concatenate([doubt, jax.nn.one_hot(sight.turn, 10)])))
        weights = self.weights(context).at[0].add(_GAIN_WEIGHT)
        scores = question_scores(belief, sight.belief.model)
        taste = self.taste(jnp.concatenate([context, sight.history])) / 4
        return sum((w * score for w, score in zip(weights, scores, strict=True)), start=taste)

    def observe(self, sight: Sight, question: Array, answer: Array) -> Sight:
        belief = sight.belief.update(question, answer)
        return Sight(belief, sight.turn + 1, sight.history + self.asked(question))


class SightedAgent(Agent):
    name, label, sees = "sighted", "Sighted policy", Scene
    needs_features = False

    def stages(self, setup: Setup) -> Sequence[Stage]:
        settings, rounds, network = setup.config.sighted, setup.config.rounds, _network(setup)
        taught, key = setup.key("sighted-dagger"), setup.key("sighted")
        return [
            *imitation_stages(setup, taught, network, settings.dagger, "sighted"),
            reinforce_stage(setup, key, taught, network, settings.reinforce, rounds),
        ]

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        return trained(setup, store, _network(setup), setup.key("sighted"))

    def memory(self, setup: Setup, train: Split) -> Iterator[Needs]:
        return learning_memory(setup, train, "sighted", setup.config.sighted)


def _network(setup: Setup) -> SightedNetwork:
    return SightedNetwork(setup.questions, setup.config.sighted.width)
