"""Timing a job, and the points that a sweep visits."""

import gc
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import cpuinfo
import jax
import psutil

from gw_jax.bench.tasks import Task
from gw_jax.bench.workload import Workload
from gw_jax.runtime.hosts import on_any_host
from gw_jax.runtime.tuning import on_cpu

SWEEP = {"games": (1, 64, 4096, 65_536), "questions": (600, 2000), "objects": (3, 20, 100)}
_TOLERANCE = 1e-4


def points(task: Task, base: Workload, sweep: bool) -> Iterator[Workload]:
    """The base workload, then with `sweep` each axis that the task has, varied on its own."""
    yield base
    for axis in task.axes if sweep else ():
        yield from (replace(base, **{axis: value}) for value in SWEEP[axis])  # type: ignore[arg-type]


def processor() -> str:
    """The name of the card, or else of the CPU."""
    if not on_cpu():
        return jax.devices()[0].device_kind
    facts = cpuinfo.get_cpu_info()
    return facts.get("brand_raw") or facts["arch_string_raw"]


def seconds(run: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(run())
    return time.perf_counter() - start


def repeated(timed: Callable[[], float], budget: float = 1.5) -> list[float]:
    """At least three times, and more while they fit in `budget` seconds."""
    times: list[float] = []
    while on_any_host(len(times) < 3 or (sum(times) < budget and len(times) < 50)):
        times.append(timed())
    return times


def measure(name: str, task: Task, work: Workload) -> dict[str, Any]:
    """One row of the benchmark."""
    gc.collect()
    job = task.build(work)
    jax.clear_caches()  # so that the first run pays for all that it compiles
    with _peak_bytes() as peak:
        start = time.perf_counter()
        result = jax.block_until_ready(job.run())
        first = time.perf_counter() - start
    error = job.error and job.error(result)
    del result
    if error is not None and not error <= _TOLERANCE:
        raise ArithmeticError(f"{name} is {error} away from the float64 reference")
    times = repeated(lambda: seconds(job.run))
    median = statistics.median(times)
    return {
        "task": name,
        "games": work.games,
        "questions": work.questions,
        "objects": round(float(work.counts.mean()), 1),
        "rounds": job.rounds,
        "scenes": len(work.counts),
        "unit": task.unit,
        "per_second": job.amount / median,
        "spread": [job.amount / max(times), job.amount / min(times)],
        "updates": job.updates,
        "runs": len(times),
        "seconds": median,
        "compile_seconds": max(0.0, first - median),
        "peak_bytes": peak[0],
        "float64_error": error,
    }


@contextmanager
def _peak_bytes() -> Iterator[list[int]]:
    """Samples the memory in use on the first accelerator, or else by this process."""
    device, process, peak, done = jax.local_devices()[0], psutil.Process(), [0], threading.Event()

    def watch() -> None:
        while not peak[0] or not done.wait(0.002):
            stats = device.memory_stats()
            peak[0] = max(peak[0], 1, stats["bytes_in_use"] if stats else process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()
