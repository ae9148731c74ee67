"""Packed games back as records in the official list layout."""

import gzip
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gw_jax.data.categories import CATEGORY_NAMES
from gw_jax.data.packed import ANSWERS, STATUSES, Games, Scenes
from gw_jax.runtime.files import atomic


def game_records(games: Games) -> Iterator[dict[str, Any]]:
    """Records that parse back to the same games. Masks are not kept, so `area` is the box's."""
    scenes = games.scenes
    sizes, boxes = decimals(scenes.image_sizes), decimals(scenes.boxes)
    turns = list(zip(games.questions.tolist(), games.answers.tolist(), strict=True))
    targets = scenes.object_ids[games.target_rows].tolist()
    for game, (start, stop) in enumerate(pairwise(games.offsets.tolist())):
        scene = int(games.scene[game])
        width, height = (int(side) if side.is_integer() else side for side in sizes[scene])
        yield {
            "id": int(games.ids[game]),
            "status": STATUSES[games.status[game]],
            "image": {
                "id": int(scenes.image_ids[scene]),
                "width": width,
                "height": height,
                "file_name": scenes.file_names[scene],
            },
            "object_id": targets[game],
            "objects": _objects(scenes, scene, boxes),
            "qas": [
                {"question": games.texts[question], "answer": ANSWERS[answer]}
                for question, answer in turns[start:stop]
            ],
        }


def keyed(record: dict[str, Any]) -> dict[str, Any]:
    """A record of the list layout in the keyed one. Fields that both name alike pass through."""
    game = _renamed(record, id="dialogue_id", image="picture")
    picture = dict(game["picture"])
    return game | {
        "picture_id": picture.pop("id"),
        "picture": picture,
        "objects": {str(o["id"]): _renamed(o, id="object_id") for o in game["objects"]},
        "qas": [_renamed(qa, question="q", answer="a") for qa in game["qas"]],
    }


def _renamed(fields: dict[str, Any], **names: str) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in fields.items()}


def write_records(path: Path, records: Iterable[dict[str, Any]]) -> None:
    """Write a `.jsonl` or `.jsonl.gz` file atomically. The same records give the same bytes."""
    lines = msgspec.json.Encoder().encode_lines(records)
    with atomic(path) as temporary:
        temporary.write_bytes(gzip.compress(lines, 3, mtime=0) if path.suffix == ".gz" else lines)


def write_games(path: Path, games: Games) -> None:
    write_records(path, game_records(games))


def _objects(scenes: Scenes, scene: int, boxes: list[list[float]]) -> list[dict[str, Any]]:
    rows = slice(*scenes.offsets[scene : scene + 2].tolist())
    return [
        {
            "id": number,
            "category": CATEGORY_NAMES[category],
            "category_id": category,
            "bbox": list(box),
            "area": round(box[2] * box[3], 2),
        }
        for number, category, box in zip(
            scenes.object_ids[rows].tolist(),
            scenes.categories[rows].tolist(),
            boxes[rows],
            strict=True,
        )
    ]


def decimals(values: np.ndarray) -> list[list[float]]:
    """The shortest decimals that give these floats back: 21.08, not 21.079999923706055."""
    return values.astype(str).astype(np.float64).tolist()
