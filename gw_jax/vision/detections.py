"""A detector's boxes, in COCO's results format."""

import math
from collections import defaultdict
from pathlib import Path, PureWindowsPath

import numpy as np
from jaxtyping import Float, Int
from msgspec import Struct

from gw_jax.data.categories import CATEGORY_NAMES
from gw_jax.data.packed import Scenes
from gw_jax.data.parser import pack_scenes
from gw_jax.data.records import Box, Id, ObjectRecord, SceneRecord, check_box, decode, naming
from gw_jax.errors import InputError
from gw_jax.vision.photos import COCO_2014_PREFIX

MAX_DETECTIONS = 100  # an image; COCO's own evaluation keeps as many
_SAME_BOX = 0.5  # intersection over union
_LEAST_EVIDENCE = 3  # boxes; a sound detector takes a dog (18) for a cat (17) now and then
_NUMBERING = "COCO's ids run from 1 to 90 with gaps, unlike a detector's 80 class indices"

Name = int | str  # of an image


class _Detection(Struct, gc=False):
    image_id: Id | str
    category_id: int
    bbox: Box
    score: float


def read_detections(path: Path, scenes: Scenes, threshold: float) -> Scenes:
    """The same images, holding the detections that score `threshold` or more, best first.

    An image may get none, and keeps at most MAX_DETECTIONS. A detection's id is its place in
    the file, counted from 0.
    """
    if math.isnan(threshold):
        raise InputError("the score threshold for detections must be a number, not nan")
    with naming(path):
        detections = decode(path.read_text(encoding="utf-8-sig"), list[_Detection])
        for number, detection in enumerate(detections):
            _check_detection(detection, number)
        names = {found.image_id for found in detections}
        readings = [
            _in_scenes(detections, each, scenes, threshold) for each in _readings(names, scenes)
        ]
        # Where stems are numbers too, the boxes tell which is meant; ids win a tie.
        matched = [(each, _matched_categories(each, scenes)) for each in readings]
        detected, categories = max(matched, key=lambda pair: len(pair[1][0]))
        _check_numbering(*categories)
        for number, detection in enumerate(detections):
            if (category := detection.category_id) not in CATEGORY_NAMES:
                raise ValueError(
                    f"detection {number}: unknown `category_id` {category}; {_NUMBERING}"
                )
    return detected


def _check_detection(detection: _Detection, number: int) -> None:
    check_box(detection.bbox, "detection", number)
    if not math.isfinite(detection.score):
        raise ValueError(f"detection {number}: `score` is not finite")
    if abs(detection.category_id) >= 2**31:
        raise ValueError(f"detection {number}: unknown `category_id` {detection.category_id}")


def _in_scenes(
    detections: list[_Detection], image_of: dict[Name, int], scenes: Scenes, threshold: float
) -> Scenes:
    kept: dict[int | None, list[ObjectRecord]] = defaultdict(list)
    for number, found in sorted(enumerate(detections), key=lambda pair: -pair[1].score):
        objects = kept[image_of.get(found.image_id)]
        if found.score >= threshold and len(objects) < MAX_DETECTIONS:
            objects.append(ObjectRecord(number, found.category_id, found.bbox))
    images = zip(
        scenes.image_ids.tolist(), scenes.image_sizes.tolist(), scenes.file_names, strict=True
    )
    return pack_scenes(
        [SceneRecord(i, width, height, name, tuple(kept[i])) for i, (width, height), name in images]
    )


def _plain(name: Name) -> str:
    """One spelling for 42, "000042" and "COCO_val2014_000000000042"."""
    return COCO_2014_PREFIX.sub("", str(name)).lstrip("0")


def _readings(names: set[Name], scenes: Scenes) -> list[dict[Name, int]]:
    """The images that those may mean: as ids, or as files' stems, which Ultralytics writes."""
    by_id, by_stem = defaultdict(set), defaultdict(set)
    for image, file_name in zip(scenes.image_ids.tolist(), scenes.file_names, strict=True):
        by_id[_plain(image)].add(image)
        if file_name:
            by_stem[_plain(PureWindowsPath(file_name).stem)].add(image)
    as_ids, as_stems = (
        {name: images for name in names if (images := known.get(_plain(name)))}
        for known in (by_id, by_stem)
    )
    if not (as_ids or as_stems):
        raise ValueError(f"no `image_id` is that of any of the {len(scenes)} scenes to play")
    shared = [name for name, images in as_stems.items() if len(images) > 1]
    if shared and not as_ids:
        raise ValueError(f"the `image_id` {shared[0]!r} is the stem of several images' files")
    readings = [as_ids] if shared or as_stems == as_ids else [as_ids, as_stems]
    return [{name: image for name, (image,) in each.items()} for each in readings if each]


def _check_numbering(said: Int[np.ndarray, " pairs"], truth: Int[np.ndarray, " pairs"]) -> None:
    """Class indices are mostly valid ids too, so only the objects under the boxes reveal them."""
    index = np.searchsorted(sorted(CATEGORY_NAMES), truth)
    for first in 0, 1:
        as_index, as_id = said == index + first, said == truth
        evidence = np.sum(as_index & ~as_id)
        if evidence >= _LEAST_EVIDENCE and as_index.sum() > as_id.sum():
            example = np.argmax(as_index & ~as_id)
            raise ValueError(
                f"`category_id` counts the classes from {first} to {first + 79}: a box on a "
                f"{CATEGORY_NAMES[truth[example]]} has {said[example]}, not {truth[example]}, and "
                f"{evidence} boxes are wrong in that way. {_NUMBERING}"
            )


def _matched_categories(
    detected: Scenes, annotated: Scenes
) -> tuple[Int[np.ndarray, " pairs"], Int[np.ndarray, " pairs"]]:
    """Those of each detection and each annotated object that have nearly the same box."""
    pairs = []
    for scene in range(len(annotated)):
        found, real = (slice(*each.offsets[scene : scene + 2]) for each in (detected, annotated))
        same = _overlap(detected.boxes[found], annotated.boxes[real]) > _SAME_BOX
        pairs.append(np.argwhere(same) + np.array([found.start, real.start]))
    rows = np.concatenate(pairs)
    return detected.categories[rows[:, 0]], annotated.categories[rows[:, 1]]


def _overlap(
    some: Float[np.ndarray, "some 4"], others: Float[np.ndarray, "others 4"]
) -> Float[np.ndarray, "some others"]:
    """Intersection over union."""
    a, b = some[:, None], others[None]
    # In short steps: mypy takes minutes over NumPy's overloads if they are nested.
    a_end, b_end = a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:]
    start, end = np.maximum(a[..., :2], b[..., :2]), np.minimum(a_end, b_end)
    shared = (end - start).clip(0).prod(axis=2)
    a_area, b_area = a[..., 2:].prod(axis=2), b[..., 2:].prod(axis=2)
    return shared / (a_area + b_area - shared + 1e-9)
