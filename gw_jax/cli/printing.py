"""Results as tables on standard output."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from gw_jax.agents.agent import SEES_TARGET
from gw_jax.report.table import block_name, label_of, percent
from gw_jax.runtime.terminal import printable


def print_table(title: str, header: Sequence[str], lines: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index else "left")
    for line in lines:
        table.add_row(*line)
    print(f"\n{title}")
    # A table that is too wide should wrap in the terminal, not lose digits.
    Console(markup=False, highlight=False, emoji=False, width=400).print(table)


def print_fields(result: dict[str, Any]) -> None:
    for name, value in result.items():
        shown = f"{value:.1%}" if isinstance(value, float) else value
        print(f"{name.replace('_', ' '):<26}{shown}")


def print_results(results: dict[str, Any]) -> None:
    """Table 1, a block for each recipe and answer model."""
    over = f"seeds {results['seeds']}" if "seeds" in results else "images"
    features = "" if results["image_features"] else ", without image features"
    print(f"Success in percent on {printable(results['data'])}, with 95% intervals over {over}.")
    print(f"Preset {results['preset']}{features}.")
    for reason in results.get("left_out", ()):
        print(f"Left out {reason}.")
    teachers = {r["questioner"]: label_of(r) for r in results["rows"] if r["sees"] == SEES_TARGET}
    for title, block in groupby(results["rows"], _title):
        columns = {name: list(cells) for name, cells in groupby(block, lambda r: r["questioner"])}
        lines = [
            [str(cells[0]["rounds"]), *map(_cell, cells)]
            for cells in zip(*columns.values(), strict=True)
        ]
        if title.startswith("paper") and results.get("departures"):
            title += f"\nUnlike the paper: {'; '.join(results['departures'])}."
        names = [printable(name) + "*" * (name in teachers) for name in columns]
        print_table(title, ["T", *names], lines)
    for label in teachers.values():
        print(printable(f"* {label} sees the target: it is a teacher, not a competitor."))
    if kept := results.get("kept"):
        print(f"{len(kept)} stages were made by other code, and kept; --redo can remake them.")
    if accuracies := results.get("oracle_accuracy"):
        listed = ", ".join(f"{setting} {value:.1%}" for setting, value in accuracies.items())
        print(f"Accuracy on the recorded answers of successful games: {listed}.")


def _title(row: dict[str, Any]) -> str:
    return f"{block_name(row)}: {row['games']:,} {row['split']} games"


def _cell(row: dict[str, Any]) -> str:
    return "±".join(percent(row))
