"""Line plots, on figures of their own: pyplot and matplotlib's global settings are not touched."""

import io
import math
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from gw_jax.agents import BUILT_IN
from gw_jax.agents.agent import SEES_TARGET
from gw_jax.report.results import Row
from gw_jax.report.table import grouped, label_of

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#999999")
_FOR_USERS = ("#882255", "#332288", "#999933", "#44aa99", "#661100")  # Paul Tol's
_DASHES = ("-", "--", ":", "-.")
_INK, _RULE = "#3c4450", "#e3e6ea"


class Series(NamedTuple):
    label: str
    x: Sequence[float]
    y: Sequence[float]
    colour: str
    intervals: Sequence[Sequence[float]] = ()
    dashes: str = "-"


def plot_success(rows: Sequence[Row], title: str) -> Figure:
    """Success against rounds, from rows of results.json. Name their data in the title.

    A questioner has a colour; each recipe, answer model and answerer among the rows has its dashes.
    """
    varying = [key for key in ("recipe", "oracle", "answerer") if len({r[key] for r in rows}) > 1]
    variants = grouped(rows, lambda row: tuple(row[key] for key in varying))
    colours = _colours(rows)
    series = [
        success_series(cells, [cell["rounds"] for cell in cells], colours, variant)._replace(
            dashes=_DASHES[index % len(_DASHES)]
        )
        for index, (variant, members) in enumerate(variants.items())
        for cells in grouped(members, lambda row: row["questioner"]).values()
    ]
    return plot_lines(series, title, "Questions asked", "Success (%)")


def plot_breakdown(rows: Sequence[Row], bins: Sequence[str], title: str, measure: str) -> Figure:
    """Success in each of `bins`, which the rows name."""
    series = [
        success_series(cells, [bins.index(cell["bin"]) for cell in cells], _colours(rows))
        for cells in grouped(rows, lambda row: row["questioner"]).values()
    ]
    figure = plot_lines(series, title, measure, "Success (%)")
    figure.axes[0].set_xticks(range(len(bins)), bins)
    return figure


def plot_stopping(stopping: Sequence[Row], rows: Sequence[Row], title: str) -> Figure:
    """Success against the mean number of questions, beside `rows` for games of fixed lengths."""
    colours = _colours([*rows, *stopping])
    series = [
        success_series(cells, [cell["mean_rounds"] for cell in cells], colours)
        for cells in grouped(stopping, lambda row: row["questioner"]).values()
    ]
    measure = "Mean questions asked (dotted: games of a fixed length)"
    figure = plot_lines(series, title, measure, "Success (%)")
    for name, cells in grouped(rows, lambda row: row["questioner"]).items():
        fixed = success_series(cells, [cell["rounds"] for cell in cells], colours)
        figure.axes[0].plot(fixed.x, fixed.y, color=colours[name], ls=":", lw=1)
    return figure


def _colours(rows: Sequence[Row]) -> dict[str, str]:
    own = dict.fromkeys(row["questioner"] for row in rows if row["questioner"] not in BUILT_IN)
    return dict(zip(BUILT_IN, cycle(PALETTE))) | dict(zip(own, cycle(_FOR_USERS)))


def success_series(
    cells: Sequence[Row],
    x: Sequence[int | float],
    colours: dict[str, str],
    variant: Sequence[str] = (),
) -> Series:
    name = label_of(cells[0]) + (" (sees target)" if cells[0].get("sees") == SEES_TARGET else "")
    return Series(
        ", ".join([name, *variant]),
        x,
        [100 * cell["accuracy"] for cell in cells],
        colours[cells[0]["questioner"]],
        # Student's interval over two seeds can be wider than all that is possible.
        [[100 * min(max(bound, 0), 1) for bound in cell["ci95"]] for cell in cells],
    )


def plot_lines(series: Sequence[Series], title: str, x_label: str, y_label: str) -> Figure:
    """The lines, with bands for their intervals and the legend underneath."""
    columns = 3 if all(len(each.label) < 19 for each in series) else 2
    figure, axes = _frame(title.count("\n") + 1, math.ceil(len(series) / columns))
    lines = []
    for label, x, y, colour, intervals, dashes in series:
        marker = "o" if len(x) <= 12 else ""
        lines += axes.plot(x, y, color=colour, ls=dashes, lw=1.6, marker=marker, ms=3, label=label)
        if intervals:
            axes.fill_between(x, *np.transpose(intervals), color=colour, alpha=0.13, lw=0)
    # Giving the title its height spares matplotlib a slow search for one.
    axes.set_title(title, loc="left", y=1, size=10.5, weight="bold", color=_INK, parse_math=False)
    axes.set_xlabel(x_label, size=9.5, color=_INK)
    axes.set_ylabel(y_label, size=9.5, color=_INK)
    legend = figure.legend(
        handles=lines, loc="lower center", ncols=columns, frameon=False, fontsize=9,
        labelcolor=_INK, columnspacing=1.2, handletextpad=0.5,
    )  # fmt: skip
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _frame(title_lines: int, legend_lines: int) -> tuple[Figure, Axes]:
    """Margins are fixed, in inches: a layout engine would double the time to draw."""
    below, plot, above = 0.62 + 0.2 * legend_lines, 2.4, 0.16 + 0.19 * title_lines
    height = below + plot + above
    figure = Figure((4.8, height))
    axes = figure.add_axes((0.135, below / height, 0.84, plot / height))
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_RULE)
    axes.tick_params(length=0, labelsize=9, labelcolor=_INK)
    axes.grid(axis="y", color=_RULE)
    return figure, axes


def as_svg(figure: Figure) -> bytes:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()
