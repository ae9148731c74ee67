"""Results as `reproduce` and `evaluate` give them, checked and marked with where they are from."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec
from msgspec import Meta, Struct

from gw_jax.data.records import parse_game
from gw_jax.errors import InputError

Row = dict[str, Any]


class _Player(TypedDict):
    recipe: str
    questioner: str
    oracle: str
    answerer: str
    split: str
    label: NotRequired[str]
    departures: NotRequired[list[str]]


class _Figure(_Player):
    ci95: tuple[float, float]
    games: int
    by_seed: NotRequired[list[float]]


class _Difference(_Figure):
    minus: Annotated[str, Meta(pattern=".+/.+/.+")]
    rounds: Annotated[int, Meta(ge=1)]
    difference: float


class _Success(_Figure):
    sees: str
    accuracy: Annotated[float, Meta(ge=0, le=1)]


class _Row(_Success):
    rounds: Annotated[int, Meta(ge=1)]


class _Breakdown(_Row):
    measure: str
    bin: str


class _Stopping(_Success):
    threshold: float
    mean_rounds: float
    mean_belief: float


class _Wording(_Player):
    decoding: str
    rounds: int
    repeated: float
    mean_rounds: float


class _Dialogue(TypedDict):
    recorded: dict[str, Any]
    played: Annotated[list[dict[str, Any]], Meta(min_length=1)]


class _Played(Struct):
    """What a played game has beyond a recorded one."""

    played_by: _Player
    guess_object_id: int


class _Results(Struct):
    data: str
    rows: Annotated[list[_Row], Meta(min_length=1)]
    departures: list[str] = []
    rivals: list[_Row] = []
    differences: list[_Difference] = []
    breakdowns: list[_Breakdown] = []
    stopping: list[_Stopping] = []
    wording: list[_Wording] = []
    dialogues: list[_Dialogue] = []


class Results(Struct):
    """Each row also names its `source`, its `data` and its `departures` from the paper."""

    source: str
    data: str
    dialogues: list[Any]
    rows: list[Row]
    rivals: list[Row]
    differences: list[Row]
    breakdowns: list[Row]
    stopping: list[Row]
    wording: list[Row]


def read_results(
    given: Path | Mapping[str, Any], source: str, departures: Sequence[str] = ()
) -> Results:
    name = given if isinstance(given, Path) else source
    try:
        table = json.loads(given.read_bytes()) if isinstance(given, Path) else given
        results = msgspec.convert(table, _Results)
        for dialogue in results.dialogues:
            parse_game(json.dumps(dialogue["recorded"]))
            msgspec.convert(dialogue["played"], list[_Played])
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(
            f"{name}: not results as `evaluate --json` prints them ({error})"
        ) from None
    about, unlike = {"source": source, "data": results.data}, departures or results.departures
    labels = {row["questioner"]: row.get("label") for row in results.rows + results.rivals}

    def marked(row: Any) -> Row:
        row = about | row | {"departures": "; ".join(unlike) if row["recipe"] == "paper" else ""}
        rival = row.get("minus", "//").split("/")[1]
        return row | {"label": labels.get(row["questioner"]), "rival_label": labels.get(rival)}

    tables = (list(map(marked, getattr(results, each))) for each in Results.__struct_fields__[3:])
    return Results(source, results.data, results.dialogues, *tables)
