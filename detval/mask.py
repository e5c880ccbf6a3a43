"""COCO run-length masks, with the results of `pycocotools.mask`.

An RLE is a dict with `size` ([height, width]) and `counts`: a compressed string, as str or bytes,
or a list of run lengths. Functions that take one RLE or a list of them answer in kind.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Number
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from detval import mask_columns
from detval._kernels.mask_overlap import fill_overlaps
from detval._kernels.read_objects import read_masks
from detval._kernels.rle_columns import RUNS, TEXT, MaskDecoder
from detval._kernels.table import SIDE_LIMIT
from detval.data import Masks
from detval.errors import InputError

__all__ = ["area", "bbox", "decode", "encode", "from_polygons", "iou", "merge"]

Rle = Mapping[str, Any]


def encode(bitmap: ArrayLike) -> Any:
    """The RLE of an [H, W] bitmap, or the list of RLEs of an [H, W, N] stack.

    Takes booleans or integers in any memory layout. Every pixel but 0 is foreground.
    """
    try:
        pixels = np.asarray(bitmap)
    except ValueError:
        raise InputError("bitmap must be an array, with rows of one length") from None
    if pixels.ndim not in (2, 3):
        raise InputError(f"bitmap must have shape [H, W] or [H, W, N], not {list(pixels.shape)}")
    if pixels.dtype.kind not in "biu":
        raise InputError(
            f"bitmap must hold booleans or integers, not {pixels.dtype}; "
            "threshold it first, as in `bitmap > 0.5`"
        )
    height, width = pixels.shape[:2]
    _check_size(height, width)
    stack = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
    texts = mask_columns.encode_bitmaps(stack)
    rles = [{"size": [height, width], "counts": text} for text in texts]
    return rles[0] if pixels.ndim == 2 else rles


def decode(rles: Rle | Sequence[Rle]) -> np.ndarray:
    """A Fortran-ordered uint8 bitmap: [H, W] for one RLE, [H, W, N] for a list."""
    batch = _Batch(rles=rles)
    height, width = batch.common_size()
    bitmaps = np.zeros((batch.count, width, height), np.uint8)
    batch.decoder.paint(bitmaps.reshape(batch.count, width * height))
    batch.check_damage()
    return bitmaps[0].T if _is_one(rles) else bitmaps.T


@overload
def area(rles: Rle) -> np.uint32: ...
@overload
def area(rles: Sequence[Rle]) -> np.ndarray: ...
def area(rles: Rle | Sequence[Rle]) -> np.uint32 | np.ndarray:
    """The number of foreground pixels, as uint32."""
    batch = _Batch(rles=rles)
    extents = mask_columns.Extents.zeros(batch.count)
    batch.decoder.measure(batch.rows(), extents.areas, extents.hulls, extents.problems)
    batch.check_damage()
    areas = extents.areas.astype(np.uint32)
    return areas[0] if _is_one(rles) else areas


def bbox(rles: Rle | Sequence[Rle]) -> np.ndarray:
    """The tightest box as float64 x, y, width, height: [4] or [N, 4]. Zeros for an empty mask."""
    batch = _Batch(rles=rles)
    boxes = np.empty((batch.count, 4))
    batch.decoder.bounding_boxes(batch.rows(), boxes)
    batch.check_damage()
    return boxes[0] if _is_one(rles) else boxes


def merge(rles: Rle | Sequence[Rle], intersect: bool = False) -> dict[str, Any]:
    """The union of masks of one size, or their intersection."""
    batch = _Batch(rles=rles)
    if not batch.count:
        raise InputError("rles is empty; merging needs at least one mask")
    rle = {"size": batch.common_size(), "counts": batch.decoder.merged_text(intersect)}
    batch.check_damage()
    return rle


def iou(
    detections: Rle | Sequence[Rle],
    truths: Rle | Sequence[Rle],
    iscrowd: Iterable[Any] | None = None,
) -> np.ndarray:
    """float64 [D, G]: the intersection over union of each detection with each truth.

    Where `iscrowd` marks a truth, the intersection is divided by the detection's area instead.
    """
    batch = _Batch(detections=detections, truths=truths)
    batch.common_size()
    overlaps = np.empty(batch.counts)
    fill_overlaps(batch.decoder, _crowd_flags(iscrowd, batch.counts[1]), overlaps)
    batch.check_damage()
    return overlaps


def from_polygons(polygons: Any, height: int, width: int) -> Any:
    """The RLE of one outline, or a list with one RLE for each of a list of outlines.

    An outline is [x1, y1, x2, y2, ...] or a list of [x, y] pairs. The mask of a COCO annotation is
    `merge(from_polygons(annotation["segmentation"], height, width))`.
    """
    _check_size(height, width)
    outlines = _to_list(polygons, "polygons", "an outline or a list of outlines")
    is_one = bool(outlines) and all(map(_is_coordinate_or_point, outlines))

    def name_of(row: int) -> str:
        return "polygons" if is_one else f"polygons[{row}]"

    masks = _read([outlines] if is_one else outlines, name_of)
    for row, kind in enumerate(masks.kinds.tolist()):
        if kind in (RUNS, TEXT):
            raise InputError(f"{name_of(row)} is an RLE already, not an outline")
    masks.sizes[:] = height, width
    rles = mask_columns.to_rles(masks, None)
    return rles[0] if is_one else rles


class _Batch:
    """The RLEs of one call's arguments, in order, and the names that errors give them."""

    def __init__(self, **arguments: Rle | Sequence[Rle]) -> None:
        self.arguments = arguments
        self.counts = []
        rles: list[Any] = []
        for name, given in arguments.items():
            items = [given] if _is_one(given) else _to_list(given, name, "an RLE or a list of RLEs")
            self.counts.append(len(items))
            rles += items
        self.count = len(rles)
        self.masks = _read(rles, self.name_of)
        for row, kind in enumerate(self.masks.kinds.tolist()):
            if kind not in (RUNS, TEXT):
                raise InputError(
                    f"{self.name_of(row)} must be an RLE with 'size' and 'counts'; "
                    "encode and from_polygons make one"
                )
        self.decoder = MaskDecoder(self.masks)

    def name_of(self, row: int) -> str:
        for (name, given), count in zip(self.arguments.items(), self.counts, strict=True):
            if row < count:
                return name if _is_one(given) else f"{name}[{row}]"
            row -= count
        raise IndexError(row)

    def rows(self) -> np.ndarray:
        return np.arange(self.count, dtype=np.int32)

    def common_size(self) -> list[int]:
        sizes = self.masks.sizes
        row = self.decoder.first_of_another_size()
        if row is not None:
            raise InputError(
                f"{self.name_of(row)} has size {sizes[row].tolist()}, but {self.name_of(0)} has "
                f"size {sizes[0].tolist()}; these masks must have one size"
            )
        return sizes[0].tolist() if self.count else [0, 0]

    def check_damage(self) -> None:
        """Damage only shows in decoding, so this comes after the work."""
        if self.decoder.damage:
            problem = mask_columns.PROBLEMS[self.decoder.damage]
            raise InputError(f"{self.name_of(self.decoder.damaged_row)} {problem}")


def _is_one(rles: object) -> bool:
    return type(rles) is not list and isinstance(rles, (dict, Mapping))


def _to_list(given: Any, name: str, expected: str) -> list[Any]:
    if type(given) is list:
        return given
    items = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(items, (str, bytes, Mapping)) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be {expected}, not {type(given).__name__}")
    return list(items)


def _read(segmentations: list[Any], name_of: Callable[[int], str]) -> Masks:
    columns, faults = read_masks(segmentations)
    if faults:
        row, problem = faults[0]
        raise InputError(f"{name_of(row)} {problem}")
    return Masks(*columns)


def _crowd_flags(iscrowd: Iterable[Any] | None, count: int) -> bytes:
    if iscrowd is None:
        return bytes(count)
    flags = _to_list(iscrowd, "iscrowd", "a list with a 0 or 1 for each truth")
    if len(flags) != count or flags.count(0) + flags.count(1) != count:
        raise InputError(f"iscrowd must hold a 0 or 1 for each of the {count} truths")
    return bytes(map(bool, flags))


def _is_coordinate_or_point(item: Any) -> bool:
    if isinstance(item, (list, tuple)) or getattr(item, "ndim", 0) > 0:
        return len(item) == 2 and isinstance(item[0], Number)
    return isinstance(item, Number)


def _check_size(height: int, width: int) -> None:
    if not (
        all(isinstance(side, (int, np.integer)) for side in (height, width))
        and 0 < height <= SIDE_LIMIT
        and 0 < width <= SIDE_LIMIT
        and int(height) * int(width) < 2**32
    ):
        raise InputError(
            f"height and width must be integers from 1 to the limit of {SIDE_LIMIT:,}, with under "
            f"2**32 pixels in all, not {height!r} and {width!r}"
        )
