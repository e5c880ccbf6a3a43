"""pycocotools' API: ordinary use, then the torchvision flow, the DETR flow and the getters."""

import copy
import gc
import json
from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.jobs.files import SUMMARY, WITH_ARRAYS
from benchmarks.measurement import Case, Measurement, Target, Unsupported
from benchmarks.tools import CocoApi, Tool

DEFAULT_WORKLOADS = ["coco"]
GETTER_CALLS = 5_000
GETTER_ROUNDS = 5  # the quickest counts, since a round takes only milliseconds


class DropIn(CocoApi):
    package = "detval.compat"
    checked_exactly = True

    def stats(self, result: Any) -> list[float]:
        return list(result.stats)

    def fill_arrays(self, result: Any) -> None:
        self.arrays(result)


def target(workload: str, timing: str) -> Target:
    if timing in (SUMMARY, WITH_ARRAYS):
        return Target(5 if (workload, timing) == ("coco", SUMMARY) else 1)
    return Target(FLOWS[timing][2] if timing in FLOWS else 1, against="pycocotools")


def measure(case: Case) -> Measurement:
    if case.options["protocol"] != "coco":
        raise Unsupported("pycocotools' API has only the COCO protocol")
    tool, measurement = _create_tool(case), Measurement()
    with measurement.timing(SUMMARY):
        result = tool.evaluate_files(case.truth, case.detections)
    measurement.add_arrays(SUMMARY, WITH_ARRAYS, tool, result)
    measurement.record_result(tool, result)
    del result
    # The other tools do not run these flows to the end.
    if tool.checked_exactly and case.options.keys() == {"iou_type", "protocol"}:
        truth = _time_getters(tool, case, measurement)
        for name, (step, size, _) in FLOWS.items():
            batches = _batches(case.detections, size)
            gc.collect()
            with measurement.timing(name):
                run = _evaluate_in_batches(tool, truth, batches, step)
            measurement.record_array(name, run.eval["precision"])
            del run
    return measurement


def _create_tool(case: Case) -> Tool:
    tool = case.create_tool()
    if case.tool == "detval":
        return DropIn(case.options, case.threads)
    if not isinstance(tool, CocoApi):
        raise Unsupported("has no COCO class of its own")
    return tool


def _batches(path: str, size: int) -> list[list[dict[str, Any]]]:
    by_image = defaultdict(list)
    for record in json.loads(Path(path).read_bytes()):
        by_image[record["image_id"]].append(record)
    groups = list(by_image.values())
    return [list(chain(*groups[at : at + size])) for at in range(0, len(groups), size)]


def _whole_step(run: Any) -> list[Any]:
    run.evaluate()
    return run.evalImgs


def _piecewise_step(run: Any) -> list[Any]:
    params = run.params
    overlaps = run.computeOks if params.iouType == "keypoints" else run.computeIoU
    run._prepare()
    run.ious = {(i, k): overlaps(i, k) for i in params.imgIds for k in params.catIds}
    return [
        run.evaluateImg(i, k, bounds, params.maxDets[-1])
        for k in params.catIds
        for bounds in params.areaRng
        for i in params.imgIds
    ]


# Each with its batch size and its target.
FLOWS = {
    "torchvision": (_whole_step, 1, 8),
    "torchvision 16": (_whole_step, 16, 12),
    "detr": (_piecewise_step, 2, 10),
}


def _evaluate_in_batches(
    tool: Tool, truth: Any, batches: list[list[Any]], step: Callable[[Any], list[Any]]
) -> Any:
    """`truth` has its dicts built, as it has when a data loader has used it."""
    truth = copy.deepcopy(truth)
    run = tool.api.COCOeval(truth, iouType=tool.iou_type)
    params, seen, blocks = run.params, [], []
    for batch in batches:
        # pycocotools adds fields to the dicts, which the next flow must not find.
        run.cocoDt = truth.loadRes(list(map(dict, batch)))
        params.imgIds = list(np.unique([record["image_id"] for record in batch]))
        blocks.append(np.asarray(step(run)).reshape(len(params.catIds), len(params.areaRng), -1))
        seen += params.imgIds
    ids, first = np.unique(seen, return_index=True)
    run.evalImgs, params.imgIds = list(np.concatenate(blocks, 2)[..., first].flatten()), list(ids)
    run._paramsEval = copy.deepcopy(params)
    run.accumulate()
    run.summarize()
    return run


def _time_getters(tool: Tool, case: Case, measurement: Measurement) -> Any:
    gc.collect()
    with measurement.timing("load and index"):
        truth = tool.load_truth(case.truth)
        images, categories = list(truth.imgs), list(truth.cats)
    groups = [truth.getAnnIds(image) for image in images]
    names = [truth.cats[category]["name"] for category in categories]
    shapes = [record for record in truth.anns.values() if "segmentation" in record]
    calls = {  # the method, its arguments, and its share of GETTER_CALLS
        "getAnnIds": (truth.getAnnIds, images, 1),
        "getAnnIds by class": (lambda k: truth.getAnnIds(catIds=[k]), categories, 0.005),
        "getCatIds": (lambda name: truth.getCatIds([name]), names, 1),
        "getImgIds": (lambda k: truth.getImgIds(catIds=[k]), categories, 0.2),
        "loadAnns": (truth.loadAnns, groups, 1),
        "loadCats": (truth.loadCats, categories, 1),
        "loadImgs": (truth.loadImgs, images, 1),
        "annToRLE": (truth.annToRLE, shapes, 0.2),
        "annToMask": (truth.annToMask, shapes, 0.05),
    }
    for name, (method, choices, share) in calls.items():
        if not choices:
            continue
        arguments = [choices[call % len(choices)] for call in range(int(GETTER_CALLS * share))]
        rounds = Measurement()
        for number in range(GETTER_ROUNDS):
            with rounds.timing(str(number)):
                for argument in arguments:
                    method(argument)
        measurement.seconds[name] = min(rounds.seconds.values())
        measurement.peaks[name] = max(rounds.peaks.values())
        measurement.record_bytes(name, repr(list(map(method, arguments[:20]))).encode())
    return truth
