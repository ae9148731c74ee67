"""What a run is given, read and checked before its folder is touched."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gw_jax.agents.agent import Agent
from gw_jax.answers.bank_stage import frequent_questions
from gw_jax.answers.vectors import located
from gw_jax.data.corpus import features_file, load_corpus
from gw_jax.data.features import feature_kind
from gw_jax.data.packed import Corpus, Scenes
from gw_jax.data.world import temporary_world
from gw_jax.errors import InputError
from gw_jax.experiment.manifest import Manifest, environment
from gw_jax.experiment.memory import check_fits
from gw_jax.experiment.own_bank import name_unknown_words, with_own_bank
from gw_jax.experiment.roster import Card, players, setups
from gw_jax.runtime import checkpoints
from gw_jax.runtime.files import file_sha256
from gw_jax.runtime.paths import local_path
from gw_jax.settings.config import Config
from gw_jax.settings.presets import changed
from gw_jax.vision.detections import read_detections


class Inputs(NamedTuple):
    corpus: Corpus
    detections: Scenes | None
    manifest: Manifest

    @property
    def detections_tag(self) -> str | None:
        if (boxes := self.detections) is None:
            return None
        return checkpoints.digest([boxes.offsets, boxes.categories, boxes.boxes])[:12]


def read_inputs(config: Config, own: Sequence[Agent]) -> Inputs:
    paths = {name: getattr(config, name) for name in ("data", "detections", "oracles_from")}
    # The saved settings must work from any folder.
    absolute = {name: str(local_path(p).absolute()) for name, p in paths.items() if p is not None}
    config = with_own_bank(replace(config, **absolute))  # type: ignore[arg-type]
    if vectors := config.people.vectors:
        config = changed(config, {"people": {"vectors": located(vectors)}})
    if config.data is not None:
        return _read(config, own, Path(config.data), f"the corpus in {Path(config.data).name!r}")
    with temporary_world() as folder:
        return _read(config, own, folder, "a generated world", folder / "detections.json")


def _read(
    config: Config, own: Sequence[Agent], folder: Path, name: str, boxes: Path | None = None
) -> Inputs:
    boxes = Path(config.detections) if config.detections else boxes
    for setup in setups(config):
        playing = players(setup, own)
        if not boxes and all(agent.needs_detections for agent in playing):
            raise InputError(
                f"--{setup.recipe}.questioners {playing[0].name} needs --detections FILE"
            )
    corpus = load_corpus(folder, config.image_features)
    for split in "train", "valid":
        games = getattr(corpus, split).games
        if not games.successful[games.owners].any():
            raise InputError(f"{folder}: no successful {split} game has a question to learn from")
    for recipe in () if config.questions else config.banked:
        frequent_questions(corpus.train.games, config.plan(recipe).bank)
    check_fits(config, corpus, own)
    name_unknown_words(config, corpus.train.games)

    scenes = getattr(corpus, config.split).games.scenes
    detections = read_detections(boxes, scenes, config.detection_threshold) if boxes else None
    kind = feature_kind(features_file(folder, "train")) if config.image_features else "none"
    cards = {agent.name: Card.of(agent, config) for agent in own}
    boxes_sha256 = file_sha256(boxes) if boxes else None
    manifest = Manifest(
        config, name, kind, corpus.sha256, [environment()], boxes_sha256, agents=cards
    )
    return Inputs(corpus, detections, manifest)
