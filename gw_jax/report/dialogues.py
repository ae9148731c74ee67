"""The paper's Table 2: two questioners side by side on the same games, won and lost."""

import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gw_jax.data.export import game_records
from gw_jax.data.packed import Scenes, Split
from gw_jax.data.parser import pack_scenes
from gw_jax.data.records import parse_game
from gw_jax.data.subset import take_games
from gw_jax.experiment.dialogues import GameJson, pairs, telling_games
from gw_jax.experiment.run import Run
from gw_jax.experiment.venues import venue_of
from gw_jax.report.charts import entry_of, featured_rows, game_successes
from gw_jax.report.played import scored_records
from gw_jax.report.results import Row
from gw_jax.report.table import block_title, grouped
from gw_jax.vision.photos import Photo, find_photos, open_photo

Photos = dict[int, Photo]  # by the image's id


class Example(NamedTuple):
    recorded: GameJson
    played: list[GameJson]
    photo: bytes | None


class Gallery(NamedTuple):
    title: str
    caveat: str
    examples: list[Example]


def run_galleries(
    run: Run, rows: Sequence[Row], split: Split, photo_folder: Path | None
) -> list[Gallery]:
    """Of the games that the run scored, preferring those with a photo."""
    games, dialogues = split.games, []
    photos = _photos(photo_folder, games.scenes)
    pictured = np.isin(games.scenes.image_ids[games.scene], list(photos))
    for featured in featured_rows(rows):
        for pair in pairs({row["questioner"]: row for row in featured}):
            chosen = telling_games(games, [game_successes(run, row) for row in pair], pictured)
            few = take_games(split, chosen)
            venue = venue_of(run, run.setup(pair[0]["recipe"], pair[0]["oracle"]), few)
            sides = [scored_records(run, entry_of(x), venue, x["rounds"], chosen) for x in pair]
            dialogues += [
                {"recorded": recorded, "played": played}
                for recorded, *played in zip(game_records(few.games), *sides, strict=True)
            ]
    return list(_galleries(dialogues, photos))


def galleries(dialogues: Sequence[Row], photo_folder: Path | None) -> list[Gallery]:
    """Of the `dialogues` that `evaluate` gave."""
    scenes = [parse_game(json.dumps(each["recorded"])).scene for each in dialogues]
    return list(_galleries(dialogues, _photos(photo_folder, pack_scenes(scenes)))) if scenes else []


def _photos(folder: Path | None, scenes: Scenes) -> Photos:
    return find_photos(folder, scenes, required=False) if folder else {}


def _galleries(dialogues: Sequence[Row], photos: Photos) -> Iterator[Gallery]:
    def players(dialogue: Row) -> tuple:
        return tuple(entry_of(side["played_by"]) for side in dialogue["played"])

    for members in grouped(dialogues, players).values():
        player = members[0]["played"][0]["played_by"]
        unlike = "; ".join(player.get("departures", ()))
        examples = [
            Example(each["recorded"], each["played"], _thumbnail(each["recorded"], photos))
            for each in members
        ]
        yield Gallery(block_title(player), unlike and f"Unlike the paper: {unlike}.", examples)


def _thumbnail(game: GameJson, photos: Photos) -> bytes | None:
    if not (found := photos.get(game["image"]["id"])):
        return None
    photo = open_photo(*found)
    photo.thumbnail((640, 640))
    jpeg = io.BytesIO()
    photo.save(jpeg, "JPEG", quality=80)
    return jpeg.getvalue()
