"""`pycocotools.mask`. `rleObjs` is one RLE or a list of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from detval import mask as native
from detval._kernels import mask_calls
from detval._kernels.box_overlap import BoxOverlap
from detval._kernels.cell_tables import overlap_table
from detval.errors import InputError

__all__ = ["area", "decode", "encode", "frPyObjects", "iou", "merge", "toBbox"]


class _BoxOrOutlineError(InputError, TypeError):
    """Clients catch pycocotools' TypeError to skip such polygons."""


def encode(bimask: Any) -> Any:
    """As `detval.mask.encode` of `bimask`.

    >>> encode(np.ones((2, 3), np.uint8))
    {'size': [2, 3], 'counts': b'06'}
    """
    return native.encode(bimask)


def decode(rleObjs: Any) -> np.ndarray:
    """As `detval.mask.decode`.

    >>> decode({"size": [2, 3], "counts": [1, 3, 2]}).shape
    (2, 3)
    """
    return mask_calls.bitmaps(rleObjs, "rleObjs")


def area(rleObjs: Any) -> Any:
    """As `detval.mask.area`.

    >>> area([{"size": [2, 3], "counts": [1, 3, 2]}])
    array([3], dtype=uint32)
    """
    return mask_calls.areas(rleObjs, "rleObjs")


def toBbox(rleObjs: Any) -> np.ndarray:
    """As `detval.mask.bbox`.

    >>> toBbox({"size": [2, 3], "counts": [1, 3, 2]})
    array([0., 0., 2., 2.])
    """
    return mask_calls.bounding_boxes(rleObjs, "rleObjs")


def merge(rleObjs: Any, intersect: Any = 0) -> dict[str, Any]:
    """As `detval.mask.merge`, with its `intersect`. An empty list gives an empty RLE.

    >>> merge([])
    {'size': [0, 0], 'counts': b''}
    """
    if type(rleObjs) is list and not rleObjs:
        return {"size": [0, 0], "counts": b""}
    return mask_calls.merged(rleObjs, "rleObjs", intersect)


def iou(dt: Any, gt: Any, pyiscrowd: Any) -> Any:
    """[D, G] for lists `dt` and `gt` of RLEs or of xywh boxes, and [] if either is empty.

    >>> iou([[0, 0, 2, 2]], [[0, 0, 4, 2]], pyiscrowd=[0])
    array([[0.5]])
    """
    if not len(dt) or not len(gt):
        return []
    if not isinstance(dt, np.ndarray) and (isinstance(dt, dict) or isinstance(dt[0], dict)):
        return mask_calls.overlaps(dt, gt, pyiscrowd)
    detections, objects = mask_calls.to_boxes(dt, "dt"), mask_calls.to_boxes(gt, "gt")
    crowd: Any = mask_calls.crowd_flags(pyiscrowd, len(objects))
    return overlap_table(BoxOverlap(objects, crowd, detections), len(detections), len(objects))


def frPyObjects(pyobj: Any, h: Any, w: Any) -> Any:
    """RLEs of `h` by `w` pixels from `pyobj`: polygons, uncompressed RLEs or [N, 4] boxes.

    >>> toBbox(frPyObjects([[1, 1, 5, 1, 5, 4, 1, 4]], 8, 8))
    array([[1., 1., 4., 3.]])
    """
    if type(pyobj) is not list:
        if isinstance(pyobj, dict | Mapping):
            return mask_calls.compress([pyobj], "pyobj", True, h, w, False)[0]
        if isinstance(pyobj, np.ndarray) and pyobj.shape[1:] == (4,):
            outlines = list(map(outline_of, pyobj.tolist()))
            return mask_calls.compress(outlines, "pyobj", False, h, w, True)
        pyobj = mask_calls.to_list(pyobj, "pyobj", "polygons, RLEs or an array of boxes")
    is_flat = bool(pyobj) and not hasattr(pyobj[0], "__len__")
    parts = [pyobj] if is_flat else pyobj
    if parts and len(parts[0]) == 4 and all(np.shape(part) == (4,) for part in parts):
        raise _BoxOrOutlineError(
            "four numbers may be a box or a polygon of two points; pass boxes as an [N, 4] array"
        )
    rles = mask_calls.compress(parts, "pyobj", is_flat, h, w, False)
    return rles[0] if is_flat else rles


def outline_of(box: Any) -> list[Any]:
    left, top, right, bottom = box[0], box[1], box[0] + box[2], box[1] + box[3]
    return [left, top, left, bottom, right, bottom, right, top]
