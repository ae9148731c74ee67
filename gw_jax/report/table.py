"""Table 1: rows of results, checked and laid out in blocks beside the published figures."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict, TypeVar

import msgspec
from msgspec import Meta

from gw_jax.agents import ABLATIONS, BUILT_IN
from gw_jax.errors import InputError
from gw_jax.report import published

Row = dict[str, Any]
T = TypeVar("T")


class _Row(TypedDict):
    recipe: str
    questioner: str
    oracle: str
    answerer: str
    split: str
    sees: str
    rounds: Annotated[int, Meta(ge=1)]
    accuracy: Annotated[float, Meta(ge=0, le=1)]
    ci95: tuple[float, float]
    games: int
    label: NotRequired[str]


class _Results(msgspec.Struct):
    data: str
    rows: list[_Row]
    departures: list[str] = []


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
    rounds: list[int]
    lines: list[Line]
    quoted: tuple[published.Quoted, ...]

    @property
    def compares(self) -> bool:
        return len({line.source for line in self.lines}) > 1


def label_of(row: Row) -> str:
    """A user's agent has its label in its rows, and ours know their own."""
    name = row["questioner"]
    return row.get("label") or (BUILT_IN[name].label if name in BUILT_IN else name)


def read_rows(path: Path, source: str, departures: Sequence[str] = ()) -> list[Row]:
    """The rows of a results file, each also naming its `source`, `data` and `departures`."""
    try:
        results = msgspec.json.decode(path.read_bytes(), type=_Results)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path}: not results as `evaluate --json` prints them ({error})"
        ) from None
    about, unlike = {"source": source, "data": results.data}, departures or results.departures
    return [
        about | row | {"departures": "; ".join(unlike) if row["recipe"] == "paper" else ""}
        for row in results.rows
    ]


def grouped(items: Iterable[T], key: Callable[[T], Any]) -> dict[Any, list[T]]:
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
    return f"{row['recipe']} {what}, {row['oracle']} model, answered by {who}"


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


def blocks(rows: Sequence[Row]) -> list[Block]:
    return [_block(title, members) for title, members in grouped(rows, block_title).items()]


def _block(title: str, rows: list[Row]) -> Block:
    lines = [
        Line(label_of(cells[0]), cells[0]["sees"], source, {cell["rounds"]: cell for cell in cells})
        for rivals in grouped(rows, lambda row: row["questioner"]).values()
        for source, cells in grouped(rivals, lambda row: row["source"]).items()
    ]
    in_the_paper = rows[0]["answerer"] == "oracle" and not is_ablation(rows[0])
    quoted = published.BY_SETTING.get(rows[0]["oracle"], ()) if in_the_paper else ()
    rounds = sorted({row["rounds"] for row in rows})
    return Block(title, data_of(rows), caveat_of(rows), rounds, lines, quoted)


def percent(row: Row) -> tuple[str, str]:
    """The figure and the half-width of its interval."""
    low, high = row["ci95"]
    return f"{100 * row['accuracy']:.1f}", f"{50 * (high - low):.1f}"
