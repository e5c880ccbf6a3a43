"""A few records as bytes, which cost next to nothing to keep, compare, send and join."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from detval._kernels.read_objects import read_records
from detval._kernels.table import DETECTIONS, Table
from detval.geometry import GEOMETRIES
from detval.io.formats.coco import Document, needs_other_shapes

_MOST_RECORDS = 100_000  # beyond these, the time to set up an evaluation no longer shows


class Packed(NamedTuple):
    rows: int
    columns: tuple[bytes, ...]

    @property
    def image_ids(self) -> bytes:
        return self.columns[1]

    @property
    def category_ids(self) -> bytes:
        return self.columns[2]


def _table(kind: int, iou_type: str) -> Table:
    field = GEOMETRIES[iou_type].field
    return Table(kind, field == "segmentation", field == "keypoints")


def pack(records: list[Any], kind: int, iou_type: str) -> Packed | None:
    """None unless they are sound, have integers as ids and lack nothing for this geometry."""
    if len(records) > _MOST_RECORDS or read_records(table := _table(kind, iou_type), records):
        return None
    if (contents := table.contents()) is None:
        return None
    is_whole = table.all_have_boxes() and (
        kind == DETECTIONS or all(r.get("area") for r in records)
    )
    if not is_whole:
        document = Document("", "", table.columns(), None, None)
        if needs_other_shapes(document, kind, GEOMETRIES[iou_type].field):
            return None
    return Packed(len(records), contents)


def unpack(pieces: Iterable[Packed], kind: int, iou_type: str) -> dict[str, Any]:
    """The columns of them all."""
    table = _table(kind, iou_type)
    for piece in pieces:
        table.add_contents(*piece)
    return table.columns()
