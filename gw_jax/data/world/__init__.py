"""A small generated world, written in the official formats, so that a run needs no download."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Bool, Float, Int

from gw_jax.data.export import write_games
from gw_jax.data.features import write_features
from gw_jax.data.packed import ANSWERS, SPLITS, STATUSES, Scenes
from gw_jax.data.parser import pack_games, pack_scenes
from gw_jax.data.records import GameRecord, ObjectRecord, SceneRecord
from gw_jax.data.world.meanings import FAMILIES, meanings, wordings
from gw_jax.errors import InputError
from gw_jax.runtime.files import atomic

_KINDS = np.array([kind for kinds in FAMILIES.values() for kind in kinds])
_FAMILY = np.array([family for family, kinds in enumerate(FAMILIES.values()) for _ in kinds])
_IMAGE_SIZES = ((640, 480), (640, 427), (480, 640), (500, 375))
_MOST_OBJECTS, _MOST_TURNS, _GAMES_PER_IMAGE = 20, 11, 3
_SLIPS, _SHRUGS, _QUITS = 0.04, 0.015, 0.04  # shares of wrong answers, N/As and games left
_YES, _NO, _NA = range(len(ANSWERS))
_SUCCESS, _FAILURE, _INCOMPLETE = range(len(STATUSES))


def write_world(folder: Path, seed: int = 0, images: int = 3000) -> None:
    """Write the three splits, their features and `detections.json`; the same bytes every time."""
    if images < 10:
        raise InputError(f"a world needs at least 10 images, not {images}")
    rng = np.random.default_rng(seed)
    listed = [_scene(image_id, rng) for image_id in range(1, images + 1)]
    scenes = pack_scenes(listed)
    games, features = list(_games(listed, scenes, rng)), _features(scenes, rng)
    bounds = (0, images * 70 // 100, images * 85 // 100, images)
    for split, start, stop in zip(SPLITS, bounds, bounds[1:], strict=False):
        part = pack_games(games[start * _GAMES_PER_IMAGE : stop * _GAMES_PER_IMAGE])
        write_games(folder / f"guesswhat.{split}.jsonl.gz", part)
        path = folder / f"{split}_features.h5"
        write_features(path, scenes.image_ids[start:stop], features[start:stop], "generated")
    with atomic(folder / "detections.json") as temporary:
        temporary.write_bytes(msgspec.json.encode(_detections(scenes, rng)))


@contextmanager
def temporary_world() -> Iterator[Path]:
    """The folder of the world that a run without data plays."""
    with tempfile.TemporaryDirectory() as folder:
        write_world(Path(folder))
        yield Path(folder)


def _scene(image_id: int, rng: np.random.Generator) -> SceneRecord:
    count = min(2 + rng.geometric(0.195), _MOST_OBJECTS)
    # Drawing from a short cast makes several of a kind common.
    families = rng.integers(len(FAMILIES), size=3)
    cast = rng.choice(_KINDS[np.isin(_FAMILY, families)], size=2 + count // 3)
    width, height = size = _IMAGE_SIZES[rng.integers(len(_IMAGE_SIZES))]
    sides = np.exp(rng.normal(-1.8, 0.5, (count, 1)) + rng.normal(0, 0.3, (count, 2)))
    sides = sides.clip(0.03, 0.9)
    boxes = (np.hstack([rng.random((count, 2)) * (1 - sides), sides]) * (*size, *size)).round(1)
    objects = [
        ObjectRecord(image_id * 100 + index, kind, tuple(box))
        for index, (kind, box) in enumerate(
            zip(rng.choice(cast, count).tolist(), boxes.tolist(), strict=True)
        )
    ]
    return SceneRecord(image_id, float(width), float(height), f"{image_id:06d}.jpg", tuple(objects))


def _games(
    listed: list[SceneRecord], scenes: Scenes, rng: np.random.Generator
) -> Iterator[GameRecord]:
    plain, joined = meanings(scenes, rng)
    truth = np.stack([meaning.holds for meaning in plain + joined])
    texts = [wordings(meaning) for meaning in plain + joined]
    popularity = np.r_[np.full(len(plain), 5.0), np.ones(len(joined))]
    scene = np.repeat(np.arange(len(scenes)), _GAMES_PER_IMAGE)
    target = rng.integers(scenes.counts[scene])
    left = rng.random(len(scene)) < _QUITS
    lengths = rng.integers(np.where(left, 0, 6), np.where(left, 2, _MOST_TURNS), endpoint=True)
    asked, answers, guess = _play(scenes, scene, target, lengths, truth, popularity, rng)
    status = np.where(left, _INCOMPLETE, np.where(guess == target, _SUCCESS, _FAILURE))
    wording = rng.choice(3, asked.shape, p=(0.7, 0.2, 0.1))
    for game, turns in enumerate(np.stack([asked, wording, answers], axis=-1).tolist()):
        said = tuple((texts[meaning][way], a) for meaning, way, a in turns[: lengths[game]])
        yield GameRecord(game + 1, listed[scene[game]], int(target[game]), int(status[game]), said)


def _play(
    scenes: Scenes,
    scene: Int[np.ndarray, " games"],
    target: Int[np.ndarray, " games"],
    lengths: Int[np.ndarray, " games"],
    truth: Bool[np.ndarray, "meanings objects"],
    popularity: Float[np.ndarray, " meanings"],
    rng: np.random.Generator,
) -> tuple[
    Int[np.ndarray, "games turns"], Int[np.ndarray, "games turns"], Int[np.ndarray, " games"]
]:
    """Players think of two questions and ask the one that better halves their suspects."""
    games, slots, counts = np.arange(len(scene)), np.arange(_MOST_OBJECTS)[None], scenes.counts
    present = slots < counts[scene, None]
    rows = np.where(present, scenes.offsets[scene, None] + slots, 0)
    doubts = np.where(present, 0, _MOST_TURNS + 1)  # answers that each object contradicts
    asked, answers = np.empty((2, len(scene), _MOST_TURNS), np.int64)
    for turn in range(_MOST_TURNS):
        suspects = doubts == doubts.min(axis=1, keepdims=True)
        ideas = rng.choice(len(truth), (2, len(scene)), p=popularity / popularity.sum())
        holds = truth[ideas[..., None], rows]
        pick = np.abs(2 * (holds & suspects).sum(axis=2) - suspects.sum(axis=1)).argmin(axis=0)
        yes = holds[pick, games, target] ^ (rng.random(len(scene)) < _SLIPS)
        shrug = rng.random(len(scene)) < _SHRUGS
        asked[:, turn] = ideas[pick, games]
        answers[:, turn] = np.where(shrug, _NA, np.where(yes, _YES, _NO))
        doubts += (holds[pick, games] != yes[:, None]) & (~shrug & (turn < lengths))[:, None]
    return asked, answers, (doubts + rng.random(doubts.shape)).argmin(axis=1)


def _features(scenes: Scenes, rng: np.random.Generator) -> Float[np.ndarray, "scenes 1000"]:
    """A noisy random projection of which kinds are present, and where each family is."""
    centres = (scenes.boxes[:, :2] + scenes.boxes[:, 2:] / 2) / scenes.image_sizes[scenes.owners]
    column, row = (3 * centres).astype(int).T
    kind = (scenes.categories[:, None] == _KINDS[None]).argmax(axis=1)
    counts = np.zeros((len(scenes), len(_KINDS) + 9 * len(FAMILIES)))
    np.add.at(counts, (scenes.owners, kind), 1)
    np.add.at(counts, (scenes.owners, len(_KINDS) + 9 * _FAMILY[kind] + 3 * row + column), 1)
    # Whole numbers keep the product exact, in whatever order a BLAS adds them up.
    seen = 4 * counts + rng.integers(-1, 2, counts.shape)
    signal = seen @ rng.integers(-2, 3, (counts.shape[1], 1000)).astype(np.float64) / 16
    return (signal + rng.standard_normal(signal.shape, np.float32)).astype(np.float32)


def _detections(scenes: Scenes, rng: np.random.Generator) -> list[dict[str, object]]:
    """A detector that misses some objects, shifts every box and mislabels when unsure."""
    count = len(scenes.boxes)
    boxes = scenes.boxes + rng.normal(0, 0.05, (count, 4)) * np.tile(scenes.boxes[:, 2:], (1, 2))
    scores = rng.beta(4, 1.5, count)
    mislabelled = rng.random(count) < (1 - scores) / 3
    columns = {
        "image_id": scenes.image_ids[scenes.owners],
        "category_id": np.where(mislabelled, rng.choice(_KINDS, count), scenes.categories),
        "bbox": boxes.round(1),
        "score": scores.round(3),
    }
    found = rng.random(count) < 0.85
    rows = zip(*(column[found].tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
