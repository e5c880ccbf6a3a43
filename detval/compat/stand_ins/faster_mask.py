"""`faster_coco_eval.core.mask`."""

from typing import Any

from detval.compat import mask
from detval.compat.mask import area, decode, encode, merge, toBbox
from detval.compat.result_dicts import to_rle

__all__ = ["area", "decode", "encode", "frPyObjects", "iou", "merge", "segmToRle", "toBbox"]


def iou(dt: Any, gt: Any, iscrowd: Any) -> Any:
    return mask.iou(dt, gt, iscrowd)


def frPyObjects(objs: Any, h: int, w: int) -> Any:
    return mask.frPyObjects(objs, h, w)


def segmToRle(segm: Any, w: int, h: int) -> dict[str, Any]:
    return to_rle(segm, {"height": h, "width": w})
