"""Judging a finished run: by an outside answerer, or on other scenes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gw_jax.core.views import Game, view_of
from gw_jax.data.coco import instances_features_file, read_instances
from gw_jax.data.features import feature_kind, read_features
from gw_jax.data.packed import Games, Split
from gw_jax.errors import InputError
from gw_jax.experiment.outside import Answers
from gw_jax.experiment.roster import players
from gw_jax.experiment.rows import Scores, differences, heading, rows
from gw_jax.experiment.run import Run
from gw_jax.experiment.scoring import Entry, play_each_length
from gw_jax.runtime.paths import local_path
from gw_jax.runtime.progress import say


def scores_against(
    run: Run, split: Split, name: str, answers: Answers | None, recipes: Sequence[str]
) -> Scores:
    """Each recipe's games against the outside answers, or else against the run's true oracle."""
    ids = split.games.scenes.object_ids
    lacks_features = run.config.image_features and not split.features.size
    if lacks_features:
        say("These scenes have no image features, so the questioners that need them are left out.")
    for absent in sorted(run.own.keys() - run.given.keys()):
        say(f"The agent {absent!r} is left out: give its code with --agents, or to `load_run`.")
    answerers = {r: answers.table(ids, run.bank(r)) if answers else None for r in recipes}
    scores, who = {}, "outside" if answers else "oracle"
    for recipe, answerer in answerers.items():
        setup = run.setup(recipe, None if answers else run.config.plan(recipe).settings[0])
        tables = run.tables(recipe, split, setup.setting, answerer)
        for agent in players(setup, run.given.values()):
            lacking = agent.needs_detections or (agent.needs_features and lacks_features)
            if not (lacking or view_of(agent) is Game):
                played = play_each_length(agent, setup, run.store, tables, split.games)
                scores[Entry(recipe, agent.name, setup.setting, who, name)] = played.success
    return scores


def evaluate(
    run: Run,
    answers: Answers | None = None,
    *,
    split: str = "test",
    instances: str | Path | None = None,
    recipe: str | None = None,
    keep_crowds: bool = False,
) -> dict[str, Any]:
    """Rows like those of results.json, on a split of the run's data or a COCO `instances` file."""
    about: dict[str, Any] = {"split": split}
    if instances:
        played, left_out = own_scenes(run, local_path(instances), keep_crowds)
        data = f"the scenes in {Path(instances).name!r}"
        about = {"data": data, "split": "instances", "left_out": left_out}
    else:
        played = run.split(split)
    recipes = [recipe] if recipe else run.config.recipes
    if not (scores := scores_against(run, played, about["split"], answers, recipes)):
        raise InputError(f"{run.folder}: none of its questioners can play these games")
    games = played.games
    tables = {"rows": rows(run, scores, games), "differences": differences(run, scores, games)}
    return heading(run) | about | tables


def own_scenes(run: Run, instances: Path, keep_crowds: bool) -> tuple[Split, list[str]]:
    """A game for each object of a COCO file, and what was left out."""
    read = read_instances(instances, keep_crowds)
    return _with_features(run, read.games, instances_features_file(instances)), read.left_out


def _with_features(run: Run, games: Games, path: Path) -> Split:
    if not (run.config.image_features and path.exists()):
        return Split(games, np.empty((len(games.scenes), 0), np.float32))
    if (kind := feature_kind(path)) != run.manifest.feature_kind:
        raise InputError(
            f"{path}: features of kind {kind!r}, but the run learned from "
            f"{run.manifest.feature_kind!r}; move the file away to play without the blind policy"
        )
    return Split(games, read_features(path, games.scenes.image_ids))
