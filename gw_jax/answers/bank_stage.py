"""The stage that picks a recipe's questions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gw_jax.answers.bank import confused_pairs, count_q, separators, usefulness
from gw_jax.answers.geometry import Objects
from gw_jax.answers.models import VOCABULARY, bank_key, member_keys, predictor
from gw_jax.core.tables import Tables, draws_from
from gw_jax.data.packed import Games
from gw_jax.data.subset import take_scenes
from gw_jax.data.wording import as_question, question_counts
from gw_jax.errors import InputError
from gw_jax.runtime.devices import replicate
from gw_jax.runtime.hosts import table_room
from gw_jax.settings.config import Bank, Config
from gw_jax.stages.keys import StageKey
from gw_jax.stages.stage import Stage, Work

SCENES_FOR_USEFULNESS = 4000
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
        people = member_keys(config, "people", recipe)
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
    """What IGE finds most useful with people, then what separates the objects left alike."""
    bank, train, seed = work.config.plan(recipe).bank, work.train.games, work.seed("bank")
    frequent = frequent_questions(train, bank, work.read(VOCABULARY).ending)
    order = np.random.default_rng(seed).permutation(len(train.scenes))

    scenes = take_scenes(train.scenes, order[:SCENES_FOR_USEFULNESS])
    common = frequent[: bank.candidates]
    model = predictor(work, "people", common, recipe).model(Objects.of(scenes), room=table_room())
    tables = Tables.assemble(model, scenes.counts, draws_from(model))
    use = usefulness(tables, min(work.config.rounds, len(common)), seed)
    useful = max(1, round(bank.useful_share * bank.size))
    chosen = [common[i] for i in np.argsort(-use, kind="stable")[:useful]]

    scenes = take_scenes(train.scenes, order[: 2 * SCENES_FOR_USEFULNESS])
    objects, others = Objects.of(scenes), [text for text in frequent if text not in chosen]
    pairs = confused_pairs(_ind_answers(work, chosen, objects), scenes.owners)
    others, wanted = others[: SEPARATING_CANDIDATES * bank.size], bank.size - len(chosen)
    if not (len(pairs) and wanted):
        return *chosen, *others[:wanted]
    rows, pairs = np.unique(pairs, return_inverse=True)
    answers = _ind_answers(work, others, objects.take(rows))
    return *chosen, *(others[i] for i in separators(answers, pairs.reshape(-1, 2), wanted))
