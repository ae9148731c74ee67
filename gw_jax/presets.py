"""The three presets, and settings as nested tables: how TOML files and manifests hold them."""

import difflib
import math
import tomllib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from gw_jax.config import Config
from gw_jax.errors import InputError

_SMALL_ORACLE = {
    "embedding": 32, "lstm": 64, "category": 32, "hidden": 64,
    "epochs": 5, "batch": 256, "learning_rate": 1e-2,
}  # fmt: skip
_PAPER_ORACLE = {
    "embedding": 300, "lstm": 512, "category": 512, "hidden": 512,
    "epochs": 20, "batch": 2048, "learning_rate": 1e-3,
}  # fmt: skip
_LARGE_POLICY = {
    "width": 512,
    "dagger": {"batch": 1024, "scenes": 65536, "steps": 200, "learning_rate": 2e-3},
    "reinforce": {"batch": 2048, "steps": 1000, "learning_rate": 5e-4},
    "progressive_steps": 300,
}
_ROLLED = {"unroll": False}  # a short run is mostly compiling
_SMALL_DAGGER = _ROLLED | {
    "iterations": 3, "scenes": 1024, "steps": 50, "batch": 32, "learning_rate": 6e-3
}  # fmt: skip
_CHANGES: dict[str, dict[str, Any]] = {
    "cpu": {},
    "quick": {
        "oracle": _SMALL_ORACLE,
        "people": _SMALL_ORACLE,
        "student": {"steps": 400, "hidden": 64, "batch": 256, "learning_rate": 1e-2},
        "paper": {
            "width": 48,
            "dagger": _SMALL_DAGGER,
            "progressive": False,
            # A brief training leaves a policy that wins by chance variety, and repeats itself when
            # it is made to be greedy. A penalty on entropy closes that gap.
            "reinforce": _ROLLED
            | {"batch": 32, "steps": 600, "anytime": True, "entropy": -0.02, "learning_rate": 2e-3},
        },
        "improved": {
            "width": 48,
            "ensemble": 1,
            "bank": {"candidates": 300},
            "dagger": _SMALL_DAGGER,
            "reinforce": _ROLLED | {"batch": 32, "steps": 40},
        },
        "tree": {"roots": 1},
        "sighted": {
            "dagger": {"iterations": 0},
            "reinforce": {"steps": 30, "batch": 32},
        },
    },
    "paper": {
        "dtype": "bfloat16",
        "oracle": _PAPER_ORACLE,
        "people": _PAPER_ORACLE,
        "student": {"batch": 4096, "hidden": 512, "learning_rate": 2e-3},
        "paper": _LARGE_POLICY,
        "improved": _LARGE_POLICY | {"reinforce": {"batch": 2048}},
        "sighted": {"reinforce": {"batch": 1024}},
        "tree": {"targets": 16},
    },
}

_MAY_BE_ZERO = {
    "weight_decay",
    "seed",
    "steps",
    "iterations",
    "progressive_steps",
    "checkpoint_seconds",
}
_SHARES = {"useful_share", "final_rate", "expert_decay", "max_agreement", "detection_threshold"}
MAX_ROUNDS = 100


def preset(name: str = "quick", **changes: Any) -> Config:
    """A preset's settings, with changes such as `paper={"reinforce": {"steps": 10}}`."""
    if name not in _CHANGES:
        raise InputError(f"unknown preset {name!r}: choose from {', '.join(_CHANGES)}")
    return changed(changed(Config(), _CHANGES[name] | {"preset": name}), changes)


def changed(config: Config, changes: dict[str, Any]) -> Config:
    """`config` with a nested table of changes, whose keys and types are checked."""
    try:
        return msgspec.convert(_merge(asdict(config), changes, ""), Config)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {error}".replace("$.", "")) from None


def _merge(table: dict[str, Any], changes: dict[str, Any], prefix: str) -> dict[str, Any]:
    merged = dict(table)
    for written, value in changes.items():
        key = written.replace("-", "_")
        if key not in table:
            known = [prefix + name for name in table] + list(dict(flattened(asdict(Config()))))
            nearest = difflib.get_close_matches(prefix + key, known, n=1, cutoff=0)[0]
            raise InputError(f"unknown setting {prefix + written!r}; did you mean {nearest!r}?")
        if isinstance(table[key], dict) and isinstance(value, dict):
            value = _merge(table[key], value, f"{prefix}{key}.")
        merged[key] = str(value) if isinstance(value, Path) else value
    return merged


def read_config(path: Path, name: str | None = None, default: str = "quick") -> Config:
    """The settings of a TOML file, over the preset that it or `name` names, or else `default`."""
    try:
        table = tomllib.loads(path.read_text("utf-8-sig"))
        named = table.pop("preset", name or default)
        if name not in (None, named):
            raise InputError(f"its settings are for the preset {named!r}, not --preset {name}")
        return changed(preset(str(named)), table)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting under its dotted name."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check(config: Config) -> None:
    """Refuse settings that make no sense, before any work is done."""
    for name, value in flattened(asdict(config)):
        if problem := _problem(name.rpartition(".")[2], value):
            raise InputError(f"{flag(name)} must be {problem}, not {value}")
    if config.sighted.dagger.teacher != "ige":
        raise InputError("--sighted.dagger.teacher must be ige")
    for name in config.recipes:
        recipe = getattr(config, name)
        if recipe.bank.size < max(config.rounds, recipe.dagger.rounds) and not recipe.repeats:
            raise InputError(f"--{name}.bank.size must cover a game's rounds without repeats")


def _problem(key: str, value: Any) -> str | None:
    if isinstance(value, tuple):
        return None if 0 < len(value) == len(set(value)) else "one or more distinct names"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if key in _SHARES:
        return None if 0 <= value <= 1 else "from 0 to 1"
    if key == "rounds":
        return None if 1 <= value <= MAX_ROUNDS else f"from 1 to {MAX_ROUNDS}"
    if key == "entropy":
        return None if math.isfinite(value) else "finite"
    if key in _MAY_BE_ZERO:
        return None if 0 <= value < math.inf else "zero or more"
    return None if 0 < value < math.inf else "positive"
