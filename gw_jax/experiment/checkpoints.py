"""Nested dicts of arrays on disk, through Orbax, with checksums that reveal any damage.

Arrays go through the host, so a checkpoint belongs to no device count and one process writes it.
"""

import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from gw_jax.data.store import file_sha256

_SUMS = "sha256.json"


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
    """Write a checkpoint, which appears whole or not at all."""
    partial = path.with_name("partial").absolute()
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        _checkpointer().save(partial / "state", {"arrays": jax.tree.map(np.asarray, tree)})
    except ValueError as error:  # how TensorStore reports a full disk
        raise OSError(f"{path}: could not be written: {str(error).split(' [')[0]}") from None
    files = [file for file in partial.rglob("*") if file.is_file()]
    sums = {file.relative_to(partial).as_posix(): file_sha256(file) for file in files}
    (partial / _SUMS).write_text(json.dumps(sums))
    for file in [*files, partial / _SUMS]:  # they must outlive a machine that is pre-empted
        with file.open("rb+") as written:
            os.fsync(written.fileno())
    shutil.rmtree(path, ignore_errors=True)
    partial.rename(path)


def load(path: Path, expected: str | None = None) -> dict[str, Any]:
    """What was saved there, if it is whole and has the `expected` digest."""
    # Orbax misses some damage, and leaves reads running when it meets the rest.
    try:
        sums = json.loads((path / _SUMS).read_bytes())
        whole = all(file_sha256(path / name) == sha256 for name, sha256 in sums.items())
    except (OSError, ValueError, AttributeError):
        whole = False
    if whole:
        saved = _checkpointer().restore(path.absolute() / "state")
        if expected is None or expected == digest(saved["arrays"]):
            return saved["arrays"]
    raise DamagedCheckpoint(path)


def _checkpointer() -> ocp.Checkpointer:
    """One for this process alone. Orbax's v1 `save` waits for all, whatever its options say."""
    process = jax.process_index()
    active = {process} if jax.process_count() > 1 else None
    alone = ocp.options.MultiprocessingOptions(primary_host=process, active_processes=active)
    handler = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)
