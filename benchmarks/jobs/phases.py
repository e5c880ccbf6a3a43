"""detval alone: each phase of an evaluation, beside the floor of just reading the bytes."""

import threading

from benchmarks.measurement import Case, Measurement, Target, Unsupported

DEFAULT_WORKLOADS = ["sparse", "coco", "dense", "masks", "keypoints"]

_PHASES = {
    "read_both": "read both files",
    "join": "join and check",
    "narrow": "join and check",
    "match": "rank and match",
    "Result": "accumulate",
    "diagnose": "diagnoses, warnings",
}


def target(workload: str, timing: str) -> Target:
    return Target(1)


def measure(case: Case) -> Measurement:
    if case.tool != "detval":
        raise Unsupported("the phases are detval's")
    tool, measurement = case.create_tool(), Measurement()
    for function, phase in _PHASES.items():
        # A context manager from `contextlib` also decorates.
        timed = measurement.timing(phase)(getattr(tool.api.evaluation, function))
        setattr(tool.api.evaluation, function, timed)
    with measurement.timing("whole evaluation"):
        tool.evaluate_files(case.truth, case.detections)
    for name, path in {"ground truth": case.truth, "detections": case.detections}.items():
        with measurement.timing(f"floor: {name}"):
            _read_bytes(path, case.threads)
    return measurement


def _read_bytes(path: str, threads: int) -> None:
    from detval._kernels.read_json import Window
    from detval.io.json_blocks import find_cuts
    from detval.io.sources import opened
    from detval.utils import parallel

    own = threading.local()

    def read(index: int) -> None:
        if not hasattr(own, "window"):
            own.window = Window()
        source.read_into(own.window.resize(cuts[index + 1] - cuts[index]), cuts[index])

    with opened(path, "") as source:
        cuts = find_cuts(source)
        parallel.run(read, range(len(cuts) - 1), threads)
