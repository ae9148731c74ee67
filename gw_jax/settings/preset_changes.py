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
_LARGE_POLICY = {
    "width": 512,
    "dagger": {"batch": 1024, "scenes": 65536, "steps": 200, "learning_rate": 2e-3},
    "reinforce": {"batch": 2048, "steps": 1000, "learning_rate": 5e-4},
    "progressive_steps": 300,
}
_ROLLED = {"unroll": False}  # a short run is mostly compiling
_SMALL_DAGGER = _ROLLED | {
    "iterations": 3, "scenes": 1024, "steps": 50, "batch": 32, "learning_rate": 6e-3
}  # fmt: skip
CHANGES: dict[str, dict[str, Any]] = {
    "cpu": {},
    "quick": {
        "oracle": _SMALL_ORACLE,
        "people": _SMALL_ORACLE,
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
            "dagger": _SMALL_DAGGER,
            "reinforce": _ROLLED | {"batch": 32, "steps": 40},
        },
        "tree": {"roots": 1},
        "sighted": {
            "dagger": {"iterations": 0},
            "reinforce": {"steps": 30, "batch": 32},
        },
    },
    "paper": {
        "dtype": "bfloat16",
        "oracle": _PAPER_ORACLE,
        "people": _PAPER_ORACLE,
        "student": {"batch": 4096, "hidden": 512, "learning_rate": 2e-3},
        "paper": _LARGE_POLICY,
        "improved": _LARGE_POLICY | {"reinforce": {"batch": 2048}},
        "sighted": {"reinforce": {"batch": 1024}},
        "tree": {"targets": 16},
    },
}
