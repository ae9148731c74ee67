"""Words as numbers."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from gw_jax.data.wording import as_question, words

PADDING, UNKNOWN = 0, 1


@dataclass(frozen=True)
class Vocabulary:
    """The known words; they are numbered after PADDING and UNKNOWN."""

    known: tuple[str, ...]
    ending: str = "?"  # of the questions that the networks learned from

    @classmethod
    def of(
        cls, counted: Iterable[tuple[str, int]], min_count: int, most: int | None = None
    ) -> "Vocabulary":
        counts: Counter[str] = Counter()
        for question, count in counted:
            for word in words(question):
                counts[word] += count
        common = counts.most_common(most)
        return cls(tuple(sorted(word for word, count in common if count >= min_count)))

    def __len__(self) -> int:
        return len(self.known) + 2

    def encode(self, questions: Sequence[str]) -> Int[np.ndarray, "questions words"]:
        """A row of word numbers for each question, padded on the right."""
        return self.encode_as_written([as_question(text, self.ending) for text in questions])

    def encode_as_written(self, questions: Sequence[str]) -> Int[np.ndarray, "questions words"]:
        number = {word: index for index, word in enumerate(self.known, start=2)}
        return padded([[number.get(word, UNKNOWN) for word in words(text)] for text in questions])

    def vectors(self, questions: Sequence[str]) -> None:
        """It has no pretrained ones."""


def padded(rows: Sequence[Sequence[int]]) -> Int[np.ndarray, "rows longest"]:
    tokens = np.full((len(rows), max([1, *map(len, rows)])), PADDING, np.int32)
    for out, row in zip(tokens, rows, strict=True):
        out[: len(row)] = row
    return tokens
