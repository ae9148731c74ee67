"""Process-wide choices. Importing gw_jax makes none of them; `configure` does."""

import os
import socket
import zlib
from contextlib import suppress

import jax
import numpy as np
import psutil
from jax.experimental import multihost_utils

from gw_jax.data.cache import cache_folder
from gw_jax.errors import InputError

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
        jax.config.update("jax_num_cpu_devices", cpu_devices or min(_cores(), _MAX_CPU_DEVICES))
    if jax.config.values["jax_compilation_cache_dir"] is None:
        with suppress(OSError):  # an unwritable cache only costs time
            folder = cache_folder() / "compiled"
            folder.mkdir(parents=True, exist_ok=True)
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    if processes == 1:
        return
    if (coordinator, processes, process_id) != (None, None, None):
        _join(coordinator, processes, process_id)
    elif detect_cluster or launched_on_several_hosts():
        try:
            jax.distributed.initialize()
        except ValueError as error:
            raise InputError(f"found no cluster to join ({error}); give --coordinator") from None


def _cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def _join(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    if coordinator is None or processes is None or process_id not in range(processes):
        raise InputError("give --coordinator, --processes and a --process-id below it, together")
    host = coordinator.rpartition(":")[0].strip("[]")
    if host == socket.gethostname() and socket.gethostbyname(host).startswith("127."):
        raise InputError(f"{host} is a loopback name here; give --coordinator as IP-ADDRESS:PORT")
    jax.distributed.initialize(
        coordinator,
        processes,
        process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,  # by default it would listen on every interface
    )


def launched_on_several_hosts() -> bool:
    """Whether the environment is that of `srun` with several tasks, or of a TPU pod."""
    tasks = int(os.getenv("SLURM_STEP_NUM_TASKS", "1"))
    workers = os.getenv("TPU_WORKER_HOSTNAMES") or os.getenv("TPU_PROCESS_ADDRESSES") or ""
    return tasks > 1 or "," in workers


def is_writer() -> bool:
    """Only one process writes files and prints."""
    return jax.process_index() == 0


def on_any_host(flag: bool) -> bool:
    """Whether any process raises the flag. Every process must ask at the same point."""
    return bool(most_on_any_host(float(flag)))


def most_on_any_host(value: float) -> float:
    """The largest of the processes' values."""
    if jax.process_count() == 1:
        return value
    return float(multihost_utils.process_allgather(np.float32(value)).max())


def same_on_all_hosts(text: str) -> bool:
    if jax.process_count() == 1:
        return True
    checksums = multihost_utils.process_allgather(np.uint32(zlib.crc32(text.encode())))
    return len(np.unique(checksums)) == 1
