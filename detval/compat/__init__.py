"""A drop-in for pycocotools: import its names from here, or call `install()`."""

from detval.compat import installation, mask
from detval.compat.coco import COCO
from detval.compat.cocoeval import COCOeval
from detval.compat.params import Params

install, uninstall = installation.install, installation.uninstall

__all__ = ["COCO", "COCOeval", "Params", "install", "mask", "uninstall"]
