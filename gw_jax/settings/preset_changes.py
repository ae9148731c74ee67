"""What each preset changes from the defaults, as nested tables."""

from typing import Any

_SMALL_ORACLE = {
    "embedding": 32, "lstm": 64, "category": 32, "hidden": 64,
    "epochs": 5, "batch": 256, "learning_rate": 1e-2,
}  # fmt: skip
_PAPER_ORACLE = {
    "embedding": 300, "lstm": 512, "category": 512, "hidden": 512,
    "epochs": 20, "batch": 2048, "learning_rate": 1e-3,
}  # fmt: skip
_ROLLED = {"unroll": False}  # a short run is mostly compiling
_SMALL_DAGGER = _ROLLED | {
    "iterations": 3, "scenes": 1024, "steps": 50, "batch": 32, "learning_rate": 6e-3
}  # fmt: skip
_SMALL_READER = {"embedding": 32, "width": 48, "batch": 32, "epochs": 4, "learning_rate": 1e-2}
_SMALL_BASELINE = {
    "generator": _SMALL_READER, "guesser": _SMALL_READER, "reinforce": {"batch": 64, "steps": 300}
}  # fmt: skip


def _published(embedding: int, width: int, epochs: int, batch: int, rate: float) -> dict[str, Any]:
    sizes = {"embedding": embedding, "width": width, "epochs": epochs}
    return sizes | {"batch": batch, "learning_rate": rate}


def _rewarded(epochs: int) -> dict[str, Any]:
    """An epoch has a game for each of the official training images."""
    return {"batch": 64, "steps": epochs * 46_794 // 64, "learning_rate": 1e-4}


CHANGES: dict[str, dict[str, Any]] = {
    "cpu": {},
    "quick": {
        "oracle": _SMALL_ORACLE,
        "people": {"embedding": 32, "hidden": 64, "batch": 256, "learning_rate": 1e-2},
        "student": {"steps": 400, "hidden": 64, "batch": 256, "learning_rate": 1e-2},
        "paper": {
            "width": 48,
            "dagger": _SMALL_DAGGER,
            "progressive": False,
            # A brief training leaves a policy that wins by chance variety, and repeats itself when
            # it is made to be greedy. A penalty on entropy closes that gap.
            "reinforce": _ROLLED
            | {"batch": 32, "steps": 600, "anytime": True, "entropy": -0.02, "learning_rate": 2e-3},
        },
        "improved": {
            "width": 48,
            "ensemble": 1,
            "bank": {"candidates": 300},
            "image_axes": 32,
            "dagger": {"steps": 100, "batch": 64},
            "reinforce": {"batch": 32, "steps": 40},
        },
        "tree": {"roots": 1},
        "sighted": {
            "dagger": {"iterations": 0},
            "reinforce": {"steps": 30, "batch": 32},
        },
        "words": {"strub": _SMALL_BASELINE, "tpg": _SMALL_BASELINE},
    },
    "paper": {
        "dtype": "bfloat16",
        "oracle": _PAPER_ORACLE,
        "student": {"batch": 4096, "hidden": 512, "learning_rate": 2e-3},
        "paper": {
            "width": 512,
            "dagger": {"batch": 1024, "scenes": 65536, "steps": 200, "learning_rate": 2e-3},
            "reinforce": {"batch": 2048, "steps": 1000, "learning_rate": 5e-4},
            "progressive_steps": 300,
        },
        "improved": {
            "width": 512,
            "dagger": {"batch": 4096, "learning_rate": 4e-3, "unroll": True},
            "reinforce": {"batch": 2048, "unroll": True},
        },
        "sighted": {"reinforce": {"batch": 1024}},
        "tree": {"targets": 16},
        "words": {
            "vocabulary": 100_000,
            "length": 12,
            "history": 14,
            "strub": {
                "generator": _published(512, 1024, 30, 32, 1e-4),
                "guesser": _published(512, 512, 20, 64, 1e-4),
                "reinforce": _rewarded(150),
            },
            "tpg": {
                "generator": _published(300, 512, 30, 64, 1e-3),
                "guesser": _published(300, 512, 30, 64, 1e-4),
                "reinforce": _rewarded(80),
            },
        },
    },
}

# What format 1's runs did, where it had no setting to say so and today's default differs.
FORMAT_1: dict[str, Any] = {
    "people": {"encoder": "lstm", "by_support": False},
    "improved": {"network": "lstm", "image_axes": 80, "dagger": {"lesson": "moves"}},
}
