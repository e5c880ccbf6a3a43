"""The annotations to score, from a `COCO` whose dicts are the truth."""

from itertools import chain
from operator import is_
from typing import Any

import numpy as np

from detval.compat.hooks import is_replaced
from detval.compat.run_warnings import warn_of_repeated_ids
from detval.errors import Findings, InputError
from detval.utils.text import counted, show


def indexed_records(
    coco: Any, owner: str, image_keys: list[Any], params: Any, findings: Findings
) -> tuple[list[Any], list[Any]]:
    """The annotations on these images, by way of the index as in pycocotools, and their ids."""
    groups = coco.imgToAnns
    if originals := getattr(coco, "_originals", None):
        originals.pass_on_edits()
    if is_replaced(coco, "getAnnIds", "loadAnns"):
        categories = params.catIds if params.useCats else []
        ids = coco.getAnnIds(imgIds=image_keys, catIds=categories) if image_keys else []
        records = coco.loadAnns(ids)
    else:
        _warn_of_stale_index(coco, owner, findings)
        records = list(chain.from_iterable(groups[key] for key in image_keys if key in groups))
        ids = [record.get("id") for record in records]
        if not all(map(is_, map(coco.anns.get, ids), records)):
            records = _follow_anns(coco, owner, records, findings)
    if params.iouType in ("segm", "boundary") and is_replaced(coco, "annToRLE"):
        records = [{**record, "segmentation": coco.annToRLE(record)} for record in records]
    return records, ids


def _follow_anns(coco: Any, owner: str, records: list[Any], findings: Findings) -> list[Any]:
    """An entry of `anns` replaces the annotation with its id, unless it is another annotation."""
    chosen, repeated = [], []
    members: dict[Any, set[int]] = {}
    for record in records:
        entry = coco.anns.get(record.get("id"), record)
        if entry is not record:
            image = entry.get("image_id")
            if image not in members:
                members[image] = set(map(id, coco.imgToAnns.get(image, ())))
            if id(entry) in members[image]:
                repeated.append(record["id"])
                entry = record
        chosen.append(entry)
    warn_of_repeated_ids(repeated, owner, findings)
    return chosen


def _warn_of_stale_index(coco: Any, owner: str, findings: Findings) -> None:
    listed = len(coco.dataset.get("annotations", ()))
    if listed != len(coco.anns) and listed != (indexed := sum(map(len, coco.imgToAnns.values()))):
        findings.warn(
            f"stale index in {owner}",
            f"{owner}.dataset has {counted(listed, 'annotation')}, but its index has {indexed:,}, "
            "and the index is what is scored; call createIndex() after adding or removing any",
        )


def given_areas(records: list[Any]) -> np.ndarray:
    """NaN where a detection has none."""
    areas = [record.get("area") for record in records]
    try:
        return np.array(areas, np.float64).reshape(len(areas))
    except (TypeError, ValueError):
        raise InputError(f"cocoDt's areas must be numbers, but they are {show(areas)}") from None


def with_plain_boxes(records: list[Any]) -> list[Any]:
    """For geometry that only a client can read: keeps no more of it than a box's size."""

    def plain(box: Any) -> list[Any]:
        try:
            return [0, 0, abs(float(box[2])), abs(float(box[3]))]
        except (TypeError, ValueError, LookupError):
            return [0, 0, 0, 0]

    return [{**record, "bbox": plain(record.get("bbox"))} for record in records]
