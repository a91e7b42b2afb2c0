"""Pausing Python's garbage collector, which all threads share."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_counting = threading.Lock()
_pauses = 0
_was_collecting = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses may overlap. When the last one ends, the collector is as it was before the first."""
    global _pauses, _was_collecting
    with _counting:
        if not _pauses:
            _was_collecting = gc.isenabled()
        _pauses += 1
        gc.disable()
    try:
        yield
    finally:
        with _counting:
            _pauses -= 1
            if not _pauses and _was_collecting:
                gc.enable()
