"""The targets that read masks. pycocotools only ever sees those that are well formed."""

import numpy as np
from pycocotools import mask as coco_mask

import detval

from ..support import scenes
from .documents import assert_files_agree_with_objects
from .mutations import NUMBERS, few, mutate_bytes, mutate_objects

_GROUPS = [bytes([48 + code]) * count for code in (0, 15, 16, 31, 32, 63) for count in (1, 6, 13)]
_MOST_PIXELS = 10**6  # of a mask that is decoded


def _attempt(function, *arguments):
    try:
        return function(*arguments)
    except detval.InputError:
        return None


def _score_against_itself(segmentation, height, width):
    gt = scenes.catalogue([1], [1], height, width)
    record = {"image_id": 1, "category_id": 1, "segmentation": segmentation}
    gt["annotations"].append(record)
    results = [
        assert_files_agree_with_objects(gt, [record | {"score": 1}], {"iou_type": iou_type})
        for iou_type in ("bbox", "segm")
    ]
    return results[1]


def _random_size(rng):
    sides = [1, 2, 7, 33, 100, rng.randint(1, 300)]
    return [65_535, 65_537] if rng.random() < 0.03 else rng.choices(sides, k=2)


def _compress(runs, size):
    return coco_mask.frPyObjects({"size": size, "counts": runs}, *size)


def _runs_of(text):
    """By the format's definition. None if the text is not a sequence of numbers."""
    runs, groups = [], []
    for code in (ord(character) - 48 for character in text):
        if not 0 <= code < 64:
            return None
        groups.append(code & 31)
        if code < 32:
            value = sum(group << 5 * place for place, group in enumerate(groups))
            value -= (code >> 4) << 5 * len(groups)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            groups = []
    return None if groups else runs


def make_rle(rng):
    size = _random_size(rng)
    pixels = size[0] * size[1]
    edges = sorted(rng.randint(0, pixels) for _ in range(rng.choice([0, 1, 2, 5, 40])))
    runs = np.diff([0, *edges, pixels]).tolist()
    rle = {"size": list(size), "counts": runs}
    if pixels <= _MOST_PIXELS and rng.random() < 0.7:
        text = _compress(runs, size)["counts"]
        for _ in few(rng) if rng.random() < 0.7 else ():
            at = rng.randrange(len(text) + 1)
            swapped = text[:at] + text[at : at + 3][::-1] + text[at + 3 :]
            spliced = text[:at] + rng.choice(_GROUPS) + text[at + rng.randrange(2) :]
            text = rng.choice([swapped, spliced, mutate_bytes(rng, text, _GROUPS)])
        rle["counts"] = text.decode("latin-1")
    while rng.random() < 0.3:
        mutate_objects(rng, rle)
    return {"rle": rle, "size": size}


def check_rle(case):
    rle, size = case["rle"], case["size"]
    result = _score_against_itself(rle, *size)
    area = _attempt(detval.mask.area, rle)
    assert result is None or area is not None
    runs = rle.get("counts")
    is_text = isinstance(runs, str)
    runs = _runs_of(runs) if is_text else runs
    if is_text and runs is None:
        assert area is None
    is_resized = repr(rle.get("size")) != repr(size)  # as text, since True == 1
    if is_resized or not isinstance(runs, list) or {type(run) for run in runs} - {int}:
        return "refused" if result is None else "scored"
    if min(runs, default=0) < 0 or sum(runs) != size[0] * size[1]:
        assert area is None and result is None
        return "refused"
    if result is None:  # numbers may be padded with needless groups only up to a point
        assert is_text and rle["counts"].encode() != _compress(runs, size)["counts"]
        return "refused"
    assert area == sum(runs[1::2])
    if sum(runs) <= _MOST_PIXELS:
        pixels = np.repeat(np.arange(len(runs)) % 2, runs).astype(np.uint8).reshape(size, order="F")
        expected, shifted = (coco_mask.encode(p.copy("F")) for p in (pixels, np.roll(pixels, 1)))
        assert np.array_equal(detval.mask.decode(rle), pixels)
        assert detval.mask.encode(pixels) == expected
        assert np.array_equal(detval.mask.bbox(rle), coco_mask.toBbox(expected))
        overlaps = coco_mask.iou([expected], [shifted] * 2, [0, 1])
        assert np.array_equal(detval.mask.iou([rle], [shifted] * 2, [0, 1]), overlaps)
    return "scored"


def make_polygons(rng):
    size = _random_size(rng)
    reach, step = min(max(size), 300) * rng.choice([1, 1, 5]), rng.choice([1, 0.5, 0.1, 1e-9])
    parts = [
        [round(rng.uniform(-0.2, 1.2) * reach / step) * step for _ in range(2 * rng.randint(3, 12))]
        for _ in range(rng.randint(1, 3))
    ]
    while rng.random() < 0.3:
        rng.choice(parts)[rng.randrange(6)] = rng.choice(NUMBERS)
    while rng.random() < 0.4:
        mutate_objects(rng, parts)
    return {"parts": parts, "size": size}


def _is_well_formed(part):
    return (
        isinstance(part, list)
        and len(part) in range(6, 1000, 2)
        and all(type(value) in (int, float) and abs(value) <= 10**4 for value in part)
    )


def check_polygons(case):
    parts, size = case["parts"], case["size"]
    result = _score_against_itself(parts, *size)
    rles = _attempt(detval.mask.from_polygons, parts, *size)
    if parts and all(map(_is_well_formed, parts)):
        assert result is not None
        if size[0] * size[1] <= _MOST_PIXELS:
            assert rles == coco_mask.frPyObjects(parts, *size)
            gt = scenes.catalogue([1], [1], *size)
            scenes.annotate(gt, 1, 1, [0, 0, 9, 9], segmentation=parts)
            united = scenes.compressed(parts, *size)
            detections = [{"image_id": 1, "category_id": 1, "segmentation": united, "score": 1}]
            exact = detval.evaluate(gt, detections, iou_type="segm", iou_thresholds=1)
            assert exact.recall[0, 0, 0, -1] == (coco_mask.area(united) > 0)
    return "refused" if result is None else "scored"
