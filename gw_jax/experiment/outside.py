"""The replies of an answerer that is not one of the run's networks."""

import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from gw_jax.core.answerers import FixedAnswers
from gw_jax.data.packed import Games
from gw_jax.data.wording import as_question, words
from gw_jax.errors import InputError
from gw_jax.runtime.paths import local_path


class Answers(NamedTuple):
    """An outside answerer's reply to each question about each object: 0 yes, 1 no, 2 n/a."""

    object_ids: Int[np.ndarray, " objects"]
    questions: Sequence[str]
    answers: Int[np.ndarray, "objects questions"]
    source: str = "the answers"

    @classmethod
    def load(cls, path: str | Path) -> "Answers":
        """Read an .npz file with the arrays `object_ids`, `questions` and `answers`."""
        with local_path(path).open("rb") as file:
            try:
                arrays = np.lib.npyio.NpzFile(file)
                ids, questions, answers = (arrays[name] for name in cls._fields[:3])
                texts = np.strings.decode(questions) if questions.dtype.kind == "S" else questions
            except (KeyError, ValueError, EOFError, zipfile.BadZipFile) as error:
                raise InputError(
                    f"{path}: not an .npz with plain arrays object_ids, questions and answers "
                    f"({error})"
                ) from None
        return cls(ids, texts.tolist(), answers, str(path))

    def about_targets(self, games: Games, bank: Sequence[str]) -> FixedAnswers:
        """A row for each object of the games. Only those of targets are ever read."""
        rows, ids = np.unique(games.target_rows), games.scenes.object_ids
        table = np.zeros((len(ids), len(bank)), np.int8)
        table[rows] = self.table(ids[rows], bank).answers
        return FixedAnswers(table)  # type: ignore[arg-type]

    def table(self, object_ids: np.ndarray, bank: Sequence[str]) -> FixedAnswers:
        """The replies about those objects to those questions, all of which must be there."""
        answers = np.asarray(self.answers)
        shape = np.shape(self.object_ids) + np.shape(self.questions)
        if answers.ndim != 2 or answers.shape != shape:
            raise InputError(f"{self.source}: answers is {answers.shape}, but must be {shape}")
        if answers.dtype == bool:
            raise InputError(f"{self.source}: answers is boolean; write 0 for yes and 1 for no")
        if (wrong := answers[~np.isin(answers, (0, 1, 2))]).size:
            raise InputError(
                f"{self.source}: has the answer {wrong[0].item()!r}; use 0 yes, 1 no, 2 n/a"
            )
        ids = np.asarray(self.object_ids).tolist()
        at_rows = self._find("object", object_ids.tolist(), ids, _id_key, answers)
        at_columns = self._find("question", bank, self.questions, _question_key, answers.T)
        return FixedAnswers(answers[np.ix_(at_rows, at_columns)].astype(np.int8))  # type: ignore[arg-type]

    def _find(
        self, kind: str, wanted: Sequence, held: Sequence, key: Callable, replies: np.ndarray
    ) -> list[int]:
        """Where each wanted name is held: as it is written, or else in another spelling."""
        exact: dict[Any, int] = {}
        for index, name in enumerate(held):
            if not np.array_equal(replies[exact.setdefault(name, index)], replies[index]):
                raise InputError(
                    f"{self.source}: has the {kind} {name!r} twice, answered differently"
                )
        loose = {key(name): index for name, index in reversed(exact.items())}
        if missing := [name for name in wanted if key(name) not in loose]:
            raise InputError(
                f"{self.source}: lacks the {kind} {missing[0]!r} ({len(missing)} of {len(wanted)} "
                "are missing); it must cover the run's questions and the targets of the --split"
            )
        return [exact.get(name, loose[key(name)]) for name in wanted]


def _id_key(name: Any) -> str:
    return str(name).strip().removesuffix(".0")


def _question_key(name: Any) -> tuple[str, ...]:
    return words(as_question(str(name)))
