"""What is plotted for a run: success by rounds and by kind of game, and its learning curves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from gw_jax.data.packed import Games
from gw_jax.experiment.breakdowns import breakdown_rows
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import Entry, score_key
from gw_jax.report.plots import (
    PALETTE,
    Series,
    plot_breakdown,
    plot_lines,
    plot_stopping,
    plot_success,
)
from gw_jax.report.results import Row
from gw_jax.report.table import block_title, caveat_of, data_of, grouped, is_ablation
from gw_jax.runtime.progress import read_metrics
from gw_jax.stages.keys import StageKey


class Chart(NamedTuple):
    figure: Figure
    caption: str


def round_charts(rows: Sequence[Row]) -> Iterator[Chart]:
    lowest = 100 * max(0, min(row["ci95"][0] for row in rows))
    for title, block in grouped(rows, block_title).items():
        name = "teacher ablation" if is_ablation(block[0]) else block[0]["oracle"]
        figure = plot_success(block, f"{block[0]['recipe']} recipe, {name}")
        figure.axes[0].set_ylim(lowest - 2, 102)  # one scale, so that the panels compare
        yield Chart(figure, f"{title}, on {data_of(block)}.{caveat_of(block)}")


def featured_rows(rows: Sequence[Row]) -> list[list[Row]]:
    """For each recipe, the longest games of one setting: depA, as in Table 2, or else its first."""
    longest = max(row["rounds"] for row in rows)
    last = [row for row in rows if row["rounds"] == longest and not is_ablation(row)]
    featured = []
    for members in grouped(last, lambda row: row["recipe"]).values():
        settings = grouped(members, lambda row: row["oracle"])
        featured.append(settings.get("depA") or settings[members[0]["oracle"]])
    return featured


def entry_of(row: Row) -> Entry:
    return Entry(*(row[field] for field in Entry._fields))


def game_successes(run: Run, row: Row) -> Float[np.ndarray, " games"]:
    """The successes that the row is the mean of."""
    return run.store.read(score_key(run, entry_of(row))).success[:, row["rounds"] - 1]


def run_breakdowns(run: Run, rows: Sequence[Row], games: Games) -> list[Row]:
    featured = [row for each in featured_rows(rows) for row in each]
    return breakdown_rows(featured, [game_successes(run, row) for row in featured], games)


def breakdown_charts(breakdowns: Sequence[Row], rows: Sequence[Row]) -> Iterator[Chart]:
    """`rows` are those that were broken down."""
    for (_, measure), parts in grouped(breakdowns, lambda r: (r["recipe"], r["measure"])).items():
        first, sizes = parts[0], {part["bin"]: f"{part['games']:,}" for part in parts}
        title = f"{first['recipe']} recipe, {first['oracle']}, after question {first['rounds']}"
        yield Chart(
            plot_breakdown(parts, list(sizes), title, measure),
            f"On {data_of(rows[:1])}; from left to right, {' / '.join(sizes.values())} games."
            + caveat_of(parts),
        )


def stopping_charts(stopping: Sequence[Row], rows: Sequence[Row]) -> Iterator[Chart]:
    fixed = grouped(rows, block_title)
    for title, stops in grouped(stopping, block_title).items():
        name = f"{stops[0]['recipe']} recipe, {stops[0]['oracle']}"
        figure = plot_stopping(stops, fixed.get(title, []), name)
        yield Chart(figure, f"{title}, on {data_of(stops)}.{caveat_of(stops)}")


def learning_charts(run: Run) -> Iterator[Chart]:
    logs = [(StageKey.parse(name), reports) for name, reports in read_metrics(run.folder).items()]
    # Progressive training has a stage for each length of game: the longest-trained stands for all.
    families = grouped(logs, lambda log: replace(log[0], variant=None))
    panels: dict[tuple[str, str], list[Series]] = {}
    for key, reports in (
        max(each, key=lambda log: log[1][-1]["step"]) for each in families.values()
    ):
        for title, axis, metric, points in _curves(key, reports):
            if points := [point for point in points if metric in point]:
                lines = panels.setdefault((title, axis), [])
                x, y = ([point[name] for point in points] for name in ("step", metric))
                lines.append(Series(_label(key), x, y, PALETTE[len(lines) % len(PALETTE)]))
    for (title, axis), lines in panels.items():
        yield Chart(plot_lines(lines, title, "Updates", axis), f"Trained on {run.manifest.data}.")


def _curves(key: StageKey, reports: list[Row]) -> Iterator[tuple[str, str, str, list[Row]]]:
    """The panels that a stage may appear in: title, axis, metric, and the reports that belong."""
    if key.recipe == "words":
        yield "Word-level networks: validation", "Cross-entropy", "valid_loss", reports
        yield "REINFORCE, words recipe", "Success in training games", "success", reports
    elif key.recipe and key.setting:  # an agent's
        imitating = [report for report in reports if "success" not in report]
        yield f"DAgger, {key.recipe} recipe", "Imitation loss", "loss", imitating
        yield f"REINFORCE, {key.recipe} recipe", "Success in training games", "success", reports
    else:
        yield "Answer networks: training", "Cross-entropy", "loss", reports
        yield "Answer networks: validation", "Accuracy", "valid_accuracy", reports


def _label(key: StageKey) -> str:
    if not key.recipe:
        return key.setting or key.kind
    name = replace(key, recipe=None, variant=None).name
    return f"{name}, T = {key.variant}" if key.variant else name
