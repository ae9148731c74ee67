"""Parsed games, kept under the SHA-256 of the file that they came from."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from gw_jax.data.packed import Games, Split
from gw_jax.data.parser import PARSER_VERSION, read_games
from gw_jax.data.store import load_split, save_split
from gw_jax.errors import InputError
from gw_jax.runtime.paths import cache_folder


def cached_games(path: Path, sha256: str) -> Games:
    """`read_games(path)`. A missing, damaged or unwritable cache only costs time."""
    entry = cache_folder() / "games" / f"{sha256}.v{PARSER_VERSION}.npz"
    with suppress(InputError, OSError):
        return load_split(entry).games
    games = read_games(path)
    with suppress(OSError):
        save_split(entry, Split(games, np.empty((len(games.scenes), 0), np.float32)))
    return games
