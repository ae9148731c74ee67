"""VGG16 fc8 features for scenes, from their photos."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
import jax
import numpy as np
from jaxtyping import Float
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress
from safetensors import SafetensorError
from safetensors.numpy import load_file

from gw_jax.data.features import feature_kind, read_features, write_features
from gw_jax.data.packed import Scenes
from gw_jax.errors import InputError
from gw_jax.runtime.files import file_sha256, writing
from gw_jax.runtime.locks import locked
from gw_jax.runtime.terminal import printable
from gw_jax.vision.photos import Photo, find_photos, read_photo
from gw_jax.vision.vgg import CLASSES, from_timm

HUB_MODEL = "timm/vgg16.tv_in1k"
_ROW = np.dtype([("features", "<f4", CLASSES), ("image_id", "<i8")])


class Extractor(NamedTuple):
    kind: str  # names the weights, so that features of different ones are never mixed
    forward: Callable[[np.ndarray], jax.Array]


def hub_weights() -> Path:
    """The weights' file, fetched into the Hugging Face cache on first use (550 MB)."""
    try:
        return Path(huggingface_hub.hf_hub_download(HUB_MODEL, "model.safetensors"))
    except Exception as error:  # the hub lets through those of whichever HTTP library it uses
        raise InputError(
            f"could not fetch {HUB_MODEL} from the Hugging Face hub ({type(error).__name__}); "
            "get its model.safetensors by hand and pass --weights FILE"
        ) from None


def load_extractor(weights: Path) -> Extractor:
    kind = f"vgg16-{file_sha256(weights)[:12]}"
    try:
        model, variables = from_timm(load_file(weights))
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{weights}: not VGG16 weights in the safetensors layout of {HUB_MODEL} ({error!r})"
        ) from None
    return Extractor(kind, partial(jax.jit(model.apply), variables))


def extract_features(
    folder: Path,
    outputs: Mapping[Path, Scenes],
    weights: Path | None,
    batch_size: int,
    overwrite: bool,
) -> Iterator[Path]:
    """Write each features file from the photos under `folder`, and yield it once it is complete.

    Finished files and batches are reused; `overwrite` replaces the files that are there.
    """
    if batch_size < 1:
        raise InputError(f"the batch size must be at least 1, not {batch_size}")
    # Whatever can be refused is refused before hours of work.
    photos = {path: find_photos(folder, scenes) for path, scenes in outputs.items()}
    extractor = load_extractor(weights or hub_weights())
    finished = [path for path in outputs if path.exists() and not overwrite]
    for path in finished:
        _check_reusable(path, outputs[path], extractor.kind)
    for path in outputs:
        if path not in finished:
            _extract(path, photos[path], extractor, batch_size)
        yield path


def batched_features(
    photos: Sequence[Photo], extractor: Extractor, batch_size: int
) -> Iterator[Float[np.ndarray, "batch 1000"]]:
    """Features a batch at a time. Threads decode the next batch while the network runs."""

    def read(start: int) -> Iterator[np.ndarray]:
        return pool.map(lambda photo: read_photo(*photo), photos[start : start + batch_size])

    with ThreadPoolExecutor() as pool:
        upcoming = read(0)
        for start in range(batch_size, len(photos) + batch_size, batch_size):
            pixels = np.stack(list(upcoming))
            upcoming = read(start)
            # Filling up the last batch saves compiling for a second shape.
            full = np.resize(pixels, (batch_size, *pixels.shape[1:]))
            yield np.asarray(extractor.forward(full))[: len(pixels)]


def _check_reusable(path: Path, scenes: Scenes, kind: str) -> None:
    try:
        if (found := feature_kind(path)) != kind:
            raise InputError(f"{path} holds features of the kind {found!r}, not {kind!r}")
        read_features(path, scenes.image_ids)
    except InputError as error:
        raise InputError(f"{error}; pass --overwrite to replace it") from None


def _extract(path: Path, photos: dict[int, Photo], extractor: Extractor, batch_size: int) -> None:
    # Rows go to an append-only journal first: a killed writer can ruin a whole HDF5 file.
    journal = path.with_name(f"{path.name}.{extractor.kind}.partial")
    with locked(path.with_name(f".{path.name}.lock"), path), writing(path):
        with journal.open("ab") as file, Progress(console=Console(stderr=True)) as progress:
            file.truncate(file.tell() - file.tell() % _ROW.itemsize)
            done = set(np.fromfile(journal, _ROW)["image_id"].tolist())
            to_do = [image_id for image_id in photos if image_id not in done]
            task = progress.add_task(escape(printable(path.name)), total=len(to_do))
            ids = iter(to_do)
            for batch in batched_features([photos[i] for i in to_do], extractor, batch_size):
                file.write(np.array(list(zip(batch, ids, strict=False)), _ROW).tobytes())
                file.flush()
                progress.advance(task, len(batch))
        rows = np.fromfile(journal, _ROW)
        write_features(path, rows["image_id"], rows["features"], extractor.kind)
        journal.unlink()
