"""Spots misread boxes by trying the other readings on a sample of confident detections.

A reading is only put forward on evidence that chance does not explain, so a bad model passes.
"""

from typing import Any

import numpy as np

from detval._kernels.box_overlap import BoxOverlap
from detval.core.box_formats import BOX_FORMATS, NORMALISED, to_xywh
from detval.errors import Findings
from detval.io.columns import Detections
from detval.io.tensors import precision_of, type_name
from detval.join.sample import LOOSE, OVERWHELMING, Sampler, distinct_matches

_LEVELS = (LOOSE, 0.75, 0.9)  # loose, tight and exact
_COARSE_SAMPLE = 2_000
_COARSE = 0.015  # the mean step between a type's numbers, as a share of the box's side


def check_boxes(sampler: Sampler, detections: Detections, findings: Findings) -> bool:
    """Returns whether the boxes are plainly misread."""
    dataset, in_use = sampler.dataset, sampler.settings.box_format or "xywh"
    rows = sampler.confident(np.isfinite(detections.boxes[sampler.pool, 0]))
    if not len(rows):
        return False
    objects, object_spans, row_spans = sampler.cells(rows)
    sizes = dataset.images.sizes[dataset.detections.images[rows]]
    object_sizes = dataset.images.sizes[dataset.objects.images[objects]]
    given, crowd = detections.boxes[rows], np.zeros(len(objects), np.uint8)

    def matches(box_format: str, gt_format: str = "xywh", shift: int = 0) -> np.ndarray:
        """The objects found at each level. A shift takes other images' objects."""
        gt_boxes = np.nan_to_num(to_xywh(dataset.objects.boxes[objects], gt_format, object_sizes))
        pairs = BoxOverlap(gt_boxes, crowd, to_xywh(given, box_format, sizes)).pairs(
            np.arange(len(objects), dtype=np.int32), np.roll(object_spans, shift, axis=0),
            np.arange(len(rows), dtype=np.int32), row_spans, LOOSE,
        )  # fmt: skip
        return np.array([distinct_matches(pairs[pairs["overlap"] >= level]) for level in _LEVELS])

    current = matches(in_use)
    if current[1] * OVERWHELMING > len(rows):
        return False
    readings = [*((name, "xywh") for name in BOX_FORMATS), *((in_use, n) for n in BOX_FORMATS)]
    tried = {reading: matches(*reading) for reading in readings}
    reading = max(tried, key=lambda reading: tried[reading].sum())
    best, reachable = tried[reading], min(len(rows), len(objects))
    chance = np.maximum(matches(*reading, 1), matches(*reading, -1)) if len(row_spans) > 1 else None
    leads = (best >= OVERWHELMING * current + 4) & (best >= reachable / 8)
    leads[0] |= current[0] == 0 and best[1] >= 2
    certain, likely = _weigh(best, chance, leads, reachable)
    if certain or likely:
        level, (own, theirs) = int(leads.argmax()), reading
        way_out = f"as {own}; pass box_format={own!r}"
        if theirs != "xywh":
            way_out = f"if the ground truth's boxes are {theirs}; write those as xywh in pixels"
        (findings.suspect if certain else findings.warn)(
            "box format",
            f"{detections.source}: {current[level]} of {len(rows)} confident boxes hit an "
            f"object{' closely' * (level > 0)} as {in_use}, {best[level]} do {way_out}",
            ("box_format", own) if theirs == "xywh" else None,
        )
    elif not (sizes.all() or in_use.endswith(NORMALISED) or current[0]) and abs(given).max() < 2:
        findings.warn(
            "box format",
            f"{detections.source}: all {len(rows)} confident boxes are under 2 pixels, like "
            f"{given[0].tolist()}, and none hits an object; if they are normalised, give the "
            "images a width and a height and pass box_format",
            ("box_format", None),
        )
    return certain


def _weigh(
    best: np.ndarray, chance: np.ndarray | None, leads: np.ndarray, reachable: int
) -> tuple[bool, bool]:
    """Whether a reading's matches at each level make it certain, and whether likely.

    `chance` has its matches on the wrong images, if there are several images. `leads` says at which
    levels it is far ahead of the reading in use.
    """
    if not leads.any():
        return False, False
    margin = 0 if chance is None else (best - OVERWHELMING * chance)[leads].max()
    # Where all objects lie in much the same place, one fixed box matches most of them tightly.
    is_specific = chance is None or best[0] > 1.5 * chance[0]
    mostly_tight, mostly_exact = best[1:] >= np.maximum([4, 3], reachable / 2)
    certain = margin >= 8 or mostly_exact or (mostly_tight and is_specific)
    likely = mostly_tight or (is_specific and best[0] >= reachable / 2 and best[1] >= 2)
    return bool(certain), bool(likely or (margin >= 5 and best[0] >= reachable / 3))


def warn_of_coarse_boxes(
    boxes: np.ndarray, types: tuple[Any, ...], name: str, box_format: str, findings: Findings
) -> None:
    """`types` are the dtypes that the boxes came in."""
    dtype, layout = min(types, key=precision_of, default=None), box_format.removesuffix(NORMALISED)
    boxes = boxes[:: len(boxes) // _COARSE_SAMPLE + 1].astype(np.float64)
    if precision_of(dtype) == 53 or not len(boxes := boxes[np.isfinite(boxes).all(axis=1)]):
        return
    sides = abs(to_xywh(boxes, layout, None)[:, 2:])[:, :: -1 if layout == "yxyx" else 1]
    reach = np.maximum(abs(boxes[:, :2]), abs(boxes[:, 2:]))
    steps = np.ldexp(1.0, np.frexp(reach)[1] - precision_of(dtype))
    shares = (steps / np.maximum(sides, steps))[sides > 0]
    if len(shares) and shares.mean() > _COARSE:
        findings.warn(
            "coarse boxes",
            f"the {name}' boxes came as {type_name(dtype)}, which is too coarse for them: its "
            f"steps average {shares.mean():.0%} of a box's side, and that lowers AP; compute the "
            "boxes in a wider type, outside autocast, since a later cast brings nothing back",
        )
