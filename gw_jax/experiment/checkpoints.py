"""Nested dicts of arrays on disk, through Orbax, with a digest that reveals any damage.

Arrays go through the host, so a checkpoint belongs to no device count and one process writes it.
"""

import hashlib
import os
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
from orbax.checkpoint import v1 as ocp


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
    arrays = jax.tree.map(np.asarray, tree)
    for leftover in path.parent.glob(f"{path.name}*"):
        shutil.rmtree(leftover)
    try:
        with _this_process_alone():
            ocp.save(path.absolute(), {"arrays": arrays, "sha256": digest(arrays)})
    except ValueError as error:  # how TensorStore reports a full disk
        raise OSError(f"{path}: could not be written: {str(error).split(' [')[0]}") from None
    for file in filter(
        Path.is_file, path.rglob("*")
    ):  # it must outlive a machine that is pre-empted
        with file.open("rb+") as written:
            os.fsync(written.fileno())


def load(path: Path, expected: str | None = None) -> dict[str, Any]:
    """What was saved there, if it is whole and has the `expected` digest."""
    try:
        with _this_process_alone():
            saved: Any = ocp.load(path.absolute())
        if digest(saved["arrays"]) == (expected or saved["sha256"]):
            return saved["arrays"]
    except Exception as error:  # damage surfaces as almost any type
        raise DamagedCheckpoint(path) from error
    raise DamagedCheckpoint(path)


def _this_process_alone() -> Any:
    context, process = ocp.Context(), jax.process_index()
    if jax.process_count() > 1:
        context.multiprocessing.primary_host = process
        context.multiprocessing.active_processes = {process}
    return context
