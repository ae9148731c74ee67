"""Questions as words, and words as numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int

from gw_jax.data.packed import Games

PADDING, UNKNOWN = 0, 1
_WORD = re.compile(r"\w+(?:'\w+)*|[^\w\s]")


def words(question: str) -> tuple[str, ...]:
    """Lower-cased words and punctuation marks."""
    return tuple(_WORD.findall(question.lower().replace("\u2019", "'")))


def question_counts(games: Games) -> list[tuple[str, int]]:
    """Distinct questions, commonest first. Spellings with the same words count as one."""
    asked = np.bincount(games.questions, minlength=len(games.texts)).tolist()
    spelling: dict[tuple[str, ...], str] = {}
    counts: Counter[str] = Counter()
    for count, text in sorted(zip(asked, games.texts, strict=True), key=lambda x: (-x[0], x[1])):
        if key := words(text):
            counts[spelling.setdefault(key, " ".join(text.split()))] += count
    return counts.most_common()


@dataclass(frozen=True)
class Vocabulary:
    """The known words; they are numbered after PADDING and UNKNOWN."""

    known: tuple[str, ...]

    @classmethod
    def of(cls, counted: Iterable[tuple[str, int]], min_count: int) -> "Vocabulary":
        counts: Counter[str] = Counter()
        for question, count in counted:
            for word in words(question):
                counts[word] += count
        return cls(tuple(sorted(word for word, count in counts.items() if count >= min_count)))

    def __len__(self) -> int:
        return len(self.known) + 2

    def encode(self, questions: Sequence[str]) -> Int[np.ndarray, "questions words"]:
        """A row of word numbers for each question, padded on the right."""
        number = {word: index for index, word in enumerate(self.known, start=2)}
        rows = [[number.get(word, UNKNOWN) for word in words(text)] for text in questions]
        tokens = np.full((len(rows), max([1, *map(len, rows)])), PADDING, np.int32)
        for out, row in zip(tokens, rows, strict=True):
            out[: len(row)] = row
        return tokens
