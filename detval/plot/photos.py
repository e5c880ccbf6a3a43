"""Small copies of the images in one folder, and of none outside it."""

import base64
import io
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from detval.core.names import IMAGE_SUFFIXES, without_suffix
from detval.errors import InputError
from detval.utils.extras import require
from detval.utils.text import show

Size = tuple[int, ...]  # width, height

_THUMBNAIL_SIDE = 640
# Pillow reads more, but some of its other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM")
_ORIENTATION_TAG = 0x0112
_QUARTER_TURNS = (5, 6, 7, 8)
_OUTSIDE = "Not read: the file_name leads outside the image folder."


class NoPhoto(Exception):
    """Its message is a sentence for the reader."""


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

    def thumbnail(self, file_name: str, listed: Size) -> tuple[str, Size]:
        """As a data URL."""
        (small, size), content = self.photo(file_name, listed, _THUMBNAIL_SIDE), io.BytesIO()
        small.save(content, "JPEG", quality=75)
        return f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}", size

    def photo(self, file_name: str, listed: Size, side: int) -> tuple[Any, Size]:
        """A copy of at most this `side`, and the original's size; `listed` is the labels'."""
        path = self._locate(file_name)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # of odd metadata and large sizes
                with self._pillow.open(path, formats=_FORMATS) as image:
                    return self._shrink(image, listed, side)
        except Exception:  # each of Pillow's decoders fails in its own way
            raise NoPhoto("The file cannot be read as an image.") from None

    def name_within(self, file_name: str) -> str:
        """Relative, with slashes, and with the suffix that a label file's name does not tell."""
        if not file_name:
            raise NoPhoto("The ground truth gives no file_name.")
        path = Path(os.path.normpath(self._root / file_name.replace("\\", "/")))
        # The spelling is checked first, since even looking at a path can reach a network share.
        roots = [root for root in (self._root, self._as_given) if path.is_relative_to(root)]
        if not roots:
            raise NoPhoto(_OUTSIDE)
        name = path.relative_to(roots[0]).as_posix()
        if without_suffix(name) != name:
            return name
        names = (name + end for end in ("", *IMAGE_SUFFIXES, *map(str.upper, IMAGE_SUFFIXES)))
        return next((own for own in names if os.path.isfile(self._root / own)), name)

    def _locate(self, file_name: str) -> Path:
        path = self._root / self.name_within(file_name)
        try:
            if not self.holds(path):
                raise NoPhoto(_OUTSIDE)
            if path.is_file():
                return path
        except (OSError, ValueError):  # not a name that the system allows
            pass
        raise NoPhoto("The file is not in the image folder.")

    def _shrink(self, image: Any, listed: Size, side: int) -> tuple[Any, Size]:
        size = image.size
        is_turned = image.getexif().get(_ORIENTATION_TAG) in _QUARTER_TURNS
        # Labels are drawn on the upright image, unless their size shows that they were not.
        is_as_stored = is_turned and listed == size != size[::-1]
        image.draft(None, (side, side))
        if not is_as_stored:
            image = require("PIL.ImageOps").exif_transpose(image)
            size = size[::-1] if is_turned else size
        if image.mode.startswith(("I", "F")):  # converting would clip these deep modes at 255
            pixels = np.nan_to_num(np.asarray(image, np.float32))
            pixels = (pixels - pixels.min()) * (255 / (np.ptp(pixels) or 1))
            image = self._pillow.fromarray(pixels.astype(np.uint8))
        small = image.convert("RGB")
        small.thumbnail((side, side))
        small.info.clear()
        return small, size
