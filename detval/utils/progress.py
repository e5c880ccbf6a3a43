"""Shows on a terminal how far a job has come, once it has taken a second."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from detval.utils import parallel
from detval.utils.text import printable

PATIENCE = 1.0  # seconds
_REFRESH = 0.1
_TERMINAL = threading.Lock()  # jobs that run side by side take turns


class Progress:
    """Counted by the job, in any thread, and read by the display."""

    def __init__(self) -> None:
        self.begin("", None)

    def begin(self, noun: str, total: int | None) -> None:
        self.noun, self.total, self.done = noun, total, 0

    def advance(self, count: int) -> None:
        self.done += count
        parallel.checkpoint()


@contextmanager
def shown(job: str, is_wanted: bool = True) -> Iterator[Progress]:
    progress, is_over = Progress(), threading.Event()
    if not (is_wanted and getattr(sys.stderr, "isatty", bool)()):
        yield progress
        return
    display = threading.Thread(target=_display, args=(job, progress, is_over), daemon=True)
    display.start()
    try:
        yield progress
    finally:
        is_over.set()
        display.join()


def _display(job: str, progress: Progress, is_over: threading.Event) -> None:
    pause = PATIENCE
    while not is_over.wait(pause):
        pause = _REFRESH
        if _TERMINAL.acquire(blocking=False):
            try:
                _draw(job, progress, is_over)
            finally:
                _TERMINAL.release()


def _draw(job: str, progress: Progress, is_over: threading.Event) -> None:
    from rich import progress as bars
    from rich.console import Console

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn()
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, auto_refresh=False,
        redirect_stdout=False, redirect_stderr=False,
    ) as bar:  # fmt: skip
        task = bar.add_task("", total=None)
        while True:
            text = printable(job) + f": {progress.done:,} {progress.noun}" * bool(progress.noun)
            bar.update(task, description=text, total=progress.total, completed=progress.done)
            bar.refresh()
            if is_over.wait(_REFRESH):
                return
