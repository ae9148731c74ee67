"""Table 1 as CSV and as LaTeX."""

import csv
import io
from collections.abc import Iterator, Sequence

from gw_jax.report import published
from gw_jax.report.table import Block, Row, blocks, percent

_COLUMNS = (
    "kind", "source", "data", "recipe", "questioner", "oracle", "answerer", "sees", "split",
    "rounds", "accuracy", "ci95_low", "ci95_high", "games", "departures",
)  # fmt: skip
_LATEX = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}"}  # at the start of a line, these would be read as part of \\
)


def as_csv(rows: Sequence[Row]) -> str:
    """A line for each measured figure, then one for each quoted figure."""
    measured = [
        row | {"kind": "measured", "ci95_low": row["ci95"][0], "ci95_high": row["ci95"][1]}
        for row in rows
    ]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for row in *measured, *_quoted_rows():
        writer.writerow(_inert(row.get(column, "")) for column in _COLUMNS)
    return text.getvalue()


def _quoted_rows() -> Iterator[Row]:
    quoted = {"kind": "quoted", "source": published.SOURCE, "data": published.DATA}
    for setting, lines in published.BY_SETTING.items():
        for questioner, sees, figures in lines:
            who = {"questioner": questioner, "oracle": setting, "answerer": "oracle", "sees": sees}
            for rounds, figure in figures.items():
                yield quoted | who | {"rounds": rounds, "accuracy": round(figure / 100, 4)}
    for name, figure in published.OTHERS.items():
        yield quoted | {"questioner": name, "accuracy": round(figure / 100, 4)}


def _inert(value: str | int | float) -> str | int | float:
    """A spreadsheet would run text that starts like a formula."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.split())
    return "'" + text if text.startswith(("=", "+", "-", "@")) else text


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
    yield rf"\caption{{{_escaped(caption)}}}"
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
    return " & ".join([_escaped(name), _escaped(sees), *cells]) + r" \\"


def _escaped(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).translate(_LATEX)
