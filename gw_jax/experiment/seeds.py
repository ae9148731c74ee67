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

_TABLES = "rows", "rivals", "differences", "stopping", "wording"
_FIGURES = "accuracy", "difference", "repeated", "mean_rounds", "mean_belief"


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
    write_json(folder / "results.json", summary := summary_of(runs))
    return summary


def summary_of(seeds: list[dict[str, Any]]) -> dict[str, Any]:
    """The results of `reproduce` or of `evaluate`, with each figure as its mean over the seeds."""
    apart = "seed", "breakdowns", "dialogues"
    summary = {key: value for key, value in seeds[0].items() if key not in apart}
    summary["seeds"] = [each["seed"] for each in seeds]
    for name in summary.keys() & _TABLES:
        summary[name] = _across([each[name] for each in seeds])
    if "kept" in summary:
        summary["kept"] = list(dict.fromkeys(name for each in seeds for name in each["kept"]))
    for name in summary.keys() & {"oracle_accuracy", "guesser_accuracy"}:
        summary[name] = {
            model: float(np.mean([each[name][model] for each in seeds])) for model in summary[name]
        }
    if "queries" in summary:
        asked = sum(each["queries"]["asked"] for each in seeds)
        summary["queries"] = seeds[-1]["queries"] | {"asked": asked}
    return summary


def _across(tables: list[list[dict[str, Any]]]) -> list[dict[str, Any]]:
    """The rows that every seed has, with the means of their figures, and the first's interval."""
    alike: dict[tuple, list[dict[str, Any]]] = {}
    for row in (row for table in tables for row in table):
        key = tuple(item for item in row.items() if item[0] not in (*_FIGURES, "ci95"))
        alike.setdefault(key, []).append(row)
    return [dict(key) | _means(rows) for key, rows in alike.items() if len(rows) == len(tables)]


def _means(rows: list[dict[str, Any]]) -> dict[str, Any]:
    figures = {name: [row[name] for row in rows] for name in _FIGURES if name in rows[0]}
    first, means = next(iter(figures.values())), {n: float(np.mean(x)) for n, x in figures.items()}
    return means | {"ci95": across_seeds(first), "by_seed": first}
