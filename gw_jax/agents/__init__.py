"""The questioners, each with the stages that train it."""

from gw_jax.agents.agent import Agent
from gw_jax.agents.blind import DaggerAgent, IgeTaughtAgent, MixtureTaughtAgent, PolicyAgent
from gw_jax.agents.experts import AqmAgent, IgeAgent, TpeAgent
from gw_jax.agents.random import RandomAgent
from gw_jax.agents.sighted import SightedAgent
from gw_jax.agents.tree import TreeAgent
from gw_jax.agents.words.agents import (
    StrubAgent,
    SupervisedStrubAgent,
    SupervisedTpgAgent,
    TpgAgent,
)


def _by_name(*kinds: type[Agent]) -> dict[str, Agent]:
    return {kind.name: kind() for kind in kinds}


# They play on the validation games with trueA, in a block of their own.
ABLATIONS = _by_name(IgeTaughtAgent, MixtureTaughtAgent)
# The report gives colours in this order, and shows the dialogues of the first two that a run has.
BUILT_IN = (
    _by_name(
        IgeAgent, PolicyAgent, SightedAgent, TreeAgent, DaggerAgent, AqmAgent, TpeAgent, RandomAgent
    )
    | ABLATIONS
    | _by_name(StrubAgent, TpgAgent, SupervisedStrubAgent, SupervisedTpgAgent)
)
