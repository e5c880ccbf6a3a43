"""The jobs, one a module: `mask_ops.py` is `--job mask-ops`.

To add one, add a module with a one-line docstring and the three names that `Job` lists.
"""

from importlib import import_module
from pkgutil import iter_modules
from typing import Protocol, cast

from benchmarks.measurement import Case, Measurement, Target


class Job(Protocol):
    DEFAULT_WORKLOADS: list[str]

    def target(self, workload: str, timing: str) -> Target:
        """What detval aims for in the named timing."""

    def measure(self, case: Case) -> Measurement:
        """Runs in a fresh process. Raises `Unsupported` if the tool cannot do the job."""


def job_names() -> list[str]:
    return [module.name.replace("_", "-") for module in iter_modules(__path__)]


def load_job(name: str) -> Job:
    return cast(Job, import_module(f"{__name__}.{name.replace('-', '_')}"))
