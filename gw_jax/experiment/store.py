"""The finished stages in a run's folder."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from gw_jax.errors import InputError
from gw_jax.experiment.manifest import Manifest, Origin
from gw_jax.experiment.migrations import upgraded_arrays
from gw_jax.runtime import checkpoints
from gw_jax.runtime.checkpoints import DamagedCheckpoint
from gw_jax.runtime.hosts import is_writer, on_any_host
from gw_jax.runtime.progress import forget_metrics, say
from gw_jax.settings.config import Config
from gw_jax.stages.keys import Arrays, StageKey


class RunStore:
    """A `Store` on disk. Every process keeps it alike, and the first one writes."""

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self._loaded: dict[str, Arrays] = {}

    @property
    def config(self) -> Config:
        return self.manifest.config

    def path(self, name: str) -> Path:
        return self.folder / "checkpoints" / name

    def has(self, key: StageKey) -> bool:
        return key.name in self.manifest.stages

    def read[T](self, key: StageKey[T]) -> T:
        return key.form.unpack(self.arrays(key.name))

    def arrays(self, name: str) -> Arrays:
        if name not in self.manifest.stages:
            raise InputError(
                f"{self.folder}: has no stage {name!r}: the run is unfinished, or does not train it"
            )
        if name not in self._loaded:
            try:
                arrays = checkpoints.load(self.path(name) / "final", self.manifest.stages[name])
            except DamagedCheckpoint as damage:
                raise InputError(f"{damage} is damaged; `reproduce` rebuilds it") from None
            self._loaded[name] = upgraded_arrays(self.folder, name, arrays)
        return self._loaded[name]

    def save(self, name: str, arrays: Arrays) -> None:
        digest = checkpoints.digest(arrays)
        if self.manifest.stages.get(name, digest) != digest:
            say(f"{name} came out differently here, so the stages built on it will be redone")
            self.forget(self.manifest.built_on([name]))
        if is_writer():
            checkpoints.save(self.path(name) / "final", arrays)
        self._loaded[name] = arrays
        self.note(stages=self.manifest.stages | {name: digest})

    def forget(self, names: set[str]) -> None:
        """Delete those stages. The manifest goes last, so a kill leaves them only damaged."""
        if is_writer():
            for outdated in "results.json", "report.html":
                (self.folder / outdated).unlink(missing_ok=True)
            forget_metrics(self.folder, names)
            for folder in (self.folder / "checkpoints").glob("*"):
                if folder.name in names:
                    shutil.rmtree(folder)
        on_any_host(False)  # no other process may resume from what is being deleted
        origins = {
            name: Origin(origin.kept_under or origin.code, origin.needs)
            if name in names
            else origin
            for name, origin in self.manifest.origins.items()
        }
        stages = {name: each for name, each in self.manifest.stages.items() if name not in names}
        self.note(stages=stages, origins=origins)

    def note(self, **changes: Any) -> None:
        self.manifest = replace(self.manifest, **changes)
        self.manifest.write(self.folder)
