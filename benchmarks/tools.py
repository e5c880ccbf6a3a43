"""Each evaluator behind one interface, on its fastest documented route.

Run as a script, this is the minimal program that the `process` job times for a peer, so it
imports nothing heavy of its own.
"""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

ARRAYS = ("precision", "recall", "scores")


class Tool:
    """Creating a tool imports it, which keeps imports out of the timings."""

    package: str
    mask_module: str | None = None
    protocols: tuple[str, ...] = ("coco", "lvis")
    iou_types: tuple[str, ...] = ("bbox", "segm", "keypoints")
    slow = False  # run once
    checked_exactly = False  # true of detval and the oracles

    def __init__(self, options: dict[str, Any], threads: int) -> None:
        """`options` are keyword arguments of `detval.evaluate`."""
        self.options, self.threads = options, threads
        self.iou_type = options["iou_type"]
        self.federated = options["protocol"] == "lvis"
        self.api = self.import_api()

    def import_api(self) -> Any:
        return import_module(self.package)

    def load_truth(self, path: str) -> Any:
        raise NotImplementedError

    def evaluate(self, truth: Any, detections: str | list[dict[str, Any]]) -> Any:
        """Everything up to the summary, from a loaded ground truth and a path or records."""
        raise NotImplementedError

    def evaluate_files(self, truth: str, detections: str) -> Any:
        return self.evaluate(self.load_truth(truth), detections)

    def stats(self, result: Any) -> list[float]:
        return list(result.stats)

    def fill_arrays(self, result: Any) -> None:
        """For a tool that leaves precision, recall and scores until they are read."""

    def arrays(self, result: Any) -> dict[str, Any]:
        """What must be equal bit for bit, for a tool that is checked exactly."""
        return {name: result.eval[name] for name in ARRAYS if name in result.eval}


class Detval(Tool):
    package, mask_module = "detval", "detval.mask"
    checked_exactly = True
    iou_types = (*Tool.iou_types, "rotated", "boundary")

    def load_truth(self, path: str) -> Any:
        return self.api.load_ground_truth(path)

    def evaluate(self, truth: Any, detections: str | list[dict[str, Any]]) -> Any:
        result = self.api.evaluate(truth, detections, threads=self.threads, **self.options)
        _ = result.stats  # part of the work, should it be computed on first use
        return result

    evaluate_files = evaluate

    def fill_arrays(self, result: Any) -> None:
        self.arrays(result)

    def arrays(self, result: Any) -> dict[str, Any]:
        return {name: getattr(result, name) for name in ARRAYS}


class CocoApi(Tool):
    """A tool with pycocotools' classes."""

    def load_truth(self, path: str) -> Any:
        return self.api.COCO(path)

    def create_evaluator(self, truth: Any, detections: Any) -> Any:
        extras = {"lvis_style": True} if self.federated else {}
        return self.api.COCOeval(truth, truth.loadRes(detections), self.iou_type, **extras)

    def evaluate(self, truth: Any, detections: str | list[dict[str, Any]]) -> Any:
        evaluator = self.create_evaluator(truth, detections)
        if "max_dets" in self.options:
            evaluator.params.maxDets = self.options["max_dets"]
        if "sigmas" in self.options:
            evaluator.params.kpt_oks_sigmas = import_module("numpy").array(self.options["sigmas"])
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
        return evaluator

    def stats(self, result: Any) -> list[float]:
        stats = super().stats(result)
        if stats[0] == -1 and "max_dets" in self.options:  # no mAP is given unless a cap is 100
            precision = result.eval["precision"][..., 0, -1]
            stats[0] = precision[precision > -1].mean()
        return stats


class Pycocotools(CocoApi):
    package, mask_module = "pycocotools", "pycocotools.mask"
    protocols = ("coco",)
    slow = checked_exactly = True

    def import_api(self) -> Any:
        self.coco = import_module("pycocotools.coco")
        return import_module("pycocotools.cocoeval")

    def load_truth(self, path: str) -> Any:
        return self.coco.COCO(path)


class FasterCocoEval(CocoApi):
    package, mask_module = "faster_coco_eval", "faster_coco_eval.core.mask"
    iou_types = (*Tool.iou_types, "boundary")
    slow = True

    def create_evaluator(self, truth: Any, detections: Any) -> Any:
        evaluator = self.api.COCOeval_faster(
            truth, truth.loadRes(detections), self.iou_type, lvis_style=self.federated
        )
        if self.federated:
            evaluator.params.maxDets = [300]
        return evaluator


class Hotcoco(CocoApi):
    package, mask_module = "hotcoco", "hotcoco.mask"
    iou_types = (*Tool.iou_types, "rotated")

    def __init__(self, options: dict[str, Any], threads: int) -> None:
        super().__init__(options, threads)
        self.iou_type = self.iou_type.replace("rotated", "obb")


class Ultrafast(CocoApi):
    package, mask_module = "ultrafast_pycocotools", "ultrafast_pycocotools.mask"


class Vernier(Tool):
    package = "vernier"
    iou_types = (*Tool.iou_types, "boundary")

    def import_api(self) -> Any:
        return import_module("vernier.instance")

    def load_truth(self, path: str) -> Any:
        dataset = self.api.CocoDataset
        parse = dataset.from_lvis_json if self.federated else dataset.from_json
        return parse(Path(path).read_bytes())

    def evaluate(self, truth: Any, detections: str | list[dict[str, Any]]) -> Any:
        found = Path(detections).read_bytes() if isinstance(detections, str) else detections
        common = {"parity_mode": "strict", "use_cats": True}
        if self.federated:
            grid = getattr(self.api, f"evaluate_{self.iou_type}_grid")(
                truth, found, max_dets_per_image=300, num_threads=self.threads, **common
            )
            return grid.accumulate([300]).summarize_lvis(truth)
        # Sigmas go by class id, and the keypoint workloads have the one class.
        sigmas = {1: tuple(self.options["sigmas"])} if "sigmas" in self.options else {}
        kernels = {
            "bbox": self.api.Bbox(),
            "segm": self.api.Segm(),
            "boundary": self.api.Boundary(),
        }
        kernel = kernels.get(self.iou_type, self.api.Keypoints(sigmas))
        if "max_dets" in self.options:  # its strict mode, like pycocotools, would give no mAP
            common |= {"parity_mode": "corrected", "max_dets": tuple(self.options["max_dets"])}
        evaluator = self.api.Evaluator(iou=kernel, **common)
        return evaluator.evaluate(truth, found, num_threads=self.threads)

    def evaluate_files(self, truth: str, detections: str) -> Any:
        if self.federated:
            return super().evaluate_files(truth, detections)
        return self.evaluate(Path(truth).read_bytes(), detections)


class Lvis(Tool):
    package = "lvis"
    protocols = ("lvis",)
    slow = checked_exactly = True

    def import_api(self) -> Any:
        vars(import_module("numpy"))["float"] = float  # lvis uses this removed alias
        return super().import_api()

    def load_truth(self, path: str) -> Any:
        return self.api.LVIS(path)

    def evaluate(self, truth: Any, detections: str | list[dict[str, Any]]) -> Any:
        evaluator = self.api.LVISEval(truth, detections, self.iou_type)
        evaluator.run()
        return evaluator

    def stats(self, result: Any) -> list[float]:
        return list(result.results.values())


# By the names that pip knows.
TOOLS: dict[str, type[Tool]] = {
    "detval": Detval,
    "ultrafast-pycocotools": Ultrafast,
    "hotcoco": Hotcoco,
    "vernier": Vernier,
    "faster-coco-eval": FasterCocoEval,
    "pycocotools": Pycocotools,
    "lvis": Lvis,
}
ORACLES = {"coco": "pycocotools", "lvis": "lvis"}  # by protocol

if __name__ == "__main__":
    name, truth, detections, options, threads = sys.argv[1:]
    tool = TOOLS[name](json.loads(options), int(threads))
    print(float(tool.stats(tool.evaluate_files(truth, detections))[0]))
