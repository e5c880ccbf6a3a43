"""Keeps the garbage collector from walking many new objects again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    if was_enabled := gc.isenabled():  # or this could undo another thread's enable
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def for_good() -> Iterator[None]:
    """For making objects that last, as imports do. They go straight to the oldest generation."""
    with paused():
        yield
        if not gc.get_freeze_count():  # or the program's own would thaw
            gc.freeze()
            gc.unfreeze()
