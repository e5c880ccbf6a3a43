"""`faster_coco_eval.utils.pytorch`."""

import copy
from typing import Any

import numpy as np
import torch.distributed as dist
from torchvision.datasets import CocoDetection

from detval import mask
from detval.compat.stand_ins.common import Named
from detval.compat.stand_ins.faster import COCO, COCOeval_faster
from detval.io.tensors import to_numbers
from detval.utils.validation import choice

__all__ = ["FasterCocoDetection", "FasterCocoEvaluator"]


class FasterCocoDetection(CocoDetection):
    def __init__(self, root: Any, annFile: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(root, annFile, *args, **kwargs)
        self.coco = COCO(annFile)


def _boxes(prediction: Any) -> list[Any]:
    boxes = prediction["boxes"].clone()
    boxes[:, 2:] -= prediction["boxes"][:, :2]  # in the model's own precision, as the original
    return boxes.tolist()


def _masks(prediction: Any) -> list[Any]:
    pixels = to_numbers(prediction["masks"][:, 0] > 0.5)
    return [rle | {"counts": rle["counts"].decode()} for rle in map(mask.encode, pixels)]


def _poses(prediction: Any) -> list[Any]:
    return prediction["keypoints"].flatten(start_dim=1).tolist()


def _records(predictions: dict[Any, Any], field: str, shapes_of: Any) -> list[dict[str, Any]]:
    return [
        {"image_id": image, "category_id": int(label), field: shape, "score": score}
        for image, own in predictions.items()
        if len(own)
        for label, shape, score in zip(
            own["labels"].tolist(), shapes_of(own), own["scores"].tolist(), strict=True
        )
    ]


_TASKS = {"bbox": "detection", "segm": "segmentation", "keypoints": "keypoint"}


class FasterCocoEvaluator(Named):
    _package = "faster-coco-eval"

    def __init__(
        self, coco_gt: Any, iou_types: Any, lvis_style: bool = False, ranges: Any = None
    ) -> None:
        self.iou_types = [choice("iou_types", name, _TASKS) for name in iou_types]
        self.coco_gt, self.lvis_style, self.ranges = copy.deepcopy(coco_gt), lvis_style, ranges
        self.world_size: int | None = None
        self.stats_as_dict: dict[str, Any] = {name: [] for name in iou_types}
        FasterCocoEvaluator.cleanup(self)

    def cleanup(self) -> None:
        options = {"ranges": self.ranges, "lvis_style": self.lvis_style, "separate_eval": True}
        self.coco_eval = {
            name: COCOeval_faster(self.coco_gt, None, name, print_function=print, **options)
            for name in self.iou_types
        }
        self.img_ids: list[Any] = []
        self.eval_imgs: dict[str, Any] = {name: [] for name in self.iou_types}

    def prepare(self, predictions: dict[Any, Any], iou_type: str) -> list[dict[str, Any]]:
        return getattr(self, f"prepare_for_coco_{_TASKS[iou_type]}")(predictions)

    def prepare_for_coco_detection(self, predictions: dict[Any, Any]) -> list[dict[str, Any]]:
        return _records(predictions, "bbox", _boxes)

    def prepare_for_coco_segmentation(self, predictions: dict[Any, Any]) -> list[dict[str, Any]]:
        return _records(predictions, "segmentation", _masks)

    def prepare_for_coco_keypoint(self, predictions: dict[Any, Any]) -> list[dict[str, Any]]:
        return _records(predictions, "keypoints", _poses)

    def update(self, predictions: dict[Any, Any]) -> None:
        if not (images := sorted(predictions)):
            return
        self.img_ids += images
        for name, run in self.coco_eval.items():
            run.cocoDt = COCO.loadRes(self.coco_gt, self.prepare(predictions, name))
            run.params.imgIds = list(images)
            run.evaluate()
            entries = np.fromiter(run.evalImgs, object, len(run.evalImgs))
            self.eval_imgs[name].append(entries.reshape(-1, len(run.params.areaRng), len(images)))

    def synchronize_between_processes(self) -> None:
        shares: list[Any] = [(self.img_ids, self.eval_imgs)]
        if self.world_size != 1 and dist.is_available() and dist.is_initialized():
            own, shares = shares[0], [None] * dist.get_world_size()
            dist.all_gather_object(shares, own)
        images, firsts = np.unique([id_ for ids, _ in shares for id_ in ids], return_index=True)
        for name, run in self.coco_eval.items():
            entries = np.concatenate([block for _, blocks in shares for block in blocks[name]], 2)
            run.evalImgs, run.params.imgIds = entries[..., firsts].ravel().tolist(), images.tolist()
            run._paramsEval = copy.deepcopy(run.params)

    def accumulate(self) -> None:
        for run in self.coco_eval.values():
            run.accumulate()

    def summarize(self) -> None:
        for name, run in self.coco_eval.items():
            print(f"IoU metric: {name}")
            run.summarize()
            self.stats_as_dict[name] = run.stats_as_dict
