"""What can be asked in the generated world, in which words, and of which objects it is true."""

from functools import reduce
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from gw_jax.data.categories import CATEGORY_NAMES
from gw_jax.data.packed import Scenes

FAMILIES = {
    "a person": (1,),
    "a vehicle": (2, 3, 6),
    "an animal": (17, 18, 19),
    "tableware": (44, 47),
    "food": (52, 59, 61),
    "furniture": (62, 63),
}
_COLOURS = ("red", "blue", "green", "white", "black")
_PARTS = {"quarter": 1 / 4, "third": 1 / 3, "half": 1 / 2, "two thirds": 2 / 3}
_OPENINGS = ("Is it", "Is the object", "Is yours")


class Meaning(NamedTuple):
    phrase: str  # what follows "Is it"
    holds: Bool[np.ndarray, " objects"]


def wordings(meaning: Meaning) -> list[str]:
    return [f"{opening} {meaning.phrase}?" for opening in _OPENINGS]


def meanings(scenes: Scenes, rng: np.random.Generator) -> tuple[list[Meaning], list[Meaning]]:
    """The plain meanings, and those that join plain ones with "and" or "or"."""
    sizes = np.tile(scenes.image_sizes[scenes.owners], (1, 2))
    left, top, width, height = (scenes.boxes / sizes).T
    x, y, area = left + width / 2, top + height / 2, width * height
    families = [Meaning(name, np.isin(scenes.categories, ids)) for name, ids in FAMILIES.items()]
    kinds = _kinds(scenes)
    across, down = _places(x, "left", "right"), _places(y, "top", "bottom")
    shapes = [
        Meaning("tiny", area < 0.01),
        Meaning("small", area < 0.025),
        Meaning("large", area > 0.04),
        Meaning("huge", area > 0.09),
        Meaning("wide", width > 1.2 * height),
        Meaning("tall", height > 1.2 * width),
    ]
    plain = [*families, *across, *down, *shapes, *kinds, *_hidden(len(x), rng)]
    plain += _ranks(scenes, {"leftmost": x, "rightmost": -x, "highest": y, "biggest": -area})
    groups = combinations((families, shapes, across, down), 2)
    pairs = [pair for first, second in groups for pair in product(first, second)]
    joined = [join(a, b) for a, b in pairs for join in (_and, _or)]
    # Lists of kinds are learnt first, so even a briefly trained oracle tells many questions apart.
    choices = [*combinations(families + kinds, 2), *combinations(families, 3)]
    choices += [(a, b, kind) for (a, b), kind in product(combinations(families, 2), kinds)]
    joined += [reduce(_or, parts) for parts in choices if _exclusive(parts)]
    # Nobody asks what is nearly always or nearly never so.
    return plain, [meaning for meaning in joined if 0.1 < meaning.holds.mean() < 0.85]


def _and(a: Meaning, b: Meaning) -> Meaning:
    return Meaning(f"{a.phrase} and {b.phrase}", a.holds & b.holds)


def _or(a: Meaning, b: Meaning) -> Meaning:
    return Meaning(f"{a.phrase} or {b.phrase}", a.holds | b.holds)


def _exclusive(parts: tuple[Meaning, ...]) -> bool:
    return bool(np.sum([part.holds for part in parts], axis=0).max() <= 1)


def _places(position: Float[np.ndarray, " objects"], low: str, high: str) -> list[Meaning]:
    return [
        Meaning(f"in the {side} {part}", distance < share)
        for side, distance in ((low, position), (high, 1 - position))
        for part, share in _PARTS.items()
    ]


def _kinds(scenes: Scenes) -> list[Meaning]:
    names = {kind: CATEGORY_NAMES[kind] for ids in FAMILIES.values() if ids[1:] for kind in ids}
    return [
        Meaning(f"{'an' if name[0] in 'aeiou' else 'a'} {name}", scenes.categories == kind)
        for kind, name in names.items()
    ]


def _hidden(objects: int, rng: np.random.Generator) -> list[Meaning]:
    """Traits that the players see and the files do not record."""
    colours = rng.integers(len(_COLOURS), size=objects)
    coloured = [Meaning(name, colours == index) for index, name in enumerate(_COLOURS)]
    return [*coloured, Meaning("partly hidden", rng.random(objects) < 0.3)]


def _ranks(scenes: Scenes, orders: dict[str, np.ndarray]) -> list[Meaning]:
    """Meanings that depend on the scene's other objects."""
    kin = np.unique(scenes.owners * 100 + scenes.categories, return_inverse=True)[1]
    found = []
    for word, key in orders.items():
        among_all, among_kin = _rank(key, scenes.owners), _rank(key, kin)
        found += [
            Meaning(f"the {word} one", among_all == 0),
            Meaning(f"one of the three {word} ones", among_all < 3),
            Meaning(f"the {word} of its kind", among_kin == 0),
            Meaning(f"the second {word} of its kind", among_kin == 1),
        ]
    return found


def _rank(key: np.ndarray, group: np.ndarray) -> np.ndarray:
    """How many members of its group come before each object."""
    return np.lexsort((key, group)).argsort() - np.searchsorted(np.sort(group), group)
