"""The baseline that asks at random."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from gw_jax.agents.agent import Agent, Setup
from gw_jax.core.rollout import Questioner
from gw_jax.core.views import Observation
from gw_jax.settings.config import Config
from gw_jax.stages.keys import Store


@struct.dataclass
class RandomQuestioner:
    """Prefers no question. Played with `sample`, it asks at random."""

    questions: int = struct.field(pytree_node=False)
    sees = Observation

    def init(self, view: Observation) -> None:
        return None

    def logits(self, carry: None) -> Float[Array, " questions"]:
        return jnp.zeros(self.questions)

    def observe(self, carry: None, question: Array, answer: Array) -> None:
        return None


class RandomAgent(Agent):
    name, label, sees = "random", "Random", Observation
    rivals, samples, needs_features = (), True, False

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        return RandomQuestioner(setup.questions)

    def shown(self, config: Config) -> str:
        return "nothing"
