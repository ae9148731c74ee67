"""The stages that model answers: vocabulary, oracles, banks and calibration."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gw_jax.answers.bank_stage import bank_stage, doubts
from gw_jax.answers.calibration import calibrate, train_student
from gw_jax.answers.fitting import Examples, train_oracle
from gw_jax.answers.models import (
    LARGEST,
    PIECES,
    TRUE_ORACLE,
    VECTORS,
    VOCABULARY,
    answer_model,
    answer_network,
    bank_key,
    calibration_key,
    has_student,
    held_objects,
    held_true_answers,
    is_calibrated,
    member_keys,
    model_needs,
    reader,
    reader_keys,
    student_key,
    student_network,
)
from gw_jax.answers.pieces import common_pieces
from gw_jax.answers.predict import Calibration
from gw_jax.answers.vectors import WordVectors, vectors_for
from gw_jax.answers.vocabulary import Vocabulary
from gw_jax.core.tables import Tables
from gw_jax.data.wording import question_counts
from gw_jax.runtime.devices import replicate
from gw_jax.settings.config import Config
from gw_jax.stages.keys import Arrays, StageKey, Store, seed_for
from gw_jax.stages.stage import Stage, Work


def answer_stages(config: Config) -> Iterator[Stage]:
    yield Stage(VOCABULARY, (), _vocabulary)
    read = {need for key in oracle_keys(config) for need in reader_keys(config, str(key.setting))}
    for need, build in (PIECES, _pieces), (VECTORS, _vectors):
        if need in read:
            yield Stage(need, (), build)
    for key in oracle_keys(config):
        needs = *reader_keys(config, str(key.setting)), *[TRUE_ORACLE] * (key.setting == "depA")
        yield Stage(key, needs, partial(_oracle, str(key.setting)))
    for recipe in config.banked:
        yield bank_stage(config, recipe)
        for setting in dict.fromkeys(("trueA", *config.plan(recipe).settings)):
            if has_student(config, recipe, setting):
                needs = VOCABULARY, bank_key(recipe), TRUE_ORACLE
                yield Stage(student_key(recipe), needs, partial(_student, recipe))
            if is_calibrated(config, recipe, setting) and setting == "people":
                build = partial(doubts, recipe)
                yield Stage(calibration_key(recipe, setting), (bank_key(recipe),), build)
            elif is_calibrated(config, recipe, setting):
                raw = TRUE_ORACLE, *model_needs(config, recipe, setting, raw=True)
                build = partial(_calibration, recipe, setting)
                yield Stage(calibration_key(recipe, setting), raw, build)


def oracle_keys(config: Config) -> list[StageKey[Arrays]]:
    """Each answer network that the run's recipes use, in play or to choose a bank."""
    keys, chooses = [TRUE_ORACLE], bool(config.banked) and not config.questions
    for recipe in config.banked:
        plan = config.plan(recipe)
        for setting in *plan.settings, *["people"] * (chooses and plan.bank.order == "gain"):
            if not has_student(config, recipe, setting):
                keys += member_keys(config, setting, recipe)
    return list(dict.fromkeys(keys + member_keys(config, "indA") * chooses))


def _vocabulary(work: Work) -> Vocabulary:
    return Vocabulary.of(question_counts(work.train.games), work.config.min_word_count)


def _pieces(work: Work) -> tuple[str, ...]:
    return common_pieces(question_counts(work.train.games), work.config.min_word_count)


def _vectors(work: Work) -> WordVectors:
    return vectors_for(work.config.people.vectors, work.train.games)


def _oracle(setting: str, work: Work) -> Arrays:
    def examples() -> list[Examples]:
        words, splits = reader(work, setting), (work.train, work.valid)
        return replicate([Examples.of(s.games, words, successful_only) for s in splits])

    successful_only = setting != "people"
    train, valid = work.hold(LARGEST, examples, successful_only)
    if setting == "depA":
        train, valid = oracles_answers(work, train, "train"), oracles_answers(work, valid, "valid")
    network = answer_network(work, setting).clone(dtype=work.config.dtype)
    return train_oracle(network, train, valid, **work.options())


def oracles_answers(store: Store, examples: Examples, split: str) -> Examples:
    """What depA learns from: those questions, answered as the true oracle answers in play."""
    seed = seed_for(store.config, f"depA {split}") if store.config.answers == "sampled" else None
    return examples.relabelled(answer_network(store, "trueA"), store.read(TRUE_ORACLE), seed)


def _student(recipe: str, work: Work) -> Arrays:
    config, scenes = work.config, work.train.games.scenes
    data = held_objects(work, scenes), held_true_answers(work, recipe, scenes)
    network = student_network(config, recipe).clone(dtype=config.dtype)
    return train_student(network, *data, config.student, **work.options("student"))


def _calibration(recipe: str, setting: str, work: Work) -> Calibration:
    config, games, seed = work.config, work.valid.games, work.seed("calibration")
    played = np.random.default_rng(seed).permutation(len(games))[: config.calibration_games]
    scenes = games.scenes
    model = answer_model(work, recipe, setting, held_objects(work, scenes), raw=True)
    tables = Tables.assemble(model, scenes.counts, held_true_answers(work, recipe, scenes))
    return calibrate(tables, games.scene[played], games.target[played], config.rounds, seed)
