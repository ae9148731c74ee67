"""Which stored stages were made by other code than is running now, and what becomes of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from gw_jax.agents.agent import Agent
from gw_jax.data.packed import Corpus, Games, Scenes, Split
from gw_jax.data.store import content_digest
from gw_jax.errors import InputError
from gw_jax.experiment.manifest import Manifest, Origin
from gw_jax.experiment.store import RunStore
from gw_jax.runtime.hosts import on_any_host
from gw_jax.runtime.progress import say
from gw_jax.settings.config import Config, IfChanged
from gw_jax.stages.fingerprint import Fingerprints
from gw_jax.stages.stage import Stage, Work

_LISTED = 5  # stages in a message
# An agent may change its own state as it trains, as by keeping a log. That is no edit.
_BEFORE_TRAINING: dict[str, str] = {}


def fingerprints(stages: Sequence[Stage], corpus: Corpus, own: Iterable[Agent]) -> list[str]:
    """Of each stage's code, its needs, and the games as this code parses them."""
    packages = ["gw_jax", *(type(agent).__module__ for agent in own)]
    code = Fingerprints(packages, opaque=(Config, Split, Scenes))  # `claim` compares these
    parsed = [content_digest(split.games) for split in (corpus.train, corpus.valid)]
    found = (
        code.of(stage.build, [need.name for need in stage.needs], parsed, Work, Games, Scenes)
        for stage in stages
    )
    return [_BEFORE_TRAINING.get(each, each) for each in found]


@contextmanager
def fingerprinted(
    stages: Sequence[Stage], corpus: Corpus, own: Sequence[Agent]
) -> Iterator[dict[str, Origin]]:
    """The origin that each stage gets if it is made within this context."""
    before, origins = fingerprints(stages, corpus, own), dict[str, Origin]()
    for stage, code in zip(stages, before, strict=True):
        origin = Origin(code, tuple(dict.fromkeys(need.name for need in stage.needs)))
        if origins.setdefault(stage.key.name, origin) != origin:
            raise InputError(f"two different stages are called {stage.key.name}")
    try:
        yield origins
    finally:
        if own:
            _BEFORE_TRAINING.update(zip(fingerprints(stages, corpus, own), before, strict=True))


def settle(
    store: RunStore, current: dict[str, Origin], changed: IfChanged, redo: tuple[str, ...]
) -> None:
    """Keep or delete the stages whose code has changed, or else stop with nothing written."""
    saved, unknown = store.manifest.origins, Origin(None, ())
    begun = [name for name in current if name in store.manifest.stages or store.path(name).exists()]
    other = {n: o for n in begun if (o := saved.get(n, unknown)).code != current[n].code}
    kept = {
        n: replace(current[n], code=o.code, kept_under=current[n].code) for n, o in other.items()
    }
    manifest = replace(store.manifest, origins=saved | current | kept)

    # Nothing is known of the code that made a stage of format 1, so that one is kept unasked.
    edited = [
        n for n, o in other.items() if (o.kept_under or o.code) not in (None, current[n].code)
    ]
    dropped = _matching(redo, current).union(edited if changed == "redo" else ())
    dropped |= manifest.built_on(dropped)
    if changed == "stop" and (edited := [name for name in edited if name not in dropped]):
        raise InputError(_question(store.folder, manifest, edited))

    on_any_host(False)  # every process has seen the folder as it was
    store.manifest = manifest
    if dropped:
        say(
            f"Redoing {len(dropped & set(begun))} stages: {_some(_first_causes(manifest, dropped))}"
        )
        store.forget(dropped)
    store.note()


def _matching(patterns: Sequence[str], names: Iterable[str]) -> set[str]:
    found = {pattern: {n for n in names if fnmatchcase(n, pattern)} for pattern in patterns}
    for pattern, matches in found.items():
        if not matches:
            raise InputError(f"--redo {pattern}: no stage has such a name; see checkpoints/")
    return set().union(*found.values())


def _first_causes(manifest: Manifest, names: Collection[str]) -> list[str]:
    later = manifest.built_on(names)
    return [name for name in manifest.origins if name in names and name not in later]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more


def _question(folder: Path, manifest: Manifest, edited: list[str]) -> str:
    causes = _first_causes(manifest, edited)
    later = len(manifest.built_on(causes) & manifest.stages.keys())
    built = f", on which {later} other stages are built" if later else ""
    return (
        f"{folder}: the code has changed that made {_some(causes)}{built}. Nothing was done: "
        "choose --changed redo or --changed keep (changed= in Python)"
    )
