"""Table 1 in the paper's own layout: a line for each length, and three columns for each model."""

from collections.abc import Sequence

from gw_jax.errors import InputError
from gw_jax.report import published
from gw_jax.report.results import Row
from gw_jax.report.table import caveat_of, data_of, intervals_of, percent
from gw_jax.runtime.latex import latex_file, latex_line, latex_table

_COLUMNS = {"aqm": "AQM", "ige": "IGE", "policy": "Ours"}


def as_paper_table(rows: Sequence[Row], recipe: str) -> str:
    """From the rows of one run, or the means of one experiment."""
    rows = [
        row
        for row in rows
        if (row["recipe"], row["answerer"]) == (recipe, "oracle")
        and row["questioner"] in _COLUMNS
        and row["oracle"] in published.BY_SETTING
    ]
    if not rows:
        raise InputError(f"--table1: the run has none of its columns in the {recipe} recipe")
    cells = {(row["oracle"], row["questioner"], row["rounds"]): row for row in rows}
    settings, lengths = list(published.BY_SETTING), sorted({row["rounds"] for row in rows})

    def cell(setting: str, questioner: str, rounds: int) -> str:
        if not (row := cells.get((setting, questioner, rounds))):
            return "--"
        figure, half = percent(row, digits=2)
        expert = cells.get((setting, "ige", rounds), row)
        if questioner == "policy" and row["accuracy"] > expert["accuracy"]:
            figure = rf"\textbf{{{figure}}}"
        return rf"{figure}{{\scriptsize$\pm${half}}}"

    groups = (rf"\multicolumn{{3}}{{c}}{{{setting}}}" for setting in settings)
    head = [
        latex_line(["", *groups, *published.OTHERS]),
        "".join(rf"\cmidrule(lr){{{3 * n + 2}-{3 * n + 4}}}" for n in range(len(settings))),
        latex_line(["", *[*_COLUMNS.values()] * len(settings), *["(quoted)"] * 3]),
    ]
    quoted = list(map(str, published.OTHERS.values()))
    body = [
        latex_line(
            [f"{rounds}q", *(cell(s, name, rounds) for s in settings for name in _COLUMNS)]
            + (quoted if rounds == lengths[0] else [""] * len(quoted))
        )
        for rounds in lengths
    ]
    caption = (
        f"Success in percent of the {recipe} recipe, with {intervals_of(rows)}, "
        f"on {data_of(rows)}. Ours is the policy, in bold where it is above IGE.{caveat_of(rows)} "
        f"The last three columns are from {published.SOURCE}, measured on {published.DATA}, "
        "each with a number of questions of its own."
    )
    return latex_file(latex_table(caption, "l" + "c" * 12, head, body))
