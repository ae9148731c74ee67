"""The checkpoints that a stage leaves as it trains."""

import shutil
import time
from pathlib import Path

import jax
import numpy as np

from gw_jax.runtime import checkpoints
from gw_jax.runtime.checkpoints import DamagedCheckpoint
from gw_jax.runtime.hosts import is_writer
from gw_jax.runtime.progress import Log, say
from gw_jax.runtime.signals import Signals
from gw_jax.training.loop import TrainState

_STEPS = "step-" + "[0-9]" * 9


class StageMonitor:
    """Resumes a stage's training, logs it, and saves it by time or when asked to stop.

    If the stage trains several times, each training's steps are numbered after the last one's.
    """

    def __init__(self, folder: Path, log: Log, signals: Signals, seconds: float) -> None:
        self.folder, self.log, self.signals, self.seconds = folder, log, signals, seconds
        self.saved_at, self.first, self.last = time.monotonic(), 0, 0

    def begin(self, state: TrainState, steps: int) -> TrainState:
        self.first, self.last, self.signals.waiting = self.last, self.last + steps, True
        for path in self._saved():
            try:
                leaves = checkpoints.load(path)
            except DamagedCheckpoint:
                say(f"{path} is damaged; going back to the checkpoint before it, or to the start")
                continue
            if list(map(np.shape, jax.tree.leaves(leaves))) != list(
                map(np.shape, jax.tree.leaves(state))
            ):
                say(f"{path} holds other weights than these; going back to the start")
                break
            say(f"{self.folder.name}: resuming from {path.name}")
            return jax.tree.unflatten(jax.tree.structure(state), jax.tree.leaves(leaves))
        return state

    def record(self, step: int, metrics: dict[str, float]) -> None:
        self.log.record(self.first + step, self.last, metrics)

    def pause(self, step: int, state: TrainState) -> None:
        stopping = self.signals.agreed()
        if is_writer() and (stopping or self._due()):
            path = self._path(self.first + step)
            checkpoints.save(path, {f"{i:04}": x for i, x in enumerate(jax.tree.leaves(state))})
            kept = [saved for saved in self._saved() if saved <= path][:2]
            for old in set(self._begun()) - set(kept):
                shutil.rmtree(old)
            self.saved_at = time.monotonic()
        if stopping:
            raise self.signals.stop()

    def _due(self) -> bool:
        return time.monotonic() - self.saved_at >= self.seconds

    def _path(self, step: int) -> Path:
        return self.folder / f"step-{step:09}"

    def _begun(self) -> list[Path]:
        """The checkpoints of the training at hand."""
        after, last = self._path(self.first), self._path(self.last)
        return [path for path in self.folder.glob(_STEPS) if after < path <= last]

    def _saved(self) -> list[Path]:
        """Newest first."""
        return sorted(filter(checkpoints.is_finished, self._begun()), reverse=True)
