"""A container's limit on CPU time, which Linux keeps in its control groups."""

import functools
import os
from collections.abc import Iterator
from contextlib import suppress


@functools.cache
def cpu_quota(root: str = "/") -> int | None:
    """The tightest limit on this process in CPUs, rounded up, or None. It is read once."""
    return min(filter(None, map(_quota_in, _own_groups(root))), default=None)


def _read(*path: str) -> str:
    with suppress(OSError), open(os.path.join(*path), "rb") as file:
        return os.fsdecode(file.read())
    return ""


def _own_groups(root: str) -> Iterator[str]:
    """The folders of the process's groups and of those above them, in cgroup v2 and v1.

    A container often has its own group mounted as the top one, and the longer paths do not exist.
    """
    for line in _read(root, "proc/self/cgroup").splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or "cpu" in controllers.split(","):
            mount = os.path.join(root, "sys/fs/cgroup", "cpu" if controllers else "")
            names = group.rstrip("/").split("/")
            yield from (os.path.join(mount, *names[: depth + 1]) for depth in range(len(names)))


def _quota_in(folder: str) -> int | None:
    words = _read(folder, "cpu.max").split() or [
        _read(folder, f"cpu.cfs_{name}_us") for name in ("quota", "period")
    ]
    with suppress(ValueError):  # no limit is "max" in v2, and -1 in v1
        quota, period = map(int, words)
        if quota > 0 and period > 0:
            return -(-quota // period)
    return None
