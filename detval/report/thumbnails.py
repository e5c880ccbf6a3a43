"""Small copies of the images in one folder, and of none outside it."""

import base64
import io
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from detval.errors import InputError
from detval.utils.extras import require
from detval.utils.text import show

_SIDE = 640
# Pillow reads more, but some of its other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")
_ORIENTATION_TAG = 0x0112
_QUARTER_TURNS = (5, 6, 7, 8)


class NoThumbnail(Exception):
    """Its message is for the page."""


@dataclass(frozen=True)
class Thumbnail:
    url: str
    size: tuple[int, int]  # the original's width and height


class ImageFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not os.path.isdir(path):
            raise InputError(
                f"there is no folder {show(os.fspath(path))}; give the one that the ground truth's "
                "file names are relative to"
            )
        self._as_given, self._root = Path(os.path.abspath(path)), Path(os.path.realpath(path))
        self._pillow = require("PIL.Image")

    def holds(self, path: Path) -> bool:
        """Whether the path is inside once its links are followed."""
        return Path(os.path.realpath(path)).is_relative_to(self._root)

    def thumbnail(self, file_name: str, size: tuple[int, int]) -> Thumbnail:
        """`size` is the width and height in the ground truth."""
        path = self._locate(file_name)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of odd metadata and large sizes
                with self._pillow.open(path, formats=_FORMATS) as image:
                    return self._shrink(image, size)
        except Exception:  # each of Pillow's decoders fails in its own way
            raise NoThumbnail("The file cannot be read as an image.") from None

    def _locate(self, file_name: str) -> Path:
        if not file_name:
            raise NoThumbnail("The ground truth gives no file_name.")
        path = Path(os.path.normpath(self._root / file_name))
        # The spelling is checked first, since even looking at a path can reach a network share.
        is_inside = path.is_relative_to(self._root) or path.is_relative_to(self._as_given)
        try:
            if not (is_inside and self.holds(path)):
                raise NoThumbnail("Not read: the file_name leads outside the image folder.")
            if path.is_file():
                return path
        except (OSError, ValueError):  # not a name that the system allows
            pass
        raise NoThumbnail("The file is not in the image folder.")

    def _shrink(self, image: Any, listed: tuple[int, int]) -> Thumbnail:
        size = image.size
        is_turned = image.getexif().get(_ORIENTATION_TAG) in _QUARTER_TURNS
        # Labels are drawn on the upright image, unless their size shows that they were not.
        is_as_stored = is_turned and listed == size != size[::-1]
        image.draft(None, (_SIDE, _SIDE))
        if not is_as_stored:
            image = require("PIL.ImageOps").exif_transpose(image)
            size = size[::-1] if is_turned else size
        if image.mode.startswith(("I", "F")):  # converting would clip these deep modes at 255
            pixels = np.nan_to_num(np.asarray(image, np.float32))
            pixels = (pixels - pixels.min()) * (255 / (np.ptp(pixels) or 1))
            image = self._pillow.fromarray(pixels.astype(np.uint8))
        small, content = image.convert("RGB"), io.BytesIO()
        small.thumbnail((_SIDE, _SIDE))
        small.info.clear()
        small.save(content, "JPEG", quality=75)
        encoded = base64.b64encode(content.getvalue()).decode()
        return Thumbnail(f"data:image/jpeg;base64,{encoded}", size)
