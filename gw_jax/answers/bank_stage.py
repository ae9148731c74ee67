"""The stage that picks a recipe's questions."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float

from gw_jax.answers.bank import (
    BLOCK,
    confused_pairs,
    count_q,
    kinds_asked_about,
    likeness,
    separators,
    usefulness,
    without_paraphrases,
)
from gw_jax.answers.geometry import Objects
from gw_jax.answers.models import VOCABULARY, bank_key, member_keys, predictor, reader_keys
from gw_jax.answers.predict import Calibration
from gw_jax.core.tables import Tables, draws_from
from gw_jax.data.packed import Games, Scenes
from gw_jax.data.subset import take_scenes
from gw_jax.data.wording import as_question, question_counts
from gw_jax.errors import InputError
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.hosts import table_room
from gw_jax.settings.answers import Bank
from gw_jax.settings.config import Config
from gw_jax.stages.keys import StageKey
from gw_jax.stages.stage import Stage, Work

SCENES_FOR_USEFULNESS = 4000
OBJECTS_FOR_LIKENESS = 4000
SEPARATING_CANDIDATES = 25  # for each question in the bank


def frequent_questions(games: Games, bank: Bank, ending: str = "?") -> list[str]:
    """The candidates for a bank, commonest first."""
    frequent = [text for text, count in question_counts(games) if count >= bank.min_count]
    if len(frequent) < bank.size:
        raise InputError(
            f"too few distinct questions for a bank of {bank.size}: the training games have "
            f"{len(frequent)} that were asked at least {bank.min_count} times"
        )
    return [as_question(text, ending) for text in frequent]


def bank_stage(config: Config, recipe: str) -> Stage[tuple[str, ...]]:
    if config.questions:
        return Stage(bank_key(recipe), (VOCABULARY,), _as_given)
    needs: tuple[StageKey, ...] = VOCABULARY, *member_keys(config, "indA")
    if config.plan(recipe).bank.order == "gain":
        people = *reader_keys(config, "people"), *member_keys(config, "people", recipe)
        return Stage(bank_key(recipe), (*needs, *people), partial(_by_gain, recipe))
    return Stage(bank_key(recipe), needs, partial(_by_count_q, recipe))


def _as_given(work: Work) -> tuple[str, ...]:
    ending = work.read(VOCABULARY).ending
    return tuple(as_question(text, ending) for text in work.config.questions)


def _ind_answers(work: Work, questions: Sequence[str], objects: Objects) -> Any:
    return predictor(work, "indA", questions).answers(objects).answers


def _by_count_q(recipe: str, work: Work) -> tuple[str, ...]:
    bank, train = work.config.plan(recipe).bank, work.train.games
    rng = np.random.default_rng(work.seed("bank"))
    rows = rng.permutation(train.target_rows)[: bank.sample]
    targets = replicate(Objects.of(train.scenes).take(rows))
    candidates = frequent_questions(train, bank, work.read(VOCABULARY).ending)
    if bank.order == "shuffled":
        candidates = [candidates[i] for i in rng.permutation(len(candidates))]
    answers_to = partial(_ind_answers, work, objects=targets)
    return tuple(count_q(candidates, answers_to, bank.size, bank.max_agreement))


def _by_gain(recipe: str, work: Work) -> tuple[str, ...]:
    """What IGE finds most useful with people, then what separates the objects left alike.

    The guesser takes every answer as fresh evidence, so paraphrases come only as a last resort.
    """
    bank, train = work.config.plan(recipe).bank, work.train.games
    frequent = frequent_questions(train, bank, work.read(VOCABULARY).ending)
    order = np.random.default_rng(work.seed("bank")).permutation(len(train.scenes))
    few, more = (take_scenes(train.scenes, order[: n * SCENES_FOR_USEFULNESS]) for n in (1, 2))
    objects = Objects.of(few).take(slice(OBJECTS_FOR_LIKENESS))
    chances = partial(_chances_of_yes, work, recipe, objects)

    useful = _by_use(recipe, work, _best_supported(train, frequent, bank.candidates), few)
    yes, most = np.hstack(list(chances(useful))), max(1, round(bank.useful_share * bank.size))
    kept = without_paraphrases(yes, bank.max_likeness)[:most]
    chosen = dict.fromkeys(useful[i] for i in kept)

    others = [text for text in frequent if text not in chosen][: SEPARATING_CANDIDATES * bank.size]
    near = [x for block in chances(others) for x in likeness(block, yes[:, kept]).max(axis=1)]
    fresh = [text for text, x in zip(others, near, strict=True) if x <= bank.max_likeness]
    separating = _separating(work, [*chosen], fresh, more, min(bank.size - len(chosen), len(fresh)))
    return tuple(dict.fromkeys([*chosen, *separating, *fresh, *others]))[: bank.size]


def _best_supported(games: Games, frequent: Sequence[str], count: int) -> list[str]:
    """Of twice as many, those asked about most kinds of object. Elsewhere a model only guesses."""
    kinds = kinds_asked_about(games, common := frequent[: 2 * count])
    return [common[i] for i in np.sort(np.argsort(-kinds, kind="stable")[:count])]


def _by_use(recipe: str, work: Work, questions: Sequence[str], scenes: Scenes) -> list[str]:
    people = predictor(work, "people", questions, recipe)
    model = people.model(Objects.of(scenes), room=table_room())
    tables = Tables.assemble(model, scenes.counts, draws_from(model))
    use = usefulness(tables, min(work.config.rounds, len(questions)), work.seed("bank"))
    return [questions[i] for i in np.argsort(-use, kind="stable")]


def _chances_of_yes(
    work: Work, recipe: str, objects: Objects, questions: Sequence[str]
) -> Iterator[Float[np.ndarray, "objects _"]]:
    """By the model of people, for a block of the questions at a time."""
    for start in range(0, len(questions), BLOCK):
        people = predictor(work, "people", questions[start : start + BLOCK], recipe)
        yield np.asarray(people.model(objects).probs)[:, 0]


def _separating(
    work: Work, chosen: Sequence[str], others: Sequence[str], scenes: Scenes, count: int
) -> list[str]:
    objects = Objects.of(scenes)
    pairs = confused_pairs(_ind_answers(work, chosen, objects), scenes.owners)
    if not (len(pairs) and count):
        return []
    rows, pairs = np.unique(pairs, return_inverse=True)
    answers = _ind_answers(work, others, objects.take(rows))
    return [others[i] for i in separators(answers, pairs.reshape(-1, 2), count)]


def doubts(recipe: str, work: Work) -> Calibration:
    """A floor for each question, by how far it falls short of every well-supported candidate."""
    bank, train = work.config.plan(recipe).bank, work.train.games
    supported = _best_supported(train, frequent_questions(train, bank), bank.candidates)
    kinds = kinds_asked_about(train, [*work.read(bank_key(recipe)), *supported])
    shares = kinds[: bank.size] / kinds[bank.size :].min()
    return Calibration(floor=np.maximum(1 - shares, 0)[None].astype(np.float32))
