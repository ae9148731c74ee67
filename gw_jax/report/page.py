"""The report: one HTML page that needs no other file."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from gw_jax import __version__
from gw_jax.experiment.run import Run
from gw_jax.report import published
from gw_jax.report.charts import breakdown_charts, learning_charts, round_charts
from gw_jax.report.dialogues import galleries
from gw_jax.report.plots import as_svg
from gw_jax.report.table import Row, blocks, label_of, percent, read_rows
from gw_jax.runtime.hosts import write_text
from gw_jax.runtime.terminal import printable
from gw_jax.settings.departures import departures


def write_report(
    runs: Sequence[Run], path: Path, photos: Path | None = None, outside: Sequence[Path] = ()
) -> list[Row]:
    """Write the page, and return the rows of its Table 1.

    It plays a few games, so with several processes every one must call it; the first writes.
    """
    names = _distinct(
        [printable(each.resolve().name) for each in (*(run.folder for run in runs), *outside)]
    )
    extra = [read_rows(*pair) for pair in zip(outside, names[len(runs) :], strict=True)]
    sections = [_section(run, name, photos) for run, name in zip(runs, names, strict=False)]
    rows = [row for part in (*(section["rows"] for section in sections), *extra) for row in part]
    corpora = {frozenset(run.manifest.inputs.values()) for run in runs}
    page = _templates().get_template("page.html")
    write_text(path, page.render(runs=sections, blocks=blocks(rows), same_inputs=len(corpora) == 1))
    return rows


def _distinct(names: list[str]) -> list[str]:
    """Numbered, if any two are alike."""
    if len(set(names)) == len(names):
        return names
    return [f"{number}: {name}" for number, name in enumerate(names, 1)]


def _section(run: Run, name: str, photos: Path | None) -> dict[str, Any]:
    results = run.results()
    rows = read_rows(run.folder / "results.json", name, departures(run.config))
    split = run.split(results["split"])
    return {
        "name": name,
        "results": results,
        "rows": rows,
        "generated": run.config.data is None,
        "environment": run.manifest.environments[-1],
        "galleries": list(galleries(run, rows, split, photos)),
        "rounds": round_charts(rows),
        "breakdowns": breakdown_charts(run, rows, split.games),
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
        label=label_of,
        percent=percent,
        svg=as_svg,
        base64=lambda content: base64.b64encode(content).decode(),
    )
    return templates
