"""A benchmark's rows as a picture."""

from typing import Any

from matplotlib.figure import Figure

from gw_jax.bench.measure import SWEEP


def plot_throughput(rows: list[dict[str, Any]], device: str) -> Figure:
    """Rate against each axis of the sweep. A task's first row is the point that they share."""
    figure = Figure(figsize=(12, 4), layout="constrained")
    figure.suptitle(f"Throughput on {device}, random tables")
    panels = dict(zip(SWEEP, figure.subplots(1, len(SWEEP), sharey=True), strict=True))
    for colour, task in enumerate(dict.fromkeys(row["task"] for row in rows)):
        base, *others = [row for row in rows if row["task"] == task]
        for axis, panel in panels.items():
            fixed = [name for name in SWEEP if name != axis]
            along = [row for row in others if all(abs(row[n] - base[n]) < 1 for n in fixed)]
            line = sorted((row[axis], row["per_second"], *row["spread"]) for row in [base, *along])
            x, rate, low, high = zip(*line, strict=True)
            label = f"{task} ({base['unit']})" if axis == "games" else None
            panel.loglog(x, rate, "o-", color=f"C{colour}", markersize=3, label=label)
            panel.fill_between(x, low, high, color=f"C{colour}", alpha=0.2, linewidth=0)
            panel.set_xlabel(axis)
    panels["games"].set_ylabel("a second")
    figure.legend(loc="outside right center", frameon=False)
    return figure
