"""A benchmark's result as lines of a table, as CSV and as LaTeX."""

from typing import Any

from gw_jax.runtime.latex import latex_file, latex_line, latex_table, latex_text
from gw_jax.runtime.spreadsheet import csv_text

Result = dict[str, Any]  # the machine, and the `rows`

_SIZES = "games", "questions", "objects", "rounds"
HEADER = "task", *_SIZES, "a second", "spread", "compile s", "peak MB", "error"
_COLUMNS = (
    "task", *_SIZES, "scenes", "unit", "per_second", "slowest", "fastest", "runs",
    "compile_seconds", "peak_bytes", "float64_error", "processor", "device", "dtype", "jax",
)  # fmt: skip


def title(result: Result) -> str:
    return f"Median throughput on random tables: {result['processor']}, {result['device']}"


def label(row: dict[str, Any]) -> str:
    return f"{row['task']} ({row['unit']})"


def lines(result: Result) -> list[list[str]]:
    return [
        [
            label(row),
            *("" if row[size] is None else f"{row[size]:,}".removesuffix(".0") for size in _SIZES),
            f"{row['per_second']:,.0f}",
            f"±{(row['spread'][1] - row['spread'][0]) / 2 / row['per_second']:.0%}",
            f"{row['compile_seconds']:.1f}",
            f"{row['peak_bytes'] / 1e6:,.0f}",
            "" if row["float64_error"] is None else f"{row['float64_error']:.0e}",
        ]
        for row in result["rows"]
    ]


def as_csv(result: Result) -> str:
    common = result | result["versions"]
    spreads = ({"slowest": row["spread"][0], "fastest": row["spread"][1]} for row in result["rows"])
    return csv_text(
        _COLUMNS, (common | a | b for a, b in zip(result["rows"], spreads, strict=True))
    )


def as_latex(result: Result) -> str:
    caption = (
        f"{title(result)}, with JAX {result['versions']['jax']} and training in {result['dtype']}. "
        "The spread is half the range of the runs, and the error is against float64."
    )
    head, *body = (latex_line(map(latex_text, cells)) for cells in (HEADER, *lines(result)))
    return latex_file(latex_table(caption, "l" + "r" * (len(HEADER) - 1), [head], body))
