"""Scores pickled cases by whichever Ultralytics is first on the path: IN OUT."""

import pickle
import sys
from pathlib import Path

import numpy as np
import torch
from ultralytics import __version__
from ultralytics.models import yolo
from ultralytics.utils import metrics, ops

VALIDATORS = {
    "bbox": yolo.detect.DetectionValidator,
    "rotated": yolo.obb.OBBValidator,
    "keypoints": yolo.pose.PoseValidator,
}


def column(records, key):
    return torch.tensor([record[key] for record in records], dtype=torch.float32)


def batch(iou_type, records):
    """One image's side, as a validator has it."""
    boxes = torch.tensor([record.get("bbox", [0] * 4) for record in records], dtype=torch.float64)
    fields = {"bboxes": boxes.reshape(-1, 2, 2).cumsum(1).reshape(-1, 4).float()}
    if iou_type == "rotated" and records and "poly" in records[0]:
        fields["bboxes"] = ops.xyxyxyxy2xywhr(column(records, "poly"))
    elif iou_type == "rotated":
        fields["bboxes"] = column(records, "obb").reshape(-1, 5)
    elif iou_type == "keypoints":
        fields["keypoints"] = column(records, "keypoints").reshape(-1, 17, 3)
    return fields | {"cls": column(records, "category_id")}


def score(iou_type, gt, detections, most):
    validator = object.__new__(VALIDATORS[iou_type])  # which needs no model and no data set
    validator.iouv, validator.niou = torch.linspace(0.5, 0.95, 10), 10
    validator.sigma, validator.device = metrics.OKS_SIGMA, torch.device("cpu")
    objects = [one for one in gt["annotations"] if not one["iscrowd"]]
    kept, marks, classes = [], [], []
    for image in gt["images"]:
        own, best = (
            [r for r in side if r["image_id"] == image["id"]] for side in (objects, detections)
        )
        kept += (best := sorted(best, key=lambda record: -record["score"])[:most])
        judged = validator._process_batch(batch(iou_type, best), truth := batch(iou_type, own))
        marks.append(judged.get("tp_p", judged["tp"]))
        classes.append(judged.get("target_cls_p", truth["cls"].numpy()))
    columns = column(kept, "score").numpy(), column(kept, "category_id").numpy()
    _, _, p, r, _, ap, *_ = metrics.ap_per_class(
        np.vstack(marks), *columns, np.concatenate(classes), names={}
    )
    return {"AP": ap.mean(axis=1), "AP50": ap[:, 0], "precision": p, "recall": r}


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    cases = pickle.loads(source.read_bytes())
    target.write_bytes(pickle.dumps((__version__, [score(*case) for case in cases])))
