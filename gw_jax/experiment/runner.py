"""Making a run's stages: each once, checkpointed as it goes, and stopped safely by a signal."""

from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from jax.tree_util import DictKey

from gw_jax.data.packed import Corpus
from gw_jax.errors import AgentError, InputError
from gw_jax.experiment.store import RunStore
from gw_jax.runtime.progress import event_file, logged, say
from gw_jax.runtime.signals import Signals
from gw_jax.stages.keys import Arrays
from gw_jax.stages.monitor import StageMonitor
from gw_jax.stages.stage import Stage, Work


def make_stages(store: RunStore, stages: Iterable[Stage], corpus: Corpus) -> None:
    """Make those that the store lacks, or holds damaged."""
    held: dict = {}
    with Signals().installed() as signals, event_file(store.folder) as events:
        for stage in stages:
            signals.check()
            if _is_sound(store, name := stage.key.name):
                continue
            with logged(name, store.folder, events) as log:
                seconds = store.config.checkpoint_seconds
                monitor = StageMonitor(store.path(name), log, signals, seconds)
                arrays = _built(
                    Work(stage, corpus.train, corpus.valid, monitor, store, held), store
                )
                signals.waiting = True
                store.save(name, arrays)
                signals.waiting = False
        signals.check()


def _is_sound(store: RunStore, name: str) -> bool:
    if name not in store.manifest.stages:
        return False
    try:
        store.arrays(name)
    except InputError:
        say(f"{store.path(name)}/final is damaged; redoing it from the checkpoint before, if any")
        return False
    return True


def _built(work: Work, store: RunStore) -> Arrays:
    key = work.stage.key
    try:
        arrays = jax.device_get(key.form.pack(work.stage.build(work)))
    except AgentError as error:
        raise AgentError(f"{key.name}: {error}") from None
    except InputError as error:
        raise InputError(
            f"{key.name}: {error}. Other settings need another --out, where --oracles-from "
            f"{store.folder} reuses the oracles that are finished"
        ) from None
    leaves = jax.tree.leaves_with_path(arrays)
    if not (leaves and all(_is_storable(*leaf) for leaf in leaves)):
        raise AgentError(f"{key.name}: must return a dict of arrays, or of such dicts; none empty")
    return jax.tree.map(np.asarray, arrays)


def _is_storable(path: tuple, leaf: Any) -> bool:
    named = all(isinstance(step, DictKey) and isinstance(step.key, str) for step in path)
    return bool(path and named and np.size(leaf)) and np.asarray(leaf).dtype.kind not in "OUS"
