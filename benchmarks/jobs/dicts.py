"""A list of dicts against a loaded ground truth; the peak memory includes the dicts."""

import gc
import json
from pathlib import Path

from benchmarks.jobs.files import SUMMARY, WITH_ARRAYS
from benchmarks.measurement import Case, Measurement, Target

DEFAULT_WORKLOADS = ["coco"]


def target(workload: str, timing: str) -> Target:
    return Target(6 if (workload, timing) == ("coco", SUMMARY) else 1)


def measure(case: Case) -> Measurement:
    tool, measurement = case.create_tool(), Measurement()
    truth = tool.load_truth(case.truth)
    detections = json.loads(Path(case.detections).read_bytes())
    gc.collect()  # or the tool would pay for a collection that the loading made due
    with measurement.timing(SUMMARY):
        result = tool.evaluate(truth, detections)
    measurement.add_arrays(SUMMARY, WITH_ARRAYS, tool, result)
    measurement.record_result(tool, result)
    return measurement
