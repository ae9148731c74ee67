"""COCO's formats: a detector's results, and an instances file as scenes to play."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from gw_jax.data.categories import CATEGORY_NAMES, category_id
from gw_jax.data.packed import STATUSES, Games, Scenes
from gw_jax.data.parser import pack_games, pack_scenes
from gw_jax.data.records import Box, Game, Id, Object, Scene, check_box, checked_scene, decode
from gw_jax.errors import InputError

MAX_DETECTIONS = 100  # an image; COCO's own evaluation keeps as many


class _Detection(Struct, gc=False):
    image_id: Id
    category_id: int
    bbox: Box
    score: float


class _Image(Struct, gc=False):
    id: Id
    width: float
    height: float
    file_name: str = ""


class _Annotation(Struct, gc=False):
    id: Id
    image_id: Id
    category_id: int
    bbox: Box
    iscrowd: bool = False


class _Category(Struct, gc=False):
    id: int
    name: str


class _Instances(Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_detections(path: Path, scenes: Scenes, threshold: float) -> Scenes:
    """The same images, holding the detections that score `threshold` or more, best first.

    An image may get none, and keeps at most MAX_DETECTIONS. A detection's id is its place in
    the file, counted from 0.
    """
    if math.isnan(threshold):
        raise InputError("the score threshold for detections must be a number, not nan")
    with _naming(path):
        detections = decode(path.read_text(encoding="utf-8-sig"), list[_Detection])
        for number, detection in enumerate(detections):
            _check_detection(detection, number)
        if {found.image_id for found in detections}.isdisjoint(scenes.image_ids.tolist()):
            raise ValueError(f"no `image_id` is that of any of the {len(scenes)} scenes to play")
    kept: dict[int, list[Object]] = defaultdict(list)
    for number, found in sorted(enumerate(detections), key=lambda pair: -pair[1].score):
        if found.score >= threshold and len(kept[found.image_id]) < MAX_DETECTIONS:
            kept[found.image_id].append(Object(number, found.category_id, found.bbox))
    images = zip(
        scenes.image_ids.tolist(), scenes.image_sizes.tolist(), scenes.file_names, strict=True
    )
    return pack_scenes(
        [Scene(i, width, height, name, tuple(kept[i])) for i, (width, height), name in images]
    )


def read_instances(path: Path) -> Games:
    """An instances file as games with no dialogues: one for each object, under the object's id.

    Crowds, and images left with no object, are skipped. Categories are matched to COCO's by
    name, because annotation tools number them as they please.
    """
    incomplete = STATUSES.index("incomplete")
    with _naming(path):
        scenes = list(_scenes(decode(path.read_text(encoding="utf-8-sig"), _Instances)))
        if not scenes:
            raise ValueError("no image has an object in `annotations`, crowds aside")
    return pack_games(
        Game(item.id, scene, target, incomplete, ())
        for scene in scenes
        for target, item in enumerate(scene.objects)
    )


def instances_features_file(path: Path) -> Path:
    """Where `gw-jax features --instances` writes the features of the file's images."""
    return path.with_name(f"{path.stem}_features.h5")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not UTF-8") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _check_detection(detection: _Detection, number: int) -> None:
    check_box(detection.bbox, "detection", number)
    if not math.isfinite(detection.score):
        raise ValueError(f"detection {number}: `score` is not finite")
    if detection.category_id not in CATEGORY_NAMES:
        raise ValueError(
            f"detection {number}: unknown `category_id` {detection.category_id}; "
            "COCO's ids run from 1 to 90 with gaps, unlike a detector's 80 class indices"
        )


def _scenes(instances: _Instances) -> Iterator[Scene]:
    names = {category.id: category.name for category in instances.categories}
    objects: dict[int, list[Object]] = {image.id: [] for image in instances.images}
    if len(objects) < len(instances.images):
        raise ValueError("two `images` have the same `id`")
    if len(names) < len(instances.categories):
        raise ValueError("two `categories` have the same `id`")
    for annotation in instances.annotations:
        if annotation.image_id not in objects:
            raise ValueError(
                f"annotation {annotation.id}: `image_id` {annotation.image_id} is not in `images`"
            )
        if not annotation.iscrowd:
            objects[annotation.image_id].append(_object(annotation, names))
    for image in instances.images:
        if found := tuple(objects[image.id]):
            try:
                yield checked_scene(
                    Scene(image.id, image.width, image.height, image.file_name, found)
                )
            except ValueError as error:
                raise ValueError(f"image {image.id}: {error}") from None


def _object(annotation: _Annotation, names: dict[int, str]) -> Object:
    name = names.get(annotation.category_id)
    if name is None:
        raise ValueError(
            f"annotation {annotation.id}: `category_id` {annotation.category_id} "
            "is not in `categories`"
        )
    category = category_id(name)
    if category is None:
        raise ValueError(
            f"annotation {annotation.id}: unknown category {name[:40]!r}. The models know only "
            "COCO's 80: rename it to one of them in `categories`, or remove its annotations"
        )
    return Object(annotation.id, category, annotation.bbox)
