"""Taking the oracles of another run."""

from dataclasses import replace
from pathlib import Path

from gw_jax.answers.models import TRUE_ORACLE, VOCABULARY, answer_network, reader_keys
from gw_jax.answers.stages import oracle_keys
from gw_jax.data.packed import SPLITS
from gw_jax.errors import InputError
from gw_jax.experiment.manifest import Manifest
from gw_jax.experiment.run import load_run
from gw_jax.experiment.store import RunStore
from gw_jax.runtime.progress import say
from gw_jax.stages.keys import StageKey
from gw_jax.stages.stage import Stage


def oracle_donor(manifest: Manifest, out: Path) -> RunStore | None:
    """The run whose oracles are reused. Once they are copied, it may be gone."""
    config = manifest.config
    if not config.oracles_from:
        return None
    if (out / "manifest.json").exists() and not Path(config.oracles_from).exists():
        say(f"{config.oracles_from} is gone, so any oracle that this run lacks will be trained.")
        return None
    donor = load_run(config.oracles_from).store
    # Oracles learn from the first split, and their epoch is chosen on the second.
    given = zip(SPLITS[:2], manifest.inputs.values(), donor.manifest.inputs.values(), strict=False)
    for split, own, donors in given:
        if own != donors:
            raise InputError(f"{donor.folder}: its oracles were trained with other {split} games")
    for name in "oracle", "min_word_count", "dtype":
        if (theirs := getattr(donor.config, name)) != getattr(config, name):
            raise InputError(
                f"{donor.folder}: its oracles have other settings ({name} = {theirs}); "
                f"start from its own with --config {donor.folder / 'config.toml'}"
            )
    return donor


def borrowing(stage: Stage, donor: RunStore, store: RunStore) -> Stage:
    """The stage, taken from the donor if that has the same. What it needs must be finished."""
    if donor.has(stage.key) and _is_same(stage.key, donor, store):
        return replace(stage, build=lambda _: donor.read(stage.key))
    return stage


def _is_same(key: StageKey, donor: RunStore, store: RunStore) -> bool:
    """Whether the donor made it from what this run would make it from."""
    if key not in oracle_keys(store.config):
        return key == VOCABULARY
    if donor.read(VOCABULARY) != store.read(VOCABULARY):
        return False
    needs = [need.name for need in reader_keys(store.config, str(key.setting))]
    needs = [name for name in needs if name != VOCABULARY.name]  # 0.1.0 stored it otherwise
    if any(donor.manifest.stages.get(name) != store.manifest.stages[name] for name in needs):
        return False
    if key.setting == "depA":  # 0.1.0 taught it the argmax even when answers were sampled
        ours, theirs = (each.manifest.stages[TRUE_ORACLE.name] for each in (store, donor))
        return ours == theirs and donor.config.answers == store.config.answers == "argmax"
    return answer_network(donor, str(key.setting)) == answer_network(store, str(key.setting))
