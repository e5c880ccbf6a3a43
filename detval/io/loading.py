"""Anything that users pass as ground truth or detections -> loaded columns."""

from typing import Any

import numpy as np

from detval._kernels.table import DETECTIONS, GROUND_TRUTH, HAS_BOX, HAS_MASK, NO_KEY
from detval.core.annotations import Annotations, Categories, Detections, GroundTruth, Images
from detval.core.ids import Ids
from detval.errors import Findings, InputError
from detval.io.areas import lacks_area
from detval.io.arrays import read_array
from detval.io.catalogues import read_categories, read_images
from detval.io.coco import Document, read_document
from detval.io.sources import opened

# No evaluation can do without these. Faults in other fields wait until the field is needed.
ESSENTIAL_FIELDS = frozenset({"record", "image entry", "image_id", "category_id", "score", "area"})


def refuse_faults(rows: Annotations, fields: Any, findings: Findings) -> None:
    for fault in rows.faults:
        if fault.field in fields and not (fault.is_diverged and isinstance(rows, Detections)):
            findings.refuse(fault.field, fault.message)


def read_ground_truth(
    given: Any, iou_type: str | None, threads: int, findings: Findings
) -> GroundTruth:
    """Reads what `iou_type` needs, or with None every geometry."""
    if isinstance(given, GroundTruth):
        return given
    return ground_truth_from(
        read_input(given, "ground truth", GROUND_TRUTH, iou_type, threads), findings
    )


def ground_truth_from(document: Document, findings: Findings) -> GroundTruth:
    if document.images is None or document.categories is None:
        key = "images" if document.images is None else "categories"
        raise InputError(f"{document.source} has no {key!r}; ground truth needs a list of them")
    images = read_images(document.images, document.source, findings)
    categories = read_categories(document.categories, document.source, findings)
    columns = document.common_columns()
    ground_truth = GroundTruth(
        **columns,
        ids=Ids(document.annotations["ids"], columns["image_ids"].names),
        areas=document.annotations["values"],
        images=images,
        categories=categories,
        listings=_read_listings(document.images, images, categories),
    )
    refuse_faults(ground_truth, ESSENTIAL_FIELDS, findings)
    return ground_truth


def read_detections(
    given: Any, iou_type: str | None, threads: int, findings: Findings
) -> Detections:
    if isinstance(given, Detections):
        return given
    if not hasattr(given, "__array__"):
        document = read_input(given, "detections", DETECTIONS, iou_type, threads)
        return detections_from(document, findings)
    detections = read_array(given, "detections")
    refuse_faults(detections, ESSENTIAL_FIELDS, findings)
    return detections


def detections_from(document: Document, findings: Findings) -> Detections:
    images, categories, source = document.images, document.categories, document.source
    columns, named, file_names = document.common_columns(), document.annotations["listings"], None
    if len(named):
        file_names = Ids(np.full(len(columns["flags"]), NO_KEY), columns["image_ids"].names)
        file_names.keys[named["row"]] = named["key"]
    detections = Detections(
        **columns,
        scores=document.annotations["values"],
        images=None if images is None else read_images(images, source, findings),
        categories=None if categories is None else read_categories(categories, source, findings),
        file_names=file_names,
    )
    refuse_faults(detections, ESSENTIAL_FIELDS, findings)
    return detections


def read_input(given: Any, name: str, kind: int, iou_type: str | None, threads: int) -> Document:
    if isinstance(given, Annotations):
        raise InputError(f"{given!r} was passed as the {name}; the ground truth comes first")
    with_masks, with_points = iou_type in (None, "segm"), iou_type in (None, "keypoints")
    with opened(given, name) as given:
        if hasattr(given, "__next__"):
            given = list(given)  # it may be read twice
        document = read_document(given, name, kind, with_masks, with_points, threads)
        if iou_type is not None and _needs_other_geometry(document.annotations, kind, iou_type):
            return read_document(given, name, kind, True, True, threads)
    return document


def _needs_other_geometry(columns: dict[str, Any], kind: int, iou_type: str) -> bool:
    """Whether a box or an area has to be worked out from something that was passed over."""
    if iou_type == "segm":
        return False
    flags = columns["flags"]
    if not np.bitwise_and.reduce(flags) & HAS_BOX and (
        iou_type == "bbox" or (flags & (HAS_BOX | HAS_MASK) == HAS_MASK).any()
    ):
        return True
    return kind == GROUND_TRUTH and bool(
        (flags[lacks_area(columns["values"], columns["boxes"])] & HAS_MASK).any()
    )


def _read_listings(
    columns: dict[str, Any], images: Images, categories: Categories
) -> np.ndarray | None:
    listed, names = columns["listings"], tuple(columns["names"])
    if not len(listed):
        return None
    indices = images.ids.find(Ids(columns["ids"][listed["row"]], names))
    classes = categories.ids.find(Ids(np.ascontiguousarray(listed["key"]), names))
    return np.stack([indices, classes, listed["flag"]], axis=1)[(indices >= 0) & (classes >= 0)]
