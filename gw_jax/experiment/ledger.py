"""A live answerer's replies, each asked for once and kept on disk."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from gw_jax.data.packed import ANSWERS
from gw_jax.errors import InputError
from gw_jax.experiment.manifest import FORMAT
from gw_jax.runtime.locks import locked
from gw_jax.runtime.progress import SECONDS_BETWEEN_LINES, say
from gw_jax.runtime.signals import Signals

_KEY = "image_id, object_id, question, category, box, file_name"
_NUMBERS = {text.lower(): number for number, text in enumerate(ANSWERS)}


class Query(NamedTuple):
    """A question about one object."""

    question: str
    object_id: int
    category: str
    box: tuple[float, ...]  # x, y, width and height, in pixels
    image_id: int
    file_name: str


def _key(query: Query) -> tuple:
    """All of it, since another file of scenes may use the same ids."""
    question, object_id, category, box, image_id, file_name = query
    return image_id, object_id, question, category, str(list(box)), file_name


class Ledger:
    def __init__(self, stored: sqlite3.Connection, function: Callable, batch: int) -> None:
        self.stored, self.function, self.batch = stored, function, batch
        self.asked, self.last_line = 0, time.monotonic()

    def __len__(self) -> int:
        return self.stored.execute("SELECT count(*) FROM answers").fetchone()[0]

    def answers(self, queries: Sequence[Query]) -> list[int]:
        """The reply to each. Those that are not stored are asked for."""
        lookup = f"SELECT answer FROM answers WHERE ({_KEY}) = (?, ?, ?, ?, ?, ?)"
        rows = {query: self.stored.execute(lookup, _key(query)).fetchone() for query in queries}
        known = {query: row[0] for query, row in rows.items() if row}
        new = [query for query in rows if query not in known]
        for start in range(0, len(new), self.batch):
            with Signals().installed() as signals:
                signals.waiting = True  # the batch at hand is being paid for
                known |= self._ask(new[start : start + self.batch])
                signals.check()
            if time.monotonic() - self.last_line > SECONDS_BETWEEN_LINES:
                self.last_line = time.monotonic()
                say(f"The answerer has been asked {self.asked:,} queries.")
        return [known[query] for query in queries]

    def _ask(self, queries: list[Query]) -> dict[Query, int]:
        replies = dict(zip(queries, _listed(self.function(queries.copy()), queries), strict=True))
        numbers = {query: _number(reply) for query, reply in replies.items()}
        sound = {query: number for query, number in numbers.items() if number is not None}
        with self.stored:
            rows = [(*_key(query), number) for query, number in sound.items()]
            self.stored.executemany("INSERT INTO answers VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        self.asked += len(queries)
        if wrong := next((query for query in queries if query not in sound), None):
            raise InputError(
                f"the answerer replied {repr(replies[wrong])[:80]} to {wrong.question!r} about "
                f'object {wrong.object_id}; it must give 0, 1, 2 or "yes", "no", "n/a"'
            )
        return sound


def _listed(given: Any, queries: list[Query]) -> list[Any]:
    given = given.tolist() if hasattr(given, "tolist") else given  # an array of any library
    if isinstance(given, str | Mapping | set) or not hasattr(given, "__iter__"):
        raise InputError(f"the answerer must return a list, not {repr(given)[:80]}")
    if len(replies := list(given)) != len(queries):
        raise InputError(f"the answerer gave {len(replies)} replies to {len(queries)} queries")
    return replies


def _number(reply: Any) -> int | None:
    reply = reply.tolist() if hasattr(reply, "tolist") else reply
    if isinstance(reply, str):
        return _NUMBERS.get(reply.strip().lower().removesuffix("."))
    # True equals 1, which means no.
    return int(reply) if type(reply) in (int, float) and reply in _NUMBERS.values() else None


@contextmanager
def open_ledger(path: Path, function: Callable, batch: int) -> Iterator[Ledger]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.with_name(f".{path.name}.lock"), path), closing(sqlite3.connect(path)) as file:
        try:
            if (found := file.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise InputError(f"{path}: format {found}, but this gw-jax reads up to {FORMAT}")
            file.executescript(
                f"PRAGMA user_version = {FORMAT}; CREATE TABLE IF NOT EXISTS answers "
                f"({_KEY}, answer, PRIMARY KEY ({_KEY})) WITHOUT ROWID"
            )
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: cannot keep answers there ({error})") from None
        yield Ledger(file, function, batch)
