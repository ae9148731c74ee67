"""Every choice that depends on the backend. None changes a result by more than rounding.

The CPU's were timed on games of up to 10 rounds. The accelerator's were chosen from programs
compiled for an H100, and have not been timed against other choices.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import jax

BLOCK = 8  # objects, of a product that goes in blocks


@dataclass(frozen=True)
class Tuning:
    # How much a device takes at once. A CPU wants it in cache; an accelerator wants few launches.
    training_games: int  # or an oracle's questions
    training_moves: int  # games times rounds, so that longer games need no more memory
    words: int  # of word-level games
    scene_bytes: int  # of table rows, in play
    product_scene_bytes: int  # products want more rows: a blind policy's, a computed table's
    few_chunks: int  # of `scene_bytes`, that one device takes rather than share them out
    hidden_values: int  # of an oracle that fills a table
    rows: int  # of any other map
    updates: int  # in one dispatch, at most

    # What is padded. Each step of a ladder is one more program, and less wasted work.
    scene_sizes: tuple[int, ...]  # doubling after the last
    game_lengths: tuple[int, ...]  # of progressive REINFORCE
    games_per_scene: int  # that play side by side, on one reading of the scene's rows

    # Which form an operation takes.
    unrolled_objects: int  # expectations over up to this many go term by term
    product_objects: int  # over more, they go in blocks, since a CPU leaves a long sum scalar
    two_pass_argmax: bool
    series_logarithm: bool
    reads_apart: bool  # gather a belief's likelihoods first, so that their logarithms vectorise
    orders_on_host: bool  # NumPy sorts games faster than XLA on a CPU, but slower than a GPU
    stops_early: bool  # the tree's descent; a GPU asks the host whether such a loop goes on
    one_hot_rows: int  # embeddings with up to this many rows get their gradient from a product
    shared_memory: bool  # all devices read one copy of a table, in the host's memory


CPU = Tuning(
    training_games=256,
    training_moves=10_240,
    words=2560,
    scene_bytes=2**19,
    product_scene_bytes=3 * 2**23,
    few_chunks=5,
    hidden_values=2**18,
    rows=256,
    updates=100,
    scene_sizes=(5, 8, 12, 20),
    game_lengths=(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 25, 40, 65),
    games_per_scene=1,
    unrolled_objects=0,
    product_objects=24,
    two_pass_argmax=True,
    series_logarithm=True,
    reads_apart=True,
    orders_on_host=True,
    stops_early=True,
    one_hot_rows=0,
    shared_memory=True,
)
ACCELERATOR = Tuning(
    training_games=32_768,
    training_moves=327_680,
    words=2**17,
    scene_bytes=2**31,
    product_scene_bytes=2**31,
    few_chunks=1,
    hidden_values=2**28,
    rows=16_384,
    updates=500,
    scene_sizes=(5, 10, 20),
    game_lengths=(5, 10, 30),
    games_per_scene=8,
    unrolled_objects=40,
    product_objects=2**30,
    two_pass_argmax=False,
    series_logarithm=False,
    reads_apart=False,
    orders_on_host=False,
    stops_early=False,
    one_hot_rows=16_384,
    shared_memory=False,
)
TUNINGS = {"cpu": CPU, "accelerator": ACCELERATOR}

_chosen = jax.make_user_context(None)  # jit's caches are keyed by it


def compiler_options(backend: str, training: bool, arithmetic: bool = False) -> dict[str, Any]:
    """These go by the real backend, whatever `tuned` says. XLA ignores a pass that it lacks."""
    if backend == "gpu":
        # That pass spends minutes on tiling an expectation that meets a softmax or a maximum.
        return {"xla_disable_hlo_passes": "triton-softmax-rewriter"}
    if backend != "cpu":
        return {}
    # Level 1 compiles a quarter sooner than the default, and runs as fast.
    level = 0 if jax.config.values["jax_disable_most_optimizations"] else 1
    options: dict[str, Any] = {"xla_backend_optimization_level": level}
    # Each core has a device, and these small steps gain nothing from being split or handed on.
    passes = ["cpu-parallel-task-assigner"] * (training or arithmetic)
    passes += ["tree_reduction_rewriter", "dot-library-rewriter"] * arithmetic
    if passes:
        options["xla_disable_hlo_passes"] = ",".join(passes)
    if not training:  # XLA stops at 256-bit vectors unless told that it may use wider ones
        options["xla_cpu_prefer_vector_width"] = 512
    return options


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def tuning() -> Tuning:
    """The choices in force: the backend's own, unless `tuned` says otherwise."""
    return _chosen.value or (CPU if on_cpu() else ACCELERATOR)


def tuned(choices: Tuning) -> AbstractContextManager:
    """Within this context, use those choices on any backend."""
    return _chosen(choices)
