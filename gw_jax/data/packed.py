"""Games as flat arrays with offsets: what every stage after the parser reads."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

ANSWERS = ("Yes", "No", "N/A")
STATUSES = ("success", "failure", "incomplete")
SPLITS = ("train", "valid", "test")


def ranges(
    counts: Int[np.ndarray, " owners"],
) -> tuple[Int[np.ndarray, " rows"], Int[np.ndarray, " rows"]]:
    """Every pair (i, j) with j below counts[i]: each row's owner, and its place there."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


@dataclass(frozen=True, eq=False)
class Scenes:
    """Images and their objects. Scene `s` owns the objects `offsets[s]` to `offsets[s + 1]`."""

    image_ids: Int[np.ndarray, " scenes"]
    image_sizes: Float[np.ndarray, "scenes 2"]  # width, height
    file_names: tuple[str, ...]
    offsets: Int[np.ndarray, " scene_bounds"]
    object_ids: Int[np.ndarray, " objects"]
    categories: Int[np.ndarray, " objects"]  # COCO's ids
    boxes: Float[np.ndarray, "objects 4"]  # x, y, width, height in pixels

    def __len__(self) -> int:
        return len(self.image_ids)

    @property
    def counts(self) -> Int[np.ndarray, " scenes"]:
        """How many objects each scene has."""
        return np.diff(self.offsets)

    @property
    def owners(self) -> Int[np.ndarray, " objects"]:
        """The scene of each object."""
        return np.repeat(np.arange(len(self)), self.counts)


@dataclass(frozen=True, eq=False)
class Games:
    """Recorded games. Game `g` owns the turns `offsets[g]` to `offsets[g + 1]`."""

    scenes: Scenes
    ids: Int[np.ndarray, " games"]
    scene: Int[np.ndarray, " games"]  # index into `scenes`
    target: Int[np.ndarray, " games"]  # index among the scene's objects
    status: Int[np.ndarray, " games"]  # index into STATUSES
    offsets: Int[np.ndarray, " game_bounds"]
    questions: Int[np.ndarray, " turns"]  # index into `texts`
    answers: Int[np.ndarray, " turns"]  # index into ANSWERS
    texts: tuple[str, ...]  # each distinct wording once

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def target_rows(self) -> Int[np.ndarray, " games"]:
        """Each game's target, as an index into all the objects."""
        return self.scenes.offsets[self.scene] + self.target

    @property
    def owners(self) -> Int[np.ndarray, " turns"]:
        """The game of each turn."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @property
    def successful(self) -> np.ndarray:
        """Which games the players won."""
        return self.status == STATUSES.index("success")


@dataclass(frozen=True, eq=False)
class Split:
    """Games with their images' features, a row for each scene (no columns if there are none)."""

    games: Games
    features: Float[np.ndarray, "scenes features"]


@dataclass(frozen=True, eq=False)
class Corpus:
    """The three splits, and the SHA-256 of each file that they were read from."""

    train: Split
    valid: Split
    test: Split
    sha256: dict[str, str]
