"""The flags about the machine, which change no result beyond rounding."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Machine:
    cpu_devices: int | None = None
    """CPU devices to split games over. Default: one a core, up to 16."""
    detect_cluster: bool = False
    """Have JAX look for a cluster even if the environment shows no Slurm step or TPU pod."""
    coordinator: str | None = None
    """HOST:PORT of process 0, to join several hosts outside Slurm and TPU pods."""
    processes: int | None = None
    """How many processes join. 1 keeps the tasks of a Slurm step apart."""
    process_id: int | None = None
    """Which of them this is, from 0."""
    tuning: Literal["cpu", "accelerator"] | None = None
    """Use this backend's chunks and forms, as to rehearse a GPU's run. Default: the device's."""
    profile: Path | None = None
    """Write a JAX trace to this folder, for Perfetto or TensorBoard."""

    @contextmanager
    def ready(self) -> Iterator[None]:
        import jax

        from gw_jax.runtime.hosts import configure, is_writer
        from gw_jax.runtime.tuning import TUNINGS, tuned

        configure(
            self.cpu_devices, self.coordinator, self.processes, self.process_id, self.detect_cluster
        )
        with ExitStack() as stack:
            if self.tuning:
                stack.enter_context(tuned(TUNINGS[self.tuning]))
            if not is_writer():
                stack.enter_context(redirect_stdout(io.StringIO()))
            elif self.profile:
                options = jax.profiler.ProfileOptions()
                options.python_tracer_level = 0  # tracing Python's calls would swamp the devices'
                stack.enter_context(jax.profiler.trace(self.profile, profiler_options=options))
            yield
