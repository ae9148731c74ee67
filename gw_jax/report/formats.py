"""Table 1 as CSV and as LaTeX."""

from collections.abc import Iterator, Sequence

from gw_jax.report import published
from gw_jax.report.table import Block, Row, blocks, percent
from gw_jax.runtime.quoting import csv_text, latex_text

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
    tables = ("\n".join(_latex_table(block)) for block in blocks(rows))
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "\n\n".join(tables) + "\n"


def _latex_table(block: Block) -> Iterator[str]:
    caption = (
        f"{block.title}: success in percent, with 95% intervals, on {block.data}.{block.caveat}"
    )
    if block.quoted:
        others = ", ".join(f"{name} {figure}" for name, figure in published.OTHERS.items())
        caption += (
            f" Quoted rows are from {published.SOURCE}, measured on {published.DATA},"
            f" which also lists: {others}."
        )
    yield r"\begin{table*}\centering"
    yield rf"\caption{{{latex_text(caption)}}}"
    yield rf"\resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{ll{'r' * len(block.rounds)}}}"
    yield r"\toprule"
    yield _latex_line("Questioner", "Sees", [f"{rounds}q" for rounds in block.rounds])
    yield r"\midrule"
    for line in block.lines:
        name = line.label + (f" ({line.source})" if block.compares else "")
        cells = {t: r"${} \pm {}$".format(*percent(cell)) for t, cell in line.cells.items()}
        yield _latex_line(name, line.sees, [cells.get(t, "--") for t in block.rounds])
    if block.quoted:
        yield r"\midrule"
    for each in block.quoted:
        quoted = [f"{each.percent[t]:.2f}" if t in each.percent else "--" for t in block.rounds]
        yield _latex_line(f"{each.label} (quoted)", each.sees, quoted)
    yield r"\bottomrule"
    yield r"\end{tabular}}"
    yield r"\end{table*}"


def _latex_line(name: str, sees: str, cells: list[str]) -> str:
    return " & ".join([latex_text(name), latex_text(sees), *cells]) + r" \\"
