"""A rough estimate of the memory that a run needs, so that one that cannot fit never starts."""

import math
from pathlib import Path

import jax
import psutil

from gw_jax.config import Config, Dagger, Recipe, Reinforce
from gw_jax.data.packed import Split
from gw_jax.errors import InputError
from gw_jax.parallel import on_cpu
from gw_jax.training.loop import games_at_once

_WEIGHT_COPIES = 6  # weights, two moments, the gradient, its running sum, and the update


def device_bytes() -> int:
    """The memory of one accelerator, or of the machine, less if a container limits it."""
    if stats := jax.local_devices()[0].memory_stats():
        return int(stats["bytes_limit"])
    limit = Path("/sys/fs/cgroup/memory.max")
    contained = limit.read_text().strip() if limit.is_file() else ""
    return min(psutil.virtual_memory().total, int(contained) if contained.isdigit() else 2**62)


def needs(config: Config, train: Split) -> list[dict[str, int]]:
    """For each kind of stage, the bytes that it holds at once, by the flag that governs them."""
    scenes = train.games.scenes
    copies = jax.local_device_count() if on_cpu() else 1  # CPU devices draw on the same memory

    def at_once(batch: int) -> int:
        return copies * min(games_at_once(config.chunk), math.ceil(batch / jax.device_count()))

    def policy(name: str, recipe: Recipe, stage: Dagger | Reinforce, rounds: int) -> dict[str, int]:
        width, questions, dagger = recipe.width, recipe.bank.size, recipe.dagger
        weights = width * (12 * questions + 8 * width + train.features.shape[1])
        buffer = 8 * dagger.iterations * dagger.scenes * dagger.targets * dagger.rounds
        game = (
            rounds * (16 * width + 4 * questions)
            + 4 * questions * int(scenes.counts.max()) // stage.targets
        )
        return {
            f"--{name}.bank.size": 17 * len(scenes.categories) * questions + train.features.nbytes,
            f"--{name}.width": 4 * _WEIGHT_COPIES * copies * weights,
            f"--{name}.dagger.scenes": copies * buffer,
            "--chunk": 4 * at_once(stage.batch * stage.targets) * game,
        }

    stages = []
    for name, oracle in ("oracle", config.oracle), ("people", config.people):
        weights = (
            4 * oracle.lstm * (oracle.lstm + oracle.embedding) + 2 * oracle.hidden * oracle.lstm
        )
        widest = "lstm" if oracle.lstm >= oracle.hidden else "hidden"
        stages.append({
            f"--{name}.{widest}": 4 * _WEIGHT_COPIES * copies * weights,
            "--chunk": 4 * at_once(oracle.batch) * 14 * 10 * oracle.lstm,
        })  # fmt: skip
    for name in config.recipes:
        recipe = getattr(config, name)
        stages.append(policy(name, recipe, recipe.dagger, recipe.dagger.rounds))
        stages.append(policy(name, recipe, recipe.reinforce, config.rounds))
    return stages


def check_fits(config: Config, train: Split) -> None:
    parts = max(needs(config, train), key=lambda parts: sum(parts.values()))
    if (needed := sum(parts.values())) > (available := device_bytes()):
        raise InputError(
            f"these settings need about {needed / 1e9:,.1f} GB, and there are "
            f"{available / 1e9:,.1f} GB: lower {max(parts, key=parts.__getitem__)}"
        )
