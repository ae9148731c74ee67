"""Finding the scenes' photos, and decoding them as VGG16's weights expect."""

import logging
import os
import re
import struct
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import ExifTags, Image

from gw_jax.data.packed import Scenes
from gw_jax.errors import InputError

_RESIZED, _CROPPED = 256, 224
COCO_2014_PREFIX = re.compile(r"^COCO_[a-z]+2014_")
# By EXIF's orientation.
_FLIPPED = 2, 3, 4
_SIDEWAYS = {
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Photo(NamedTuple):
    path: Path
    size: Float[np.ndarray, " 2"] | None = None  # the width and height that were annotated


def find_photos(folder: Path, scenes: Scenes, required: bool = True) -> dict[int, Photo]:
    """Each image's photo, anywhere under `folder`, by its file name or COCO 2017's form of it."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of photos")
    by_name = defaultdict(list)
    for parent, _, names in os.walk(folder, followlinks=True):
        for name in names:
            by_name[name].append(Path(parent, name))
    photos, missing = {}, {}
    images = zip(scenes.image_ids.tolist(), scenes.file_names, scenes.image_sizes, strict=True)
    for image_id, file_name, size in images:
        # Windows' rules read both kinds of slash.
        given = PureWindowsPath(file_name or f"{image_id:012d}.jpg")
        found = by_name[given.name] or by_name[COCO_2014_PREFIX.sub("", given.name)]
        if exact := [path for path in found if path == folder / given.as_posix()]:
            found = exact
        if len(found) > 1:
            raise InputError(f"image {image_id} could be {str(found[0])!r} or {str(found[1])!r}")
        if found:
            photos[image_id] = Photo(found[0], size)
        else:
            missing[image_id] = given.name
    if missing and required:
        shown = ", ".join(map(repr, list(missing.values())[:3]))
        raise InputError(f"{folder}: photos are missing ({len(missing)} in all): {shown}")
    return photos


def open_photo(path: Path, size: Float[np.ndarray, " 2"] | None = None) -> Image.Image:
    """The photo in RGB, whatever it was stored in, and the way up that has the annotated size."""
    try:
        with Image.open(path) as stored:
            stored.load()  # a TIFF is turned as it loads
            photo = stored if size is None else _as_annotated(stored, path, size)
            # `convert` would clip 16-bit grey to white instead of scaling it.
            scaled = photo.point(lambda grey: grey / 256) if photo.mode == "I;16" else photo
            return scaled.convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{str(path)!r}: the photo is broken ({error})") from None


def _as_annotated(stored: Image.Image, path: Path, size: Float[np.ndarray, " 2"]) -> Image.Image:
    """Some tools annotate a photo as its EXIF turns it; COCO's boxes ignore that."""
    try:
        orientation = stored.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, struct.error):  # broken EXIF leaves the pixels sound
        return stored
    agreement = (stored.width - stored.height) * (size[0] - size[1])
    if orientation in _SIDEWAYS and agreement < 0:
        return stored.transpose(_SIDEWAYS[orientation])
    if orientation in _FLIPPED or (orientation in _SIDEWAYS and agreement == 0):
        logging.getLogger(__name__).warning(
            "%r: EXIF turns it, and its size cannot tell which way up it was annotated. It is "
            "read as stored, as COCO's are; if that is wrong, save it upright.",
            str(path),
        )
    return stored


def read_photo(
    path: Path, size: Float[np.ndarray, " 2"] | None = None
) -> UInt8[np.ndarray, "224 224 3"]:
    """RGB pixels, with the shorter side resized to 256 and the centre cut out."""
    photo = open_photo(path, size)
    width, height = (_RESIZED * side // min(photo.size) for side in photo.size)
    left, top = round((width - _CROPPED) / 2), round((height - _CROPPED) / 2)
    photo = photo.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(photo.crop((left, top, left + _CROPPED, top + _CROPPED)))
