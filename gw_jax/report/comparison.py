"""Several runs in one report: which are seeds of one experiment, and how the others differ."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from gw_jax.experiment.run import Run
from gw_jax.experiment.seeds import summary_of
from gw_jax.report.results import Results, read_results
from gw_jax.report.table import grouped
from gw_jax.runtime.terminal import printable
from gw_jax.settings.config import RecipeName
from gw_jax.settings.departures import departures
from gw_jax.settings.presets import differing, flag


def experiments(runs: Sequence[Run]) -> list[list[Run]]:
    """The runs, with those together that differ in their seed and in nothing else that counts."""

    def settings(run: Run) -> tuple:
        idle = {"data": None, "detections": None, "chunk": None, "checkpoint_seconds": 0.0}
        files = *run.manifest.inputs.values(), run.manifest.detections_sha256
        return replace(run.config, seed=0, **idle), files, repr(run.manifest.agents)  # type: ignore[arg-type]

    found = []
    for alike in grouped(runs, settings).values():
        distinct = len({run.config.seed for run in alike}) == len(alike)
        found += [alike] if distinct else [[run] for run in alike]
    return found


def means(seeds: Sequence[Run], name: str) -> Results:
    summary = summary_of([run.results() for run in seeds])
    return read_results(summary, name, departures(seeds[0].config))


def name_of(experiment: Sequence[Run]) -> str:
    folders = [run.folder.resolve() for run in experiment]
    name = printable(Path(os.path.commonprefix(folders).removesuffix("seed-")).name)  # noqa: RUF071
    return name if len(folders) == 1 else f"{name}, mean of {len(folders)} seeds"


def differing_settings(compared: Sequence[Sequence[Run]]) -> dict[str, list[str]]:
    """Each flag that is not alike in those experiments, and its value in each."""
    values = differing([experiment[0].config for experiment in compared])
    if len(set(seeds := [tuple(run.config.seed for run in each) for each in compared])) > 1:
        values["seed"] = seeds
    for recipe in get_args(RecipeName):
        if sum(recipe in each[0].config.recipes for each in compared) < 2:
            values = {name: each for name, each in values.items() if name.split(".")[0] != recipe}
    if "questions" in values:
        values["questions"] = list(map(_in_brief, values["questions"]))
    return {flag(name): list(map(_shown, each)) for name, each in values.items()}


def _in_brief(questions: Sequence[str]) -> str:
    return f"{len(questions)}, the first {questions[0]!r}" if questions else "the recipe's choice"


def _shown(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
