"""What this process may use of its machine: cores, memory and GPUs."""

import os
import shutil
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil


def cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1


def host_bytes(root: Path = Path("/")) -> int:
    """The machine's memory, or less if a container or a job's scheduler limits it."""
    limits = (file.read_text().strip() for file in _limit_files(root) if file.is_file())
    return min([psutil.virtual_memory().total, *(int(text) for text in limits if text.isdigit())])


def _limit_files(root: Path) -> Iterator[Path]:
    """Of this process's control groups, version 1 or 2, and all that they are nested in."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.is_file() else []:
        _, controllers, group = line.split(":", 2)
        for folder in (nested := Path(group.lstrip("/")), *nested.parents):
            if not controllers:
                yield root / "sys/fs/cgroup" / folder / "memory.max"
            elif "memory" in controllers.split(","):
                yield root / "sys/fs/cgroup/memory" / folder / "memory.limit_in_bytes"


class Gpus(NamedTuple):
    """Processes that have equal ones see the same cards."""

    number: int  # 0 if that is unknown
    identity: str


def visible_gpus() -> Gpus:
    """Found without starting CUDA, which would claim them."""
    chosen, cards = os.getenv("CUDA_VISIBLE_DEVICES"), []
    if shutil.which("nvidia-smi"):  # it heeds control groups, but not the variable
        query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        listed = subprocess.run(query, capture_output=True, text=True)
        cards = [] if listed.returncode else listed.stdout.split()
    identity = f"{cards or socket.gethostname()} {chosen}"
    if chosen is None:
        return Gpus(len(cards), identity)
    names = [name for name in chosen.split(",") if name.strip() not in ("", "-1", "NoDevFiles")]
    return Gpus(len(names), identity)
