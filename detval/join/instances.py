"""Each input -> its instances in a dataset, with the shapes that the geometry has checked."""

from typing import Any

import numpy as np

from detval.core.box_formats import is_normalised, to_xywh
from detval.core.dataset import DetectionInstances, ObjectInstances
from detval.core.ids import Ids
from detval.errors import Findings, InputError
from detval.geometry.shapes import Shapes
from detval.io.columns import Detections, GroundTruth
from detval.settings import Settings
from detval.utils.text import counted, show


def prepare_objects(
    objects: GroundTruth, sizes: np.ndarray, settings: Settings, threads: int, findings: Findings
) -> ObjectInstances:
    def find_listed(noun: str, listed: Ids, used: Ids) -> np.ndarray:
        indices = listed.find(used, threads)
        if indices.min(initial=0) < 0 and len(rows := objects.readable(indices < 0)):
            (findings.refuse if len(rows) == len(indices) else findings.warn)(
                f"unlisted {noun}",
                f"{objects.locate(rows[0])} has {noun}_id {show(used.at(rows[0]))}, which the file "
                f"does not list, so it cannot be scored ({len(rows):,} of "
                f"{counted(len(indices), 'annotation')}); list each {noun} that is meant to count",
            )
        return indices

    objects.require(settings.ignored_fields, findings)
    images = find_listed("image", objects.images.ids, objects.image_ids)
    classes = find_listed("category", objects.categories.ids, objects.category_ids)
    images[(classes < 0) | objects.has("broken")] = -1
    crowd = _crowds(objects, settings)
    if settings.protocol.crowds == "deleted":
        images[objects.has("iscrowd")] = -1
    shapes = Shapes(objects, images, sizes, findings, threads, objects.boxes)
    shapes.areas, shapes.ignored = objects.areas, objects.has(*settings.ignored_fields)
    if settings.protocol.crowds == "groups" and not settings.group_weight:
        shapes.ignored |= crowd
    _require_no_angles(shapes, settings)
    settings.geometry.prepare_objects(shapes, settings)
    given, areas = objects.areas, shapes.areas
    if areas is not given and len(rows := shapes.where((given <= 0) & (areas != given))):
        findings.warn(
            "placeholder area",
            f"{objects.locate(rows[0])} has the placeholder area {given[rows[0]]:g} "
            f"({counted(len(rows), 'annotation')}), so the area of its mask or box, "
            f"{areas[rows[0]]:g}, sets its size class",
        )
    columns = _columns(shapes, classes)
    return ObjectInstances(**columns, crowd=crowd, ignored=shapes.ignored, ids=objects.ids)


def _crowds(objects: GroundTruth, settings: Settings) -> np.ndarray:
    crowd = objects.has(*["iscrowd"] * (settings.protocol.crowds in ("absorb", "groups")))
    if settings.protocol.crowds != "groups" or "is_group_of" not in objects.attributes:
        return crowd
    marks = objects.attributes["is_group_of"]
    is_group, is_single = (np.isin(marks, np.array(own)) for own in ([1], [0, -1, None]))
    if len(odd := np.flatnonzero(~(is_group | is_single))):
        raise InputError(
            f"{objects.locate(odd[0])}: is_group_of is {show(marks[odd[0]])}, not 0 or 1"
        )
    return crowd | is_group


def _require_no_angles(shapes: Shapes, settings: Settings) -> None:
    if settings.geometry.field != "poly" and shapes.rows.any_has("bbox with angle"):
        rows = np.flatnonzero(shapes.rows.has("bbox with angle"))
        problem = "has a bbox of five numbers, but it must be four numbers; if the last is an angle"
        shapes.refuse("bbox", rows, f"{problem}, pass iou_type='rotated'", ("iou_type", "rotated"))


def prepare_detections(
    detections: Detections,
    images: np.ndarray,
    classes: np.ndarray,
    sizes: np.ndarray,
    settings: Settings,
    threads: int,
    findings: Findings,
) -> DetectionInstances:
    detections.require(["bbox"], findings)
    if detections.faults:
        images[detections.has("broken")] = -1
    shapes = Shapes(detections, images, sizes, findings, threads, detections.boxes)
    _require_no_angles(shapes, settings)
    box_format, own_sizes = settings.box_format or "xywh", None
    if is_normalised(box_format):
        own_sizes = shapes.sizes_of_images()
        if len(rows := shapes.where((own_sizes == 0).any(axis=1))):
            shapes.refuse(
                "image size",
                rows,
                "has a normalised box, but the ground truth gives no width and height for its "
                "image; add them, or give boxes in pixels",
            )
    shapes.boxes = to_xywh(shapes.boxes, box_format, own_sizes, threads)
    shapes.areas, rows = shapes.box_areas()
    if len(rows):
        findings.warn(
            "negative size",
            f"{detections.locate(rows[0])} has bbox {detections.boxes[rows[0]].tolist()}, with a "
            f"negative width or height ({counted(len(rows), 'detection')}); such a box covers "
            "nothing, so as a box it is a false positive",
        )
    settings.geometry.prepare_detections(shapes, settings)
    return DetectionInstances(**_columns(shapes, classes), scores=detections.scores)


def _columns(shapes: Shapes, classes: np.ndarray) -> dict[str, Any]:
    names = ("images", "areas", "boxes", "masks", "extents", "poses", "corners")
    own = {name: getattr(shapes, name) for name in names}
    return own | {"classes": classes, "attributes": shapes.rows.attributes}
