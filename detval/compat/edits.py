"""Edits to the dicts that were given to `loadRes`.

pycocotools keeps those very dicts, so a later edit counts, while the fields that it worked out,
such as `area`, stay as they were. Here they are never written to, so the edits are passed on.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detval._kernels.copying import edited_rows
from detval._kernels.rle_columns import POLYGONS
from detval.core import mask_columns
from detval.core.ids import Ids
from detval.io.columns import Detections


def areas_in(records: list[Any]) -> list[Any]:
    return [record.get("area") for record in records]


def earlier_values(
    loaded: Detections, areas: list[Any], now: Detections, records: list[Any]
) -> list[tuple[int, str, Any]]:
    """The row, key and former value of each edit that `loadRes` would have drawn on."""
    edits: list[tuple[int, str, Any]] = []
    for key in ("image_id", "category_id"):
        old, new = getattr(loaded, key + "s"), getattr(now, key + "s")
        edits += [(row, key, old.at(row)) for row in _changed_ids(old, new)]
    if not np.array_equal(loaded.boxes, now.boxes):
        is_boxed = ~np.isnan(loaded.boxes[:, 0])
        is_same = (loaded.boxes == now.boxes).all(axis=1) | ~is_boxed & np.isnan(now.boxes[:, 0])
        rows = np.flatnonzero(~is_same).tolist()
        edits += [(r, "bbox", loaded.boxes[r].tolist() if is_boxed[r] else None) for r in rows]
        edits += _earlier_shapes(loaded, now, np.flatnonzero(~is_boxed))
    if areas != (new_areas := areas_in(records)):
        edits += [(row, "area", old) for row, old in enumerate(areas) if old != new_areas[row]]
    return edits


def _changed_ids(old: Ids, new: Ids) -> list[int]:
    if old.names == new.names:
        return np.flatnonzero(old.keys != new.keys).tolist()
    return np.flatnonzero(np.array(old.tolist(), object) != np.array(new.tolist(), object)).tolist()


def _earlier_shapes(loaded: Detections, now: Detections, rows: np.ndarray) -> list[Any]:
    """Of the rows without a box, whose area comes from their mask or their keypoints."""

    def is_edited(old: Any, new: Any) -> bool:
        columns = () if old is None else vars(old).items()
        return any(not np.array_equal(column, getattr(new, name, ())) for name, column in columns)

    masks, poses = loaded.masks, loaded.poses
    edits: list[Any] = []
    if poses and is_edited(poses, now.poses):
        triples = np.pad(poses.points, ((0, 0), (0, 1)))
        edits += [(row, "keypoints", triples[slice(*poses.spans[row])].ravel()) for row in rows]
    if masks and is_edited(masks, now.masks):
        rows = rows[masks.kinds[rows] > POLYGONS]
        rles = mask_columns.to_rles(masks, rows)
        edits += [(row, "segmentation", rle) for row, rle in zip(rows, rles, strict=True)]
    return edits


@dataclass(eq=False)
class Originals:
    """The caller's dicts beside the copies that a `COCO` holds."""

    records: list[Any]
    seen: list[dict[str, Any]]  # each record when it was last looked at
    copies: list[dict[str, Any]]

    def pass_on_edits(self) -> None:
        for row in edited_rows(self.records, self.seen):
            old, new, copy = self.seen[row], dict(self.records[row]), self.copies[row]
            copy.update({k: value for k, value in new.items() if old.get(k, old) is not value})
            for key in old.keys() - new.keys():
                if old[key] is not None:
                    copy.pop(key, None)
            self.seen[row] = new
