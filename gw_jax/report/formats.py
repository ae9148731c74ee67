"""Table 1 as CSV and as LaTeX."""

from collections.abc import Iterator, Sequence

from gw_jax.report import published
from gw_jax.report.table import Block, Row, blocks, percent
from gw_jax.runtime.latex import latex_file, latex_line, latex_table, latex_text
from gw_jax.runtime.spreadsheet import csv_text

_COLUMNS = (
    "kind", "source", "data", "recipe", "questioner", "oracle", "answerer", "sees", "split",
    "rounds", "accuracy", "ci95_low", "ci95_high", "games", "departures",
)  # fmt: skip


def as_csv(rows: Sequence[Row]) -> str:
    """A line for each measured figure, then one for each quoted figure."""
    measured = [
        row | {"kind": "measured", "ci95_low": row["ci95"][0], "ci95_high": row["ci95"][1]}
        for row in rows
    ]
    return csv_text(_COLUMNS, [*measured, *_quoted_rows()])


def _quoted_rows() -> Iterator[Row]:
    quoted = {"kind": "quoted", "source": published.SOURCE, "data": published.DATA}
    for setting, lines in published.BY_SETTING.items():
        for questioner, sees, figures in lines:
            who = {"questioner": questioner, "oracle": setting, "answerer": "oracle", "sees": sees}
            for rounds, figure in figures.items():
                yield quoted | who | {"rounds": rounds, "accuracy": round(figure / 100, 4)}
    for name, figure in published.OTHERS.items():
        yield quoted | {"questioner": name, "accuracy": round(figure / 100, 4)}


def as_latex(rows: Sequence[Row]) -> str:
    """A `table*` for each block."""
    return latex_file(*map(_latex_block, blocks(rows)))


def _latex_block(block: Block) -> str:
    caption = (
        f"{block.title}: success in percent, with 95% intervals, on {block.data}.{block.caveat}"
    )
    if block.quoted:
        others = ", ".join(f"{name} {figure}" for name, figure in published.OTHERS.items())
        caption += (
            f" Quoted rows are from {published.SOURCE}, measured on {published.DATA},"
            f" which also lists: {others}."
        )

    def line(name: str, sees: str, cells: dict[int, str]) -> str:
        figures = (cells.get(rounds, "--") for rounds in block.rounds)
        return latex_line([latex_text(name), latex_text(sees), *figures])

    head = [line("Questioner", "Sees", {rounds: f"{rounds}q" for rounds in block.rounds})]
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
