"""What `gw-jax inspect` says of a games file."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gw_jax.data.packed import ANSWERS, STATUSES, Games
from gw_jax.data.store import content_digest
from gw_jax.data.wording import question_counts


def summarise(games: Games) -> dict[str, Any]:
    """Counts, and a digest that is equal for files that parse to the same games."""
    counts = games.scenes.counts
    return {
        "games": len(games),
        "images": len(np.unique(games.scenes.image_ids)),
        "scenes": len(games.scenes),
        "objects": int(counts.sum()),
        "objects_per_scene": {"min": int(counts.min()), "max": int(counts.max())},
        "questions": len(games.questions),
        "distinct_questions": len(question_counts(games)),
        "answers": _tally(games.answers, ANSWERS),
        "status": _tally(games.status, STATUSES),
        "repeated_game_ids": len(games) - len(np.unique(games.ids)),
        "digest": content_digest(games),
    }


def _tally(indices: np.ndarray, names: Sequence[str]) -> dict[str, int]:
    return {name.lower(): int((indices == index).sum()) for index, name in enumerate(names)}
