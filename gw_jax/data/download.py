"""The official games files, fetched and then checked by parsing them."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry
from rich.console import Console
from rich.progress import track

from gw_jax.data.cache import cached_games
from gw_jax.data.corpus import find_games_file
from gw_jax.data.packed import SPLITS
from gw_jax.errors import InputError
from gw_jax.runtime.files import atomic, file_sha256

RETRIES = 3
TIMEOUT_SECONDS = 60.0
_BLOCK = 2**20  # bytes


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
        except (OSError, ValueError) as error:
            cause = str(error).replace(str(temporary), "the file sent").rstrip(".")
            raise InputError(
                f"could not download {url}: {cause}. Try a mirror with --base-url, or get "
                f"{path.name} by hand and put it in {path.parent}"
            ) from None


def _fetch(url: str, path: Path) -> None:
    with requests.Session() as session, path.open("wb") as file:
        retries = Retry(RETRIES, backoff_factor=1, status_forcelist=(429, 500, 502, 503, 504))
        for scheme in "http://", "https://":
            session.mount(scheme, HTTPAdapter(max_retries=retries))
        with session.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            response.raise_for_status()
            total = int(response.headers.get("Content-Length", 0)) / _BLOCK or None
            blocks, console = response.iter_content(_BLOCK), Console(stderr=True)
            file.writelines(track(blocks, "Downloading", total, console=console, transient=True))


def _verified(path: Path, pin: str | None) -> str:
    sha256 = file_sha256(path)
    if pin is not None and sha256 != pin.lower():
        raise InputError(f"{path} has the SHA-256 {sha256}, not the pinned {pin!r}")
    # No checksums are published, so only parsing tells games from an error page or a stump.
    cached_games(path, sha256)
    return sha256
