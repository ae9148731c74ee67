"""Process-wide choices. Importing gw_jax makes none of them; `configure` does."""

import json
import os
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from gw_jax.errors import InputError
from gw_jax.runtime.cluster import join_at, join_detected, launched_on_several_hosts
from gw_jax.runtime.devices import AXIS, everywhere, mesh
from gw_jax.runtime.files import atomic
from gw_jax.runtime.paths import cache_folder
from gw_jax.runtime.resources import cores, host_bytes

_ALWAYS_HELD = 2.0**31  # bytes; the table for 200 questions has 1.2 GB
_MAX_CPU_DEVICES = 16  # each holds its own copy of the weights and the optimiser's state


def configure(
    cpu_devices: int | None = None,
    coordinator: str | None = None,
    processes: int | None = None,
    process_id: int | None = None,
    detect_cluster: bool = False,
) -> None:
    """Set JAX up as the command does. Call it before anything else uses JAX.

    It makes a CPU device of each core, keeps compiled code on disk, and joins the other hosts of
    a multi-task Slurm step, of a TPU pod, or at `coordinator`. Alone, it opens no port.
    """
    if cpu_devices is not None and cpu_devices < 1:
        raise InputError(f"--cpu-devices must be positive, not {cpu_devices}")
    preset = jax.config.values["jax_num_cpu_devices"] > 0 or "device_count" in os.getenv(
        "XLA_FLAGS", ""
    )
    if cpu_devices or not preset:
        jax.config.update("jax_num_cpu_devices", cpu_devices or min(cores(), _MAX_CPU_DEVICES))
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with suppress(OSError):  # an unwritable cache only costs time
            folder = cache_folder() / "compiled"
            folder.mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    if processes == 1:
        return
    if (coordinator, processes, process_id) != (None, None, None):
        join_at(coordinator, processes, process_id)
    elif detect_cluster or launched_on_several_hosts():
        join_detected()


def is_writer() -> bool:
    """Only one process writes files and prints."""
    return jax.process_index() == 0


def write_text(path: Path, text: str) -> None:
    if is_writer():
        with atomic(path) as temporary:
            temporary.write_text(text, "utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def on_any_host(flag: bool) -> bool:
    """Whether any process raises the flag. Every process must ask at the same point."""
    return bool(most_on_any_host(float(flag)))


def most_on_any_host(value: float) -> float:
    """The largest of the processes' values."""
    return value if jax.process_count() == 1 else float(_from_every_device(np.float32(value)).max())


def device_bytes() -> int:
    """The memory of one accelerator, or of the host."""
    stats = jax.local_devices()[0].memory_stats()
    return int(stats["bytes_limit"]) if stats else host_bytes()


@cache  # so that only its first call needs every host
def table_room() -> float:
    """The bytes of the largest table that is held. Rows of a larger one are computed as needed."""
    return max(_ALWAYS_HELD, -most_on_any_host(-device_bytes() / 8))


def same_on_all_hosts(text: str) -> bool:
    checksum = np.uint32(zlib.crc32(text.encode(errors="replace")))
    return jax.process_count() == 1 or bool(np.all(_from_every_device(checksum) == checksum))


def _from_every_device(value: np.generic) -> np.ndarray:
    """JAX's `process_allgather` needs every host to have as many devices."""
    apart = NamedSharding(mesh(), PartitionSpec(AXIS))
    values = jax.make_array_from_callback((mesh().size,), apart, lambda _: np.array([value]))
    return np.asarray(jax.jit(jnp.copy, out_shardings=everywhere())(values))
