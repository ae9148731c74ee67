"""A run for each of several seeds, and their means."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gw_jax.errors import InputError
from gw_jax.experiment.intervals import across_seeds
from gw_jax.experiment.manifest import entries, seed_folders
from gw_jax.experiment.reproduce import reproduce
from gw_jax.runtime.hosts import write_json
from gw_jax.runtime.paths import local_path
from gw_jax.settings.config import Config


def reproduce_seeds(
    config: Config, out: str | Path, seeds: list[int], **options: Any
) -> dict[str, Any]:
    """A run in `out`/seed-N for each seed, and in `out`/results.json their means and intervals."""
    folder = local_path(out)
    if len(seeds) < 2 or len(set(seeds)) < len(seeds):
        raise InputError("--seeds takes two or more different seeds")
    if options.get("redo"):  # an interruption would leave some seeds redone, and some not
        raise InputError(f"--redo takes one run at a time: give --seed N --out {folder}/seed-N")
    begun = seed_folders(folder) or all(path.match("seed-*") for path in entries(folder))
    if not begun or (folder / "manifest.json").exists():
        raise InputError(f"{folder}: not empty, and not a folder of seeds; choose another --out")
    runs = [
        reproduce(replace(config, seed=s), folder / f"seed-{s}", **options).results() for s in seeds
    ]
    summary = {key: value for key, value in runs[0].items() if key != "seed"} | {"seeds": seeds}
    summary["kept"] = list(dict.fromkeys(name for run in runs for name in run["kept"]))
    summary["oracle_accuracy"] = {
        setting: float(np.mean([run["oracle_accuracy"][setting] for run in runs]))
        for setting in summary["oracle_accuracy"]
    }
    for table, name in ("rows", "accuracy"), ("differences", "difference"):
        summary[table] = _across([run[table] for run in runs], name)
    write_json(folder / "results.json", summary)
    return summary


def _across(tables: list[list[dict[str, Any]]], name: str) -> list[dict[str, Any]]:
    """The rows that every seed has, with the mean of `name` and its interval across seeds."""
    values: dict[tuple, list[float]] = {}
    for row in (row for table in tables for row in table):
        key = tuple(item for item in row.items() if item[0] not in (name, "ci95"))
        values.setdefault(key, []).append(row[name])
    return [
        dict(key) | {name: float(np.mean(each)), "ci95": across_seeds(each), "by_seed": each}
        for key, each in values.items()
        if len(each) == len(tables)
    ]
