"""Worker processes with time and memory limits, so that a PDF that hangs or crashes the parser fails alone.

Each is a fresh interpreter that runs `serve`. Unlike multiprocessing's, it is not forked from a parent with threads,
and does not import the user's script again.
"""

import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, suppress
from typing import Any, BinaryIO, TypeVar, cast

import psutil

from paperscope.environment import cores
from paperscope.parse.document import OverLimit, UnreadablePdf
from paperscope.terminal import progress

T = TypeVar("T")
R = TypeVar("R")
MAX_SECONDS = 300.0
MAX_MEMORY = 2 * 2**30
_REMEDY = "print it to a new PDF, or leave it out"
_START = "import sys; sys.path[:] = sys.argv[1:]; from paperscope.parse.workers import serve; serve()"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_Reply = tuple[Any, Exception | None]
"""A call's result, or else the error to raise."""
_to_parent: list[BinaryIO] = []
"""In a worker, the pipe for its replies."""


class _Process:
    def __init__(self) -> None:
        self._popen = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
        )
        self._replies: queue.SimpleQueue[_Reply | float | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._popen.stdout
        with self._popen.stdout as pipe, suppress(EOFError, pickle.UnpicklingError, OSError):
            while True:
                self._replies.put(pickle.load(pipe))
        self._replies.put(None)

    def ask(self, request: bytes) -> _Reply:
        assert self._popen.stdin
        with suppress(OSError, ValueError):  # the listener reports a process that has gone
            self._popen.stdin.write(request)
            self._popen.stdin.flush()
        waited = 0.0  # counted in polls, so that a suspended laptop uses none of it
        allowed = MAX_SECONDS
        while waited < allowed:
            try:
                reply = self._replies.get(timeout=0.1)
            except queue.Empty:
                waited += 0.1
                if self.memory() > MAX_MEMORY:
                    raise OverLimit(f"it needs over {MAX_MEMORY / 2**30:g} GiB of memory; {_REMEDY}") from None
            else:
                if reply is None:
                    raise UnreadablePdf(f"it crashed the PDF reader; {_REMEDY}")
                if isinstance(reply, tuple):
                    return reply
                allowed = max(allowed, round(waited) + reply)
        raise OverLimit(f"it takes over {allowed:g} seconds to read; {_REMEDY}")

    def _process_tree(self) -> list[psutil.Process]:
        # On Windows a virtual environment's python.exe is a launcher, and its child does the work.
        process = psutil.Process(self._popen.pid)
        return [*process.children(), process] if sys.platform == "win32" else [process]

    def memory(self) -> int:
        with suppress(psutil.Error):
            return sum(process.memory_info().rss for process in self._process_tree())
        return 0

    def is_alive(self) -> bool:
        return self._popen.poll() is None

    def stop(self) -> None:
        if self.is_alive():
            with suppress(psutil.Error):
                for process in self._process_tree():
                    process.kill()
        self._popen.wait()
        with suppress(OSError):
            assert self._popen.stdin
            self._popen.stdin.close()


class Workers(AbstractContextManager["Workers"]):
    """As many processes as there are threads calling at once. They start when first needed."""

    def __init__(self) -> None:
        self._all: list[_Process] = []
        self._idle: list[_Process] = []
        self._lock = threading.Lock()
        self._closed = False

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        for process in self._all:
            process.stop()

    def call(self, function: Callable[..., R], *arguments: object) -> R:
        """The function must be importable. Any failure is an `UnreadablePdf`, except an `OSError` of the machine's."""
        with self._lock:
            if self._closed:
                raise RuntimeError("The workers have been stopped.")
            process = self._free_process()
        try:
            result, failure = process.ask(pickle.dumps((function, arguments)))
        except BaseException:
            process.stop()
            if self._closed:  # the call was cut off, which is no fault of the PDF's
                raise RuntimeError("The workers have been stopped.") from None
            raise
        if process.memory() > MAX_MEMORY / 4:  # what one PDF left behind must not count against the next
            process.stop()
        else:
            with self._lock:
                self._idle.append(process)
        if failure:
            raise failure
        return cast(R, result)

    def _free_process(self) -> _Process:
        while self._idle:
            process = self._idle.pop()
            if process.is_alive():
                return process
            process.stop()  # something killed it while it was idle, which the next PDF must not be blamed for
        self._all.append(_Process())
        return self._all[-1]


def on_all_cores(description: str, work: Callable[[T], object], papers: Sequence[T]) -> None:
    """In threads, with a progress bar. After an error or an interrupt, no further paper starts."""
    pool = ThreadPoolExecutor(cores())
    try:
        with progress(description, len(papers), "paper") as bar:
            for future in as_completed([pool.submit(work, paper) for paper in papers]):
                future.result()
                bar.update()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def allow_more_time(seconds: float) -> None:
    """For slow work that is making progress: the call may go on for this long from now. It needs no worker."""
    for pipe in _to_parent:
        pickle.dump(seconds, pipe)
        pipe.flush()


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    gc.disable()  # a page makes thousands of objects and hardly a cycle, so garbage is collected between calls
    replies = os.fdopen(os.dup(1), "wb")
    _to_parent.append(replies)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what a library prints must not enter the replies
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(_reply_to(function, arguments), replies)
            replies.flush()
            gc.collect(0)


def _reply_to(function: Callable[..., object], arguments: Sequence[object]) -> _Reply:
    try:
        return function(*arguments), None
    except UnreadablePdf as error:
        return None, error
    except Exception as error:  # one odd PDF must not cost the whole corpus
        if isinstance(error, OSError) and error.errno:  # from the system, such as a full disk
            return None, OSError(error.errno, error.strerror, error.filename)
        return None, UnreadablePdf(f"the PDF reader failed on it ({type(error).__name__}: {error})")
