"""The official games files, fetched by TFDS's download manager and checked by parsing them."""

import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from unittest.mock import patch

import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader

from gw_jax.data.cache import cached_games
from gw_jax.data.corpus import find_games_file
from gw_jax.data.packed import SPLITS
from gw_jax.data.store import atomic, file_sha256
from gw_jax.errors import InputError

RETRIES = 3
TIMEOUT_SECONDS = 60.0


def download_games(
    folder: Path, base_url: str, pins: Mapping[str, str]
) -> Iterator[tuple[Path, str]]:
    """Fetch the splits that `folder` lacks; yield every split's file and its SHA-256.

    `pins` maps a split to the SHA-256 that its file must have. Files already there are checked
    and never replaced.
    """
    if not base_url.startswith(("http://", "https://")):
        raise InputError(f"the base URL {base_url!r} must start with http:// or https://")
    folder.mkdir(parents=True, exist_ok=True)
    for split in SPLITS:
        if path := find_games_file(folder, split):
            yield path, _verified(path, pins.get(split))
        else:
            path = folder / f"guesswhat.{split}.jsonl.gz"
            yield path, _download(f"{base_url.rstrip('/')}/{path.name}", path, pins.get(split))


def _download(url: str, path: Path, pin: str | None) -> str:
    with atomic(path) as temporary:
        try:
            _fetch(url, temporary)
            return _verified(temporary, pin)
        except (tfds.download.DownloadError, OSError, ValueError) as error:
            cause = str(error).replace(str(temporary), "the file sent").rstrip(".")
            raise InputError(
                f"could not download {url}: {cause}. Try a mirror with --base-url, or get "
                f"{path.name} by hand and put it in {path.parent}"
            ) from None


def _fetch(url: str, path: Path) -> None:
    # TFDS has no settings for these: it would retry a dead link for over three minutes in
    # silence, and wait on a stalled one for ever.
    open_url = partial(downloader._open_url, timeout=TIMEOUT_SECONDS)
    with (
        patch.multiple(downloader, MAX_RETRIES=RETRIES, _open_url=open_url),
        tempfile.TemporaryDirectory(dir=path.parent, prefix=".download") as scratch,
    ):
        Path(tfds.download.DownloadManager(download_dir=scratch).download(url)).replace(path)


def _verified(path: Path, pin: str | None) -> str:
    sha256 = file_sha256(path)
    if pin is not None and sha256 != pin.lower():
        raise InputError(f"{path} has the SHA-256 {sha256}, not the pinned {pin!r}")
    # No checksums are published, so only parsing tells games from an error page or a stump.
    cached_games(path, sha256)
    return sha256
