"""The report: one HTML page that needs no other file."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from gw_jax import __version__
from gw_jax.experiment.run import Run
from gw_jax.report import published
from gw_jax.report.charts import (
    breakdown_charts,
    entry_of,
    learning_charts,
    round_charts,
    run_breakdowns,
    stopping_charts,
)
from gw_jax.report.comparison import differing_settings, experiments, means, name_of
from gw_jax.report.dialogues import galleries, run_galleries
from gw_jax.report.plots import as_svg
from gw_jax.report.results import Results, Row, read_results
from gw_jax.report.table import block_title, blocks, grouped, label_of, percent
from gw_jax.runtime.hosts import write_text
from gw_jax.runtime.paths import local_path
from gw_jax.runtime.terminal import printable
from gw_jax.settings.departures import departures

Outside = str | Path | Mapping[str, Any]  # what `evaluate` gave, or a file of it


class Figures(NamedTuple):
    """What a report holds. Means over seeds stand in `rows`, and the seeds' own are set apart."""

    rows: list[Row]
    differences: list[Row]
    each_seed: list[Row]


def write_report(
    runs: Run | Sequence[Run],
    path: str | Path,
    photos: str | Path | None = None,
    outside: Outside | Sequence[Outside] = (),
) -> Figures:
    """The page about those runs, and about any results of `evaluate`.

    It plays a few games, so with several processes every one must call it; the first writes.
    """
    runs, photos = [runs] if isinstance(runs, Run) else runs, local_path(photos) if photos else None
    extra = [outside] if isinstance(outside, str | Path | Mapping) else outside
    given = [each if isinstance(each, Mapping) else local_path(each) for each in extra]
    compared = experiments(runs)
    seeded = [each for each in compared if len(each) > 1]
    names = iter(_distinct([
        *(name_of([run]) for run in runs),
        *map(name_of, seeded),
        *(printable(each.name) if isinstance(each, Path) else "evaluated" for each in given),
    ]))  # fmt: skip
    own = {
        run: read_results(run.folder / "results.json", next(names), departures(run.config))
        for run in runs
    }
    main = [means(each, next(names)) if len(each) > 1 else own[each[0]] for each in compared]
    others = [read_results(each, next(names)) for each in given]
    figures = _figures(main, others, [own[run] for each in seeded for run in each])
    sections = [
        *(_section(each, photos) for each in main if each not in own.values()),
        *(_run_section(run, results, photos) for run, results in own.items()),
        *(_section(each, photos) for each in others),
    ]
    page = _templates().get_template("page.html")
    text = page.render(
        runs=[section for section in sections if "results" in section],
        sections=sections,
        figures=figures,
        compared=[each.source for each in main],
        settings=differing_settings(compared),
        same_inputs=len({frozenset(run.manifest.inputs.values()) for run in runs}) == 1,
    )
    write_text(local_path(path), text)
    return figures


def _distinct(names: list[str]) -> list[str]:
    """Numbered, if any two are alike."""
    if len(set(names)) == len(names):
        return names
    return [f"{number}: {name}" for number, name in enumerate(names, 1)]


def _figures(main: list[Results], others: list[Results], seeds: list[Results]) -> Figures:
    """A questioner's rivals are listed too, unless a run has listed the very same figures."""

    def figure(row: Row) -> tuple:
        return entry_of(row), row["data"], row["games"], row["rounds"], row["accuracy"]

    rows = [row for each in main for row in each.rows]
    for each in others:
        listed = set(map(figure, rows))
        rivals = grouped(each.rivals, entry_of).values()
        rows += [row for line in rivals if not listed.issuperset(map(figure, line)) for row in line]
        rows += each.rows
    differences = [row for each in main + others for row in each.differences]
    return Figures(rows, differences, [row for each in seeds for row in each.rows])


def _section(results: Results, photos: Path | None) -> dict[str, Any]:
    rows = results.rivals + results.rows
    return {
        "name": results.source,
        "data": results.data,
        "rounds": list(round_charts(rows)),
        "stopping": list(stopping_charts(results.stopping, rows)),
        "stops": grouped(results.stopping, block_title),
        "wording": grouped(results.wording, block_title),
        "breakdowns": list(breakdown_charts(results.breakdowns, rows)),
        "galleries": galleries(results.dialogues, photos),
        "curves": [],
    }


def _run_section(run: Run, results: Results, photos: Path | None) -> dict[str, Any]:
    whole, rows = run.results(), results.rows
    split = run.split(whole["split"])
    return _section(results, photos) | {
        "results": whole,
        "generated": run.config.data is None,
        "environment": run.manifest.environments[-1],
        "galleries": run_galleries(run, rows, split, photos),
        "breakdowns": list(breakdown_charts(run_breakdowns(run, rows, split.games), rows)),
        "curves": list(learning_charts(run)),
    }


def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gw_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(published=published, version=__version__)
    templates.filters.update(
        blocks=blocks,
        label=label_of,
        percent=percent,
        svg=as_svg,
        base64=lambda content: base64.b64encode(content).decode(),
    )
    return templates
