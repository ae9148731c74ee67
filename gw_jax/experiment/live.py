"""Playing against a function that answers, which is asked only what the games ask."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from gw_jax.core.answerers import FixedAnswers
from gw_jax.core.arena import Outcomes
from gw_jax.data.categories import CATEGORY_NAMES
from gw_jax.data.export import decimals
from gw_jax.data.packed import Games
from gw_jax.errors import InputError
from gw_jax.experiment.identity import identified
from gw_jax.experiment.ledger import Ledger, Query, open_ledger
from gw_jax.experiment.roster import FOLDER_NAME
from gw_jax.runtime.paths import local_path
from gw_jax.runtime.progress import say

_UNKNOWN = -1
_LATEST = 3  # of the other answerers, that a new one is told of


class LiveAnswers(NamedTuple):
    """`function(queries)` returns their answers. They are kept in `folder`, under `name`."""

    function: Callable[[list[Query]], Any]
    name: str | None = None  # by default, from the function's code and the values that it holds
    folder: str | Path | None = None  # by default, `answers` in the run's
    batch: int = 256  # queries in a call, at most

    @contextmanager
    def opened(self, run_folder: Path) -> Iterator[tuple[Ledger, Path]]:
        if not callable(self.function):
            raise InputError(f"an answerer is a function of queries, not {self.function!r}")
        if self.batch < 1:
            raise InputError(f"a batch needs at least one query, not {self.batch}")
        if self.name is not None and not FOLDER_NAME.fullmatch(self.name):
            raise InputError(f"{self.name!r}: a name has only letters, digits, '-', '_' and '.'")
        folder = local_path(self.folder) if self.folder else run_folder / "answers"
        with nullcontext(self.name) if self.name else identified(self.function) as name:
            path = folder / f"{name}.sqlite"
            _introduce(path, named=bool(self.name))
            with open_ledger(path, self.function, self.batch) as ledger:
                yield ledger, path


def _introduce(path: Path, named: bool) -> None:
    say(f"The answerer's replies are kept in {path}")
    stores = sorted(path.parent.glob("*.sqlite"), key=lambda each: -each.stat().st_mtime)
    others = [each.stem for each in stores[:_LATEST]]
    if others and not (named or path.exists()):
        say(
            f"It is new here. If it answers just as one of {', '.join(others)} does, stop now and "
            "give that as --answerer-name (in Python, the name of gw.LiveAnswers)."
        )


def target_fields(games: Games) -> list[tuple]:
    """What a `Query` says of each game's target."""
    scenes, rows = games.scenes, games.target_rows
    return list(zip(
        scenes.object_ids[rows].tolist(),
        (CATEGORY_NAMES[kind] for kind in scenes.categories[rows].tolist()),
        map(tuple, decimals(scenes.boxes[rows])),
        scenes.image_ids[games.scene].tolist(),
        (scenes.file_names[scene] for scene in games.scene),
        strict=True,
    ))  # fmt: skip


class LiveTable:
    """The answers about the targets that are known so far."""

    def __init__(self, ledger: Ledger, games: Games, bank: Sequence[str]) -> None:
        self.ledger, self.bank, self.rows = ledger, bank, games.target_rows
        self.answers = np.full((len(games.scenes.object_ids), len(bank)), _UNKNOWN, np.int8)
        self.targets = dict(zip(self.rows.tolist(), target_fields(games), strict=True))

    @property
    def answerer(self) -> FixedAnswers:
        """It says yes for want of an answer."""
        return FixedAnswers(self.answers.clip(0))  # type: ignore[arg-type]

    def complete(self, play: Callable[[FixedAnswers], Outcomes], rounds: int) -> Outcomes:
        """Games whose first `rounds` answers are the answerer's own.

        A game is right up to its first unknown answer. So those are asked for, and the games are
        played again by the one rollout, which costs far less than the answers do.
        """
        while True:
            played = play(self.answerer)
            unknown = self.answers[self.rows[:, None], played.questions[:, :rounds]] == _UNKNOWN
            if not (waiting := np.flatnonzero(unknown.any(axis=1))).size:
                return played
            self._learn(self.rows[waiting], played.questions[waiting, unknown[waiting].argmax(1)])

    def _learn(self, rows: Int[np.ndarray, " pairs"], asked: Int[np.ndarray, " pairs"]) -> None:
        order = np.lexsort((asked, rows))  # an image's queries come together
        pairs = zip(rows[order].tolist(), asked[order].tolist(), strict=True)
        queries = [Query(self.bank[question], *self.targets[row]) for row, question in pairs]
        self.answers[rows[order], asked[order]] = self.ledger.answers(queries)
