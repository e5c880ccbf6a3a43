"""What is compared, for each iou_type. A new one is a module, a kernel and an entry here."""

from detval.geometry.base import Geometry
from detval.geometry.boxes import BOXES
from detval.geometry.keypoints import KEYPOINTS
from detval.geometry.masks import MASKS

GEOMETRIES = {geometry.name: geometry for geometry in (BOXES, MASKS, KEYPOINTS)}

__all__ = ["BOXES", "GEOMETRIES", "KEYPOINTS", "MASKS", "Geometry"]
