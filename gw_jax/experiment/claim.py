"""The checks that are made before a run may write in a folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import get_args

from gw_jax.errors import InputError
from gw_jax.experiment.manifest import Manifest, entries, owning_run, seed_folders
from gw_jax.runtime.hosts import is_writer, on_any_host, same_on_all_hosts
from gw_jax.runtime.locks import locked
from gw_jax.settings.config import RecipeName
from gw_jax.settings.presets import flag, flattened

# Settings that may differ when a run is taken up again: no finished stage depends on them.
_FREE = {
    "data", "preset", "recipe", "with_words", "split", "chunk", "checkpoint_seconds",
    "detections", "detection_threshold",
}  # fmt: skip


@contextmanager
def claim(folder: Path, wanted: Manifest, options: tuple) -> Iterator[Manifest]:
    """Hold a new folder, or one that holds the same run, against other runs. It is not changed."""
    if not same_on_all_hosts(f"{folder} {wanted.config} {wanted.inputs} {wanted.agents} {options}"):
        raise InputError(
            "the processes were given different settings or data; to run them apart, "
            "pass --processes 1"
        )
    with ExitStack() as held:
        try:
            if is_writer():
                _refuse_unrelated(folder)
                folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(locked(folder / ".lock", folder))
        except (InputError, OSError):
            on_any_host(True)
            raise
        if on_any_host(False):
            raise InputError(f"{folder}: process 0 could not use this folder, and says why")
        begun = (folder / "manifest.json").exists()
        yield _continued(folder, Manifest.read(folder), wanted) if begun else wanted


def _refuse_unrelated(folder: Path) -> None:
    if (folder / "manifest.json").exists() or seed_folders(folder):
        Manifest.read(folder)
    elif folder.is_file() or entries(folder):
        raise InputError(f"{folder}: not empty, and not a run folder; choose another --out")
    elif owner := owning_run(folder):
        raise InputError(f"{folder}: belongs to the run {owner}; choose another --out")


def _continued(folder: Path, saved: Manifest, wanted: Manifest) -> Manifest:
    """The saved run, grown by any recipe that it lacked; refused if it is another run."""
    if list(saved.inputs.values()) != list(wanted.inputs.values()):
        names = {name for name, _ in set(saved.inputs.items()) ^ set(wanted.inputs.items())}
        raise InputError(
            f"{folder}: holds a run on other data ({', '.join(sorted(names))}); "
            "choose another --out"
        )
    if saved.config.questions != wanted.config.questions:
        raise InputError(
            f"{folder}: holds a run with another --bank; choose another --out, "
            f"or resume it with --config {folder / 'config.toml'}"
        )
    unused = set(get_args(RecipeName)) - set(saved.config.recipes)
    old, new = (dict(flattened(asdict(each.config))) for each in (saved, wanted))
    for name, value in new.items():
        dropped = name == "detections" and value is None  # it would take AQM out of the results
        if value != old[name] and (dropped or name.partition(".")[0] not in _FREE | unused):
            raise InputError(
                f"{folder}: holds a run with {flag(name)} {old[name]}, not {value}; choose "
                f"another --out, or resume it with --config {folder / 'config.toml'}"
            )
    config = wanted.config.with_recipes(saved.config.recipes)
    new_environments = [each for each in wanted.environments if each not in saved.environments]
    environments = saved.environments + new_environments
    return replace(
        saved,
        config=config,
        inputs=wanted.inputs,
        environments=environments,
        detections_sha256=wanted.detections_sha256,
        agents=saved.agents | wanted.agents,
    )
