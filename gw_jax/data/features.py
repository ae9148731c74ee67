"""Image features in the HDF5 layout of the reference extractor: `features` and `idx2img`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from jaxtyping import Float, Int

from gw_jax.errors import InputError
from gw_jax.runtime.allocation import aligned
from gw_jax.runtime.files import atomic

REFERENCE = "reference"


def read_features(
    path: Path, image_ids: Int[np.ndarray, " images"]
) -> Float[np.ndarray, "images features"]:
    """A float32 row for each image, in the order asked for, whatever the order in the file."""
    with _opened(path) as store:
        for name in ("features", "idx2img"):
            if not isinstance(store.get(name), h5py.Dataset):
                raise ValueError(f"no dataset `{name}`")
        features, ids = store["features"], store["idx2img"]
        if features.ndim != 2 or not features.size or ids.shape != features.shape[:1]:
            raise ValueError(
                f"`features` has shape {features.shape} and `idx2img` {ids.shape}; "
                "expected (images, columns) and (images,)"
            )
        return aligned(
            _in_order(features.astype(np.float32)[:], ids[:].astype(np.int64), image_ids)
        )


def feature_kind(path: Path) -> str:
    """What made the features. A file that does not say is taken as the reference extractor's."""
    with _opened(path) as store:
        return str(store.attrs.get("kind", REFERENCE))


def write_features(
    path: Path,
    image_ids: Int[np.ndarray, " images"],
    features: Float[np.ndarray, "images features"],
    kind: str,
) -> None:
    """Write a features file atomically. The same arguments give the same bytes."""
    content = io.BytesIO()  # on a full disk, HDF5 fails while closing, and names no cause
    with h5py.File(content, "w") as store:
        store.create_dataset("features", data=features, dtype=np.float32, track_times=False)
        store.create_dataset("idx2img", data=image_ids, dtype=np.int64, track_times=False)
        store.attrs["kind"] = kind
    with atomic(path) as temporary:
        temporary.write_bytes(content.getbuffer())


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    if not path.is_file():
        raise InputError(f"{path}: no such features file")
    try:
        with h5py.File(path, "r") as store:
            yield store
    except (OSError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a readable HDF5 features file ({error})") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _in_order(
    features: Float[np.ndarray, "rows features"],
    ids: Int[np.ndarray, " rows"],
    wanted: Int[np.ndarray, " images"],
) -> Float[np.ndarray, "images features"]:
    rows: dict[int, int] = {}
    for row, image in enumerate(ids.tolist()):
        first = rows.setdefault(image, row)
        # An extractor that walks over games writes an image once for each of them.
        if first != row and not np.allclose(features[first], features[row], 1e-3, 1e-3, True):
            raise ValueError(f"rows {first} and {row} give image {image} different features")
    if missing := sorted(set(wanted.tolist()) - rows.keys()):
        raise ValueError(f"features are missing for image {missing[0]} ({len(missing)} in all)")
    order = [rows[image] for image in wanted.tolist()]
    ordered = features[order]
    if not (finite := np.isfinite(ordered).all(axis=1)).all():
        bad = finite.argmin()
        raise ValueError(f"row {order[bad]}: the features of image {wanted[bad]} are not finite")
    return ordered
