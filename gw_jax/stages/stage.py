"""A stage, and what it is given while it works."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from gw_jax.data.packed import Split
from gw_jax.errors import AgentError
from gw_jax.runtime.allocation import release_freed_memory
from gw_jax.settings.config import Config
from gw_jax.stages.keys import StageKey, Store, seed_for
from gw_jax.training.loop import Monitor


@dataclass(frozen=True)
class Stage[T]:
    """One result of a run. It is made once, from the results that it `needs` and from no others."""

    key: StageKey[T]
    needs: tuple[StageKey, ...]
    build: Callable[["Work"], T]

    def __post_init__(self) -> None:
        for key in self.key, *self.needs:
            if not isinstance(key, StageKey):
                raise AgentError(
                    f"a stage is named by `setup.key(kind)`, not a {type(key).__name__}"
                )


@dataclass(frozen=True)
class Work:
    """A `Store` of just the stage's needs, with the games that it may learn from."""

    stage: Stage
    train: Split
    valid: Split
    monitor: Monitor  # checkpoints, resumes and logs any training that is given it
    _store: Store
    _held: dict[Hashable, tuple[Any, Any]]

    @property
    def config(self) -> Config:
        return self._store.config

    def read[T](self, key: StageKey[T]) -> T:
        if key not in self.stage.needs:
            raise AgentError(f"it reads {key.name}, which is not among its needs")
        return self._store.read(key)

    def seed(self, purpose: str = "") -> int:
        """It comes from the run's seed and the purpose, which by default is the stage's name."""
        return seed_for(self.config, purpose or self.stage.key.name)

    def options(self, purpose: str = "") -> dict[str, Any]:
        """The keywords that every kind of training takes."""
        return {"seed": self.seed(purpose), "chunk": self.config.chunk, "monitor": self.monitor}

    def hold[T](self, slot: Hashable, make: Callable[[], T], version: Hashable = None) -> T:
        """`make()`, kept in memory for later stages until one wants another version in the slot."""
        if slot not in self._held or self._held[slot][0] != version:
            self._held.pop(slot, None)  # two tables may not fit
            release_freed_memory()
            self._held[slot] = version, make()
        return self._held[slot][1]
