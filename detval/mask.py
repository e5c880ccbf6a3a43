"""COCO run-length masks, with the results of `pycocotools.mask`.

An RLE is a dict with `size` ([height, width]) and `counts`: a compressed string, as str or bytes,
or a list of run lengths. `rles` is one RLE or a list of them, and the answer is in kind.
"""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from detval._kernels import mask_calls

__all__ = ["area", "bbox", "decode", "encode", "from_polygons", "iou", "merge"]

Rle = Mapping[str, Any]


def encode(bitmap: ArrayLike) -> Any:
    """The RLE of an [H, W] bitmap, or the list of RLEs of an [H, W, N] stack.

    Takes booleans or integers in any memory layout. Every pixel but 0 is foreground.

    >>> encode([[0, 1, 0], [1, 1, 0]])
    {'size': [2, 3], 'counts': b'132'}
    """
    return mask_calls.rles_of(bitmap)


def decode(rles: Rle | Sequence[Rle]) -> np.ndarray:
    """A Fortran-ordered uint8 bitmap: [H, W] for one RLE, [H, W, N] for a list.

    >>> decode({"size": [2, 3], "counts": [1, 3, 2]}).tolist()
    [[0, 1, 0], [1, 1, 0]]
    """
    return mask_calls.bitmaps(rles, "rles")


@overload
def area(rles: Rle) -> np.uint32: ...
@overload
def area(rles: Sequence[Rle]) -> np.ndarray: ...
def area(rles: Rle | Sequence[Rle]) -> np.uint32 | np.ndarray:
    """The number of foreground pixels, as uint32.

    >>> area([{"size": [2, 3], "counts": [1, 3, 2]}])
    array([3], dtype=uint32)
    """
    return mask_calls.areas(rles, "rles")


def bbox(rles: Rle | Sequence[Rle]) -> np.ndarray:
    """The tightest box as float64 x, y, width, height: [4] or [N, 4]. Zeros for an empty mask.

    >>> bbox({"size": [2, 3], "counts": [1, 3, 2]})
    array([0., 0., 2., 2.])
    """
    return mask_calls.bounding_boxes(rles, "rles")


def merge(rles: Rle | Sequence[Rle], intersect: bool = False) -> dict[str, Any]:
    """The RLE of the union of masks of one size, or with `intersect` of their intersection.

    >>> decode(merge([encode([[1, 0, 0]]), encode([[0, 0, 1]])])).tolist()
    [[1, 0, 1]]
    """
    return mask_calls.merged(rles, "rles", intersect)


def iou(
    detections: Rle | Sequence[Rle],
    truths: Rle | Sequence[Rle],
    iscrowd: Iterable[Any] | None = None,
) -> np.ndarray:
    """float64 [D, G]: the intersection over union of each of `detections` with each of `truths`.

    Where `iscrowd` marks one of those, the intersection is divided by the detection's area instead.

    >>> iou(encode([[1, 1, 0]]), encode([[0, 1, 0]]))
    array([[0.5]])
    """
    return mask_calls.overlaps(detections, truths, iscrowd)


def from_polygons(polygons: Any, height: int, width: int) -> Any:
    """The RLE of one outline, or a list with one RLE for each of a list of outlines.

    An outline is [x1, y1, x2, y2, ...] or a list of [x, y] pairs. The mask of a COCO annotation is
    `merge(from_polygons(annotation["segmentation"], height, width))`.

    >>> bbox(from_polygons([1, 1, 5, 1, 5, 4, 1, 4], height=8, width=8))
    array([1., 1., 4., 3.])
    """
    mask_calls.to_size(height, width)
    outlines = mask_calls.to_list(polygons, "polygons", "an outline or a list of outlines")
    if outlines and all(map(_is_coordinate_or_point, outlines)):
        return mask_calls.compress([outlines], "polygons", True, height, width, True)[0]
    return mask_calls.compress(outlines, "polygons", False, height, width, True)


def _is_coordinate_or_point(item: Any) -> bool:
    if isinstance(item, (list, tuple)) or getattr(item, "ndim", 0) > 0:
        return len(item) == 2 and isinstance(item[0], Number)
    return isinstance(item, Number)
