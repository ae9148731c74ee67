"""Settings as nested tables, which is how TOML files and manifests hold them, and their checks."""

import difflib
import math
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from gw_jax.errors import InputError
from gw_jax.settings.config import Config
from gw_jax.settings.preset_changes import CHANGES, FORMAT_1

_MAY_BE_ZERO = {
    "weight_decay",
    "seed",
    "steps",
    "iterations",
    "progressive_steps",
    "checkpoint_seconds",
}
_SHARES = {
    "useful_share", "final_rate", "expert_decay", "max_agreement", "detection_threshold",
    "max_likeness", "dropout", "temperature", "guesser_rate",
}  # fmt: skip
MAX_ROUNDS = 100


def preset(name: str = "quick", **changes: Any) -> Config:
    """A preset's settings, with changes such as `paper={"reinforce": {"steps": 10}}`."""
    return changed(Config(preset=name), changes)  # type: ignore[arg-type]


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
        return changed(preset(str(named), **FORMAT_1 if _of_format_1(path) else {}), table)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _of_format_1(path: Path) -> bool:
    """Whether it is the settings file in such a run's folder."""
    manifest = path.with_name("manifest.json")
    stored = path.name == "config.toml" and manifest.is_file()
    return stored and msgspec.json.decode(manifest.read_bytes(), type=dict).get("format") == 1


def flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting under its dotted name."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def differing(configs: Sequence[Config]) -> dict[str, list[Any]]:
    """Each setting that is not the same in all of them, with its value in each."""
    tables = [dict(flattened(asdict(config))) for config in configs]
    values = {name: [table[name] for table in tables] for name in tables[0]}
    return {name: each for name, each in values.items() if len(set(each)) > 1}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def checked(config: Config) -> Config:
    """The settings with their proper types. Those that make no sense are refused."""
    config = changed(preset(config.preset), asdict(config))
    _check_label(config)
    for name, value in flattened(asdict(config)):
        if problem := _problem(name.rpartition(".")[2], value):
            raise InputError(f"{flag(name)} must be {problem}, not {value}")
    if config.people.vectors and config.people.encoder == "lstm":
        raise InputError("--people.vectors needs --people.encoder pieces")
    if config.sighted.dagger.teacher != "ige":
        raise InputError("--sighted.dagger.teacher must be ige")
    for name in config.banked:
        recipe = getattr(config, name)
        if (recipe.dagger.teacher, recipe.dagger.lesson) == ("tree", "scores"):
            raise InputError(f"the tree has no scores to imitate: add --{name}.dagger.lesson moves")
        if recipe.bank.size < max(config.rounds, recipe.dagger.rounds) and not recipe.repeats:
            raise InputError(f"--{name}.bank.size must cover a game's rounds without repeats")
    return config


def _check_label(config: Config) -> None:
    """`dataclasses.replace` can change a preset's name, and leave all its settings."""
    decided = {name for changes in CHANGES.values() for name in changes}
    for other in map(preset, CHANGES.keys() - {config.preset}):
        if all(getattr(config, name) == getattr(other, name) for name in decided):
            raise InputError(
                f"these are the {other.preset} preset's settings under the name {config.preset!r}; "
                f"start from gw.preset({config.preset!r}), or write "
                f'preset = "{other.preset}" in their file'
            )


def _problem(key: str, value: Any) -> str | None:
    if isinstance(value, tuple) and key != "questions":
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
