"""Work on all cores, in processes that start with all that this one has read."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from paperscope.environment import cores
from paperscope.errors import PaperScopeError

T = TypeVar("T")
_MOST_FORKS = 8
_inherited: list[Callable[[], Any]] = []
"""In a fork, the jobs."""


@contextmanager
def job_results(jobs: Sequence[Callable[[], T]], *, in_forks: bool) -> Iterator[Iterator[T]]:
    """In the order of the jobs. Only on Linux is it safe to fork, so elsewhere this process does them."""
    forks = min(cores(), len(jobs), _MOST_FORKS)
    if not (in_forks and forks > 1 and sys.platform == "linux" and (pool := _started_pool(forks, jobs))):
        yield (job() for job in jobs)
        return
    try:
        yield pool.map(_do, range(len(jobs)))
    except BrokenExecutor:
        raise PaperScopeError("A process of this command was killed. Free some memory, and run it again.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _started_pool(forks: int, jobs: Sequence[Callable[[], object]]) -> ProcessPoolExecutor | None:
    """None where the machine allows no more processes, or lacks the /dev/shm that their locks need."""
    others = set(multiprocessing.active_children())
    try:
        pool = ProcessPoolExecutor(forks, multiprocessing.get_context("fork"), _start, (jobs,))
        pool.submit(int)  # the first job starts every fork
    except (OSError, NotImplementedError):
        for fork in set(multiprocessing.active_children()) - others:
            fork.kill()  # or this process would wait for it at its end, for ever
            fork.join()
        return None
    return pool


def _start(jobs: Sequence[Callable[[], object]]) -> None:
    _inherited[:] = jobs
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Or the fork of a killed command would wait for work for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(number: int) -> Any:
    return _inherited[number]()
