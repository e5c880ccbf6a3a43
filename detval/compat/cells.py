"""One image and class at a time, on dicts: the steps that clients call or replace."""

from collections import defaultdict
from operator import itemgetter
from typing import Any

import numpy as np

from detval._kernels.cell_tables import GivenOverlap, overlap_table, spread_claims
from detval._kernels.entry_dicts import NO_OBJECTS
from detval._kernels.keypoint_overlap import KeypointOverlap
from detval._kernels.match import Matcher
from detval._kernels.rle_columns import TEXT
from detval._kernels.table import spans_of
from detval.compat import mask
from detval.compat.identifiers import marks_of
from detval.compat.result_dicts import to_rle
from detval.compat.selection import Selection
from detval.core import mask_columns
from detval.core.annotations import Points
from detval.core.dataset import Instances
from detval.core.matching import lane_layout
from detval.errors import Findings, InputError
from detval.protocols.coco import COCO
from detval.utils import parallel
from detval.utils.text import show

Cells = defaultdict[tuple[Any, Any], list[Any]]

_SCORE = itemgetter("score")


def fill_cells(selection: Selection) -> tuple[Cells, Cells]:
    """`_gts` and `_dts`: copies of the annotations, with each field as the readers took it."""
    objects, detections = selection.by_class.objects, selection.by_class.detections
    iou_type, ignored = selection.params.iouType, objects.ignored
    if selection.foreign_geometry and iou_type == "keypoints":
        ignored = ignored | [r.get("num_keypoints") == 0 for r in selection.objects.records]
    gt_fields = {"area": objects.areas, "iscrowd": objects.crowd.astype(int), "ignore": ignored}
    detection_fields = {"area": detections.areas, "score": detections.scores}
    if not selection.foreign_geometry and iou_type != "segm":
        gt_fields["bbox"] = objects.boxes
        if iou_type == "bbox":
            detection_fields["bbox"] = detections.boxes
    return (
        _fill(selection, objects, selection.objects.records, gt_fields),
        _fill(selection, detections, selection.detections.records, detection_fields),
    )


def _fill(
    selection: Selection, instances: Instances, records: list[Any], fields: dict[str, Any]
) -> Cells:
    rows = np.flatnonzero(instances.in_scope())
    copies = [dict(records[row]) for row in rows.tolist()]
    for name, column in fields.items():
        for record, value in zip(copies, column[rows].tolist(), strict=True):
            record[name] = value
    if instances.masks is not None:
        loose = np.flatnonzero(instances.masks.kinds[rows] != TEXT)
        for index, rle in zip(
            loose, mask_columns.to_rles(instances.masks, rows[loose]), strict=True
        ):
            copies[index]["segmentation"] = rle
    cells: Cells = defaultdict(list)
    images = map(selection.image_keys.__getitem__, instances.images[rows].tolist())
    classes = map(selection.class_keys.__getitem__, instances.classes[rows].tolist())
    for record, image, class_ in zip(copies, images, classes, strict=True):
        cells[image, class_].append(record)
    return cells


def across_classes(cells: Cells, image: Any, classes: Any) -> list[Any]:
    return [
        record for class_ in dict.fromkeys(classes) for record in cells.get((image, class_), ())
    ]


def best_first(detections: Any, limit: int) -> list[Any]:
    return sorted(detections, key=_SCORE, reverse=True)[:limit]


def region_overlaps(detections: list[Any], objects: list[Any], field: str, image: Any) -> Any:
    def shapes(records: list[Any]) -> list[Any]:
        return [one[field] if field == "bbox" else to_rle(one[field], image) for one in records]

    crowd = [bool(record.get("iscrowd")) for record in objects]
    return mask.iou(shapes(detections), shapes(objects), crowd)


def keypoint_similarities(detections: list[Any], objects: list[Any], sigmas: Any) -> np.ndarray:
    count = len(sigmas)

    def poses_of(records: list[Any], hide_unlabelled: bool) -> Points:
        points = np.zeros((len(records), 3 * count))
        for row, record in enumerate(records):
            numbers = np.ravel(given if (given := record.get("keypoints")) is not None else ())
            if len(numbers) == 3 * count:
                points[row] = numbers
            elif len(numbers) or not hide_unlabelled:
                raise InputError(
                    f"annotation {show(record.get('id'))} has {len(numbers)} keypoint numbers, but "
                    f"params.kpt_oks_sigmas is for {count} triples; give one sigma a keypoint"
                )
        points = points.reshape(-1, 3)
        if hide_unlabelled:
            points[points[:, 2] <= 0, 0] = np.nan
        return Points(points[:, :2].copy(), spans_of(np.full(len(records), count)))

    boxes = np.array([annotation["bbox"] for annotation in objects], np.float64).reshape(
        len(objects), 4
    )
    areas = np.array([annotation["area"] for annotation in objects], np.float64)
    geometry = KeypointOverlap(
        poses_of(objects, True), boxes, areas, poses_of(detections, False), sigmas
    )
    return overlap_table(geometry, len(detections), len(objects))


def evaluate_cell(
    key: tuple[Any, Any],
    objects: list[Any],
    detections: list[Any],
    overlaps: Any,
    bounds: Any,
    limit: int,
    thresholds: Any,
    findings: Findings,
) -> dict[str, Any]:
    """An entry of `evalImgs`. `overlaps` has the detections best first, the objects as given."""
    low, high = bounds[0], bounds[1]
    detections = best_first(detections, limit)
    shape = len(thresholds), len(detections)
    ignored = np.empty(shape, bool)
    ignored[:] = [not low <= record["area"] <= high for record in detections]
    entry = {
        "image_id": key[0],
        "category_id": key[1],
        "aRng": bounds,
        "maxDet": limit,
        "dtIds": [record.get("id") for record in detections],
        "gtIds": [],
        "dtMatches": np.zeros(shape),
        "gtMatches": np.zeros((shape[0], len(objects))),
        "dtScores": list(map(_SCORE, detections)),
        "gtIgnore": NO_OBJECTS,
        "dtIgnore": ignored,
    }
    if objects:
        regular = [
            not annotation.get("ignore") and low <= annotation["area"] <= high
            for annotation in objects
        ]
        order = sorted(range(len(objects)), key=regular.__getitem__, reverse=True)
        entry["gtIds"] = [objects[index].get("id") for index in order]
        entry["gtIgnore"] = np.array([not regular[index] for index in order], int)
        if detections and len(overlaps):
            table = _as_table(overlaps, key, len(detections), len(objects), findings)
            crowd = bytes([bool(annotation.get("iscrowd")) for annotation in objects])
            _match(entry, table, order, bytes(map(bool, regular)), crowd, thresholds)
    return entry


def _as_table(overlaps: Any, key: Any, rows: int, columns: int, findings: Findings) -> np.ndarray:
    try:
        table = np.asarray(overlaps, np.float64)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.ndim != 2 or len(table) < rows or table.shape[1] != columns:
        raise InputError(
            f"the overlaps of image and category {show(key)} must be numbers in {rows} rows, one a "
            f"detection, and {columns} columns, one an object, not {show(overlaps)}"
        )
    if np.isnan(table).any():
        findings.warn(
            "NaN overlap",
            f"the overlaps of image and category {show(key)} hold NaN; such a pair does not match, "
            "whereas in pycocotools it always does",
        )
    return table


def _match(
    entry: dict[str, Any],
    table: np.ndarray,
    order: list[int],
    regular: Any,
    crowd: Any,
    thresholds: Any,
) -> None:
    count = len(entry["dtIds"])
    rows = np.arange(max(count, len(order)), dtype=np.int32)
    columns = np.empty(len(order), np.int32)
    columns[order] = rows[: len(order)]
    cell = np.array([[0, len(order)], [0, count]], np.int64)
    for lanes, _ in lane_layout(len(thresholds), 1):
        part = slice(lanes.start, lanes.stop)
        values = np.asarray(thresholds[part], np.float64).tolist()
        matcher = Matcher(GivenOverlap(table), values, 1, COCO, parallel.checkpoint)
        claims = matcher.match_cells(cell[0], cell[1:], rows, regular, crowd, rows, rows, count)
        if len(claims):
            spread_claims(
                claims, 0, rows, columns, marks_of(entry["dtIds"]), marks_of(entry["gtIds"]),
                entry["dtMatches"][part], entry["gtMatches"][part],
                entry["dtIgnore"][part].view(np.uint8),
            )  # fmt: skip
