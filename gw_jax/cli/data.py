"""The commands that take in data. They import their work when run, so that `--help` is instant."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from gw_jax.data.source import OFFICIAL_URL
from gw_jax.errors import InputError
from gw_jax.runtime.terminal import printable


@dataclass(frozen=True)
class Inspect:
    """Check and summarise a games file."""

    file: Positional[Path]
    """A .jsonl or .jsonl.gz file, in any published layout."""
    json: bool = False
    """Print JSON."""

    def run(self) -> None:
        from gw_jax.data.parser import read_games
        from gw_jax.data.summary import summarise

        summary = summarise(read_games(self.file))
        if self.json:
            print(json.dumps(summary, indent=2))
            return
        for name, value in summary.items():
            if isinstance(value, dict):
                value = ", ".join(f"{key} {count}" for key, count in value.items())
            print(f"{name.replace('_', ' '):<20}{value}")


@dataclass(frozen=True)
class Download:
    """Fetch the official games files, check them and print their SHA-256 sums."""

    folder: Positional[Path]
    """Where to put them. Files that are already there are checked and kept."""
    base_url: str = OFFICIAL_URL
    """Where to fetch them from."""
    train_sha256: str | None = None
    """Accept only a train file with this sum."""
    valid_sha256: str | None = None
    """Accept only a valid file with this sum."""
    test_sha256: str | None = None
    """Accept only a test file with this sum."""

    def run(self) -> None:
        from gw_jax.data.download import download_games

        given = {"train": self.train_sha256, "valid": self.valid_sha256, "test": self.test_sha256}
        pins = {split: pin for split, pin in given.items() if pin is not None}
        for path, sha256 in download_games(self.folder, self.base_url, pins):
            print(printable(f"{sha256}  {path}"), flush=True)


@dataclass(frozen=True)
class Features:
    """Compute VGG16 fc8 features from photos. The same command again resumes."""

    photos: Positional[Path]
    """A folder with the photos anywhere under it."""
    data: Path | None = None
    """A folder of games files; each split there gets its SPLIT_features.h5."""
    instances: Path | None = None
    """A COCO instances file, NAME.json; NAME_features.h5 is written beside it."""
    keep_crowds: bool = False
    """Also take the annotations of --instances that are marked `iscrowd`."""
    weights: Path | None = None
    """The model.safetensors of timm/vgg16.tv_in1k. By default, fetched from Hugging Face."""
    batch_size: int = 16
    """Photos in one pass of the network."""
    overwrite: bool = False
    """Replace features files that are already there."""

    def run(self) -> None:
        from gw_jax.data.coco import instances_features_file, read_instances
        from gw_jax.data.corpus import scenes_by_features_file
        from gw_jax.vision.extraction import extract_features

        outputs = scenes_by_features_file(self.data) if self.data else {}
        if self.instances:
            path = instances_features_file(self.instances)
            read = read_instances(self.instances, self.keep_crowds)
            if path.resolve() in {each.resolve() for each in outputs}:
                raise InputError(
                    f"{path}: both --data and --instances would write it; rename the second"
                )
            outputs[path] = read.games.scenes
            for reason in read.left_out:
                print(f"Left out {reason}.", file=sys.stderr)
        if not outputs:
            raise InputError("say which images need features: --data DIR or --instances FILE")
        for path in extract_features(
            self.photos, outputs, self.weights, self.batch_size, self.overwrite
        ):
            print(printable(str(path)), flush=True)
