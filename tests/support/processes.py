"""Running Python in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]

measures_memory = pytest.mark.skipif(
    sys.platform != "linux" or os.environ.get("DETVAL_SANITIZE") == "1",
    reason="needs Linux's /proc and RLIMIT_AS, and an allocator that is not a sanitizer's",
)
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or named pipes")


def run_python(*arguments, **options):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"} | options.pop("env", {})
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, timeout=120, env=environment, **options)


def output_of(script, *arguments):
    """The lines that a script prints. It must succeed, and may import this module."""
    preamble = f"import sys; sys.path.append({str(TESTS)!r})\n"
    # At a fork just after an evaluation, an idle thread may still be ending.
    preamble += "import warnings; warnings.filterwarnings('ignore', '.*multi-threaded')\n"
    done = run_python("-c", preamble + textwrap.dedent(script), *arguments, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout.splitlines()


def memory_in_use():
    """The address space and the resident memory of this process, in bytes."""
    pages = Path("/proc/self/statm").read_text().split()[:2]
    return [int(count) * os.sysconf("SC_PAGE_SIZE") for count in pages]


def cap_memory(headroom):
    """Lets this process take only so many more bytes, or with None any number."""
    import resource

    ceiling = resource.getrlimit(resource.RLIMIT_AS)[1]
    limit = ceiling if headroom is None else memory_in_use()[0] + headroom
    resource.setrlimit(resource.RLIMIT_AS, (limit, ceiling))
