"""The typed name of a stage's result, and the store that results are read from."""

import json
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, get_args, runtime_checkable

import numpy as np

from gw_jax.settings.config import Config, RecipeName, Setting

Arrays = dict[str, Any]  # nested dicts of arrays: what a checkpoint holds


@dataclass(frozen=True)
class Form[T]:
    """How a result becomes arrays, and back."""

    pack: Callable[[T], Arrays]
    unpack: Callable[[Arrays], T]


ARRAYS: Form[Arrays] = Form(lambda arrays: arrays, lambda arrays: arrays)
LINES: Form[tuple[str, ...]] = Form(
    lambda lines: {"json": np.frombuffer(json.dumps(lines).encode(), np.uint8)},
    lambda arrays: tuple(json.loads(arrays["json"].tobytes())),
)


def fields_of[T](record: type[T]) -> Form[T]:
    """The form of a named tuple of arrays."""
    return Form(record._asdict, lambda arrays: record(**arrays))  # type: ignore[attr-defined]


_RECIPES, _SETTINGS = ("|".join(get_args(names)) for names in (RecipeName, Setting))
_PARTS = re.compile(rf"(?:({_RECIPES})-)?(.*?)(?:-({_SETTINGS})(?:-(\w+))?)?", re.DOTALL)


@dataclass(frozen=True)
class StageKey[T]:
    recipe: str | None  # None if all recipes share it
    kind: str
    setting: str | None = None
    variant: int | str | None = None  # such as the rounds, or which member of an ensemble
    form: Form[T] = field(default=ARRAYS, compare=False, repr=False)  # type: ignore[arg-type]

    @property
    def name(self) -> str:
        """Of its folder, and in the manifest and the logs."""
        parts = self.recipe, self.kind, self.setting, self.variant
        return "-".join(str(part) for part in parts if part is not None)

    @staticmethod
    def parse(name: str) -> "StageKey[Arrays]":
        return StageKey(*_PARTS.fullmatch(name).groups())  # type: ignore[union-attr]


@runtime_checkable
class Store(Protocol):
    """A run's settings and finished stages."""

    @property
    def config(self) -> Config: ...

    def read[T](self, key: StageKey[T]) -> T: ...


def seed_for(config: Config, purpose: str) -> int:
    """A seed of its own for each purpose, so that no stage depends on which others ran."""
    return zlib.crc32(f"{config.seed} {purpose}".encode())
