"""What a job is given, what it reports and what it aims for."""

import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

from benchmarks.tools import TOOLS, Tool


class Unsupported(Exception):
    """The tool has no way to do this job, so it is skipped."""


@dataclass(frozen=True)
class Case:
    """One tool on one pair of files."""

    tool: str
    truth: str
    detections: str
    options: dict[str, Any]  # keyword arguments of `detval.evaluate`
    threads: int

    def create_tool(self) -> Tool:
        import_module("numpy.ma")  # or `np.unique` would import it within the timing
        return TOOLS[self.tool](self.options, self.threads)


@dataclass(frozen=True)
class Target:
    speedup: float
    memory: float | None = None  # the most that detval may use, as a share of the leanest peer's
    against: str | None = None  # a tool's name; by default the fastest peer


@dataclass
class Measurement:
    """The outcome of one run."""

    seconds: dict[str, float] = field(default_factory=dict)  # by the timing's name
    peaks: dict[str, float] = field(default_factory=dict)  # MiB so far, at each timing's end
    map: float | None = None  # every tool should give the same, to rounding
    digests: dict[str, str] = field(default_factory=dict)  # detval's must equal the oracle's
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        """Adds the block's duration to the named timing, and notes the peak memory so far."""
        start = perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0) + perf_counter() - start
        self.peaks[name] = _own_peak_mib()

    def add_arrays(self, timing: str, name: str, tool: Tool, result: Any) -> None:
        """Adds a timing that goes on to the three big arrays. The peers have filled them."""
        self.seconds[name] = self.seconds[timing]
        with self.timing(name):
            tool.fill_arrays(result)

    def record_result(self, tool: Tool, result: Any) -> None:
        stats = tool.stats(result)
        self.map = float(stats[0])
        if tool.checked_exactly:
            for name, values in {"stats": stats, **tool.arrays(result)}.items():
                self.record_array(name, values)

    def record_array(self, name: str, values: Any) -> None:
        """Digests numbers as float64, with NaN read as the oracles' -1."""
        import numpy as np  # not earlier: the `process` job needs a small parent

        numbers = np.array(values, dtype=np.float64, order="C").ravel()
        numbers[np.isnan(numbers)] = -1
        self.record_bytes(name, numbers.data)

    def record_bytes(self, name: str, content: bytes | memoryview) -> None:
        """Extends the named digest."""
        import hashlib  # not earlier: OpenSSL would add to every peak

        digest = hashlib.sha256(self.digests.get(name, "").encode())
        digest.update(content)
        self.digests[name] = digest.hexdigest()


def rusage_peak_mib(who: int) -> float:
    return resource.getrusage(who).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def _own_peak_mib() -> float:
    if sys.platform != "linux":
        return rusage_peak_mib(resource.RUSAGE_SELF)
    # On Linux ru_maxrss starts at the parent's peak; VmHWM starts afresh.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 2**10
