"""Images in a folder or a table, and their sizes as they are shown: after EXIF's rotation."""

import io
import os
import posixpath
from dataclasses import replace
from struct import pack, unpack
from typing import Any, BinaryIO

import numpy as np

from detval.core.annotations import Images
from detval.core.names import IMAGE_SUFFIXES, PATHS, distinct_stems, match_names
from detval.errors import InputError
from detval.io.catalogues import images_from, with_more_images
from detval.io.columns import Detections, GroundTruth
from detval.io.files import Probe, files_in, read_bytes
from detval.io.request import Request
from detval.io.splits import into_split, split_folders
from detval.utils.text import counted, more_like_it, printable, show

_MOST_EXIF = 60_000  # bytes that a JPEG segment holds; the orientation comes early
_JPEG_FRAME = b"\xff\xc0\x00\x0b\x08\x00\x01\x00\x02\x01\x01\x11\x00"  # 2 wide and 1 high


def read_sizes(paths: list[str], request: Request) -> np.ndarray:
    """int32 [I, 2]: height, width."""
    import imagesize

    def size_of(path: str) -> tuple[int, int]:
        head = read_bytes(path, 16)
        # As bytes, since imagesize would fetch a string that looks like an address.
        width, height = imagesize.get(os.fsencode(path)) if head else (0, 0)
        # It looks for the orientation only in JPEG, TIFF and HEIF.
        exif = (head.startswith(b"\x89PNG") or head[8:] == b"WEBPVP8X") and _exif_chunk(path)
        if exif and imagesize.get(_as_jpeg(exif)) == (1, 2):
            width, height = height, width
        if not 0 < min(width, height) <= max(width, height) < 2**31:
            raise InputError(f"{printable(path)} cannot be read as an image; repair or remove it")
        request.progress.advance(1)
        return height, width

    request.progress.begin("image sizes", len(paths))
    return np.array(list(map(size_of, paths)), np.int32).reshape(-1, 2)


def _exif_chunk(path: str) -> bytes:
    """That of a PNG or a WebP, if it has one."""
    with open(path, "rb") as file:
        is_png = file.read(8).startswith(b"\x89PNG")
        file.seek(8 if is_png else 12)
        while len(header := file.read(8)) == 8:
            size, kind = unpack(">I4s", header) if is_png else unpack("<4sI", header)[::-1]
            if kind in (b"eXIf", b"EXIF"):
                return file.read(min(size, _MOST_EXIF)).removeprefix(b"Exif\0\0")
            if kind == b"IDAT" or not kind.strip().isalnum():
                break
            file.seek(size + (4 if is_png else size % 2), os.SEEK_CUR)
    return b""


def _as_jpeg(exif: bytes) -> BinaryIO:
    length = pack(">H", len(exif) + 8)
    return io.BytesIO(b"\xff\xd8\xff\xe1" + length + b"Exif\0\0" + exif + _JPEG_FRAME)


def with_images(ground_truth: GroundTruth, given: Any, request: Request) -> GroundTruth:
    """With the sizes that it lacks and, unless it lists them all, the images without labels."""
    listed, conventions = ground_truth.images, ground_truth.conventions
    if conventions.lists_all_images and listed.sizes.all():
        return ground_truth
    probe = Probe(given)
    names, sizes_of = _listed(probe, request.options.split or conventions.split, request)
    own = [n or str(id_) for n, id_ in zip(listed.file_names(), listed.ids.tolist(), strict=True)]
    found = match_names(own, np.full(len(own), -1), names, PATHS)
    is_unsized = ~listed.sizes.all(axis=1)
    missing = np.flatnonzero(is_unsized & (found < 0))
    if len(missing) and (conventions.is_normalised or not conventions.lists_all_images):
        raise InputError(
            f"{ground_truth.source} has labels for {show(own[missing[0]])}"
            f"{more_like_it(len(missing))}, which is not exactly one of the "
            f"{counted(len(names), 'image')} in {probe.name or 'images'}",
            ("images", None),
        )
    sizes, rows = listed.sizes.copy(), np.flatnonzero(is_unsized & (found >= 0))
    sizes[rows] = sizes_of(found[rows])
    images = replace(listed, sizes=sizes)
    if conventions.lists_all_images:
        return replace(ground_truth, images=images)
    images = _with_file_names(images, [names[at] if at >= 0 else "" for at in found.tolist()])
    # A folder in which nothing is labelled is likely another split's.
    labelled = set(found[found >= 0].tolist())
    folders = {posixpath.dirname(names[at]) for at in labelled}
    others = [at for at in range(len(names)) if at not in labelled]
    others = [at for at in others if posixpath.dirname(names[at]) in folders or not folders]
    extra = [names[at] for at in others]
    images = with_more_images(images, distinct_stems(extra), extra, sizes_of(others))
    conventions = conventions._replace(lists_all_images=True)
    return replace(ground_truth, images=images, conventions=conventions)


def _with_file_names(images: Images, names: list[str]) -> Images:
    """Where a label file gave only the stem, the image's own name is the one to keep."""
    own = images.file_names()
    better = [
        old if old.lower().endswith(IMAGE_SUFFIXES) or not new else new
        for old, new in zip(own, names, strict=True)
    ]
    return images.named(better)


def _listed(probe: Probe, split: str | None, request: Request) -> tuple[list[str], Any]:
    """The images' names, and a function from some of their rows to their sizes."""
    if not probe.is_folder:
        return _table(probe, request)
    names = files_in(folder := probe.path, IMAGE_SUFFIXES)
    # Splits may share their stems.
    if len(set(map(posixpath.basename, names))) < len(names) and len(split_folders(folder)) > 1:
        if split is None:
            problem = f"has images of the same name in {show(split_folders(folder))}"
            raise InputError(f"{probe.name} {problem}; pass split", ("split", None))
        prefix = os.path.relpath(into_split(folder, split), folder) + "/"
        names = [name for name in names if name.startswith(prefix) or prefix == "./"]
    return names, lambda rows: read_sizes([os.path.join(folder, names[r]) for r in rows], request)


def _table(probe: Probe, request: Request) -> tuple[list[str], Any]:
    from detval.io.formats.table import read_image_table

    if probe.path and not probe.is_file:
        raise InputError(f"images: there is no folder or file {show(probe.path)}")
    names, sizes = read_image_table(probe, request)
    return names, lambda rows: sizes[rows]


def with_sizes(detections: Detections, request: Request) -> Detections:
    """For a ground truth that lacks them."""
    probe = Probe(request.options.images)
    names, sizes_of = _listed(probe, request.options.split, request)
    heights, widths = sizes_of(np.arange(len(names))).T
    images = {"id": distinct_stems(names), "file_name": names, "height": heights, "width": widths}
    return replace(detections, images=images_from(images, probe.name)[0])
