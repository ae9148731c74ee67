"""The stages that score a run against its own oracle."""

from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from gw_jax.data.packed import Games, Scenes, Split
from gw_jax.experiment import checkpoints
from gw_jax.experiment.answer_stages import oracles_needed
from gw_jax.experiment.scoring import Entry, Scores, detected_tables, successes_of
from gw_jax.experiment.stages import StageMonitor, Stages
from gw_jax.game import Answerer
from gw_jax.tables import Tables
from gw_jax.training.oracle import Examples


def score_stage(entry: Entry) -> str:
    return f"{entry.recipe}-scores-{entry.split}-{entry.questioner}-{entry.oracle}"


def score_entries(
    stages: Stages, entries: list[Entry], split: Split, detections: Scenes | None = None
) -> Scores:
    """Play entries on one split. AQM is left out if there are no detections."""
    run = stages.run

    @cache
    def true_answers(recipe: str) -> Answerer:
        return run.true_answers(recipe, split.games.scenes)

    @lru_cache(maxsize=1)
    def tables_for(recipe: str, setting: str) -> Tables:
        return run.tables(recipe, split, setting, true_answers(recipe))

    def work(entry: Entry, boxes: Scenes | None, _: StageMonitor) -> dict[str, Any]:
        tables = tables_for(entry.recipe, entry.oracle)
        seen = None if boxes is None else detected_tables(run, entry, boxes, tables)
        return {"success": successes_of(run, entry, tables, split.games, seen)}

    scores = {}
    for entry in entries:
        stage, boxes = score_stage(entry), None
        if entry.questioner == "aqm":
            if (boxes := detections) is None:
                continue
            stage += "-" + checkpoints.digest([boxes.offsets, boxes.categories, boxes.boxes])[:12]
        scores[entry] = stages.ensure(stage, partial(work, entry, boxes))["success"]
    return scores


def oracle_accuracies(stages: Stages, games: Games, split: str) -> dict[str, float]:
    """Each answer model's accuracy on the recorded answers of the successful games."""
    run = stages.run

    def work(setting: str, _: StageMonitor) -> dict[str, Any]:
        examples = Examples.of(games, run.vocabulary, successful_only=True)
        members = run.members(setting, run.people_recipe() if setting == "people" else None)
        return {
            "accuracy": np.float32(examples.score(run.answer_network(setting), members)["accuracy"])
        }

    accuracies = {}
    for setting in oracles_needed(run).values() if games.successful[games.owners].any() else ():
        scored = stages.ensure(f"oracle-scores-{split}-{setting}", partial(work, setting))
        accuracies[setting] = round(float(scored["accuracy"]), 6)
    return accuracies
