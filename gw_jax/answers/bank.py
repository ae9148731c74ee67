"""Choosing the bank of questions: by countQ, or by what each question adds."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from gw_jax.core.arena import play_games
from gw_jax.core.combinators import NoRepeats
from gw_jax.core.experts import InformationGainExpert
from gw_jax.core.tables import Tables
from gw_jax.data.packed import Games
from gw_jax.data.wording import distinct_questions, question_key
from gw_jax.errors import InputError
from gw_jax.runtime.devices import everywhere, program
from gw_jax.runtime.parallel import map_chunks
from gw_jax.runtime.tuning import tuning

BLOCK = 512  # candidates that are answered at once
_WORD = 32  # pairs of objects that one number holds a bit for


def count_q(
    candidates: Sequence[str],
    answers_to: Callable[[Sequence[str]], Int[np.ndarray | Array, "targets questions"]],
    size: int,
    max_agreement: float,
) -> list[str]:
    """Accept candidates in turn, unless their answers are too like an accepted question's."""
    bank: list[str] = []
    accepted = None
    for start in range(0, len(candidates), BLOCK):
        block = candidates[start : start + BLOCK]
        answers = answers_to(block)
        accepted = no_answers(size, len(answers)) if accepted is None else accepted
        most, count = np.int32(max_agreement * len(answers)), np.int32(len(bank))
        accepted, taken = admit(accepted, count, answers, most)
        bank += [block[index] for index in np.flatnonzero(np.asarray(taken)).tolist()]
        if len(bank) >= size:
            return bank[:size]
    raise InputError(
        f"too few distinct questions for a bank of {size}: {len(candidates)} were asked often "
        f"enough in training, and {len(bank)} of those have answers that differ enough"
    )


@program(static=2)
def no_answers(size: int, targets: int) -> Int[Array, "size targets"]:
    """Places in a bank, which agree with no question until they are filled."""
    return jnp.full((size, targets), -1, jnp.int8, device=everywhere())


@program()
def admit(
    accepted: Int[Array, "size targets"],
    count: Int[Array, ""],
    answers: Int[Array, "targets questions"],
    most: Int[Array, ""],
) -> tuple[Int[Array, "size targets"], Bool[Array, " questions"]]:
    """Add to the `count` accepted questions each that shares at most `most` answers with any."""

    def consider(bank: tuple[Array, Array], candidate: Array) -> tuple[tuple[Array, Array], Array]:
        accepted, count = bank
        distinct = (accepted == candidate[None]).sum(axis=1).max() <= most
        accepted = accepted.at[count].set(jnp.where(distinct, candidate, -1), mode="drop")
        return (accepted, count + distinct), distinct

    (accepted, _), taken = jax.lax.scan(consider, (accepted, count), answers.T.astype(jnp.int8))
    return accepted, taken


def usefulness(
    tables: Tables, rounds: int, seed: int, targets: int = 8
) -> Float[np.ndarray, " questions"]:
    """How often IGE asks each question while the guesser is still wrong."""
    counts = np.asarray(tables.counts)
    hidden = np.random.default_rng(seed).integers(counts[:, None], size=(len(counts), targets))
    expert = NoRepeats(InformationGainExpert())
    played = play_games(expert, tables, np.arange(len(counts)), hidden, rounds, seed=seed)
    doubt = np.ones_like(played.success)
    doubt[..., 1:] -= played.success[..., :-1]
    return np.bincount(played.questions.ravel(), doubt.ravel(), tables.questions)


def kinds_asked_about(games: Games, questions: Sequence[str]) -> Int[np.ndarray, " questions"]:
    """Of how many categories each question has a recorded answer."""
    texts, rows = distinct_questions(games)
    categories = games.scenes.categories[games.target_rows[games.owners]]
    asked = np.unique(rows[games.questions].astype(np.int64) << 16 | categories) >> 16
    counts = np.bincount(asked, minlength=len(texts))
    kinds = {question_key(text): count for text, count in zip(texts, counts, strict=True)}
    return np.array([kinds[question_key(text)] for text in questions])


def likeness(
    first: Float[np.ndarray, "objects first"], second: Float[np.ndarray, "objects second"]
) -> Float[np.ndarray, "first second"]:
    """How closely two questions' chances of a yes go together, or against each other."""
    centred = (x - x.mean(axis=0, dtype=np.float64) for x in (first, second))
    one, other = (x / (np.linalg.norm(x, axis=0) + 1e-9) for x in centred)
    return np.abs(one.T @ other)


def without_paraphrases(yes: Float[np.ndarray, "objects questions"], most: float) -> list[int]:
    """In turn, each question that is no more like an earlier one of them than `most`."""
    alike, kept = likeness(yes, yes) > most, list[int]()
    for question, row in enumerate(alike):
        if not row[kept].any():
            kept.append(question)
    return kept


def confused_pairs(
    answers: Int[np.ndarray | Array, "objects questions"], owners: Int[np.ndarray, " objects"]
) -> Int[np.ndarray, "pairs 2"]:
    """Objects of one scene that no question tells apart, each paired with the next such."""
    gaps = np.asarray(gaps_to_alike(answers, owners, np.bincount(owners).max()))
    first = np.flatnonzero(gaps)
    return np.stack([first, first + gaps[first]], axis=1)


@program()
def gaps_to_alike(
    answers: Int[Array, "objects questions"], owners: Int[Array, " objects"], largest: Array
) -> Int[Array, " objects"]:
    """How many rows on is the next object of the scene with the same answers; 0 if none is."""
    rows = jnp.arange(len(owners))

    def look(gap: Array, gaps: Array) -> Array:
        other = jnp.minimum(rows + gap, len(rows) - 1)
        neighbours = (other == rows + gap) & (owners[other] == owners)
        return jnp.where((gaps == 0) & neighbours & (answers[other] == answers).all(1), gap, gaps)

    return jax.lax.fori_loop(1, largest, look, jnp.zeros_like(rows))


def separators(
    answers: Int[np.ndarray | Array, "objects questions"],
    pairs: Int[np.ndarray, "pairs 2"],
    count: int,
) -> list[int]:
    """Greedy set cover: in turn, the question that splits the most pairs that are still alike."""
    whole_words = np.pad(pairs, ((0, -len(pairs) % _WORD), (0, 0)))  # nothing splits (0, 0)
    return np.asarray(cover(count, answers, whole_words.reshape(-1, _WORD, 2))).tolist()


@program(static=1)
def cover(
    count: int, answers: Int[Array, "objects questions"], pairs: Int[Array, "words bits 2"]
) -> Int[Array, " count"]:
    splits = map_chunks(_split_bits, None, tuning().rows // _WORD, answers, pairs)

    def choose(left: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
        alike, unused = left
        gains = jax.lax.population_count(splits & alike[:, None]).sum(axis=0, dtype=jnp.int32)
        best = jnp.where(unused, gains, -1).argmax()
        return (alike & ~splits[:, best], unused.at[best].set(False)), best

    left = ~jnp.zeros(len(splits), jnp.uint32), jnp.ones(answers.shape[1], bool)
    return jax.lax.scan(choose, left, length=count)[1]


def _split_bits(_: None, answers: Array, pairs: Array) -> Array:
    """For each question, a bit for each pair that it splits."""
    splits = answers[pairs[:, 0]] != answers[pairs[:, 1]]
    return (splits << jnp.arange(_WORD, dtype=jnp.uint32)[:, None]).sum(axis=0)
