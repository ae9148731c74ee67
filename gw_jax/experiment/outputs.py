"""No output may replace an input, a run's own file or another output."""

import mimetypes
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gw_jax.data.parser import MAX_LINE_BYTES, numbered_games, opened
from gw_jax.errors import InputError
from gw_jax.experiment.manifest import owning_run
from gw_jax.experiment.run import Run
from gw_jax.runtime.files import file_sha256


def check_outputs(
    outputs: Mapping[str, Path | None],
    runs: Sequence[Run],
    inputs: Sequence[Path] = (),
    photos: Path | None = None,
) -> None:
    """Refuse, before anything is written, a flag whose file would lose something."""
    taken: dict[str, str] = {}
    for flag, path in outputs.items():
        if path is None:
            continue
        # Some file systems ignore letter case.
        if (other := taken.setdefault(str(path.resolve()).casefold(), flag)) != flag:
            raise InputError(f"{flag} {path}: {other} writes that file too")
        owner = owning_run(path)
        reported = any(owner in (each, each.parent) for each in (r.folder.resolve() for r in runs))
        if owner and not (reported and flag == "--out" and path.name == "report.html"):
            raise InputError(f"{flag} {path}: that file belongs to the run {owner}")
        if path.exists() and (what := _precious(path, runs, inputs, photos)):
            raise InputError(f"{flag} {path}: it is {what}, and will not be replaced")


def _precious(
    path: Path, runs: Sequence[Run], inputs: Sequence[Path], photos: Path | None
) -> str | None:
    """What an existing file is, if it must be kept."""
    if not path.is_file():
        return "a folder or a device"
    if any(each.exists() and each.samefile(path) for each in inputs):
        return "an input of this command"
    if photos and (mimetypes.guess_type(path)[0] or "").startswith("image/"):
        return "a photo"
    # By content, because the data may have moved since.
    manifests = [run.manifest for run in runs]
    if file_sha256(path) in {
        x for m in manifests for x in (*m.inputs.values(), m.detections_sha256)
    }:
        return "one of the files that the run was made from"
    if path.name.endswith("_features.h5") or _holds_recorded_games(path):
        return "part of a corpus"
    return None


def _holds_recorded_games(path: Path) -> bool:
    """Games that a questioner played here can be played again."""
    with suppress(InputError, StopIteration), opened(path) as file:
        next(numbered_games(path))
        return b'"played_by"' not in file.readline(MAX_LINE_BYTES)
    return False
