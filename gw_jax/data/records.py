"""One game: from a line of JSON in any published layout to one checked, canonical form."""

import json
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from gw_jax.data.categories import CATEGORY_NAMES, category_id
from gw_jax.data.packed import ANSWERS, STATUSES
from gw_jax.data.wording import words
from gw_jax.errors import InputError

MAX_OBJECTS = 1_000
MAX_TURNS = 1_000
MAX_WORDS = 256
MAX_PIXELS = 1_000_000

Id = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Box = tuple[float, float, float, float]

_ANSWERS = {name.lower(): index for index, name in enumerate(ANSWERS)}
_ANSWERS["na"] = _ANSWERS["n/a"]
_STATUSES = {name: index for index, name in enumerate(STATUSES)}


class ObjectRecord(NamedTuple):
    id: int
    category: int
    box: Box


class SceneRecord(NamedTuple):
    image_id: int
    width: float
    height: float
    file_name: str
    objects: tuple[ObjectRecord, ...]


class GameRecord(NamedTuple):
    id: int
    scene: SceneRecord
    target: int  # index among the scene's objects
    status: int  # index into STATUSES
    turns: tuple[tuple[str, int], ...]  # question, index into ANSWERS


class _Image(Struct, gc=False):
    width: float
    height: float
    id: Id | None = None
    file_name: str | None = None


class _Object(Struct, gc=False):
    category_id: int
    bbox: Box
    id: Id | None = None
    object_id: Id | None = None
    category: str | None = None


class _Turn(Struct, gc=False):
    question: str | None = None
    answer: str | None = None
    q: str | None = None
    a: str | None = None


class _Record(Struct, gc=False):
    """The fields of every layout. The decoder skips all others, segments included."""

    status: str
    objects: list[_Object] | dict[str, _Object | list[Any]]
    qas: list[_Turn] | dict[str, list[Any]] | None = None
    object_id: Id | None = None
    target_id: Id | None = None
    id: Id | None = None
    image: _Image | None = None
    dialogue_id: Id | None = None
    picture: _Image | None = None
    picture_id: Id | None = None


def decode[T](text: str, schema: type[T] | GenericAlias) -> T:
    """JSON as `schema`, with numbers accepted as strings. Raises ValueError naming the field."""
    try:
        try:
            return msgspec.json.decode(text, type=schema, strict=False)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Python writes NaN and Infinity, which only `json` reads. They are harmless in a
            # field that we skip, and in any other the checks can then say which value is wrong.
            return msgspec.convert(json.loads(text), schema, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error.msg} (character {error.pos + 1})") from None
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """A ValueError becomes the refusal of that file."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not UTF-8") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def parse_game(line: str) -> GameRecord:
    """The game on one line. Raises ValueError naming the field and the cause."""
    if not line.startswith("{"):
        raise ValueError(f"expected a game as a JSON object on each line, found {line[:20]!r}")
    record = decode(line, _Record)
    scene = _scene(record)
    ids = [item.id for item in scene.objects]
    target = _either(record.object_id, record.target_id, "`object_id` or `target_id`")
    if target not in ids:
        raise ValueError(f"the target, `object_id` {target}, is not among the `objects`")
    status = _choice(record.status, _STATUSES, "status")
    if record.qas is None and STATUSES[status] != "incomplete":
        raise ValueError("missing field `qas`")
    turns = _rows(record.qas, _Turn, "qas") if isinstance(record.qas, dict) else record.qas or []
    if len(turns) > MAX_TURNS:
        raise ValueError(f"`qas` has {len(turns)} questions; the limit is {MAX_TURNS}")
    game_id = _either(record.dialogue_id, record.id, "`id` or `dialogue_id`")
    return GameRecord(game_id, scene, ids.index(target), status, tuple(map(_turn, turns)))


def checked_scene(scene: SceneRecord) -> SceneRecord:
    """The scene with its objects sorted by id. Raises ValueError if it cannot be played."""
    _, width, height, _, objects = scene
    if not (1 <= width <= MAX_PIXELS and 1 <= height <= MAX_PIXELS):
        raise ValueError(
            f"the image's `width` and `height` are {width} and {height}; "
            f"they must be finite, from 1 to {MAX_PIXELS}"
        )
    if len(objects) > MAX_OBJECTS:
        raise ValueError(f"the scene has {len(objects)} `objects`; the limit is {MAX_OBJECTS}")
    seen = set()
    for number, _, box in objects:
        if number in seen:
            raise ValueError(f"two `objects` have the id {number}")
        seen.add(number)
        check_box(box, "object", number)
        x, y, w, h = box
        # Annotators' boxes overhang the edge at times; one that misses the image is a mistake.
        if x > width or y > height or x + w < 0 or y + h < 0:
            raise ValueError(
                f"object {number}: `bbox` {list(box)} is outside the {width:g} x {height:g} image"
            )
    return scene._replace(objects=tuple(sorted(objects)))


def check_box(box: Box, noun: str, number: int) -> None:
    """Raise ValueError unless the numbers are finite and in range, and the sides not negative."""
    x, y, w, h = box
    if not (abs(x) + abs(y) <= MAX_PIXELS and 0 <= w <= MAX_PIXELS and 0 <= h <= MAX_PIXELS):
        raise ValueError(
            f"{noun} {number}: `bbox` {list(box)} must be finite x, y, width and height, "
            f"with no negative size, within {MAX_PIXELS} pixels"
        )


def _scene(record: _Record) -> SceneRecord:
    image = _either(record.image, record.picture, "`image` or `picture`")
    image_id = _either(image.id, record.picture_id, "`image.id` or `picture_id`")
    objects = [_object(item, key) for key, item in _keyed(record.objects)]
    name = _encodable(image.file_name or "")
    return checked_scene(SceneRecord(image_id, image.width, image.height, name, tuple(objects)))


def _keyed(objects: list[_Object] | dict[str, Any]) -> list[tuple[int | None, _Object]]:
    """Each object, and the id that it is filed under if there is one."""
    if isinstance(objects, list):
        return [(None, item) for item in objects]
    if not all(isinstance(item, _Object) for item in objects.values()):
        return _keyed(_rows(objects, _Object, "objects"))
    return list(_converted(objects, dict[Id, _Object], "objects").items())


def _rows[T](columns: dict[str, Any], row: type[T], field: str) -> list[T]:
    """A list of records that Hugging Face's datasets wrote as a list for each of their fields."""
    lengths = {len(column) if isinstance(column, list) else -1 for column in columns.values()}
    if len(lengths) > 1:
        raise ValueError(f"the columns of `{field}` must be lists of one length")
    rows = [dict(zip(columns, each, strict=True)) for each in zip(*columns.values(), strict=True)]
    return _converted(rows, GenericAlias(list, row), field)


def _converted(value: Any, schema: Any, field: str) -> Any:
    try:
        return msgspec.convert(value, schema, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"in `{field}`: {error}") from None


def _object(item: _Object, key: int | None) -> ObjectRecord:
    number = item.object_id if item.id is None else item.id
    if number is None:
        number = _either(key, None, "`id` in `objects`")
    elif key is not None and key != number:
        raise ValueError(f"object {number} is filed under the key {key} in `objects`")
    name = CATEGORY_NAMES.get(item.category_id)
    if name is None:
        raise ValueError(f"object {number}: unknown `category_id` {item.category_id}, not COCO's")
    # The name exposes files that number their categories another way, such as 1 to 80.
    if item.category and item.category != name and category_id(item.category) != item.category_id:
        raise ValueError(
            f"object {number}: `category` is {item.category[:40]!r}, "
            f"but COCO's `category_id` {item.category_id} means {name!r}"
        )
    return ObjectRecord(number, item.category_id, item.bbox)


def _turn(turn: _Turn) -> tuple[str, int]:
    question = _either(turn.question, turn.q, "`question` or `q` in `qas`")
    answer = _either(turn.answer, turn.a, "`answer` or `a` in `qas`")
    question = " ".join(unicodedata.normalize("NFC", _encodable(question)).split())
    if len(question) > MAX_WORDS and (count := len(words(question))) > MAX_WORDS:
        raise ValueError(f"a `question` has {count} words; the limit is {MAX_WORDS}")
    return question, _choice(answer, _ANSWERS, "answer")


def _encodable(text: str) -> str:
    """JSON can spell half of an emoji, which could be neither printed nor saved."""
    return text.encode(errors="replace").decode()


def _either[T](first: T | None, second: T | None, names: str) -> T:
    if first is not None:
        return first
    if second is None:
        raise ValueError(f"missing field {names}")
    return second


def _choice(value: str, known: Mapping[str, int], field: str) -> int:
    index = known.get(value.strip().lower())
    if index is None:
        raise ValueError(f"unknown `{field}` {value[:40]!r}; expected one of {', '.join(known)}")
    return index
