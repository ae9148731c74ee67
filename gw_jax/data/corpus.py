"""A data folder as three checked splits."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from gw_jax.data.cache import cached_games
from gw_jax.data.features import feature_kind, read_features
from gw_jax.data.packed import SPLITS, Corpus, Games, Scenes, Split
from gw_jax.data.parser import numbered_games
from gw_jax.errors import InputError
from gw_jax.runtime.files import file_sha256

_SPELLINGS = {"train": ("train",), "valid": ("valid", "val", "validation"), "test": ("test",)}


def load_corpus(folder: Path, image_features: bool = True) -> Corpus:
    """Read `guesswhat.SPLIT.jsonl[.gz]` and, with `image_features`, `SPLIT_features.h5`."""
    game_files = [games_file(folder, split) for split in SPLITS]
    feature_files = [_required_features(folder, split) for split in SPLITS if image_features]
    files = game_files + feature_files
    with ThreadPoolExecutor() as pool:
        sha256 = dict(zip([path.name for path in files], pool.map(file_sha256, files), strict=True))
    games = [cached_games(path, sha256[path.name]) for path in game_files]
    for earlier, later in (0, 1), (0, 2), (1, 2):
        _check_unseen(games[later], game_files[later], games[earlier], game_files[earlier])
    if image_features:
        features = [
            read_features(path, part.scenes.image_ids)
            for path, part in zip(feature_files, games, strict=True)
        ]
        _check_same_kind(feature_files, features)
    else:
        features = [np.empty((len(part.scenes), 0), np.float32) for part in games]
    train, valid, test = map(Split, games, features)
    return Corpus(train, valid, test, sha256)


def load_train(folder: Path, sha256: Sequence[str]) -> Split:
    """The training split, if its files still have the hashes that a `Corpus` gave, in order."""
    files, wanted = [games_file(folder, "train")], sha256[:: len(SPLITS)]
    files += [_required_features(folder, "train") for _ in wanted[1:]]
    for path, digest in zip(files, wanted, strict=True):
        if file_sha256(path) != digest:
            raise InputError(f"{path}: not the file that the run was made from")
    games = cached_games(files[0], wanted[0])
    if len(files) == 1:
        return Split(games, np.empty((len(games.scenes), 0), np.float32))
    return Split(games, read_features(files[1], games.scenes.image_ids))


def scenes_by_features_file(folder: Path) -> dict[Path, Scenes]:
    """For each split that the folder has, its features file and the scenes that it must cover."""
    scenes = {
        features_file(folder, split): cached_games(path, file_sha256(path)).scenes
        for split in SPLITS
        if (path := find_games_file(folder, split))
    }
    if not scenes:
        raise InputError(f"{folder}: found no games file, such as guesswhat.train.jsonl.gz")
    return scenes


def games_file(folder: Path, split: str) -> Path:
    """The split's games file, under any of its accepted names."""
    if path := find_games_file(folder, split):
        return path
    raise InputError(
        f"{folder}: the {split} split is missing: found no guesswhat.{split}.jsonl.gz or .jsonl. "
        "`gw-jax download` fetches the official files"
    )


def find_games_file(folder: Path, split: str) -> Path | None:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    for release in "", ".new":  # some copies are named so; a plain name wins
        stems = [f"guesswhat.{name}{release}.jsonl" for name in _SPELLINGS[split]]
        if path := _only(folder, [stem + end for stem in stems for end in (".gz", "")]):
            return path
    return None


def features_file(folder: Path, split: str) -> Path:
    """The split's features file under any of its accepted names, or else where it belongs."""
    names = [f"{name}_features.h5" for name in _SPELLINGS[split]]
    return _only(folder, names) or folder / names[0]


def _only(folder: Path, names: list[str]) -> Path | None:
    found = [name for name in names if (folder / name).is_file()]
    if len(found) > 1:
        raise InputError(f"{folder}: both {found[0]} and {found[1]} are there; keep only one")
    return folder / found[0] if found else None


def _required_features(folder: Path, split: str) -> Path:
    path = features_file(folder, split)
    if not path.is_file():
        raise InputError(
            f"{path}: the image features are missing. Make them with `gw-jax features`, "
            "or do without them by passing --no-image-features"
        )
    return path


def _check_unseen(held_out: Games, path: Path, train: Games, train_path: Path) -> None:
    if shared := set(np.intersect1d(held_out.scenes.image_ids, train.scenes.image_ids).tolist()):
        line, game = next(pair for pair in numbered_games(path) if pair[1].scene.image_id in shared)
        raise InputError(
            f"{path}, line {line}: image {game.scene.image_id} is also in {train_path.name} "
            f"({len(shared)} shared in all); an image must be in one split only"
        )


def _check_same_kind(paths: list[Path], features: list[np.ndarray]) -> None:
    kinds = [
        f"{rows.shape[1]} columns of kind {feature_kind(path)!r}"
        for path, rows in zip(paths, features, strict=True)
    ]
    for path, kind in zip(paths, kinds, strict=True):
        if kind != kinds[0]:
            raise InputError(
                f"{path} has {kind}, but {paths[0].name} has {kinds[0]}; "
                "make all three with one extractor"
            )
