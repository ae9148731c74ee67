"""What a run needs to know of a questioner to train, score and show it. Ours and yours alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gw_jax.answers.models import TRUE_ORACLE, held_tables, model_needs
from gw_jax.core.combinators import NoRepeats
from gw_jax.core.rollout import Questioner
from gw_jax.core.tables import Tables
from gw_jax.core.views import VIEWS, Game, Observation, View, view_of
from gw_jax.data.packed import Split
from gw_jax.errors import AgentError
from gw_jax.settings.config import Config, Recipe
from gw_jax.stages.keys import Arrays, StageKey, Store
from gw_jax.stages.stage import Stage, Work
from gw_jax.training.memory import Needs

SEES_TARGET = "objects and the target"


@dataclass(frozen=True)
class Setup:
    """Where an agent trains and plays: one recipe of a run, with one of its answer models."""

    config: Config
    recipe: str
    setting: str

    @property
    def plan(self) -> Recipe:
        return self.config.plan(self.recipe)

    @property
    def banked(self) -> bool:
        """Whether it has a bank, and so a `plan`."""
        return self.recipe in self.config.banked

    @property
    def questions(self) -> int:
        return self.plan.bank.size

    def key(self, kind: str, rounds: int | None = None) -> StageKey[Arrays]:
        """Of the stage of that kind here; `rounds` tells apart one for each length of game."""
        return StageKey(self.recipe, kind, self.setting, rounds)

    def stage[T](
        self, key: StageKey[T], train: Callable[["Setup", Work], T], needs: Sequence[StageKey] = ()
    ) -> Stage[T]:
        """A stage that may use `tables`, and read the results that it `needs`."""
        tables = model_needs(self.config, self.recipe, self.setting)
        oracle = [TRUE_ORACLE] * self._meets_oracle
        return Stage(key, (*tables, *oracle, *needs), partial(train, self))

    def tables(self, work: Work) -> Tables:
        """Of the training scenes."""
        return held_tables(work, self.recipe, self.setting, work.train, self._meets_oracle)

    def ruled(self, questioner: Questioner) -> Questioner:
        """Bound by the recipe's rule on repeats, as every questioner is in play."""
        return questioner if self.plan.repeats else NoRepeats(questioner)

    def unruled(self, questioner: Any) -> Any:
        return questioner if self.plan.repeats else questioner.inner

    @property
    def _meets_oracle(self) -> bool:
        """The people setting trains against its own model."""
        return self.setting != "people"


class Agent:
    """A subclass gives `name`, `label`, `sees` and `load`, and `stages` if it is trained."""

    name: str  # in rows, flags and folders
    label: str  # in the report
    sees: type[View]
    rivals: tuple[str, ...] = ("ige",)  # whom it gets paired differences from
    samples = False  # it plays by drawing from its logits, not by taking the best
    needs_features = True  # it is left out of scenes that lack the features it learned from
    needs_detections = False  # it is shown a detector's boxes in place of the objects
    changes_no_result = "label", "rivals", "plays", "memory"  # so editing them redoes nothing

    def stages(self, setup: Setup) -> Sequence[Stage]:
        """All that `load` reads, each after those that it needs."""
        return ()

    def load(self, setup: Setup, store: Store, rounds: int) -> Questioner:
        """Its questioner for games of that length."""
        raise AgentError(f"{type(self).__name__} must define load(setup, store, rounds)")

    def plays(self, setup: Setup) -> bool:
        return True

    def by_length(self, setup: Setup) -> bool:
        """Whether `load` gives another questioner for each length of game."""
        return False

    def memory(self, setup: Setup, train: Split) -> Iterable[Needs]:
        """What each of its stages holds beside the tables. A run that cannot fit never starts."""
        return ()

    def shown(self, config: Config) -> str:
        """What its rows say that it sees."""
        if view_of(self) is Observation:
            return "image" if config.image_features else "nothing"
        objects = "detected objects" if self.needs_detections else "objects"
        return SEES_TARGET if view_of(self) is Game else objects


def questioner_of(agent: Agent, setup: Setup, store: Store, rounds: int) -> Questioner:
    """The agent's questioner, ready to play. It cannot see more than its rows say."""
    questioner = agent.load(setup, store, rounds)
    if VIEWS.index(wanted := view_of(questioner)) > VIEWS.index(declared := view_of(agent)):
        raise AgentError(
            f"the agent {agent.name!r} says that it sees the {declared.__name__}, "
            f"but its questioner sees the {wanted.__name__}"
        )
    return setup.ruled(questioner)
