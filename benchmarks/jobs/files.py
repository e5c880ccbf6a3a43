"""Two paths to the summary."""

from benchmarks.measurement import Case, Measurement, Target
from benchmarks.workloads.catalog import HEADLINE

DEFAULT_WORKLOADS = list(HEADLINE)

_TARGETS = {
    "small": Target(2),
    "sparse": Target(3),
    **dict.fromkeys(["coco", "rounded", "dense", "large"], Target(3, memory=0.6)),
    **dict.fromkeys(["masks", "keypoints", "lvis"], Target(2, memory=1)),
    **dict.fromkeys(["rotated", "boundary"], Target(3, memory=1)),
}


def target(workload: str, timing: str) -> Target:
    return _TARGETS.get(workload, Target(1))


def measure(case: Case) -> Measurement:
    tool, measurement = case.create_tool(), Measurement()
    with measurement.timing("evaluate"):
        result = tool.evaluate_files(case.truth, case.detections)
    measurement.record_result(tool, result)
    return measurement
