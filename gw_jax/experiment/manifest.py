"""What a run folder says about itself."""

import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import msgspec

from gw_jax import __version__
from gw_jax.errors import InputError
from gw_jax.experiment.migrations import manifest_from_format_1
from gw_jax.experiment.roster import Card
from gw_jax.runtime.hosts import write_json
from gw_jax.settings.config import Config

FORMAT = 2
_OWN_FILES = (
    "manifest.json", "config.toml", "results.json", "report.html", "metrics.jsonl", ".lock*",
    "vocabulary.txt", "questions/paper.txt", "questions/improved.txt", "games/*.npz",
    "checkpoints", "checkpoints/*", "tensorboard/events.*", "answers/*.sqlite*",
)  # fmt: skip
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")


def environment() -> dict[str, Any]:
    devices, own = jax.devices(), {"python": platform.python_version(), "gw-jax": __version__}
    return {
        "versions": own | {name: version(name) for name in _LIBRARIES},
        "devices": f"{len(devices)} x {devices[0].device_kind}",
        "processes": jax.process_count(),
    }


@dataclass(frozen=True)
class Origin:
    """What made a stage, or has begun to."""

    code: str | None  # its fingerprint, if that was recorded
    needs: tuple[str, ...]
    kept_under: str | None = None  # other code, under which the user chose to keep it


@dataclass(frozen=True)
class Manifest:
    config: Config
    data: str  # what to call the data wherever a figure is shown
    feature_kind: str
    inputs: dict[str, str]  # SHA-256 of the games and features, in the order of the splits
    environments: list[dict[str, Any]]  # each that worked on the run
    detections_sha256: str | None = None
    detections_tag: str | None = None  # in the names of the stages behind the results' AQM rows
    agents: dict[str, Card] = field(default_factory=dict)  # the user's own
    stages: dict[str, str] = field(default_factory=dict)  # digests, in the order finished
    origins: dict[str, Origin] = field(default_factory=dict)
    format: int = FORMAT

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / "manifest.json"
        if not path.is_file():
            if seeds := seed_folders(folder):
                raise InputError(f"{folder}: holds a run for each seed; give one, as in {seeds[0]}")
            raise InputError(f"{folder}: not a run folder: it has no manifest.json")
        try:
            table = msgspec.json.decode(path.read_bytes(), type=dict)
            if (found := table.get("format")) not in range(1, FORMAT + 1):
                raise InputError(f"{path}: format {found!r}, but this gw-jax reads 1 to {FORMAT}")
            if found == 1:
                table = manifest_from_format_1(folder, asdict(msgspec.convert(table, cls)))
            return msgspec.convert(table, cls)
        except msgspec.DecodeError as error:
            raise InputError(f"{path}: not a readable manifest ({error})") from None

    def write(self, folder: Path) -> None:
        write_json(folder / "manifest.json", asdict(self))

    def built_on(self, names: Iterable[str]) -> set[str]:
        """The stages that need any of those, directly or through others."""
        found, newest = set[str](), set(names)
        while newest := {n for n, o in self.origins.items() if newest & set(o.needs)} - found:
            found |= newest
        return found


def seed_folders(folder: Path) -> list[Path]:
    """The runs that `--seeds` made there."""
    return sorted(path.parent for path in folder.glob("seed-*/manifest.json"))


def entries(folder: Path) -> list[Path]:
    """What a folder holds, but for what a file browser or a run that was killed early left."""
    litter = ".DS_Store", "._*", "Thumbs.db", "desktop.ini", ".lock*", ".manifest.*.tmp.json"
    return [path for path in folder.glob("*") if not any(map(path.match, litter))]


def owning_run(path: Path) -> Path | None:
    """The run, or the folder of seeds, that keeps something of its own under that name."""
    path = path.parent.resolve() / path.name  # writing replaces a link, not what it points to
    for folder in path.parents:
        name = path.relative_to(folder).as_posix().casefold()
        is_run = all((folder / each).is_file() for each in ("manifest.json", "config.toml"))
        if any(fnmatch(name, own) for own in _OWN_FILES) and (is_run or seed_folders(folder)):
            return folder
    return None
