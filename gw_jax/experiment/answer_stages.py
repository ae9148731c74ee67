"""The stages that model answers: vocabulary, oracles, the bank, and calibration."""

import zlib
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from gw_jax.answerers import SampledAnswers
from gw_jax.config import Bank
from gw_jax.data.packed import Corpus, Games
from gw_jax.data.text import Vocabulary, question_counts
from gw_jax.errors import InputError
from gw_jax.experiment.manifest import write_text
from gw_jax.experiment.run import Run, as_stage
from gw_jax.experiment.stages import StageMonitor, Stages
from gw_jax.geometry import Objects
from gw_jax.questions import count_q, usefulness
from gw_jax.tables import Tables
from gw_jax.training.calibration import calibrate, train_student
from gw_jax.training.oracle import Examples, train_oracle

_SCENES_FOR_USEFULNESS = 4000


def seed_for(run: Run, purpose: str) -> int:
    """A seed of its own for each purpose, so that no stage depends on which others ran."""
    return zlib.crc32(f"{run.config.seed} {purpose}".encode())


def training(run: Run, purpose: str, monitor: StageMonitor) -> dict[str, Any]:
    """The keywords that every `train_` function takes."""
    return {"seed": seed_for(run, purpose), "chunk": run.config.chunk, "monitor": monitor}


def oracles_needed(run: Run) -> list[str]:
    needed = {"trueA"}
    for recipe in map(run.recipe, run.config.recipes):
        needed |= {*recipe.settings} - ({"depA"} if recipe.calibrated else set())
        needed.add("people" if recipe.bank.order == "gain" else "indA")
    return [setting for setting in ("trueA", "depA", "indA", "people") if setting in needed]


def train_oracles(stages: Stages, corpus: Corpus, donor: Run | None) -> None:
    """The vocabulary and each answer network, taken from `donor` where it has the same."""
    run, config = stages.run, stages.run.config

    def vocabulary(_: StageMonitor) -> dict[str, Any]:
        counted = question_counts(corpus.train.games)
        return as_stage(Vocabulary.of(counted, config.min_word_count).known)

    @cache
    def examples(successful_only: bool) -> list[Examples]:
        splits = corpus.train, corpus.valid
        return [Examples.of(split.games, run.vocabulary, successful_only) for split in splits]

    def oracle(setting: str, monitor: StageMonitor) -> dict[str, Any]:
        stage, network = f"oracle-{setting}", run.answer_network(setting)
        if donor and stage in donor.manifest.stages and donor.answer_network(setting) == network:
            return donor.stage(stage)
        train, valid = examples(setting != "people")
        if setting == "depA":
            train, valid = (
                x.relabelled(network, run.stage("oracle-trueA")) for x in (train, valid)
            )
        return train_oracle(network, train, valid, **training(run, stage, monitor))

    stages.ensure("vocabulary", vocabulary)
    write_text(run.folder / "vocabulary.txt", "".join(f"{word}\n" for word in run.vocabulary.known))
    for setting in oracles_needed(run):
        stages.ensure(f"oracle-{setting}", partial(oracle, setting))


def frequent_questions(games: Games, bank: Bank) -> list[str]:
    """The candidates for a bank, commonest first."""
    frequent = [text for text, count in question_counts(games) if count >= bank.min_count]
    if len(frequent) < bank.size:
        raise InputError(
            f"too few distinct questions for a bank of {bank.size}: the training games have "
            f"{len(frequent)} that were asked at least {bank.min_count} times"
        )
    return frequent


def choose_bank(stages: Stages, recipe: str, train: Games) -> None:
    run, bank = stages.run, stages.run.recipe(recipe).bank

    def work(_: StageMonitor) -> dict[str, Any]:
        rng, objects = np.random.default_rng(seed_for(run, "bank")), Objects.of(train.scenes)
        targets = objects.take(rng.permutation(train.target_rows)[: bank.sample])
        candidates = frequent_questions(train, bank)
        if bank.order == "shuffled":
            candidates = [candidates[i] for i in rng.permutation(len(candidates))]
        elif bank.order == "gain":
            candidates = _by_usefulness(
                run, candidates[: max(bank.candidates, bank.size)], train, rng
            )

        def answers_to(questions: Sequence[str]) -> Any:
            judge = "people" if bank.order == "gain" else "indA"
            return run.predictor(judge, questions).answers(targets).answers

        return as_stage(count_q(candidates, answers_to, bank.size, bank.max_agreement))

    stages.ensure(f"{recipe}-bank", work)
    lines = "".join(f"{question}\n" for question in run.bank(recipe))
    write_text(run.folder / "questions" / f"{recipe}.txt", lines)


def _by_usefulness(
    run: Run, candidates: list[str], train: Games, rng: np.random.Generator
) -> list[str]:
    """The candidates, by how much IGE uses them against the model of people."""
    scenes = train.scenes
    chosen = rng.permutation(len(scenes)) < _SCENES_FOR_USEFULNESS
    model = run.predictor("people", candidates).model(
        Objects.of(scenes).take(chosen[scenes.owners])
    )
    tables = Tables.assemble(model, scenes.counts[chosen], SampledAnswers(model.probs))
    use = usefulness(tables, min(run.config.rounds, len(candidates)), seed_for(run, "usefulness"))
    return [candidates[i] for i in np.argsort(-use, kind="stable")]


def calibrate_models(stages: Stages, recipe: str, corpus: Corpus) -> None:
    """Fit each oracle setting to the true oracle: depA freely, the others by two scalars."""
    run, config = stages.run, stages.run.config

    def student(monitor: StageMonitor) -> dict[str, Any]:
        scenes = corpus.train.games.scenes
        data = Objects.of(scenes), run.true_answers(recipe, scenes)
        network = run.student_network(recipe)
        return train_student(network, *data, config.student, **training(run, "student", monitor))

    def scalars(setting: str, _: StageMonitor) -> dict[str, Any]:
        games, seed = corpus.valid.games, seed_for(run, "calibration")
        played = np.random.default_rng(seed).permutation(len(games))[: config.calibration_games]
        model = run.answer_model(recipe, setting, games.scenes, raw=True)
        tables = Tables.assemble(model, games.scenes.counts, run.true_answers(recipe, games.scenes))
        fitted = calibrate(tables, games.scene[played], games.target[played], config.rounds, seed)
        return {name: np.asarray(value) for name, value in fitted._asdict().items()}

    plan = run.recipe(recipe)
    if "depA" in plan.settings:
        stages.ensure(f"{recipe}-student", student)
    for setting in dict.fromkeys(("trueA", *plan.settings)):
        if setting != "people":
            stages.ensure(f"{recipe}-calibration-{setting}", partial(scalars, setting))
