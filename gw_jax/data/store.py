"""Packed arrays on disk."""

import hashlib
import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gw_jax.data.packed import Games, Scenes, Split
from gw_jax.errors import InputError
from gw_jax.runtime.files import atomic

FORMAT_VERSION = 1
_SCENE_ARRAYS = ("image_ids", "image_sizes", "offsets", "object_ids", "categories", "boxes")
_GAME_ARRAYS = ("ids", "scene", "target", "status", "offsets", "questions", "answers")
# What zipfile and NumPy raise, depending on which bytes are wrong.
_DAMAGE = (zipfile.BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError)


def content_digest(games: Games) -> str:
    """A SHA-256 of what was parsed, whatever the layout, compression or spelling of the file."""
    digest = hashlib.sha256()
    for name, array in _arrays(games).items():
        digest.update(f"{name}{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def save_split(path: Path, split: Split) -> None:
    """Write one `.npz` file, atomically."""
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez(file, version=FORMAT_VERSION, features=split.features, **_arrays(split.games))


def load_split(path: Path) -> Split:
    """Read what `save_split` wrote."""
    with path.open("rb") as file:
        try:
            # Whole members are read, so the archive's checksums cover every byte.
            with zipfile.ZipFile(file) as archive:
                arrays = {
                    Path(name).stem: np.load(io.BytesIO(archive.read(name)))
                    for name in archive.namelist()
                }
            if (version := int(arrays["version"])) != FORMAT_VERSION:
                raise ValueError(f"format {version}, where this version reads {FORMAT_VERSION}")
            return Split(_games(arrays), arrays["features"])
        except _DAMAGE as error:
            raise InputError(f"{path}: not a readable saved split ({error})") from None


def _arrays(games: Games) -> dict[str, Any]:
    # As JSON, strings need no pickle and are not padded to the longest.
    strings = json.dumps([games.scenes.file_names, games.texts]).encode()
    return {
        **{f"scenes_{name}": getattr(games.scenes, name) for name in _SCENE_ARRAYS},
        **{name: getattr(games, name) for name in _GAME_ARRAYS},
        "strings": np.frombuffer(strings, np.uint8),
    }


def _games(arrays: dict[str, np.ndarray]) -> Games:
    file_names, texts = json.loads(arrays["strings"].tobytes())
    scenes = Scenes(
        file_names=tuple(file_names), **{name: arrays[f"scenes_{name}"] for name in _SCENE_ARRAYS}
    )
    return Games(scenes=scenes, texts=tuple(texts), **{name: arrays[name] for name in _GAME_ARRAYS})
