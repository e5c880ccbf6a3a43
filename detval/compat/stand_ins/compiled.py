"""The C++ evaluators of detectron2, YOLOX and PaddleDetection, which have pycocotools' rules."""

from detval.compat.cocoeval import COCOeval

__all__ = ["COCOeval_opt", "FastCOCOeval"]


class COCOeval_opt(COCOeval):
    """A class of its own, or detectron2 reports that its C++ was not built."""


FastCOCOeval = COCOeval_opt
