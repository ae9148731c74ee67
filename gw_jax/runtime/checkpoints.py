"""Nested dicts of arrays on disk, through Orbax, with checksums that reveal any damage.

Arrays go through the host, so a checkpoint belongs to no device count and one process writes it.
"""

import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from gw_jax.runtime.files import atomic, file_sha256, sync, writing

_SUMS = "sha256.json"
_INDEX = "manifest.ocdbt"  # of Orbax's arrays


class DamagedCheckpoint(Exception):
    """It cannot be read, or is not what was written."""


def digest(tree: Any) -> str:
    sha256 = hashlib.sha256()
    for path, leaf in jax.tree.leaves_with_path(tree):
        array = np.asarray(leaf)
        sha256.update(f"{jax.tree_util.keystr(path)}{array.dtype}{array.shape}".encode())
        sha256.update(array.tobytes())
    return sha256.hexdigest()


def save(path: Path, tree: dict[str, Any]) -> None:
    """Write a checkpoint. Its checksums come last, once it has been read back, and make it count.

    No folder is renamed, which a mounted bucket may not allow.
    """
    tree = jax.tree.map(np.asarray, tree)
    if path.exists():
        (path / _SUMS).unlink(missing_ok=True)
        shutil.rmtree(path)
    path.mkdir(parents=True)
    for logger in "absl", "asyncio":
        logging.getLogger(logger).addFilter(_is_news)
    try:
        with _plainly_named(path) as alias:
            _checkpointer(ocp.path.atomicity.CommitFileTemporaryPath).save(
                alias / "state", {"arrays": tree}
            )
        if digest(_read(path)) != digest(tree):
            raise ValueError("it reads back differently")
    except (OSError, ValueError) as error:  # the second is how TensorStore reports a full disk
        raise OSError(f"{path}: could not be written: {_cause(error)}") from None
    files = [file for file in (path / "state").rglob("*") if _is_data(file)]
    with writing(path):
        for file in files:
            sync(file)
    sums = {file.relative_to(path).as_posix(): file_sha256(file) for file in files}
    with atomic(path / _SUMS) as temporary:
        temporary.write_text(json.dumps(sums))


def is_finished(path: Path) -> bool:
    return (path / _SUMS).exists()


def load(path: Path, expected: str | None = None) -> dict[str, Any]:
    """What was saved there, if it is whole and has the `expected` digest."""
    if _is_whole(path):  # Orbax misses some damage, and leaves reads running when it meets the rest
        try:
            tree = _read(path)
        except ValueError as error:  # doing the stage again would overwrite sound files
            raise OSError(f"{path}: is whole, but could not be read: {_cause(error)}") from None
        if expected in (None, digest(tree)):
            return tree
    raise DamagedCheckpoint(path)


def _is_whole(path: Path) -> bool:
    try:
        sums = json.loads((path / _SUMS).read_bytes())
        intact = all(file_sha256(path / name) == sha256 for name, sha256 in sums.items())
    except PermissionError:
        raise
    except (OSError, ValueError, AttributeError):
        return False
    return intact and any(name.endswith(_INDEX) for name in sums)


def _cause(error: Exception) -> str:
    """The last clause, without TensorStore's settings and the alias's paths."""
    return getattr(error, "strerror", None) or str(error).split(" [")[0].rpartition(": ")[2]


def _is_news(record: logging.LogRecord) -> bool:
    """Each of Orbax's tasks logs, with a traceback, the failed write that `save` then raises."""
    return "os_error_code" not in f"{record.getMessage()} {record.exc_info}"


def _is_data(file: Path) -> bool:
    return file.is_file() and not file.name.startswith(".")


def _read(path: Path) -> dict[str, Any]:
    with _plainly_named(path) as alias:
        state = alias / "state"
        if not (state / _INDEX).exists():
            state = _merged(state, alias.with_name("merged"))
        return _checkpointer().restore(state)["arrays"]


def _merged(state: Path, view: Path) -> Path:
    """0.1.0, in a path with brackets, left the arrays in the writer's own folder."""
    view.mkdir()
    for entry in *filter(Path.is_file, state.iterdir()), *(state / "ocdbt.process_0").iterdir():
        (view / entry.name).symlink_to(entry)
    return view


@contextmanager
def _plainly_named(folder: Path) -> Iterator[Path]:
    """A link to the folder. Orbax reads `[` in a path as a pattern, and a backslash as a slash."""
    # After a failure, writes that are still under way can refill the scratch folder.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        Path(scratch, "checkpoint").symlink_to(folder.absolute())
        yield Path(scratch, "checkpoint")


def _checkpointer(atomicity: Any = None) -> ocp.Checkpointer:
    """One for this process alone. Orbax's v1 `save` waits for all, whatever its options say."""
    process = jax.process_index()
    active = {process} if jax.process_count() > 1 else None
    alone = ocp.options.MultiprocessingOptions(primary_host=process, active_processes=active)
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone, temporary_path_class=atomicity)
