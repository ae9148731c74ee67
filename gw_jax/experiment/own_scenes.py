"""The user's own scenes, as games that a run can play."""

from pathlib import Path

import numpy as np

from gw_jax.data.coco import instances_features_file, read_instances
from gw_jax.data.features import feature_kind, read_features
from gw_jax.data.packed import Games, Split
from gw_jax.errors import InputError
from gw_jax.experiment.run import Run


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
