"""Two paths to the summary, and on to precision, recall and scores."""

from benchmarks.measurement import Case, Measurement, Target
from benchmarks.workloads.catalog import HEADLINE

DEFAULT_WORKLOADS = list(HEADLINE)
SUMMARY, WITH_ARRAYS = "to the summary", "with the arrays"

_TARGETS = {
    **dict.fromkeys(["small", "sparse", "shuffled"], Target(5)),
    **dict.fromkeys(["rounded", "dense"], Target(5, memory=0.5)),
    "coco": Target(6, memory=0.5),
    "large": Target(10, memory=0.4),
    "masks": Target(5, memory=1),
    "keypoints": Target(4, memory=1),
    "lvis": Target(2, memory=1),
    **dict.fromkeys(["rotated", "boundary"], Target(3, memory=1)),
}
_TARGETS_WITH_ARRAYS = {"coco": Target(4), "small": Target(2)}


def target(workload: str, timing: str) -> Target:
    return (_TARGETS if timing == SUMMARY else _TARGETS_WITH_ARRAYS).get(workload, Target(1))


def measure(case: Case) -> Measurement:
    tool, measurement = case.create_tool(), Measurement()
    with measurement.timing(SUMMARY):
        result = tool.evaluate_files(case.truth, case.detections)
    measurement.add_arrays(SUMMARY, WITH_ARRAYS, tool, result)
    measurement.record_result(tool, result)
    return measurement
