"""Dialogues as text and as numbers."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from gw_jax.agents.words.speech import END, Transcript
from gw_jax.answers.vocabulary import UNKNOWN, Vocabulary
from gw_jax.data.packed import Games, ranges
from gw_jax.data.wording import as_question, question_counts


class Recorded(NamedTuple):
    """Games, with what was said in them."""

    scenes: Any  # Int[Array, "games"]
    targets: Any
    said: Transcript


def common_words(games: Games, min_count: int, most: int) -> tuple[str, ...]:
    counted = ((as_question(text, ""), count) for text, count in question_counts(games))
    return Vocabulary.of(counted, min_count, most).known


def transcribed(games: Games, known: tuple[str, ...], rounds: int, length: int) -> Recorded:
    """The first `rounds` questions that have a word, each cut to `length`."""
    encoded = Vocabulary(known, "").encode(games.texts)[:, :length]
    turns = np.flatnonzero(encoded[games.questions, 0] != END)
    game, place = ranges(np.bincount(games.owners[turns], minlength=len(games)))
    turns, game, place = (each[place < rounds] for each in (turns, game, place))
    questions = np.full((len(games), rounds, length), END, np.int32)
    answers = np.zeros((len(games), rounds), np.int32)
    questions[game, place, : encoded.shape[1]] = encoded[games.questions[turns]]
    answers[game, place] = games.answers[turns]
    places = games.scene.astype(np.int32), games.target.astype(np.int32)
    return Recorded(*places, Transcript(questions, answers))


def wordings(
    questions: Int[np.ndarray, "*games words"], known: tuple[str, ...]
) -> tuple[Int[np.ndarray, "*games"], tuple[str, ...]]:
    """Each question's place among the distinct ones, and their texts. An empty one has none."""
    distinct, places = np.unique(
        questions.reshape(-1, questions.shape[-1]), axis=0, return_inverse=True
    )
    spelt = ([known[word - UNKNOWN - 1] for word in row if word != END] for row in distinct)
    texts = tuple(" ".join(words) + "?" if words else "" for words in spelt)
    return places.reshape(questions.shape[:-1]), texts


def asked_and_repeated(
    questions: Int[np.ndarray, "games rounds words"],
) -> tuple[Bool[np.ndarray, "games rounds"], Bool[np.ndarray, "games rounds"]]:
    """Which rounds have a question, and which one that the game has had already, word for word."""
    asked, rounds = questions[..., 0] != END, range(questions.shape[1])
    again = [(questions[:, :t] == questions[:, t, None]).all(axis=2).any(axis=1) for t in rounds]
    return asked, asked & np.stack(again, axis=1)
