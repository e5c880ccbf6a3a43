"""The whole `detval report` process, without thumbnails: its time and the page's size."""

import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.jobs.process import detval_command
from benchmarks.measurement import Case, Measurement, Target, Unsupported, rusage_peak_mib

DEFAULT_WORKLOADS = ["coco"]
MOST_SECONDS = 3
MOST_MEGABYTES = 3


def target(workload: str, timing: str) -> Target:
    return Target(1)


def measure(case: Case) -> Measurement:
    if case.tool != "detval":
        raise Unsupported("is not compared on the report")
    measurement = Measurement()
    with TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        command = [sys.executable, "-m", *detval_command(case, "report", "-o", str(page))]
        with measurement.timing("report"):
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        megabytes = page.stat().st_size / 1e6
    measurement.peaks["report"] = rusage_peak_mib(resource.RUSAGE_CHILDREN)
    for value, most, unit in (
        (measurement.seconds["report"], MOST_SECONDS, "s"),
        (megabytes, MOST_MEGABYTES, "MB"),
    ):
        verdict = "met" if value < most else "MISSED"
        measurement.notes.append(
            f"{value:.2f} {unit}; target on coco under {most} {unit}: {verdict}"
        )
    return measurement
