"""`mask.decode`, `encode` and `iou`, called once for each image's detected masks."""

import json
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measurement import Case, Measurement, Target, Unsupported
from benchmarks.tools import TOOLS

DEFAULT_WORKLOADS = ["masks"]
PIXELS = 10**9  # decoded in all: enough for a steady timing, at any image size


def target(workload: str, timing: str) -> Target:
    return (
        Target(1.5, against="hotcoco") if "encode" in timing else Target(2, against="pycocotools")
    )


def measure(case: Case) -> Measurement:
    module = TOOLS[case.tool].mask_module
    if module is None:
        raise Unsupported("has no mask functions")
    if case.options["iou_type"] != "segm":
        raise Unsupported("the detections are not masks")
    mask, measurement = import_module(module), Measurement()
    images = _masks_by_image(case.detections)

    pixels = 0
    for rles in images:
        with measurement.timing("decode"):
            decoded = mask.decode(rles)
        # All that pycocotools takes. A copy, since a decoder may leave blank pages unmapped.
        bitmaps = np.array(decoded, np.uint8, order="F")
        with measurement.timing("encode"):
            encoded = mask.encode(bitmaps)
        singles = [bitmaps[..., index] for index in range(len(rles))]
        with measurement.timing("encode one by one"):
            for bitmap in singles:
                mask.encode(bitmap)
        if not TOOLS[case.tool].slow:
            singles = [bitmap != 0 for bitmap in map(np.ascontiguousarray, singles[::4])]
            with measurement.timing("encode C-ordered bool"):
                for bitmap in singles:
                    mask.encode(bitmap)
        measurement.record_bytes("decode", bitmaps.T.data)
        for counts in (rle["counts"] for rle in encoded):
            text = counts.encode() if isinstance(counts, str) else counts
            measurement.record_bytes("encode", text)
        pixels += bitmaps.size
        if pixels >= PIXELS:
            break

    calls = [(rles, rles[::5], [0] * len(rles[::5])) for rles in images]
    with measurement.timing("iou"):
        overlaps = [mask.iou(*arguments) for arguments in calls]
    measurement.record_array("iou", np.concatenate(overlaps, axis=None))
    return measurement


def _masks_by_image(path: str) -> list[list[dict[str, Any]]]:
    images = defaultdict(list)
    for detection in json.loads(Path(path).read_bytes()):
        rle = detection["segmentation"]
        images[detection["image_id"]].append(rle | {"counts": rle["counts"].encode()})
    return list(images.values())
