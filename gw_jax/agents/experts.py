"""The analytic experts, which need no training. Their equations are in `core/experts.py`."""

from gw_jax.agents.agent import Agent, Setup
from gw_jax.core.experts import InformationGainExpert, TargetPosteriorExpert, mixture_of_experts
from gw_jax.core.rollout import Questioner
from gw_jax.core.views import Game, Scene
from gw_jax.stages.keys import Store


class IgeAgent(Agent):
    name, label, sees = "ige", "IGE", Scene
    needs_features = False

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        return InformationGainExpert()


class AqmAgent(IgeAgent):
    """IGE over a detector's boxes."""

    name, label = "aqm", "AQM"
    rivals, needs_detections = (), True


class TpeAgent(Agent):
    name, label, sees = "tpe", "TPE", Game
    rivals, needs_features = (), False

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        return TargetPosteriorExpert()


class MixtureAgent(Agent):
    """The paper's teacher. It has no rows."""

    name, label, sees = "mixture", "IGE and TPE", Game

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        return mixture_of_experts(rounds)
