"""Runs the tools in turn, each run in a fresh process on the same cores."""

import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from statistics import median

from benchmarks.measurement import Case, Measurement
from benchmarks.tools import TOOLS

THREAD_VARIABLES = ("RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass
class Outcome:
    """All of one tool's runs, or why there are none."""

    runs: list[Measurement] = field(default_factory=list)
    skipped: str | None = None
    failed: str | None = None

    def seconds(self, timing: str) -> float:
        return median(run.seconds[timing] for run in self.runs)

    def peak_mib(self, timing: str) -> float:
        return median(run.peaks[timing] for run in self.runs)


def is_installed(tool: str) -> bool:
    return find_spec(TOOLS[tool].package) is not None


def available_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def run_interleaved(job: str, cases: list[Case], runs: int, timeout: float) -> list[Outcome]:
    """Interleaving spreads the machine's changes of pace over all the cases."""
    outcomes = [Outcome(skipped=None if is_installed(c.tool) else "not installed") for c in cases]
    for _ in range(runs):
        for index, (case, earlier) in enumerate(zip(cases, outcomes, strict=True)):
            if not (earlier.skipped or earlier.failed or (earlier.runs and TOOLS[case.tool].slow)):
                latest = _run_once(job, case, timeout)
                if latest.runs:
                    earlier.runs += latest.runs
                else:
                    outcomes[index] = latest
    return outcomes


def _limit_cores(threads: int) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, available_cores()[:threads])


def _run_once(job: str, case: Case, timeout: float) -> Outcome:
    command = [sys.executable, "-m", "benchmarks.worker", job, json.dumps(vars(case))]
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(case.threads))
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its byte code
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True,
        env=environment, preexec_fn=partial(_limit_cores, case.threads),
    ) as worker:  # fmt: skip
        try:
            output, errors = worker.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            return Outcome(failed=f"timed out after {timeout:g} s")
        finally:
            if worker.poll() is None:
                os.killpg(worker.pid, signal.SIGKILL)  # with any process that the job started
    if worker.returncode < 0:
        return Outcome(failed=f"ended by {signal.Signals(-worker.returncode).name}")
    if worker.returncode:
        return Outcome(failed=errors.strip().rpartition("\n")[2] or f"exit {worker.returncode}")
    reply = json.loads(output.splitlines()[-1])
    return Outcome(**reply) if "skipped" in reply else Outcome([Measurement(**reply)])
