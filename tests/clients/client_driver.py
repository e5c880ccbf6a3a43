"""Runs a framework's own evaluator on COCO files. It knows nothing of detval.

    python client_driver.py CLIENT IOU_TYPE gt.json dt.json [--batch N] [--pad] [+ CLIENT ...]

Each case ends with a line of JSON: the unrounded figures, the evaluator's seconds, and the module
of the evaluation class that it used. Under `torch.distributed.run` the ranks share the images.

A client is a generator. Up to its first `yield` it prepares what a model would give, which is not
timed; then it evaluates, and yields the evaluation objects that were made.
"""

import argparse
import importlib
import importlib.util
import itertools
import json
import os
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pycocotools._mask
import torch
import torch.distributed as distributed
from pycocotools import mask as coco_mask

np.float = float  # for lvis
sys.modules.setdefault("xtcocotools._mask", pycocotools._mask)  # its own was built for NumPy 1

RANK, RANKS = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
PARTS = ("keypoints", "foot_kpts", "face_kpts", "lefthand_kpts", "righthand_kpts")


def hollow(name, *members):
    """Imports a package without running its `__init__`, but with the names of some modules."""
    if name not in sys.modules:
        parent, _, child = name.rpartition(".")
        above = hollow(parent) if parent else SimpleNamespace()
        sys.modules[name] = importlib.util.module_from_spec(importlib.util.find_spec(name))
        setattr(above, child, sys.modules[name])
    for member in members:
        names = vars(importlib.import_module(f"{name}.{member}"))
        vars(sys.modules[name]).update({k: v for k, v in names.items() if k[0] != "_"})
    return sys.modules[name]


@contextmanager
def watching(module, name):
    """Collects the objects that are made through this name."""
    made, cls = [], getattr(module, name)

    def make(*arguments, **options):
        made.append(cls(*arguments, **options))
        return made[-1]

    with patch.object(module, name, make):
        yield made


def grouped(records, images):
    groups = {image: [] for image in images}
    for record in records:
        groups[record["image_id"]].append(record)
    return groups


class Case:
    def __init__(self, options):
        vars(self).update(vars(options))
        self.truth = json.loads(Path(self.gt).read_text())
        self.records = json.loads(Path(self.dt).read_text())
        self.images = {image["id"]: image for image in self.truth["images"]}
        self.by_image = grouped(self.records, self.images)
        self.categories = [category["id"] for category in self.truth["categories"]]

    def batches(self, item, default):
        """This rank's share of the images, each as `item` makes it."""
        ids, size = sorted(self.images), self.batch or default
        ids += ids[: -len(ids) % RANKS] if self.pad else []
        items = [item(image) for image in ids[RANK::RANKS]]
        return [items[at : at + size] for at in range(0, len(items), size)]

    def tensors(self, image, records=None):
        """What a torchvision model gives for an image."""
        records = self.by_image[image] if records is None else records
        boxes = torch.tensor([r.get("bbox", [0, 0, 1, 1]) for r in records]).float().view(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        columns = {
            "boxes": boxes,
            "scores": torch.tensor([r.get("score", 1) for r in records]).float(),
            "labels": torch.tensor([r["category_id"] for r in records]).long(),
        }
        if self.iou_type == "segm":
            size = self.images[image]["height"], self.images[image]["width"]
            masks = np.array([bitmap(r["segmentation"], size) for r in records], bool)
            columns["masks"] = torch.from_numpy(masks.reshape(-1, 1, *size))
        if self.iou_type.startswith("keypoints"):
            points = [points_of(record) for record in records]
            count = len(points_of(self.records[0])) // 3
            columns["keypoints"] = torch.tensor(points).float().view(-1, count, 3)
        return columns


def bitmap(shape, size):
    if isinstance(shape, list):
        shape = coco_mask.merge(coco_mask.frPyObjects(shape, *size))
    elif isinstance(shape["counts"], list):
        shape = coco_mask.frPyObjects(shape, *size)
    return coco_mask.decode(shape)


def points_of(record):
    return [value for part in PARTS for value in record.get(part, ())]


def ultralytics(case, is_lvis=False):
    folder = tempfile.TemporaryDirectory()
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=folder.name)
    import faster_coco_eval
    from ultralytics.models.yolo.detect import DetectionValidator
    from ultralytics.utils import SETTINGS

    if SETTINGS["sync"]:
        SETTINGS.update(sync=False)
    files = SimpleNamespace(im_files=[f"{image}.jpg" for image in case.images])
    validator = SimpleNamespace(
        args=SimpleNamespace(save_json=True, single_cls=False, classes=None),
        dataloader=SimpleNamespace(dataset=files), metrics=SimpleNamespace(area_ap={}),
        jdict=case.records, gdict=None, is_coco=not is_lvis, is_lvis=is_lvis, training=False,
    )  # fmt: skip
    suffix = {"bbox": "Box", "segm": "Mask", "keypoints": "Pose"}[case.iou_type]
    yield
    with folder, watching(faster_coco_eval, "COCOeval_faster") as runs:
        figures = DetectionValidator.coco_evaluate(
            validator, {"metrics/mAP50-95(B)": 0}, Path(case.dt), Path(case.gt),
            case.iou_type, suffix,
        )  # fmt: skip
    assert f"metrics/{'APf' if is_lvis else 'mAP_large'}({suffix[0]})" in figures  # it hides errors
    yield [*runs, list(figures.values())]


def batch_by_batch(case, evaluator_class, coco_class, default):
    """The flow of torchvision's reference evaluator and its descendants."""
    batches = case.batches(lambda image: (image, case.tensors(image)), default)
    truth = coco_class(case.gt)
    assert truth.imgs  # the data set has loaded it, and used its dicts
    yield
    evaluator = evaluator_class(truth, [case.iou_type])
    for batch in batches:
        evaluator.update(dict(batch))
    evaluator.synchronize_between_processes()
    evaluator.accumulate()
    evaluator.summarize()
    yield [evaluator.coco_eval[case.iou_type]]


def rfdetr(case):
    from faster_coco_eval import COCO

    hollow("rfdetr.utilities"), hollow("rfdetr.evaluation")
    from rfdetr.evaluation.coco_eval import CocoEvaluator

    return batch_by_batch(case, CocoEvaluator, COCO, 4)


def faster_coco_evaluator(case, lvis_style=False):
    from faster_coco_eval import COCO
    from faster_coco_eval.utils.pytorch import FasterCocoEvaluator

    return batch_by_batch(case, partial(FasterCocoEvaluator, lvis_style=lvis_style), COCO, 16)


def torchmetrics(case):
    import faster_coco_eval
    from torchmetrics.detection import MeanAveragePrecision

    objects = grouped(case.truth["annotations"], case.images)

    def pair(image):
        sides = case.tensors(image), case.tensors(image, objects[image])
        sides[1]["iscrowd"] = torch.tensor([r.get("iscrowd", 0) for r in objects[image]]).long()
        return [{k: v[:, 0] if k == "masks" else v for k, v in side.items()} for side in sides]

    batches = case.batches(pair, 16)
    yield
    metric = MeanAveragePrecision(iou_type=case.iou_type, backend="faster_coco_eval")
    for batch in batches:
        metric.update(*map(list, zip(*batch, strict=True)))
    with watching(faster_coco_eval, "COCOeval_faster") as runs:
        metric.compute()
    yield runs


def run_metric(metric, meta, batches, size):
    metric.dataset_meta = meta
    for batch in batches:
        metric.process({}, batch)
    metric.evaluate(size)


def mmdet(case, file="coco_metric", name="CocoMetric", evaluation="COCOeval"):
    hollow("mmdet.datasets"), hollow("mmdet.structures.mask", "utils")
    hollow("mmdet.evaluation.functional", "recall"), hollow("mmdet.evaluation.metrics")
    module = importlib.import_module(f"mmdet.evaluation.metrics.{file}")
    labels = {category: label for label, category in enumerate(case.categories)}

    def sample(image):
        found, size = case.tensors(image), [case.images[image][k] for k in ("height", "width")]
        found["bboxes"] = found.pop("boxes")
        found["labels"] = torch.tensor([labels[c] for c in found["labels"].tolist()]).long()
        if "masks" in found:
            found["masks"] = found["masks"][:, 0]
        return {"img_id": image, "ori_shape": size, "pred_instances": found}

    batches = case.batches(sample, 1)
    options = {} if name == "LVISFixedAPMetric" else {"metric": case.iou_type}
    meta = {"classes": [category["name"] for category in case.truth["categories"]]}
    yield
    with watching(module, evaluation) as runs:
        run_metric(getattr(module, name)(case.gt, **options), meta, batches, len(case.images))
    yield runs


def mmpose(case, file="coco_metric", name="CocoMetric"):
    hollow("mmpose.structures.bbox", "transforms", "bbox_overlaps")
    hollow("mmpose.evaluation.functional", "nms", "transforms"), hollow("mmpose.evaluation.metrics")
    module = importlib.import_module(f"mmpose.evaluation.metrics.{file}")

    def sample(image):
        found = case.tensors(image)
        points = found["keypoints"].numpy()
        instances = {
            "keypoints": points[..., :2],
            "keypoint_scores": points[..., 2],
            "bbox_scores": found["scores"].numpy(),
        }
        return {"id": [image], "img_id": image, "pred_instances": instances, "gt_instances": {}}

    batches, count = case.batches(sample, 32), len(points_of(case.records[0])) // 3
    meta = {"num_keypoints": count, "sigmas": np.linspace(0.03, 0.1, count)}
    is_crowd = case.iou_type == "keypoints_crowd"
    options = {"iou_type": case.iou_type, "use_area": False} if is_crowd else {}
    yield
    with watching(module, "COCOeval") as runs:
        run_metric(getattr(module, name)(case.gt, **options), meta, batches, len(case.images))
    yield runs


CLIENTS = {
    "ultralytics": ultralytics,
    "ultralytics-lvis": partial(ultralytics, is_lvis=True),
    "rfdetr": rfdetr,
    "faster-coco-evaluator": faster_coco_evaluator,
    "faster-coco-evaluator-lvis": partial(faster_coco_evaluator, lvis_style=True),
    "torchmetrics": torchmetrics,
    "mmdet": mmdet,
    "mmdet-lvis": partial(mmdet, file="lvis_metric", name="LVISMetric", evaluation="LVISEval"),
    "mmdet-lvis-fixed": partial(
        mmdet, file="lvis_metric", name="LVISFixedAPMetric", evaluation="LVISEval"
    ),
    "mmpose": mmpose,
    "mmpose-wholebody": partial(mmpose, file="coco_wholebody_metric", name="CocoWholeBodyMetric"),
}


def figures_of(run):
    if isinstance(run, list):
        return run
    return run.results.values() if hasattr(run, "get_results") else run.stats


def main(clients):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("client", choices=clients)
    for name in ("iou_type", "gt", "dt"):
        parser.add_argument(name)
    parser.add_argument("--batch", type=int, help="images in a batch")
    parser.add_argument("--pad", action="store_true", help="repeat images to fill the last ranks")
    groups = itertools.groupby(sys.argv[1:] or ["--help"], lambda word: word == "+")
    cases = [parser.parse_args(list(words)) for is_plus, words in groups if not is_plus]
    if RANKS > 1:
        distributed.init_process_group("gloo")
    for options in cases:
        steps = clients[options.client](Case(options))
        next(steps)
        if RANKS > 1:
            distributed.barrier()
        start = time.perf_counter()
        runs = next(steps)
        seconds = time.perf_counter() - start
        if RANKS > 1:
            sys.stdout.flush()
            distributed.barrier()  # the other ranks have had their say
        if RANK == 0:
            stats = [float(value) for run in runs for value in figures_of(run)]
            line = {"stats": stats, "seconds": seconds, "module": type(runs[0]).__module__}
            print(f"\n{json.dumps(line)}", flush=True)
        if RANKS > 1:
            distributed.barrier()
    if RANKS > 1:
        distributed.destroy_process_group()


if __name__ == "__main__":
    main(CLIENTS)
