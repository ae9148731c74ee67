"""Results as tables on standard output."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from gw_jax.agents.agent import SEES_TARGET
from gw_jax.report.results import Row
from gw_jax.report.table import block_name, grouped, label_of, percent
from gw_jax.runtime.terminal import printable

_QUERIES = "The answerer was asked {asked:,} queries; {file} now holds {stored:,} answers."
_ACCURACIES = {
    "oracle_accuracy": "Accuracy on the recorded answers",
    "guesser_accuracy": "The neural guessers' success on the recorded dialogues",
}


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
    rows = [*results.get("rivals", ()), *results["rows"]]
    teachers = {row["questioner"]: label_of(row) for row in rows if row["sees"] == SEES_TARGET}
    for title, block in grouped(rows, _title).items():
        if title.startswith("paper") and results.get("departures"):
            title += f"\nUnlike the paper: {'; '.join(results['departures'])}."
        _print_by_rounds(title, block, lambda r: r["questioner"] + "*" * (r["sees"] == SEES_TARGET))
    for title, block in grouped(results["differences"] * ("rivals" in results), block_name).items():
        _print_by_rounds(f"{title}: paired differences", block, label_of)
    for title, block in grouped(results.get("stopping", ()), block_name).items():
        header = "questioner", "stop at", "success", "questions", "belief"
        print_table(f"{title}: stopping when sure", header, list(map(_stop, block)))
    for title, block in grouped(results.get("wording", ()), block_name).items():
        title += (
            f": percent of the questions that are repeats, with {block[0]['decoding']} decoding"
        )
        _print_by_rounds(title, block, itemgetter("questioner"), _repeats)
    if queries := results.get("queries"):
        print(printable(_QUERIES.format(**queries)))
    for label in teachers.values():
        print(printable(f"* {label} sees the target: it is a teacher, not a competitor."))
    if kept := results.get("kept"):
        print(f"{len(kept)} stages were made by other code, and kept; --redo can remake them.")
    for name, what in _ACCURACIES.items():
        if accuracies := results.get(name):
            listed = ", ".join(f"{model} {value:.1%}" for model, value in accuracies.items())
            print(f"{what} of successful games: {listed}.")


def _cell(row: Row) -> str:
    return "±".join(percent(row))


def _repeats(row: Row) -> str:
    return f"{100 * row['repeated']:.1f} of {row['mean_rounds']:.1f}"


def _print_by_rounds(
    title: str, rows: list[Row], name: Callable[[Row], str], cell: Callable[[Row], str] = _cell
) -> None:
    columns = grouped(rows, name)
    lines = [
        [str(cells[0]["rounds"]), *map(cell, cells)]
        for cells in zip(*columns.values(), strict=True)
    ]
    print_table(title, ["T", *map(printable, columns)], lines)


def _stop(row: Row) -> list[str]:
    figures = f"{row['mean_rounds']:.2f}", f"{100 * row['mean_belief']:.1f}"
    return [printable(row["questioner"]), f"{row['threshold']:g}", _cell(row), *figures]


def _title(row: Row) -> str:
    return f"{block_name(row)}: {row['games']:,} {row['split']} games"
