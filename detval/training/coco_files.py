"""torchmetrics' two conversions between COCO files and a dict for each image."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from detval.compat import COCO
from detval.core import mask_columns
from detval.core.box_formats import to_xywh
from detval.geometry import BOXES, MASKS
from detval.training.batches import Batch, Rows

_PREDICTION_FIELDS = {"labels": "category_id", "scores": "score"}
_TARGET_FIELDS = {"labels": "category_id", "iscrowd": "iscrowd", "area": "area"}


def read_files(predictions: str, targets: str, geometries: tuple[str, ...]) -> tuple[Any, Any]:
    """Each listed image's predictions and targets, with xywh boxes."""
    ground_truth = COCO(targets)

    def image(coco: COCO, id_: Any, fields: dict[str, str]) -> dict[str, torch.Tensor]:
        records, tensors = coco.imgToAnns.get(id_, ()), {}
        for key, name in (fields | ({"boxes": "bbox"} if BOXES.name in geometries else {})).items():
            dtype = torch.int32 if key in ("labels", "iscrowd") else torch.float32
            tensors[key] = torch.tensor([record.get(name, 0) for record in records], dtype=dtype)
        if MASKS.name in geometries:
            tensors["masks"] = torch.tensor(np.array(list(map(coco.annToMask, records)), np.uint8))
        return tensors

    sides = (
        (ground_truth.loadRes(predictions), _PREDICTION_FIELDS),
        (ground_truth, _TARGET_FIELDS),
    )
    first, second = (
        [image(coco, id_, fields) for id_ in ground_truth.imgs] for coco, fields in sides
    )
    return first, second


def write_files(name: str, batch: Batch, ids: list[Any], box_format: str) -> None:
    assert batch.targets is not None and batch.targets.flags is not None
    detections = _records(batch.predictions, ids, box_format)
    objects = _records(batch.targets, ids, box_format)
    for record, score in zip(detections, batch.predictions.values.tolist(), strict=True):
        record["score"] = score
    areas, flags = batch.targets.values.tolist(), batch.targets.flags.tolist()
    for record, area, flag in zip(objects, areas, flags, strict=True):
        record |= {"area": area if area > 0 else record["area"], "iscrowd": int(flag != 0)}
    images = [{"id": id_} for id_ in ids]
    for image, (height, width) in zip(
        images, [] if batch.sizes is None else batch.sizes.tolist(), strict=False
    ):
        image |= {"height": height, "width": width}
    labels = sorted({record["category_id"] for record in detections + objects})
    categories = [{"id": label, "name": str(label)} for label in labels]
    ground_truth = {"info": {}, "images": images, "annotations": objects, "categories": categories}
    Path(f"{name}_preds.json").write_text(json.dumps(detections))
    Path(f"{name}_target.json").write_text(json.dumps(ground_truth))


def _records(rows: Rows, ids: list[Any], box_format: str) -> list[dict[str, Any]]:
    owners = zip(np.repeat(np.array(ids, object), rows.counts), rows.labels.tolist(), strict=True)
    records = [{"id": n, "image_id": i, "category_id": k} for n, (i, k) in enumerate(owners, 1)]
    if rows.all_boxed:
        for record, box in zip(
            records, to_xywh(rows.boxes, box_format, None).tolist(), strict=True
        ):
            record |= {"bbox": box, "area": box[2] * box[3]}
    if rows.masks is not None:
        rles, areas = (
            mask_columns.to_rles(rows.masks, None),
            mask_columns.measure(rows.masks, None, 1).areas,
        )
        for record, rle, area in zip(records, rles, areas.tolist(), strict=True):
            record |= {"segmentation": rle | {"counts": rle["counts"].decode()}, "area": area}
    return records
