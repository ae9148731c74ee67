"""Questions as pieces: words, pairs of words, and runs of three letters.

A misspelt or unseen word shares most of its letters with one that is known.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from jaxtyping import Float, Int

from gw_jax.answers.vectors import WordVectors
from gw_jax.answers.vocabulary import padded
from gw_jax.data.wording import as_question, words

PLACES = 16  # of a word in its question; later words share the last, and are not spelt out
_LETTERS = 12  # of a word, that are spelt out
_PAIRS, _SPELLINGS = 1024, 2048  # the commonest are kept: rare ones would only be memorised


def _words(question: str) -> tuple[str, ...]:
    return words(as_question(question, ""))


@cache
def _spelling(word: str) -> tuple[str, ...]:
    """No word has a space, so these and the pairs are told from words by theirs."""
    marked = f"<{word}>"[: _LETTERS + 2]
    return tuple(f" {marked[i : i + 3]}" for i in range(len(marked) - 2)) if len(word) > 2 else ()


def _pairs(said: Sequence[str]) -> list[str]:
    """Each word with the next, or with the end."""
    return [f"{word} {after}" for word, after in zip(said, (*said[1:], ""), strict=False)]


def common_pieces(counted: Iterable[tuple[str, int]], min_count: int) -> tuple[str, ...]:
    """The words that were used `min_count` times, and the commonest pairs and spellings."""
    used, pairs, spellings = Counter[str](), Counter[str](), Counter[str]()
    for question, count in counted:
        for word, pair in zip(said := _words(question), _pairs(said), strict=True):
            used[word] += count
            pairs[pair] += count
    for word, count in used.items():
        spellings.update(dict.fromkeys(_spelling(word), count))
    kept = *used.most_common(), *pairs.most_common(_PAIRS), *spellings.most_common(_SPELLINGS)
    return tuple(piece for piece, count in kept if count >= min_count)


@dataclass(frozen=True)
class Pieces:
    """The known pieces, numbered from 1, and any pretrained vectors."""

    known: tuple[str, ...]
    pretrained: WordVectors | None = None

    def __len__(self) -> int:
        return len(self.known) + 1

    def encode(self, questions: Sequence[str]) -> Int[np.ndarray, "questions pieces"]:
        """Each known piece as `PLACES * its number + its word's place`, padded on the right."""
        number = {piece: index for index, piece in enumerate(self.known, start=1)}

        def tokens(said: tuple[str, ...]) -> Iterator[int]:
            for place, (word, pair) in enumerate(zip(said, _pairs(said), strict=True)):
                pieces = (word, pair, *_spelling(word)) if place < PLACES else (word,)
                found = filter(None, map(number.get, pieces))
                yield from (PLACES * each + min(place, PLACES - 1) for each in found)

        return padded([list(tokens(_words(text))) for text in questions])

    encode_as_written = encode  # no piece is an ending

    def vectors(self, questions: Sequence[str]) -> Float[np.ndarray, "questions size"] | None:
        return self.pretrained.pooled(list(map(_words, questions))) if self.pretrained else None
