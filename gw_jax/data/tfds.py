"""The TFDS builder `guesswhat`. Importing this module registers it; TensorFlow is not needed."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds

from gw_jax.data.corpus import games_file
from gw_jax.data.download import download_games
from gw_jax.data.packed import ANSWERS, SPLITS, STATUSES, Games
from gw_jax.data.parser import numbered_games, pack_games
from gw_jax.data.records import GameRecord, ObjectRecord, SceneRecord
from gw_jax.data.source import OFFICIAL_URL


class Guesswhat(tfds.core.GeneratorBasedBuilder):
    """GuessWhat?! games, in the order of their files.

    `source` is a folder that holds the three games files, or the base URL to fetch them from.
    """

    VERSION = tfds.core.Version("1.0.0")
    RELEASE_NOTES: ClassVar = {"1.0.0": "Games, objects and dialogues; no photos or masks."}

    def __init__(self, *, source: str | Path = OFFICIAL_URL, **kwargs: Any) -> None:
        self._source = str(source)
        # TFDS's default format cannot be read without TensorFlow.
        super().__init__(**{"file_format": "array_record", **kwargs})

    def _info(self) -> tfds.core.DatasetInfo:
        features = tfds.features
        image = {
            "id": np.int64,
            "width": np.float32,
            "height": np.float32,
            "file_name": features.Text(),
        }
        item = {
            "id": np.int64,
            "category_id": np.int32,
            "bbox": features.Tensor(shape=(4,), dtype=np.float32, doc="x, y, width, height"),
        }
        turn = {"question": features.Text(), "answer": features.ClassLabel(names=ANSWERS)}
        game = {
            "id": np.int64,
            "status": features.ClassLabel(names=STATUSES),
            "image": image,
            "object_id": np.int64,
            "objects": features.Sequence(item),
            "qas": features.Sequence(turn),
        }
        return tfds.core.DatasetInfo(
            builder=self,
            description="GuessWhat?! (de Vries et al., 2017): find an object by asking about it.",
            homepage="https://github.com/GuessWhatGame/guesswhat",
            features=features.FeaturesDict(game),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        if "://" in self._source:
            folder = Path(dl_manager.download_dir) / self.name
            paths = [path for path, _ in download_games(folder, self._source, {})]
        else:
            paths = [games_file(Path(self._source), split) for split in SPLITS]
        return dict(zip(SPLITS, map(self._generate_examples, paths), strict=True))

    def _generate_examples(self, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
        # Keyed by line, not by game id: TFDS orders by key and refuses a repeated one.
        for line, game in numbered_games(path):
            yield line, _example(game)


def games_from_source(source: Iterable[Mapping[str, Any]]) -> Games:
    """One split of `tfds.data_source("guesswhat")`, as `read_games` gives it from the file."""
    return pack_games(map(_game, source))


def _example(game: GameRecord) -> dict[str, Any]:
    image_id, width, height, file_name, objects = game.scene
    return {
        "id": game.id,
        "status": game.status,
        "image": {"id": image_id, "width": width, "height": height, "file_name": file_name},
        "object_id": objects[game.target].id,
        "objects": [{"id": i, "category_id": kind, "bbox": box} for i, kind, box in objects],
        "qas": [{"question": question, "answer": answer} for question, answer in game.turns],
    }


def _game(example: Mapping[str, Any]) -> GameRecord:
    image, objects, qas = example["image"], example["objects"], example["qas"]
    ids, boxes = objects["id"], [tuple(box.tolist()) for box in objects["bbox"]]
    items = tuple(map(ObjectRecord, ids, objects["category_id"], boxes))
    scene = SceneRecord(
        image["id"], image["width"], image["height"], image["file_name"].decode(), items
    )
    turns = zip([text.decode() for text in qas["question"]], qas["answer"], strict=True)
    target = ids.index(example["object_id"])
    return GameRecord(example["id"], scene, target, example["status"], tuple(turns))
