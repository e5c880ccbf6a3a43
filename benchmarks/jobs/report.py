"""The whole `detval report` process, without thumbnails; the page's size, and its speed."""

import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.jobs.process import detval_command
from benchmarks.measurement import Case, Measurement, Target, Unsupported, rusage_peak_mib

DEFAULT_WORKLOADS = ["coco", "many-classes"]
MOST_SECONDS = 3
MOST_MEGABYTES = 10
MOST_FILTER_MS = 100

# The median time of the slowest of some changes to the filters, with the layout that follows.
_TIME_FILTERS = """() => Math.max(...[
    {cut: data.start}, {cut: 0}, {kind: "false positive"}, {kind: "background"},
    {class: 1, kind: "errors"}, {class: -1, attribute: data.slices[0], slice: 0},
].map((filter) => Array.from({length: 5}, () => {
    const start = performance.now();
    change(filter);
    document.body.offsetHeight;
    return performance.now() - start;
}).sort((a, b) => a - b)[2]))"""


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
        measurement.peaks["report"] = rusage_peak_mib(resource.RUSAGE_CHILDREN)
        megabytes, filters = page.stat().st_size / 1e6, list(_filter_times(page))
    for value, most, unit in (
        (measurement.seconds["report"], MOST_SECONDS, "s"),
        (megabytes, MOST_MEGABYTES, "MB"),
        *((time, MOST_FILTER_MS, "ms a filter") for time in filters),
    ):
        verdict = "met" if value < most else "MISSED"
        measurement.notes.append(f"{value:.2f} {unit}; target under {most} {unit}: {verdict}")
    return measurement


def _filter_times(page: Path) -> Iterator[float]:
    """None without Chromium and playwright, which the environment of `make test-clients` has."""
    if (chromium := shutil.which("chromium")) and find_spec("playwright"):
        with import_module("playwright.sync_api").sync_playwright() as driver:
            tab = driver.chromium.launch(executable_path=chromium).new_page()
            tab.goto(page.as_uri())
            tab.wait_for_selector("body:not([aria-busy])")
            yield tab.evaluate(_TIME_FILTERS)
