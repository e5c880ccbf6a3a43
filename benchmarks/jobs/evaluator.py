"""Every `update`, in batches of 16, and the `compute`: from NumPy arrays and from tensors."""

import gc
import json
import tracemalloc
import warnings
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from benchmarks.measurement import Case, Measurement, Target, Unsupported

DEFAULT_WORKLOADS = ["coco"]
BATCH = 16
STATE_BYTES = 80  # the target, for each box detection

# These tools' rows show torchmetrics, with the tool as its backend.
_BACKENDS = {"faster-coco-eval": "faster_coco_eval", "pycocotools": "pycocotools"}
_KEYS = {"scores": "score", "labels": "category_id", "iscrowd": "iscrowd", "area": "area"}

Images = list[dict[str, Any]]


def target(workload: str, timing: str) -> Target:
    return Target(2, against="ultrafast-pycocotools") if "arrays" in timing else Target(40)


def measure(case: Case) -> Measurement:
    if case.options != {"iou_type": "bbox", "protocol": "coco"}:
        raise Unsupported("this job scores boxes with the default options")
    if case.tool not in ("detval", "ultrafast-pycocotools", *_BACKENDS):
        raise Unsupported("has no interface for batches of arrays")
    has_torch = all(map(find_spec, ("torch", "torchvision", "torchmetrics")))
    if case.tool == "faster-coco-eval" and not has_torch:
        raise Unsupported("stands for torchmetrics here, which is not installed")
    tool, measurement = case.create_tool(), Measurement()
    predictions, targets = _read_images(case)

    def run(timing: str, evaluator: Any, convert: Callable[[Images], Images] = list) -> Any:
        batches = _batches(convert(predictions), convert(targets))
        gc.collect()
        with measurement.timing(timing):
            for batch in batches:
                evaluator.update(*batch)
            return evaluator.compute()

    if case.tool == "detval":
        create = tool.api.Evaluator
        run("arrays", create(box_format="xyxy", threads=case.threads))
        result = run("arrays, next epoch", create(box_format="xyxy", threads=case.threads))
        if has_torch:
            run("tensors", create(box_format="xyxy", threads=case.threads), _to_tensors)
        measurement.record_result(tool, result)
        measurement.notes.append(_state_note(create(box_format="xyxy"), predictions, targets))
    elif case.tool == "ultrafast-pycocotools":
        metrics = import_module("ultrafast_pycocotools.metrics").DetectionMetrics
        thresholds = import_module("numpy").linspace(0.5, 0.95, 10)
        for timing in ("arrays", "arrays, next epoch"):
            run(timing, metrics(iou_thrs=thresholds, max_dets=100, batch_results=False))
        measurement.notes.append("DetectionMetrics, which gives precision and recall but no AP")
    elif has_torch:
        metric = import_module("torchmetrics.detection").MeanAveragePrecision
        warnings.simplefilter("ignore")
        result = run("tensors", metric(backend=_BACKENDS[case.tool]), _to_tensors)
        measurement.map = float(result["map"])
        measurement.notes.append("timed as the backend of torchmetrics, whose mAP is float32")
    if case.tool == "pycocotools":
        measurement.record_result(tool, _ask_oracle(tool, predictions, targets))
    return measurement


def _read_images(case: Case) -> tuple[Images, Images]:
    """As a torchvision model and its loader give them: float32 corners and int64 labels."""
    np = import_module("numpy")
    truth = json.loads(Path(case.truth).read_bytes())
    ids = sorted(image["id"] for image in truth["images"])

    def by_image(records: Images, keys: list[str]) -> Images:
        groups: dict[Any, Images] = {image_id: [] for image_id in ids}
        for record in records:
            groups[record["image_id"]].append(record)
        images = []
        for image_id, group in groups.items():
            boxes = np.array([record["bbox"] for record in group]).reshape(-1, 4)
            boxes[:, 2:] += boxes[:, :2]
            images.append({"image_id": image_id, "boxes": boxes.astype(np.float32)})
            for key in keys:
                dtype = np.float32 if key in ("scores", "area") else np.int64
                images[-1][key] = np.array([record.get(_KEYS[key], 0) for record in group], dtype)
        return images

    found = by_image(json.loads(Path(case.detections).read_bytes()), ["scores", "labels"])
    return found, by_image(truth["annotations"], ["labels", "iscrowd", "area"])


def _batches(predictions: Images, targets: Images) -> list[tuple[Images, Images]]:
    starts = range(0, len(targets), BATCH)
    return [(predictions[at : at + BATCH], targets[at : at + BATCH]) for at in starts]


def _to_tensors(images: Images) -> Images:
    tensor = import_module("torch").tensor
    return [
        {key: value if key == "image_id" else tensor(value) for key, value in image.items()}
        for image in images
    ]


def _state_note(evaluator: Any, predictions: Images, targets: Images) -> str:
    batches = _batches(predictions, targets)
    tracemalloc.start()
    for batch in batches:
        evaluator.update(*batch)
    each = tracemalloc.get_traced_memory()[0] / sum(len(image["scores"]) for image in predictions)
    tracemalloc.stop()
    verdict = "met" if each < STATE_BYTES else "MISSED"
    return f"state of {each:.1f} bytes a detection; target under {STATE_BYTES}: {verdict}"


def _ask_oracle(tool: Any, predictions: Images, targets: Images) -> Any:
    """On the numbers that the arrays hold, which float32 has moved a little from the files'."""

    def records(images: Images) -> Images:
        rows = []
        for image in images:
            columns = {name: image[key].tolist() for key, name in _KEYS.items() if key in image}
            for row, (x, y, right, bottom) in enumerate(image["boxes"].tolist()):
                record = {"image_id": image["image_id"], "bbox": [x, y, right - x, bottom - y]}
                record |= {name: column[row] for name, column in columns.items()}
                rows.append(record | {"id": len(rows) + 1})
        return rows

    found, objects, truth = records(predictions), records(targets), tool.coco.COCO()
    truth.dataset = {
        "images": [{"id": image["image_id"]} for image in targets],
        "categories": [{"id": id_} for id_ in {row["category_id"] for row in found + objects}],
        "annotations": objects,
    }
    truth.createIndex()
    return tool.evaluate(truth, found)
