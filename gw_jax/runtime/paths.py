"""Paths as users give them."""

import os
import re
from pathlib import Path

import platformdirs

from gw_jax.errors import InputError

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/+(.*)", re.DOTALL)  # `Path` drops a second slash


def local_path(given: str | Path) -> Path:
    """With `~` expanded. A URL is refused: `Path` would make a local folder of `gs://bucket`."""
    if url := _URL.fullmatch(str(given)):
        raise InputError(
            f"{url[1]}://{url[2]}: only local paths can be used; mount a bucket, or copy its files"
        )
    return Path(os.path.expanduser(given))  # noqa: PTH111  # `Path`'s raises for `~draft`


def cache_folder() -> Path:
    """`$GW_JAX_CACHE`, or the user's cache folder. Anything in it may be deleted."""
    return local_path(os.environ.get("GW_JAX_CACHE") or platformdirs.user_cache_path("gw_jax"))
