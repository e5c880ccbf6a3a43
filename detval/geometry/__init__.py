"""What is compared, for each iou_type. A new one is a module, a kernel and an entry here."""

from detval.geometry.base import Geometry
from detval.geometry.boundary import BOUNDARY
from detval.geometry.boxes import BOXES
from detval.geometry.keypoints import KEYPOINTS
from detval.geometry.masks import MASKS
from detval.geometry.rotated import ROTATED

GEOMETRIES = {geometry.name: geometry for geometry in (BOXES, MASKS, KEYPOINTS, ROTATED, BOUNDARY)}

__all__ = ["BOUNDARY", "BOXES", "GEOMETRIES", "KEYPOINTS", "MASKS", "ROTATED", "Geometry"]
