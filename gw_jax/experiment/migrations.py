"""Reading the formats of earlier releases. Only `reproduce` writes the new one in their place."""

import json
import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from gw_jax.answers.models import VOCABULARY
from gw_jax.data.store import load_split
from gw_jax.data.wording import usual_ending
from gw_jax.runtime import checkpoints
from gw_jax.runtime.checkpoints import DamagedCheckpoint
from gw_jax.settings.config import Config
from gw_jax.settings.preset_changes import FORMAT_1
from gw_jax.settings.presets import changed
from gw_jax.stages.keys import Arrays, StageKey


def manifest_from_format_1(folder: Path, table: dict[str, Any]) -> dict[str, Any]:
    """It records no origins, so a stage may need any that was finished before it."""
    names = list(table["stages"])
    origins = {name: {"code": None, "needs": names[:place]} for place, name in enumerate(names)}
    tag = _reported_detections(folder, names, table["config"]["split"])
    config = changed(msgspec.convert(table["config"], Config), FORMAT_1)
    return table | {
        "format": 2,
        "config": asdict(config),
        "origins": origins,
        "detections_tag": tag,
    }


def _reported_detections(folder: Path, names: list[str], split: str) -> str | None:
    """AQM has stages for each set of detections. Only the results tell which was used last."""
    scored = [name for name in names if re.fullmatch(rf"\w+-scores-{split}-aqm-\w+-\w+", name)]
    misses = {name.rpartition("-")[2]: 0 for name in scored}
    with suppress(OSError, ValueError, DamagedCheckpoint):  # `reproduce` then finds it again
        for name in scored if len(misses) > 1 else ():
            rows = json.loads((folder / "results.json").read_bytes())["rows"]
            misses[name.rpartition("-")[2]] += not _is_reported(folder, name, rows)
    return min(misses, key=misses.__getitem__, default=None)


def _is_reported(folder: Path, name: str, rows: list[dict[str, Any]]) -> bool:
    key, saved = StageKey.parse(name), checkpoints.load(folder / "checkpoints" / name / "final")
    wanted = {"recipe": key.recipe, "questioner": "aqm", "oracle": key.setting}.items()
    reported = [row["accuracy"] for row in rows if wanted <= row.items()]
    return reported == saved["success"].mean(axis=0, dtype=np.float64).round(6).tolist()


def upgraded_arrays(folder: Path, name: str, arrays: Arrays) -> Arrays:
    if name == VOCABULARY.name and "marked" not in arrays:
        # 0.1.0's networks learned the questions as they were written.
        ending = usual_ending(load_split(folder / "games/valid.npz").games)
        return arrays | {"marked": np.int8(ending == "?")}
    return arrays
