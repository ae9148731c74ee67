"""The arrays that a benchmark works on. The peers are given the very same ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from gw_jax.core.tables import Tables
from gw_jax.errors import InputError
from gw_jax.runtime.hosts import device_bytes
from gw_jax.runtime.tuning import tuning

# How many GuessWhat?! test images have 0, 1, 2, ... 20 or more COCO objects.
_IMAGES_BY_COUNT = (
    0, 0, 0, 1710, 1250, 900, 765, 685, 592, 503, 454,
    418, 362, 362, 406, 318, 270, 259, 214, 186, 245,
)  # fmt: skip
TEST_COUNTS = np.repeat(np.arange(len(_IMAGES_BY_COUNT)), _IMAGES_BY_COUNT)
PLAY_ROUNDS, TRAIN_ROUNDS = 10, 5
_TABLE_BYTES = 2**29  # unless more scenes are asked for


@dataclass(frozen=True)
class Workload:
    """Random answer tables, and games in them. Unless `objects` is set, scenes vary in size."""

    games: int
    questions: int = 200
    objects: int | None = None
    scenes: int | None = None
    rounds: int | None = None  # by default, the task's
    width: int = 256  # of the policy
    dtype: str = "float32"
    sizes: tuple[int, ...] = tuple(TEST_COUNTS.tolist())  # what scenes' sizes are drawn from

    @cached_property
    def counts(self) -> Int[np.ndarray, " scenes"]:
        sizes = np.random.default_rng(0).permutation(self.sizes)
        sizes = np.full_like(sizes, self.objects) if self.objects else sizes
        scene_bytes = 16 * self.questions * sizes.mean()
        scenes = self.scenes or min(len(sizes), max(1, int(_TABLE_BYTES / scene_bytes)))
        if 3 * scenes * scene_bytes + 20 * self.games * self.play_rounds > device_bytes():
            raise InputError("this would not fit in memory: lower --scenes, --questions or --games")
        return np.resize(sizes, scenes)

    @cached_property
    def probs(self) -> Float[np.ndarray, "objects 3 questions"]:
        shape = self.counts.sum(), 3, self.questions
        weights = np.exp(2 * np.random.default_rng(1).standard_normal(shape, np.float32))
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def features(self) -> Float[np.ndarray, "scenes 1000"]:
        return np.random.default_rng(2).standard_normal((len(self.counts), 1000), np.float32)

    @cached_property
    def hidden(self) -> tuple[Int[np.ndarray, " games"], Int[np.ndarray, " games"]]:
        """Each game's scene and target."""
        rng = np.random.default_rng(3)
        scenes = rng.integers(len(self.counts), size=self.games)
        return scenes, rng.integers(self.counts[scenes])

    @cached_property
    def tables(self) -> Tables:
        return Tables.of(self.probs, self.counts, features=self.features)

    def scene_probs(self, scene: int) -> Float[np.ndarray, "objects 3 questions"]:
        first = self.counts[:scene].sum()
        return self.probs[first : first + self.counts[scene]].astype(np.float64)

    @property
    def play_rounds(self) -> int:
        return self.rounds or PLAY_ROUNDS

    @property
    def train_rounds(self) -> int:
        return self.rounds or TRAIN_ROUNDS

    @property
    def batch(self) -> tuple[int, int, int]:
        """For training: scenes in an update of `games`, targets in each, and updates to time."""
        targets = next(each for each in range(8, 0, -1) if self.games % each == 0)
        return self.games // targets, targets, self.updates(40)

    def updates(self, chunks: int) -> int:
        """Updates in a timed run: enough to fill that many chunks, and from 1 to 100."""
        return min(100, max(1, chunks * tuning().training_games // self.games))
