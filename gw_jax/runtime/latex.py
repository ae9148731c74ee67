"""Tables for LaTeX, in which users' text stays text."""

from collections.abc import Iterable, Sequence

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {"[": "{[}", "*": "{*}"}  # at the start of a line, these would be read as part of \\
)
_SHRUNK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"


def latex_text(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).translate(_ESCAPES)


def latex_line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def latex_table(caption: str, columns: str, *parts: Sequence[str]) -> str:
    """A `table*` with a rule between its parts, of which the first is the head."""
    lines = [
        r"\begin{table*}\centering\setlength{\tabcolsep}{3pt}\setlength{\belowcaptionskip}{4pt}",
        rf"\caption{{{latex_text(caption)}}}",
        rf"{_SHRUNK_TO_FIT}{{\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        "\n\\midrule\n".join("\n".join(part) for part in parts if part),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def latex_file(*tables: str) -> str:
    return "% Needs \\usepackage{booktabs,graphicx}\n" + "\n\n".join(tables) + "\n"
