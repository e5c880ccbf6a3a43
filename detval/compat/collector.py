"""Keeps the garbage collector from walking millions of new dicts again and again."""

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
