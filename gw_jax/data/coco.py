"""A COCO instances file, as scenes to play."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from gw_jax.data.categories import category_id
from gw_jax.data.packed import STATUSES, Games
from gw_jax.data.parser import pack_games
from gw_jax.data.records import (
    Box,
    GameRecord,
    Id,
    ObjectRecord,
    SceneRecord,
    checked_scene,
    decode,
    naming,
)

_CROWDS = "--keep-crowds plays them: some tools, such as CVAT, mark single objects' masks so"


class _CocoImage(Struct, gc=False):
    id: Id
    width: float | None = None  # Label Studio leaves an unlabelled image without
    height: float | None = None
    file_name: str | None = None


class _Annotation(Struct, gc=False):
    id: Id
    image_id: Id
    category_id: int
    bbox: Box
    iscrowd: bool | float = False  # a data frame writes 0.0


class _Category(Struct, gc=False):
    id: int
    name: str


class _Instances(Struct):
    images: list[_CocoImage]
    annotations: list[_Annotation]
    categories: list[_Category]


class Instances(NamedTuple):
    """A game for each object, under the object's id and with no dialogue; and what has none."""

    games: Games
    crowds: int
    empty_images: int

    @property
    def left_out(self) -> list[str]:
        reasons = {
            f"{self.crowds:,} annotation(s) marked `iscrowd`; {_CROWDS}": self.crowds,
            f"{self.empty_images:,} image(s) with no object to play": self.empty_images,
        }
        return [reason for reason, count in reasons.items() if count]


def read_instances(path: Path, keep_crowds: bool = False) -> Instances:
    """Categories are matched to COCO's by name, because tools number them as they please."""
    incomplete = STATUSES.index("incomplete")
    with naming(path):
        file = decode(path.read_text(encoding="utf-8-sig"), _Instances)
        scenes = list(_scenes(file, keep_crowds))
        if not scenes and file.annotations:
            raise ValueError(f"all `annotations` are marked `iscrowd`; {_CROWDS}")
        if not scenes:
            raise ValueError("there are no `annotations`")
    games = pack_games(
        GameRecord(item.id, scene, target, incomplete, ())
        for scene in scenes
        for target, item in enumerate(scene.objects)
    )
    return Instances(games, len(file.annotations) - len(games), len(file.images) - len(scenes))


def instances_features_file(path: Path) -> Path:
    """Where `gw-jax features --instances` writes the features of the file's images."""
    return path.with_name(f"{path.stem}_features.h5")


def _scenes(instances: _Instances, keep_crowds: bool) -> Iterator[SceneRecord]:
    names = {category.id: category.name for category in instances.categories}
    objects: dict[int, list[ObjectRecord]] = {image.id: [] for image in instances.images}
    if len(objects) < len(instances.images):
        raise ValueError("two `images` have the same `id`")
    if len(names) < len(instances.categories):
        raise ValueError("two `categories` have the same `id`")
    for annotation in instances.annotations:
        if annotation.image_id not in objects:
            raise ValueError(
                f"annotation {annotation.id}: `image_id` {annotation.image_id} is not in `images`"
            )
        if keep_crowds or not annotation.iscrowd:
            objects[annotation.image_id].append(_object(annotation, names))
    for image in instances.images:
        if found := tuple(objects[image.id]):
            try:
                if image.width is None or image.height is None:
                    raise ValueError("it has objects, but no `width` or `height`")
                name = image.file_name or ""
                yield checked_scene(SceneRecord(image.id, image.width, image.height, name, found))
            except ValueError as error:
                raise ValueError(f"image {image.id}: {error}") from None


def _object(annotation: _Annotation, names: dict[int, str]) -> ObjectRecord:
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
    return ObjectRecord(annotation.id, category, annotation.bbox)
