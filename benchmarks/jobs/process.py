"""The whole process with its start-up: detval's command against a minimal script for each peer."""

import json
import resource
import subprocess
import sys

from benchmarks.measurement import Case, Measurement, Target, rusage_peak_mib

DEFAULT_WORKLOADS = ["small", "coco"]


def target(workload: str, timing: str) -> Target:
    return Target(1.1 if workload == "small" else 1)


def measure(case: Case) -> Measurement:
    is_detval = case.tool == "detval"
    words = detval_command(case, "eval", "--json") if is_detval else _peer_command(case)
    command = [sys.executable, "-m", *words]
    measurement = Measurement()
    with measurement.timing("process"):
        finished = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if finished.returncode:
        sys.exit(finished.returncode)  # the child's own error is the one to show
    # The child inherits this process's peak, which is below that of any evaluator.
    measurement.peaks["process"] = rusage_peak_mib(resource.RUSAGE_CHILDREN)
    output = finished.stdout
    mean_ap = json.loads(output)["metrics"]["mAP"] if is_detval else float(output.split()[-1])
    measurement.map = -1 if mean_ap is None else mean_ap
    measurement.record_array("mAP", mean_ap)
    return measurement


def detval_command(case: Case, verb: str, *flags: str) -> list[str]:
    command = ["detval", verb, case.truth, case.detections, *flags]
    for name, value in {**case.options, "threads": case.threads}.items():
        values = value if isinstance(value, list) else [value]
        command += [f"--{name.replace('_', '-')}", *map(str, values)]
    return command


def _peer_command(case: Case) -> list[str]:
    arguments = case.tool, case.truth, case.detections, json.dumps(case.options), str(case.threads)
    return ["benchmarks.tools", *arguments]
