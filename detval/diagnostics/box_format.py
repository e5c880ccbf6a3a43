"""Signs of a wrong format, unit or protocol that the ground truth shows by itself.

In training code one format often holds for both sides, so a wrong one misreads both alike and still
gives a likely score. The evidence has to come from a sample of the objects' own numbers.
"""

import numpy as np

from detval.core.box_formats import ENOUGH_BOXES, NORMALISED, are_ordered, looks_normalised
from detval.core.dataset import Dataset
from detval.errors import Findings
from detval.geometry import Geometry
from detval.io.columns import GroundTruth
from detval.protocols import PROTOCOLS
from detval.settings import Settings
from detval.utils.text import counted

_SAMPLE = 400
_CERTAIN = "have areas that fit them as xyxy corners and not as xywh"
_WAYS_TO_HONOUR = {
    "ignore": ("pass use_ignore=True to honour it", ("use_ignore", True)),
    "difficult": ("protocol='voc' honours it", None),
    "iscrowd": ("protocol='coco' honours it", None),
}


def check_ground_truth(
    objects: GroundTruth, dataset: Dataset, settings: Settings, findings: Findings
) -> None:
    rows = np.arange(0, len(objects), len(objects) // _SAMPLE + 1)
    rows = rows[(dataset.objects.images[rows] >= 0) & ~np.isnan(objects.boxes[rows, 0])]
    is_sure = objects.conventions.states_layout or objects.conventions.is_rotated
    if len(rows) >= (1 if objects.box_format else 4) and not (
        is_sure or findings.has("inverted targets")
    ):
        with np.errstate(all="ignore"):
            _check_sample(objects, dataset, rows, settings, findings)
    _warn_of_unused_fields(objects, dataset, settings, findings)


def _check_sample(
    objects: GroundTruth, dataset: Dataset, rows: np.ndarray, settings: Settings, findings: Findings
) -> None:
    stated, given, geometry = objects.box_format, objects.given_boxes, settings.geometry
    boxes = (objects.boxes if given is None else given).take(rows, axis=0).astype(np.float64)
    layout, edges = (stated or "xywh").removesuffix(NORMALISED), dataset.images.sizes[:, ::-1]
    areas, edges = objects.areas[rows], edges[dataset.objects.images[rows]]
    if stated and stated != layout:
        areas, edges = areas / edges.prod(axis=1), np.ones_like(edges)
    evidence = _wrong_layout(boxes, areas, edges, layout) or _wrong_scale(boxes, layout, stated)
    if evidence:
        reason, likely = evidence
        has_own_option = objects.source == "targets" and stated != settings.box_format
        option = "target_box_format" if has_own_option else "box_format"
        way_out = (
            f"if so, pass {option}={likely!r}"
            if stated
            else "write the ground truth's boxes as x, y, width, height in pixels"
        )
        (findings.suspect if reason == _CERTAIN else findings.warn)(
            "target format" if stated else "box format",
            f"{objects.source}: the boxes are read as {stated or 'xywh'}, but the {len(rows):,} "
            f"sampled, like {boxes[0].tolist()}, {reason}; {way_out}",
            (option, likely) if stated else None,
        )
        return
    _check_areas(objects, dataset, rows, geometry, findings)
    if geometry.needs_image_sizes:
        _warn_of_swapped_sizes(objects, dataset, rows, findings)


def _check_areas(
    objects: GroundTruth, dataset: Dataset, rows: np.ndarray, geometry: Geometry, findings: Findings
) -> None:
    if geometry.area_role:
        rows = rows[~dataset.objects.ignored[rows]]
    areas, sides = dataset.objects.areas[rows], objects.boxes[rows, 2:]
    shares = areas / (sides[:, 0] * sides[:, 1])
    far = np.flatnonzero((shares > 4) & (shares < np.inf) | (shares < 0.005))
    is_the_rule = len(far) >= max(0.9 * len(rows), 4)
    if is_the_rule or (geometry.area_role and len(far) >= max(0.05 * len(rows), 2)):
        effect = "the size classes follow area, so remove it if it is wrong"
        if geometry.area_role:
            effect = f"area {geometry.area_role}, so give each object that of its figure"
        (findings.suspect if is_the_rule and geometry.area_role else findings.warn)(
            "implausible area",
            f"{objects.locate(rows[far[0]])} has area {areas[far[0]]:g} but a box of "
            f"{sides[far[0]].prod():g} square pixels, and {len(far)} of {len(rows)} sampled "
            f"annotations are as far off; {effect}",
        )


def _warn_of_swapped_sizes(
    objects: GroundTruth, dataset: Dataset, rows: np.ndarray, findings: Findings
) -> None:
    sizes = dataset.images.sizes[dataset.objects.images[rows]]
    ends = (objects.boxes[rows, :2] + objects.boxes[rows, 2:]) * 0.97 - 1
    outside = np.flatnonzero((ends > sizes[:, ::-1]).any(axis=1) & sizes.all(axis=1))
    if len(outside) >= 2 and (ends[outside] <= sizes[outside]).all():
        row, (height, width) = rows[outside[0]], sizes[outside[0]]
        findings.warn(
            "swapped sizes",
            f"{objects.locate(row)} has bbox {objects.boxes[row].tolist()} on an image of width "
            f"{width} and height {height}, and {len(outside)} of {len(rows)} sampled annotations "
            "fit their image only if its width and height are swapped; polygons are cut off at "
            "the image's edge, so correct its size",
        )


def _wrong_scale(boxes: np.ndarray, layout: str, stated: str | None) -> tuple[str, str] | None:
    if stated in (None, layout) and looks_normalised(boxes):
        remark = " (each target then needs an 'orig_size')" * bool(stated)
        return f"look normalised, so every object counts as small{remark}", layout + NORMALISED
    if stated not in (None, layout) and np.median(abs(boxes).max(axis=1)) > 2:
        return "mostly lie far beyond 1, as pixels do", layout
    return None


def _wrong_layout(
    boxes: np.ndarray, areas: np.ndarray, edges: np.ndarray, layout: str
) -> tuple[str, str] | None:
    """Corners that are read as something else come out inverted, and are caught by that."""
    if layout not in ("xywh", "cxcywh"):
        return None
    first, last = boxes[:, :2], boxes[:, 2:]

    def share_with_area(sides: np.ndarray) -> float:
        return np.count_nonzero(abs(areas / (sides[:, 0] * sides[:, 1]) - 1) < 0.02) / len(boxes)

    def all_fit_as_read() -> bool:
        return bool((first + last * (1 if layout == "xywh" else 0.5) <= edges * 1.01).all())

    if (last >= first * 0.999).all():
        areas_fit_as_read = share_with_area(last) > 0.5
        if not areas_fit_as_read and share_with_area(last - first) >= 0.9:
            return _CERTAIN, "xyxy"
        outside = np.count_nonzero((first + last > 1.2 * edges).any(axis=1))
        fit_as_corners = boxes.min() >= -1 and (last <= edges * 1.002).all()
        if fit_as_corners and len(boxes) >= 8 and 4 * outside >= len(boxes):
            return f"all fit their image as xyxy corners, and {outside} reach far outside", "xyxy"
        if not areas_fit_as_read and are_ordered(first, last) and not all_fit_as_read():
            return "all end beyond where they start, as xyxy corners do", "xyxy"
    if layout == "xywh" and are_ordered(last / 2, first) and not all_fit_as_read():
        return "all keep half their size from the origin, as cxcywh centres do", "cxcywh"
    if layout == "cxcywh" and first.min() >= 0:
        outside = np.count_nonzero((first < 0.375 * last).any(axis=1))
        if outside >= max(ENOUGH_BOXES, len(boxes) / 5):
            return "often start well outside the image, as if they began at a corner", "xywh"
    return None


def _warn_of_unused_fields(
    objects: GroundTruth, dataset: Dataset, settings: Settings, findings: Findings
) -> None:
    protocol = settings.protocol
    honoured = settings.ignored_fields + ("iscrowd",) * (protocol.crowds != "ordinary")
    for name, (way_out, advice) in _WAYS_TO_HONOUR.items():
        if name not in honoured + protocol.counted_fields and objects.any_has(name):
            is_lost = objects.has(name) & ~objects.has(*honoured) & (dataset.objects.images >= 0)
            if len(rows := np.flatnonzero(is_lost)):
                if advice and advice[0] in protocol.refused:
                    way_out, advice = "protocol='voc' honours it", None
                findings.warn(
                    f"{name} flag",
                    f"{objects.locate(rows[0])} has {name} set ({counted(len(rows), 'annotation')})"
                    f", which the {protocol.name} protocol disregards; {way_out}",
                    advice,
                )
    for other in PROTOCOLS if not protocol.image_lists else ():
        if other.image_lists and (count := int(objects.images.has(other.image_lists[0]).sum())):
            findings.warn(
                "lvis fields",
                f"{objects.source} has {other.image_lists[0]} on {counted(count, 'image')}, which "
                f'the {protocol.name} protocol disregards; pass protocol="{other.name}" for '
                f"{other.name.upper()}'s numbers",
                ("protocol", other.name),
            )
            return
