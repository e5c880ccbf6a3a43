"""`detval.compat.mask`, against pycocotools."""

import numpy as np
import pytest
from support.compat_support import on_both
from support.scenes import outline

from detval import InputError
from detval.compat import mask


@pytest.mark.parametrize("count", [1, 5, 100])
def test_every_function_matches(count):
    def client(api, boxes, crowd):
        tools = api.mask
        rles = tools.frPyObjects([outline(box) for box in boxes.tolist()], 40, 50.0)
        runs = {"size": [40, 50], "counts": [7, 300, 1693]}
        bitmaps = tools.decode(rleObjs=rles)
        return {
            "made": [rles, *(tools.frPyObjects(x, h=40, w=50) for x in (boxes, runs, [runs]))],
            "bitmaps": [bitmaps, tools.decode(rles[0]), bitmaps.flags.f_contiguous],
            "encoded": [tools.encode(bimask=bitmaps), tools.encode(bitmaps[..., 0].astype(bool))],
            "measured": [f(x) for f in (tools.area, tools.toBbox) for x in (rles, rles[0], [])],
            "type of area": type(tools.area(rles[0])),
            "merged": [tools.merge(rles), tools.merge(rles[:2], intersect=1), tools.merge([])],
            "overlaps": [
                tools.iou(x, x[::-1], pyiscrowd=crowd)
                for x in (rles, boxes, boxes.tolist(), boxes.astype(int), boxes[:0], [])
                if len(x)
            ],
            "none": [tools.iou([], rles, crowd), tools.iou(boxes, boxes[:0], [])],
        }

    rng = np.random.default_rng(count)
    on_both(client, rng.uniform(1, 30, (count, 4)), rng.integers(2, size=count))


def test_a_flat_outline_is_one_polygon():
    points = [1, 1, 5, 1, 5, 5]
    assert mask.frPyObjects(points, 8, 8) == mask.frPyObjects([points], 8, 8)[0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: mask.frPyObjects([[1, 1, 3, 3]], 8, 8), TypeError, "box or a polygon"),
        (lambda: mask.frPyObjects([[1, 1, 5, 1, 5, 5]], None, 8), InputError, "height and width"),
        (lambda: mask.iou([[1, 1, 3]], [[1, 1, 3, 3]], [0]), InputError, r"dt\[0\].*four"),
        (lambda: mask.iou(np.ones((1, 4)), np.full((1, 4), np.nan), [0]), InputError, "gt.*finite"),
        (lambda: mask.iou(np.ones((1, 4)), np.ones((1, 4)), []), InputError, "iscrowd"),
        (lambda: mask.area([{"size": [2, 2], "counts": b"3"}]), InputError, r"rleObjs\[0\]"),
    ],
)
def test_misuse_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
