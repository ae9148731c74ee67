"""Table 1: rows of results, laid out in blocks beside the published figures."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from gw_jax.agents import ABLATIONS, BUILT_IN
from gw_jax.report import published
from gw_jax.report.results import Row


class Line(NamedTuple):
    """One questioner's figures, by the number of questions."""

    label: str
    sees: str
    source: str
    cells: dict[int, Row]


class Block(NamedTuple):
    """The lines that share a recipe, an answer model, an answerer and a split."""

    title: str
    data: str
    caveat: str
    intervals: str
    rounds: list[int]
    lines: list[Line]
    quoted: tuple[published.Quoted, ...]

    @property
    def compares(self) -> bool:
        return len({line.source for line in self.lines}) > 1


def label_of(row: Row) -> str:
    """A user's agent has its label in its rows, and ours know their own."""
    label = _label(row["questioner"], row.get("label"))
    if "minus" not in row:
        return label
    recipe, rival, oracle = row["minus"].split("/")[-3:]
    elsewhere = f" ({recipe}, {oracle})" if recipe != row["recipe"] else ""
    return f"{label} minus {_label(rival, row.get('rival_label'))}{elsewhere}"


def _label(name: str, own: str | None) -> str:
    return own or (BUILT_IN[name].label if name in BUILT_IN else name)


def grouped[T](items: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
    """The items under each key, in order of first appearance."""
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def is_ablation(row: Row) -> bool:
    return row["questioner"] in ABLATIONS


def block_name(row: Row) -> str:
    what = "teacher ablation" if is_ablation(row) else "recipe"
    who = "the oracle" if row["answerer"] == "oracle" else "an outside answerer"
    model = "neural guessers" if row["recipe"] == "words" else f"{row['oracle']} model"
    return f"{row['recipe']} {what}, {model}, answered by {who}"


def block_title(row: Row) -> str:
    return f"The {block_name(row)}"


def data_of(rows: Sequence[Row]) -> str:
    """What the rows were measured on; if that differs between sources, for each of them."""
    games = {
        row["source"]: f"{row['games']:,} {row['split']} games of {row['data']}" for row in rows
    }
    distinct = set(games.values())
    if len(distinct) == 1:
        return distinct.pop()
    return "; ".join(f"{data} ({source})" for source, data in games.items())


def caveat_of(rows: Sequence[Row]) -> str:
    """How the rows' method is not the paper's, as sentences to follow a caption; often none."""
    unlike = {row["source"]: row.get("departures") for row in rows}
    if len(distinct := set(unlike.values())) == 1:
        return "".join(f" Unlike the paper: {text}." for text in distinct if text)
    return "".join(
        f" Unlike the paper, in {name}: {text}." for name, text in unlike.items() if text
    )


def intervals_of(rows: Sequence[Row]) -> str:
    over = (f"{len(row['by_seed'])} seeds" if "by_seed" in row else "images" for row in rows)
    return f"95% intervals over {' or '.join(dict.fromkeys(over))}"


def blocks(rows: Sequence[Row]) -> list[Block]:
    return [_block(title, members) for title, members in grouped(rows, block_title).items()]


def _block(title: str, rows: list[Row]) -> Block:
    lines = [
        Line(label_of(cells[0]), cells[0].get("sees", ""), source, {c["rounds"]: c for c in cells})
        for rivals in grouped(rows, lambda row: (row["questioner"], row.get("minus"))).values()
        for source, cells in grouped(rivals, lambda row: row["source"]).items()
    ]
    first = rows[0]
    in_the_paper = first["answerer"] == "oracle" and not is_ablation(first) and "minus" not in first
    quoted = published.BY_SETTING.get(first["oracle"], ()) if in_the_paper else ()
    if quoted and first["recipe"] == "words":
        quoted = published.WORD_LEVEL
    rounds = sorted({row["rounds"] for row in rows})
    return Block(title, data_of(rows), caveat_of(rows), intervals_of(rows), rounds, lines, quoted)


def percent(row: Row, digits: int = 1) -> tuple[str, str]:
    """The success or the signed difference, and the half-width of its interval."""
    (low, high), sign = row["ci95"], "+" * ("minus" in row)
    figure = row["difference" if sign else "accuracy"]
    return f"{100 * figure:{sign}z.{digits}f}", f"{50 * (high - low):.{digits}f}"
