"""Finding the scenes' photos, and decoding them as VGG16's weights expect."""

import os
import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from gw_jax.data.packed import Scenes
from gw_jax.errors import InputError

_RESIZED, _CROPPED = 256, 224
_COCO_2014_PREFIX = re.compile(r"^COCO_[a-z]+2014_")


def find_photos(folder: Path, scenes: Scenes, required: bool = True) -> dict[int, Path]:
    """Each image's photo, anywhere under `folder`, by its file name or COCO 2017's form of it."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of photos")
    by_name = defaultdict(list)
    for parent, _, names in os.walk(folder, followlinks=True):
        for name in names:
            by_name[name].append(Path(parent, name))
    photos, missing = {}, {}
    for image_id, file_name in zip(scenes.image_ids.tolist(), scenes.file_names, strict=True):
        # Windows' rules read both kinds of slash.
        given = PureWindowsPath(file_name or f"{image_id:012d}.jpg")
        found = by_name[given.name] or by_name[_COCO_2014_PREFIX.sub("", given.name)]
        if exact := [path for path in found if path == folder / given.as_posix()]:
            found = exact
        if len(found) > 1:
            raise InputError(f"image {image_id} could be {str(found[0])!r} or {str(found[1])!r}")
        if found:
            photos[image_id] = found[0]
        else:
            missing[image_id] = given.name
    if missing and required:
        shown = ", ".join(map(repr, list(missing.values())[:3]))
        raise InputError(f"{folder}: photos are missing ({len(missing)} in all): {shown}")
    return photos


def open_photo(path: Path) -> Image.Image:
    """The photo in RGB, whatever it was stored in."""
    try:
        with Image.open(path) as stored:
            # `convert` would clip 16-bit grey to white instead of scaling it.
            scaled = stored.point(lambda grey: grey / 256) if stored.mode == "I;16" else stored
            return scaled.convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{str(path)!r}: the photo is broken ({error})") from None


def read_photo(path: Path) -> UInt8[np.ndarray, "224 224 3"]:
    """RGB pixels, with the shorter side resized to 256 and the centre cut out."""
    photo = open_photo(path)
    width, height = (_RESIZED * side // min(photo.size) for side in photo.size)
    left, top = round((width - _CROPPED) / 2), round((height - _CROPPED) / 2)
    photo = photo.resize((width, height), Image.Resampling.BILINEAR)
    return np.asarray(photo.crop((left, top, left + _CROPPED, top + _CROPPED)))
