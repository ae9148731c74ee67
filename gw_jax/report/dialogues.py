"""The paper's Table 2: two questioners side by side on the same games, won and lost."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from gw_jax.agents import BUILT_IN
from gw_jax.data.export import game_records
from gw_jax.data.packed import Split
from gw_jax.data.subset import take_games
from gw_jax.experiment.run import Run
from gw_jax.report.charts import entry_of, featured_rows, game_successes
from gw_jax.report.played import GameJson, played_records
from gw_jax.report.table import Row, block_title, caveat_of
from gw_jax.vision.photos import Photo, find_photos, open_photo

_READABLE = 6  # objects: enough to need a dialogue, few enough to tell apart in a thumbnail


class Example(NamedTuple):
    recorded: GameJson
    played: list[GameJson]
    photo: bytes | None


class Gallery(NamedTuple):
    title: str
    caveat: str
    examples: list[Example]


def galleries(
    run: Run, rows: Sequence[Row], split: Split, photo_folder: Path | None
) -> Iterator[Gallery]:
    """For each pair of questioners, a game for each way that the two can win and lose."""
    games, scenes = split.games, split.games.scenes
    found = find_photos(photo_folder, scenes, required=False) if photo_folder else {}
    photos = {
        s: found[image] for s, image in enumerate(scenes.image_ids.tolist()) if image in found
    }
    pictured = np.isin(games.scene, list(photos))
    order = np.lexsort((abs(scenes.counts[games.scene] - _READABLE), ~pictured))
    for rivals in (pair for featured in featured_rows(rows) for pair in _pairs(featured)):
        successes = np.stack([game_successes(run, row)[order] for row in rivals], axis=1)
        chosen = order[_first_of_each_outcome(successes)].tolist()
        few = take_games(split, chosen)
        tables = run.tables(rivals[0]["recipe"], few, rivals[0]["oracle"])
        played = [
            played_records(run, entry_of(r), tables, few.games, r["rounds"], chosen) for r in rivals
        ]
        shown = [photos.get(scene) for scene in games.scene[chosen].tolist()]
        examples = [
            Example(recorded, sides, _thumbnail(photo) if photo else None)
            for photo, recorded, *sides in zip(shown, game_records(few.games), *played, strict=True)
        ]
        yield Gallery(block_title(rivals[0]), caveat_of(rivals), examples)


def _pairs(rows: Sequence[Row]) -> Iterator[list[Row]]:
    """The first two of our agents, and then the first beside each of the user's."""
    named = {row["questioner"]: row for row in rows}
    ours = [named[n] for n, agent in BUILT_IN.items() if n in named and not agent.needs_detections]
    if ours:
        yield ours[:2]
    yield from ([*ours[:1], row] for name, row in named.items() if name not in BUILT_IN)


def _first_of_each_outcome(successes: Float[np.ndarray, "games questioners"]) -> np.ndarray:
    """Games in which the questioners differ come first. A tie is shown only for want of others."""
    clear = np.isin(successes, (0, 1)).all(axis=1)
    candidates = np.argsort(~clear, kind="stable")
    outcomes, first = np.unique(successes[candidates] == 1, axis=0, return_index=True)
    alike = outcomes.all(axis=1) | ~outcomes.any(axis=1)
    return candidates[first[np.lexsort((-outcomes.sum(axis=1), alike))]]


def _thumbnail(found: Photo) -> bytes:
    photo = open_photo(*found)
    photo.thumbnail((640, 640))
    jpeg = io.BytesIO()
    photo.save(jpeg, "JPEG", quality=80)
    return jpeg.getvalue()
