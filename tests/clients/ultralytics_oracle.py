"""Scores pickled cases by whichever Ultralytics is first on the path: IN OUT."""

import pickle
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from ultralytics import __version__
from ultralytics.engine.validator import BaseValidator
from ultralytics.utils import metrics, ops


def column(records, key):
    return torch.tensor([record[key] for record in records], dtype=torch.float32)


def corners(records):
    boxes = torch.tensor([record["bbox"] for record in records], dtype=torch.float64)
    return boxes.reshape(-1, 2, 2).cumsum(1).reshape(-1, 4).float()


def overlaps(iou_type, objects, detections):
    if iou_type == "rotated":
        return metrics.batch_probiou(column(objects, "obb"), column(detections, "obb"))
    if iou_type == "bbox":
        return metrics.box_iou(corners(objects), corners(detections))
    poses = (column(side, "keypoints").reshape(len(side), -1, 3) for side in (objects, detections))
    areas = ops.xyxy2xywh(corners(objects))[:, 2:].prod(1) * 0.53
    return metrics.kpt_iou(*poses, sigma=metrics.OKS_SIGMA, area=areas)


def score(iou_type, gt, detections, most):
    validator = SimpleNamespace(iouv=torch.linspace(0.5, 0.95, 10))
    objects, kept, marks = [one for one in gt["annotations"] if not one["iscrowd"]], [], []
    for image in gt["images"]:
        own, best = (
            [r for r in side if r["image_id"] == image["id"]] for side in (objects, detections)
        )
        kept += (best := sorted(best, key=lambda record: -record["score"])[:most])
        marks.append(np.zeros((len(best), 10), bool))
        if own and best:
            classes = column(best, "category_id"), column(own, "category_id")
            table = overlaps(iou_type, own, best)
            marks[-1] = BaseValidator.match_predictions(validator, *classes, table).numpy()
    columns = column(kept, "score"), column(kept, "category_id"), column(objects, "category_id")
    _, _, p, r, _, ap, *_ = metrics.ap_per_class(
        np.vstack(marks), *(c.numpy() for c in columns), names={}
    )
    return {"AP": ap.mean(axis=1), "AP50": ap[:, 0], "precision": p, "recall": r}


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    cases = pickle.loads(source.read_bytes())
    target.write_bytes(pickle.dumps((__version__, [score(*case) for case in cases])))
