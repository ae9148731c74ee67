"""Joining the other processes of a run, and sharing out the GPUs of each node."""

import json
import os
import socket
from importlib.metadata import entry_points
from typing import Any

import jax
from jax._src.distributed import global_state  # its store has no public name; Orbax uses it too

from gw_jax.errors import InputError
from gw_jax.runtime.resources import Gpus, visible_gpus

_SILENCE_SECONDS = 30  # after which a process counts as dead; JAX would wait for 100
_EXCHANGE_MILLISECONDS = 300_000


def launched_on_several_hosts() -> bool:
    """Whether the environment is that of `srun` with several tasks, or of a TPU pod."""
    tasks = int(os.getenv("SLURM_STEP_NUM_TASKS", "1"))
    workers = os.getenv("TPU_WORKER_HOSTNAMES") or os.getenv("TPU_PROCESS_ADDRESSES") or ""
    return tasks > 1 or "," in workers


def join_detected() -> None:
    try:
        _join()
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"found no cluster to join ({error}); give --coordinator") from None


def join_at(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    if coordinator is None or processes is None or process_id not in range(processes):
        raise InputError("give --coordinator, --processes and a --process-id below it, together")
    host, _, port = coordinator.rpartition(":")
    if not (host and port.isdigit()):
        raise InputError(f"--coordinator must be HOST:PORT, not {coordinator!r}")
    if host == socket.gethostname() and socket.gethostbyname(host).startswith("127."):
        raise InputError(f"{host} is a loopback name here; give --coordinator as IP-ADDRESS:PORT")
    _join(
        coordinator_address=coordinator,
        num_processes=processes,
        process_id=process_id,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,  # by default it would listen on every interface
    )


def _join(**where: Any) -> None:
    jax.config.update("jax_enable_preemption_service", False)  # it would swallow SIGTERM
    jax.distributed.initialize(**where, heartbeat_timeout_seconds=_SILENCE_SECONDS)
    # Left alone, JAX gives a Slurm task the GPU with its number, and any other process all.
    seen = _exchanged(visible_gpus())
    if "JAX_LOCAL_DEVICE_IDS" not in os.environ and _uses_gpus():
        own = ",".join(map(str, share_of_gpus(seen, global_state.process_id)))
        if own or seen.count(seen[global_state.process_id]) == 1:
            for platform in "cuda", "rocm":
                jax.config.update(f"jax_{platform}_visible_devices", own or "all")


def _uses_gpus() -> bool:
    if platforms := jax.config.values["jax_platforms"]:
        return platforms != "cpu"
    return bool(entry_points(group="jax_plugins"))


def _exchanged(gpus: Gpus) -> list[Gpus]:
    """What each process sees. No backend may start yet, so it goes through the coordinator."""
    store: Any = global_state.client
    keys = [f"gw_jax/gpus/{number}" for number in range(global_state.num_processes)]
    store.key_value_set(keys[global_state.process_id], json.dumps(gpus))
    return [
        Gpus(*json.loads(store.blocking_key_value_get(key, _EXCHANGE_MILLISECONDS))) for key in keys
    ]


def share_of_gpus(seen: list[Gpus], process: int) -> range:
    """Processes that see the same cards take equal parts of them, in order."""
    own = seen[process]
    sharers, place = seen.count(own), seen[:process].count(own)
    if 0 < own.number < sharers:
        raise InputError(
            f"{sharers} processes share {own.number} GPU(s); start one for each at most, "
            "or set JAX_PLATFORMS=cpu"
        )
    return range(own.number * place // sharers, own.number * (place + 1) // sharers)
