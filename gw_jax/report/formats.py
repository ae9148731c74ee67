"""Table 1 as CSV and as LaTeX."""

from collections.abc import Iterator, Sequence

from gw_jax.report import published
from gw_jax.report.results import Row
from gw_jax.report.table import Block, blocks, percent
from gw_jax.runtime.latex import latex_file, latex_line, latex_table, latex_text
from gw_jax.runtime.spreadsheet import csv_text

_COLUMNS = (
    "kind", "source", "data", "recipe", "questioner", "oracle", "answerer", "sees", "split",
    "rounds", "accuracy", "ci95_low", "ci95_high", "games", "departures", "seeds",
)  # fmt: skip
_OF_DIFFERENCES = [{"sees": "minus", "accuracy": "difference"}.get(name, name) for name in _COLUMNS]


def as_csv(rows: Sequence[Row]) -> str:
    """A line for each measured figure or mean over seeds, then one for each quoted figure."""
    return csv_text(_COLUMNS, [*map(_flat, rows), *_quoted_rows()])


def differences_as_csv(differences: Sequence[Row]) -> str:
    return csv_text(_OF_DIFFERENCES, map(_flat, differences))


def _flat(row: Row) -> Row:
    kind = {"kind": "mean", "seeds": len(row["by_seed"])} if "by_seed" in row else {}
    low, high = row["ci95"]
    return row | {"kind": "measured", "ci95_low": low, "ci95_high": high} | kind


def _quoted_rows() -> Iterator[Row]:
    quoted = {"kind": "quoted", "source": published.SOURCE, "data": published.DATA}
    for setting, lines in published.BY_SETTING.items():
        for questioner, sees, figures in lines:
            who = {"questioner": questioner, "oracle": setting, "answerer": "oracle", "sees": sees}
            for rounds, figure in figures.items():
                yield quoted | who | {"rounds": rounds, "accuracy": round(figure / 100, 4)}
    for name, figure in published.OTHERS.items():
        yield quoted | {"questioner": name, "accuracy": round(figure / 100, 4)}


def as_latex(rows: Sequence[Row], differences: Sequence[Row] = ()) -> str:
    """A `table*` for each block of successes, and then of differences."""
    tables = [_latex_block(block, "success in percent") for block in blocks(rows)]
    tables += [_latex_block(block, "paired differences in points") for block in blocks(differences)]
    return latex_file(*tables)


def _latex_block(block: Block, what: str) -> str:
    caption = f"{block.title}: {what}, with {block.intervals}, on {block.data}.{block.caveat}"
    if block.quoted:
        others = ", ".join(f"{name} {figure}" for name, figure in published.OTHERS.items())
        caption += (
            f" Quoted rows are from {published.SOURCE}, measured on {published.DATA},"
            f" which also lists: {others}."
        )

    def line(name: str, sees: str, cells: dict[int, str]) -> str:
        figures = (cells.get(rounds, "--") for rounds in block.rounds)
        return latex_line([latex_text(name), latex_text(sees), *figures])

    sees = "Sees" if block.lines[0].sees else ""
    head = [line("Questioner", sees, {rounds: f"{rounds}q" for rounds in block.rounds})]
    measured = [
        line(
            each.label + (f" ({each.source})" if block.compares else ""),
            each.sees,
            {t: r"${} \pm {}$".format(*percent(cell)) for t, cell in each.cells.items()},
        )
        for each in block.lines
    ]
    quoted = [
        line(f"{each.label} (quoted)", each.sees, {t: f"{x:.2f}" for t, x in each.percent.items()})
        for each in block.quoted
    ]
    return latex_table(caption, "ll" + "r" * len(block.rounds), head, measured, quoted)
