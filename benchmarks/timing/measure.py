"""The time and memory of one process and its workers. It needs Linux or macOS."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_SECONDS_BETWEEN_LOOKS = 0.1


class Timing(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    """The peak of the resident memory of all its processes together."""
    out: str

    def __str__(self) -> str:
        return f"{seconds(self.wall)} / {seconds(self.cpu)} / {self.megabytes:,.0f}"


def seconds(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.0f}"


def timed(command: Sequence[object], folder: Path, variables: Mapping[str, str], may_fail: bool = False) -> Timing:
    """Raises `CalledProcessError` if it fails. With `may_fail`, an exit status of 1 is no failure."""
    environment = os.environ | {"PAPERSCOPE_HOME": str(folder / "home"), "PAPERSCOPE_OFFLINE": "1"}
    environment |= {"OPENAI_API_KEY": "none", **variables}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled once
    environment.pop("PYTHONUNBUFFERED", None)
    words, peaks, ended = list(map(str, command)), [0], threading.Event()
    with tempfile.TemporaryFile("w+", encoding="utf-8") as out, tempfile.TemporaryFile("w+", encoding="utf-8") as err:
        start = time.perf_counter()
        with subprocess.Popen(
            words, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err
        ) as p:
            threading.Thread(target=_watch_memory, args=(p.pid, peaks, ended)).start()
            try:
                _, status, usage = os.wait4(p.pid, 0)
            finally:
                ended.set()
        wall = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        if os.waitstatus_to_exitcode(status) not in (0, may_fail):
            raise subprocess.CalledProcessError(status, words, stderr=err.read())
        return Timing(wall, usage.ru_utime + usage.ru_stime, max(peaks) / 1e6, out.read())


def _watch_memory(pid: int, peaks: list[int], ended: threading.Event) -> None:
    pause = _SECONDS_BETWEEN_LOOKS / 10
    while not ended.wait(pause):
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            peaks.append(sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
        pause = min(1.2 * pause, _SECONDS_BETWEEN_LOOKS)
