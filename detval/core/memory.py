"""Waiting for fresh pages takes longer than most passes over them. These wait less."""

import math
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from detval._kernels.buffer import allocate
from detval.utils import parallel

Kernel = TypeVar("Kernel")
Task = TypeVar("Task")
Output = TypeVar("Output")

_TOUCH_STEP = 1024  # bytes; under a page, and often enough for NumPy to let go of the GIL
_BYTES_PER_ROW = 100  # are cleared in the time that a light kernel spends on a row


def touched(shape: tuple[int, ...], dtype: Any, threads: int) -> np.ndarray:
    """`np.empty`, with the wait shared by threads that would otherwise meet on the same pages."""
    array = allocate(math.prod(shape), dtype)
    if (threads := parallel.threads_for(array.nbytes // _BYTES_PER_ROW, threads)) > 1:
        parts = np.array_split(array.view(np.uint8)[::_TOUCH_STEP], threads)
        parallel.run(lambda part: np.copyto(part, np.uint8(0)), parts, threads)
    return array.reshape(shape)


def with_own(
    create: Callable[[], Kernel], work: Callable[[Kernel, Task], Output]
) -> Callable[[Task], Output]:
    """For `parallel.run`: each thread keeps one kernel, and so its scratch space, for all tasks."""
    kernels: dict[int, Kernel] = {}

    def work_with_own(task: Task) -> Output:
        if (thread := threading.get_ident()) not in kernels:
            kernels[thread] = create()
        return work(kernels[thread], task)

    return work_with_own
