"""Lines of JSON on stdout, progress and warnings on stderr, and Ctrl-C."""

import json
import re
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, NoReturn

from paperscope.environment import redact

if TYPE_CHECKING:
    from tqdm import tqdm

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with nothing left in it that a terminal would obey."""
    return _CONTROL.sub("\ufffd", text)


def print_json(value: object) -> None:
    print(json.dumps(value), flush=True)


def say(message: str) -> None:
    if "tqdm" in sys.modules:  # a bar may be drawn, which has to make room
        from tqdm import tqdm

        tqdm.write(printable(redact(message)), file=sys.stderr)
    else:
        sys.stderr.write(printable(redact(message)) + "\n")


def warn(message: str) -> None:
    say(f"Warning: {message}")


@cache
def warn_once(message: str) -> None:
    """For what every run of a sweep would repeat. Each `Runner` starts afresh."""
    warn(message)


def progress(description: str, total: int, unit: str, done: int = 0, layout: str | None = None) -> "tqdm[NoReturn]":
    """A bar with a `layout` of its own is redrawn as time passes, even if nothing more is done."""
    from tqdm import tqdm

    return tqdm(
        bar_format=layout,
        miniters=0 if layout else None,
        desc=printable(description),
        total=total,
        initial=done,
        unit=unit,
        disable=total == done,
        mininterval=0.1 if sys.stderr.isatty() else 30,  # a log file keeps every redraw
        position=None if sys.stderr.isatty() else 0,  # and cannot move the cursor from one line to another
        dynamic_ncols=True,
    )


@contextmanager
def interruptible() -> Iterator[None]:
    """For long work inside an event loop, which puts signals off until the next `await`, perhaps an hour away."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
