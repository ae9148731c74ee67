"""The paper's question generator: its network, after imitation and after REINFORCE."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from gw_jax.agents.agent import Agent, Setup
from gw_jax.agents.image import of_unit_length
from gw_jax.agents.learning import imitation_stages, learning_memory, reinforce_stage, trained
from gw_jax.core.rollout import Questioner
from gw_jax.core.views import Observation
from gw_jax.data.packed import Split
from gw_jax.settings.config import Dagger
from gw_jax.stages.keys import Arrays, StageKey, Store
from gw_jax.stages.stage import Stage
from gw_jax.training.layers import look_up, lstm_update
from gw_jax.training.memory import Needs


class Memory(NamedTuple):
    image: Float[Array, " width"]  # the image's share of the first layer
    cell: Float[Array, " width"]
    hidden: Float[Array, " width"]


class BlindNetwork(nn.Module):
    """A 5-layer MLP over fc8 and an LSTM of the history. It sees no object and no target."""

    questions: int
    width: int
    answers: int = 3
    dtype: str = "float32"
    sees = Observation

    def setup(self) -> None:
        he = nn.initializers.he_normal()
        self.image = nn.Dense(self.width, dtype=self.dtype, kernel_init=nn.initializers.zeros)
        self.history = nn.Dense(self.width, use_bias=False, dtype=self.dtype, kernel_init=he)
        self.layers = [nn.Dense(self.width, dtype=self.dtype, kernel_init=he) for _ in range(3)]
        self.head = nn.Dense(self.questions, dtype=self.dtype)
        # One row for each (question, answer) is an embedding and its input weights in one.
        shape = (self.questions * self.answers, 4 * self.width)
        self.turns = self.param("turns", nn.initializers.normal(0.5), shape)
        self.recurrent = nn.Dense(4 * self.width, use_bias=False, dtype=self.dtype)

    def start(self, view: Observation) -> Memory:
        # The zero start of the image's weights lets the history be learned first.
        blank = jnp.zeros(self.width, self.dtype)
        return Memory(self.image(of_unit_length(view)), blank, blank)

    def logits(self, memory: Memory) -> Float[Array, " questions"]:
        x = nn.leaky_relu(memory.image + self.history(memory.hidden), 0.0)
        for layer in self.layers:
            x = nn.leaky_relu(layer(x), 0.0)
        return self.head(x).astype(jnp.float32)

    def observe(self, memory: Memory, question: Array, answer: Array) -> Memory:
        turn = look_up(self.turns, question * self.answers + answer, self.dtype)
        gates = turn + self.recurrent(memory.hidden)
        return Memory(memory.image, *lstm_update(gates, memory.cell))


class SumNetwork(nn.Module):
    """An MLP over one sum: the image's coordinates, and a vector for each answer so far.

    The order of the answers says nothing about the target, so there is nothing for an LSTM to do.
    """

    questions: int
    width: int
    answers: int = 3
    dtype: str = "float32"
    sees, on_axes = Observation, True

    def setup(self) -> None:
        self.image = nn.Dense(self.width, dtype=self.dtype)
        self.layers = [nn.Dense(self.width, dtype=self.dtype) for _ in range(2)]
        self.head = nn.Dense(self.questions, dtype=self.dtype, kernel_init=nn.initializers.zeros)
        shape = (self.questions * self.answers, self.width)
        self.turns = self.param("turns", nn.initializers.normal(0.3), shape)

    def start(self, view: Observation) -> Float[Array, " width"]:
        return self.image(view.features)

    def logits(self, known: Float[Array, " width"]) -> Float[Array, " questions"]:
        x = nn.leaky_relu(known, 0.0)
        for layer in self.layers:
            x += nn.leaky_relu(layer(x), 0.0)
        return self.head(x).astype(jnp.float32)

    def observe(self, known: Array, question: Array, answer: Array) -> Float[Array, " width"]:
        return known + look_up(self.turns, question * self.answers + answer, self.dtype)


NETWORKS = {"lstm": BlindNetwork, "sum": SumNetwork}


class DaggerAgent(Agent):
    """The network after imitation."""

    name, label, sees = "dagger", "DAgger", Observation
    rivals: tuple[str, ...] = ()

    def stages(self, setup: Setup) -> Sequence[Stage]:
        setup = _taught_in(setup)
        key = self.key(setup, setup.config.rounds)
        return imitation_stages(setup, key, _network(setup), self.settings(setup), "dagger")

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        return trained(setup, store, _network(setup), self.key(setup, rounds))

    def memory(self, setup: Setup, train: Split) -> Iterator[Needs]:
        return learning_memory(setup, train, setup.recipe, setup.plan)

    def key(self, setup: Setup, rounds: int) -> StageKey[Arrays]:
        return _taught_in(setup).key("dagger")

    def settings(self, setup: Setup) -> Dagger:
        return setup.plan.dagger


class PolicyAgent(DaggerAgent):
    """The network after REINFORCE too."""

    name, label = "policy", "Policy"
    rivals = "ige", "dagger", "tree"

    def stages(self, setup: Setup) -> Sequence[Stage]:
        """Games up to DAgger's length start from its policy, longer ones from one round fewer."""
        plan, longest, stages = setup.plan, setup.config.rounds, list(DaggerAgent().stages(setup))
        taught = stages[-1].key
        for rounds in range(1 if plan.progressive else longest, longest + 1):
            grown = plan.progressive and rounds > plan.dagger.rounds
            settings = plan.reinforce
            if plan.progressive and rounds != plan.dagger.rounds:
                settings = replace(settings, steps=plan.progressive_steps)
            keys = self.key(setup, rounds), stages[-1].key if grown else taught
            stages.append(reinforce_stage(setup, *keys, _network(setup), settings, rounds))
        return stages

    def by_length(self, setup: Setup) -> bool:
        return setup.plan.progressive

    def key(self, setup: Setup, rounds: int) -> StageKey[Arrays]:
        return setup.key("policy", rounds if self.by_length(setup) else None)


class MixtureTaughtAgent(DaggerAgent):
    """One side of the paper's ablation of its teacher."""

    name, label = "dagger-mixture", "DAgger from IGE and TPE"
    rivals: tuple[str, ...] = ("dagger-ige",)

    def plays(self, setup: Setup) -> bool:
        plan = setup.plan
        return plan.imitates and plan.mixture_ablation and plan.dagger.teacher == "mixture"


class IgeTaughtAgent(MixtureTaughtAgent):
    """The other side."""

    name, label = "dagger-ige", "DAgger from IGE"
    rivals = ()

    def key(self, setup: Setup, rounds: int) -> StageKey[Arrays]:
        return _taught_in(setup).key(self.name)

    def settings(self, setup: Setup) -> Dagger:
        return replace(setup.plan.dagger, teacher="ige")


def _network(setup: Setup) -> nn.Module:
    return NETWORKS[setup.plan.network](setup.questions, setup.plan.width)


def _taught_in(setup: Setup) -> Setup:
    """The paper imitates once, with the true oracle. Trees and scores are a setting's own."""
    dagger = setup.plan.dagger
    own = dagger.teacher == "tree" or dagger.lesson == "scores"
    return setup if own else replace(setup, setting="trueA")
