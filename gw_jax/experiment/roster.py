"""Who plays in a run: the agents that its recipes name, and the user's own."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from gw_jax.agents import BUILT_IN
from gw_jax.agents.agent import Agent, Setup
from gw_jax.core.rollout import Questioner, check_questioner
from gw_jax.core.views import Game, Observation, view_of
from gw_jax.errors import InputError
from gw_jax.settings.config import Config
from gw_jax.stages.keys import Store

FOLDER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")


@dataclass(frozen=True)
class Card:
    """What a run remembers of a user's agent. It names no code."""

    label: str
    shown: str
    rivals: tuple[str, ...]
    by_length: bool
    places: tuple[tuple[str, str], ...]  # each recipe and setting that it plays in

    @classmethod
    def of(cls, agent: Agent, config: Config) -> "Card":
        banked = [setup for setup in setups(config) if setup.banked]
        places = tuple((s.recipe, s.setting) for s in banked if agent.plays(s))
        by_length = any(map(agent.by_length, banked))
        return cls(agent.label, agent.shown(config), tuple(agent.rivals), by_length, places)


class AbsentAgent(Agent):
    """One whose code was not given. Its stored games can be shown, but it cannot play."""

    sees = Observation

    def __init__(self, name: str, card: Card) -> None:
        self.name, self.label, self.rivals, self.card = name, card.label, card.rivals, card

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        raise InputError(
            f"a run does not hold the code of its agent {self.name!r}: give it with "
            "--agents FILE.py:CLASS, or agents=[...] in Python"
        )

    def plays(self, setup: Setup) -> bool:
        return (setup.recipe, setup.setting) in self.card.places

    def by_length(self, setup: Setup) -> bool:
        return self.card.by_length

    def shown(self, config: Config) -> str:
        return self.card.shown


class Guest(Agent):
    """A questioner that is scored beside a finished run's own, and is no part of it."""

    def __init__(self, name: str, questioner: Questioner, rivals: Iterable[str]) -> None:
        self.name, self.label, self.questioner = name, name, questioner
        self.sees, self.rivals = view_of(questioner), tuple(dict.fromkeys(rivals))

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        return self.questioner


def guests(
    questioners: Mapping[str, Questioner], taken: Iterable[str], rivals: Sequence[str]
) -> list[Agent]:
    if not isinstance(questioners, Mapping):
        raise InputError('give questioners by name, as in {"mine": questioner}')
    for name, questioner in questioners.items():
        if not (isinstance(name, str) and name.strip()) or name in (*BUILT_IN, *taken):
            raise InputError(f"your questioner needs a name that the run's own lack, not {name!r}")
        check_questioner(name, questioner)
        if view_of(questioner) is Game:
            raise InputError(f"{name} sees the target, so it can teach but not compete")
    return [Guest(name, questioner, rivals) for name, questioner in questioners.items()]


def checked_agents(agents: Iterable[Agent]) -> list[Agent]:
    own, taken = list(agents) if isinstance(agents, Iterable) else [agents], set(BUILT_IN)
    for agent in own:
        if not isinstance(agent, Agent):
            raise InputError(f"an agent is an instance of a subclass of gw.Agent, not {agent!r}")
        name, label = (getattr(agent, each, None) for each in ("name", "label"))
        if not (isinstance(name, str) and FOLDER_NAME.fullmatch(name) and isinstance(label, str)):
            raise InputError(
                f"{type(agent).__name__} needs a `label`, and a `name` of letters, "
                f"digits, '-', '_' and '.'; it has {label!r} and {name!r}"
            )
        if name.lower() in taken:  # some file systems ignore letter case
            raise InputError(f"another agent is already called {name!r}")
        if isinstance(agent.rivals, str):
            raise InputError(f"the rivals of {name!r} must be a tuple, such as ({agent.rivals!r},)")
        taken.add(name.lower())
        view_of(agent)
    return own


def setups(config: Config) -> list[Setup]:
    return [Setup(config, r, s) for r in config.recipes for s in config.lineup(r).settings]


def players(setup: Setup, own: Iterable[Agent]) -> list[Agent]:
    """In the order of their rows. The user's own choose from a bank."""
    named = (BUILT_IN[name] for name in setup.config.lineup(setup.recipe).questioners)
    return [agent for agent in (*named, *(own if setup.banked else ())) if agent.plays(setup)]
