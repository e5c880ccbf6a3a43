"""Threads that live for one call, so that a forked child never inherits a dead pool."""

import _thread
import contextlib
import itertools
import mmap
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from detval.utils.cpu_quota import cpu_quota
from detval.utils.validation import whole_number

Task = TypeVar("Task")
Output = TypeVar("Output")

# Starting a thread costs about as much as a light kernel spends on this many rows.
ROWS_PER_THREAD = 20_000
_MAX_DEFAULT_THREADS = 16
_CHUNKS_PER_THREAD = 4
_MAX_CHUNK_ROWS = 1_000_000
# glibc aborts if a new thread finds no memory for its local data, so none starts near the limit.
_THREAD_HEADROOM = 96 << 20

_current = threading.local()


class _AbandonedError(Exception):
    """Another thread of the same call has failed or was interrupted."""


def thread_count(requested: int | None = None) -> int:
    """The user's choice, or else the CPUs that this process may run on and has a quota for."""
    if requested is not None:
        return whole_number("threads", requested, 1)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cpus or 1, cpu_quota() or _MAX_DEFAULT_THREADS, _MAX_DEFAULT_THREADS)


def threads_for(rows: int, threads: int) -> int:
    return max(1, min(threads, rows // ROWS_PER_THREAD))


def checkpoint() -> None:
    """Long kernels call this now and then, which lets Ctrl-C through to every thread."""
    if getattr(_current, "failures", None):
        raise _AbandonedError


def run(function: Callable[[Task], Output], tasks: Sequence[Task], threads: int) -> list[Output]:
    """`function` of each task, in order. The calling thread takes its share of the work."""
    if threads == 1 or len(tasks) <= 1:
        return [function(task) for task in tasks]
    outputs: list[Any] = [None] * len(tasks)
    failures: list[BaseException] = []
    tickets, outer = itertools.count(), getattr(_current, "failures", None)
    turns = getattr(_current, "turns", None)

    def work(busy: _thread.LockType) -> None:
        with busy:
            before, _current.failures = getattr(_current, "failures", None), failures
            try:
                while not failures and (index := next(tickets)) < len(tasks):
                    if outer:  # the call that this one is a task of
                        raise _AbandonedError
                    outputs[index] = function(tasks[index])
            except BaseException as failure:
                failures.append(failure)
            finally:
                _current.failures = before

    def help_out(busy: _thread.LockType) -> None:
        with turns or contextlib.nullcontext():
            work(busy)

    # Thread.start waits for the thread to come up: a pause for each phase, and for ever if memory
    # runs out just then. Here only work that has begun is waited for.
    locks = [threading.Lock() for _ in range(min(threads, len(tasks)))]
    try:
        with contextlib.suppress(OSError, RuntimeError):  # no memory or threads to spare
            for lock in locks[1:]:
                mmap.mmap(-1, _THREAD_HEADROOM).close()
                _thread.start_new_thread(help_out, (lock,))
        work(locks[0])
        _wait_for(locks)
    except BaseException as interruption:
        failures.append(interruption)
        _wait_for(locks)
    if failures:
        raise failures[0]
    return outputs


def share_threads(jobs: Sequence[Callable[[], Output]], threads: int) -> list[Output]:
    """Runs jobs that call `run` themselves, side by side and on `threads` threads in all.

    When one job ends its thread's turn passes to another, so no core waits for a serial step.
    """
    turns = threading.Semaphore(max(threads - len(jobs), 0))

    def take_turn(job: Callable[[], Output]) -> Output:
        before, _current.turns = getattr(_current, "turns", None), turns
        try:
            return job()
        finally:
            _current.turns = before
            turns.release()

    return run(take_turn, jobs, threads)


def _wait_for(locks: Sequence[_thread.LockType]) -> None:
    for lock in locks:
        with lock:
            pass


def _chunk_count(rows: int, threads: int) -> int:
    return max(1 if threads == 1 else threads * _CHUNKS_PER_THREAD, rows // _MAX_CHUNK_ROWS)


def over_rows(function: Callable[[slice], Output], rows: int, threads: int) -> list[Output]:
    """`function` of consecutive slices that cover `rows` rows."""
    threads = threads_for(rows, threads)
    chunks = _chunk_count(rows, threads)
    slices = [slice(rows * i // chunks, rows * (i + 1) // chunks) for i in range(chunks)]
    return run(function, slices, threads)


def split_groups(starts: np.ndarray, threads: int, chunks: int = 0) -> list[tuple[int, int]]:
    """Ranges of groups that hold about as much work each; `starts` is the cumulative work."""
    chunks = chunks or _chunk_count(int(starts[-1]), threads)
    if chunks == 1:
        return [(0, len(starts) - 1)]
    shares = np.arange(1, chunks, dtype=np.int64) * (int(starts[-1]) // chunks)
    cuts = np.searchsorted(starts, shares).tolist()
    return list(itertools.pairwise(sorted({0, *cuts, len(starts) - 1})))
