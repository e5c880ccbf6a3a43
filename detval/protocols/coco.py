"""COCO, as pycocotools scores it."""

from detval.core.summary import Row, precision_rows, rows_at_thresholds, rows_by_size
from detval.protocols.rules import ALL, LARGE, MEDIUM, Protocol
from detval.settings import Settings


def _pose_rows(settings: Settings) -> list[Row]:
    recalls = rows_at_thresholds(settings, "AR", "AR") + rows_by_size(settings, "AR")
    return precision_rows(settings) + recalls


COCO = Protocol("coco")
COCO_POSES = Protocol(
    "coco", "poses", max_dets=(20,), area_ranges=(ALL, MEDIUM, LARGE), rows=_pose_rows
)
