"""A drop-in for pycocotools: import its names from here, or call `install()`."""

from detval.compat import mask
from detval.compat.coco import COCO
from detval.compat.cocoeval import COCOeval
from detval.compat.installation import install, uninstall
from detval.compat.params import Params

__all__ = ["COCO", "COCOeval", "Params", "install", "mask", "uninstall"]
