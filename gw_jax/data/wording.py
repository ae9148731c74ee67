"""Questions as words, and when two spellings are one question."""

import re
from collections import Counter

import numpy as np
from jaxtyping import Int

from gw_jax.data.packed import Games

_WORD = re.compile(r"\w+(?:'\w+)*|[^\w\s]")
_ENDING = " ?.!,;:/\u2026\u3002\uff01\uff1f"  # a slash is "?" without Shift


def as_question(text: str, ending: str = "?") -> str:
    """With single spaces, and that ending in place of its own. No words give ""."""
    body = " ".join(text.split()).rstrip(_ENDING)
    return body and body + ending


def usual_ending(games: Games) -> str:
    """A question mark if most questions end in one, or else nothing."""
    marked = np.array([text.endswith("?") for text in games.texts], bool)[games.questions]
    return "?" if 2 * marked.sum() >= len(marked) else ""


def words(question: str) -> tuple[str, ...]:
    """Lower-cased words and punctuation marks."""
    return tuple(_WORD.findall(question.lower().replace("\u2019", "'")))


def question_key(text: str) -> tuple[str, ...]:
    """What all spellings of one question share."""
    return words(as_question(text))


def question_counts(games: Games) -> list[tuple[str, int]]:
    """Distinct questions, commonest first. Spellings with the same words count as one."""
    asked: Counter[str] = Counter()
    for index, count in enumerate(np.bincount(games.questions, minlength=len(games.texts))):
        asked[as_question(games.texts[index])] += int(count)
    spelling: dict[tuple[str, ...], str] = {}
    counts: Counter[str] = Counter()
    for text in sorted(filter(None, asked), key=lambda text: (-asked[text], text)):
        counts[spelling.setdefault(words(text), text)] += asked[text]
    return counts.most_common()


def distinct_questions(games: Games) -> tuple[list[str], Int[np.ndarray, " texts"]]:
    """One spelling of each question, and the place among them of each of the games' texts."""
    places: dict[tuple[str, ...], int] = {}
    rows = [places.setdefault(question_key(text), len(places)) for text in games.texts]
    first = np.unique(rows, return_index=True)[1].tolist()
    return [games.texts[index] for index in first], np.array(rows, np.int32)
