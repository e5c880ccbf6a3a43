"""A record against itself: a mask or a pose that contradicts its own box."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from detval._kernels.rle_columns import POLYGONS
from detval.core import mask_columns
from detval.core.annotations import Annotations
from detval.core.dataset import Instances
from detval.diagnostics.case import Case, paired_overlaps
from detval.join.sample import TIGHT
from detval.utils.text import counted

_SAMPLE = 200
_SMALLEST = 6  # pixels a side: the outline in a smaller box may well cover none


def misread_masks(instances: Instances, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Ways of writing runs wrongly, each with the boxes around the masks that would be meant."""
    if (masks := instances.masks) is None or not (masks.kinds[rows] > POLYGONS).any():
        return
    own = masks.take(rows)
    across = mask_columns.bounding_boxes(replace(own, sizes=own.sizes[:, ::-1]), None, 1)
    yield (
        "run along rows, where COCO's run down columns; encode them with detval.mask.encode",
        across.take([1, 0, 3, 2], axis=1),
    )
    holes = mask_columns.bounding_boxes(mask_columns.inverted(masks, rows), None, 1)
    pixels = own.sizes.prod(axis=1, dtype=np.int64)
    if np.median(holes[:, 2:].prod(axis=1) / pixels) < 0.99:  # or any two would fit
        yield (
            "are inverted; COCO's counts start with the background, so with 0 if it has none",
            holes,
        )


def check_objects(case: Case) -> bool:
    """Such an object is missed, so only the missed ones are looked at: few, if all seems well."""
    objects, cells = case.dataset.objects, case.matches.cells
    if case.settings.geometry.field == "bbox" or case.findings.has("swapped sizes", "box format"):
        return False
    is_missed = np.zeros(len(objects.images), bool)
    is_missed[cells.rows] = case.counted
    is_missed[case.true_positives(TIGHT)[1]] = False
    missed = np.flatnonzero(is_missed)
    if case.settings.protocol.bare_poses == "missed":
        missed = missed[case.settings.geometry.hulls(objects, missed).any(axis=1)]
    few = missed[:: len(missed) // min(len(cells.rows) // 100 + 12, _SAMPLE) + 1]
    if not len(_contradicting(case, objects, few)):
        return False
    rows = missed[:: len(missed) // _SAMPLE + 1]
    return _report(case, objects, case.ground_truth, rows, f"{counted(len(rows), 'missed object')}")


def check_detections(case: Case) -> bool:
    if case.settings.geometry.field == "bbox":
        return False
    own, among = case.dataset.detections, counted(len(case.rows), "confident detection")
    return _report(case, own, case.detections, case.rows, among, least=len(case.rows) // 2)


def _contradicting(case: Case, instances: Instances, rows: np.ndarray) -> np.ndarray:
    """Those whose shape covers nothing, or lies mostly outside the box. It may be smaller."""
    rows = rows[(instances.boxes[rows, 2:] >= _SMALLEST).all(axis=1)]
    boxes, hulls = instances.boxes[rows], case.settings.geometry.hulls(instances, rows)
    middles, reach = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:] + 2
    farthest = abs(hulls[:, :2] + hulls[:, 2:] / 2 - middles) + hulls[:, 2:] / 2
    is_stray = (farthest > reach).any(axis=1)
    return rows[is_stray | ~hulls.any(axis=1)]


def _report(
    case: Case, instances: Instances, given: Annotations, sample: np.ndarray, among: str,
    least: int = 0,
) -> bool:  # fmt: skip
    rows = _contradicting(case, instances, sample)
    if len(rows) < max(2, least, len(sample) / 25):
        return False
    geometry, boxes = case.settings.geometry, instances.boxes[rows]
    hull = geometry.hulls(instances, rows[:1])[0]
    place = f"lies in {hull.round(1).tolist()}" if hull.any() else "covers nothing of the image"
    cause = "check how both were written"
    for problem, meant in misread_masks(instances, rows):
        if np.count_nonzero(paired_overlaps(boxes, meant) > 0.5) * 2 > len(rows):
            cause = f"they fit if the masks {problem}"
    is_certain = case.is_misplaced and len(rows) >= max(4, 0.75 * len(sample)) > len(case.pairs) * 4
    (case.findings.suspect if is_certain else case.findings.warn)(
        "shape against box",
        f"{given.locate(rows[0])} has bbox {boxes[0].round(1).tolist()}, but its {geometry.field} "
        f"{place}, and {len(rows)} of {among} contradict their bbox like that; {cause}",
    )
    return True
