"""A benchmark's result as a picture."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gw_jax.bench.formats import Result, label, title
from gw_jax.bench.measure import SWEEP


def plot_throughput(result: Result) -> Figure:
    tasks: dict[str, list[dict[str, Any]]] = {}
    for row in result["rows"]:
        tasks.setdefault(label(row).replace("$", r"\$"), []).append(row)
    figure = _sweep(tasks) if len(tasks) < len(result["rows"]) else _rates(tasks)
    figure.suptitle(title(result), parse_math=False)
    return figure


def _rates(tasks: dict[str, list[dict[str, Any]]]) -> Figure:
    """A dot for each task, with the range of its runs. Rates differ too much for bars."""
    figure = Figure(figsize=(9, 1.3 + 0.4 * len(tasks)), layout="constrained")
    rate, low, high = np.array([(row["per_second"], *row["spread"]) for [row] in tasks.values()]).T
    panel = figure.subplots()
    panel.errorbar(rate, list(tasks), xerr=[rate - low, high - rate], fmt="o", capsize=3)
    for name, median, end in zip(tasks, rate, high, strict=True):
        panel.annotate(
            f"{median:,.0f}", (end, name), (8, 0), textcoords="offset points", va="center"
        )
    panel.set(xscale="log", xlim=(low.min() / 3, high.max() * 5), ylim=(len(tasks) - 0.5, -0.5))
    panel.set_xlabel("a second")
    panel.grid(axis="x", alpha=0.3)
    return figure


def _sweep(tasks: dict[str, list[dict[str, Any]]]) -> Figure:
    """Rate against each axis of the sweep. A task's first row is the point that they share."""
    figure = Figure(figsize=(12, 4), layout="constrained")
    panels = dict(zip(SWEEP, figure.subplots(1, len(SWEEP), sharey=True), strict=True))
    drawn = []
    for colour, (base, *others) in enumerate(tasks.values()):
        for axis, panel in panels.items():
            fixed = [name for name in SWEEP if name != axis]
            along = [row for row in others if all(abs(row[n] - base[n]) < 1 for n in fixed)]
            line = sorted((row[axis], row["per_second"], *row["spread"]) for row in [base, *along])
            x, rate, low, high = zip(*line, strict=True)
            drawn += panel.loglog(x, rate, "o-", color=f"C{colour}", markersize=3)
            panel.fill_between(x, low, high, color=f"C{colour}", alpha=0.2, linewidth=0)
            panel.set_xlabel(axis)
    panels["games"].set_ylabel("a second")
    figure.legend(drawn[:: len(panels)], tasks, loc="outside right center", frameon=False)
    return figure
