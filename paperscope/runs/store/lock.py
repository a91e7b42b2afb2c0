"""One process at a time works on a folder, whether the others are on this machine or share its file system.

The lock is a file that names its holder, and that the holder touches as long as it lives. Unlike a lock of the
operating system's, it needs no open descriptor, holds across machines, and can be looked at without being taken.
"""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from paperscope.errors import FatalServiceError, PaperScopeError
from paperscope.storage import write_rebuildable
from paperscope.terminal import warn_once

HEARTBEAT_SECONDS = 10
EXPIRY_SECONDS = 120
"""A holder that has not touched its lock for so long is taken to be dead."""
_HOLDER_FILE = ".holder"
_TAKING_FILE = ".lock"
"""Locked by the operating system for the moment in which the lock changes hands."""
_TAKING_SECONDS = 2


class Holder(NamedTuple):
    host: str
    namespace: str
    """Containers may share a host's name, and not its process ids."""
    pid: int
    token: str

    @property
    def is_on_this_machine(self) -> bool:
        return (self.host, self.namespace) == _this_machine()


class Lock:
    def __init__(self, folder: Path) -> None:
        """Take it, or raise if a living process has it."""
        from filelock import FileLock, Timeout

        self.folder = folder
        host, namespace = _this_machine()
        self._holder = Holder(host, namespace, os.getpid(), uuid.uuid4().hex)
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(folder / _TAKING_FILE, timeout=_TAKING_SECONDS):
                require_free(folder)
                write_rebuildable(folder / _HOLDER_FILE, json.dumps(self._holder).encode())
        except Timeout:
            raise PaperScopeError(f"Another process is working on {folder}. Wait for it, or stop it.") from None
        _held.add(self)
        _start_heartbeat()

    @property
    def is_held(self) -> bool:
        return _named_in(self.folder) == self._holder

    def require_held(self) -> None:
        """A process that was suspended for long may find that another has taken over."""
        if not self.is_held:
            raise FatalServiceError(f"Another process has taken over {self.folder}, so this one stops.")

    def release(self) -> None:
        _held.discard(self)
        if self.is_held:
            (self.folder / _HOLDER_FILE).unlink(missing_ok=True)


_held: set[Lock] = set()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    lock = Lock(folder)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def waiting_for(folder: Path) -> Iterator[None]:
    """Like `locked`, for work that another process may be doing for this one too, such as building an index."""
    lock = None
    while not lock:
        try:
            lock = Lock(folder)
        except PaperScopeError:
            warn_once(f"Waiting for another process, which is working on {folder}.")
            time.sleep(_TAKING_SECONDS)
    try:
        yield
    finally:
        lock.release()


def is_read_only(folder: Path) -> bool:
    return folder.exists() and not os.access(folder, os.W_OK)


def living_holder(folder: Path) -> Holder | None:
    if not (holder := _named_in(folder)):
        return None
    import psutil

    with suppress(OSError, psutil.NoSuchProcess):
        if time.time() - (folder / _HOLDER_FILE).stat().st_mtime > EXPIRY_SECONDS:
            return None
        is_dead = holder.is_on_this_machine and psutil.Process(holder.pid).status() == psutil.STATUS_ZOMBIE
        return None if is_dead else holder
    return None


def require_free(folder: Path) -> None:
    if holder := living_holder(folder):
        place = f"process {holder.pid}" if holder.is_on_this_machine else f"on {holder.host}"
        expiry = "" if holder.is_on_this_machine else f" If it was killed, wait {EXPIRY_SECONDS // 60} minutes."
        raise PaperScopeError(f"Another process is working on {folder} ({place}). Wait for it, or stop it.{expiry}")


def _named_in(folder: Path) -> Holder | None:
    with suppress(FileNotFoundError, ValueError, TypeError):
        host, namespace, pid, token = json.loads((folder / _HOLDER_FILE).read_bytes())
        return Holder(str(host), str(namespace), abs(int(pid)), str(token))
    return None


@cache
def _this_machine() -> tuple[str, str]:
    namespace = Path("/proc/self/ns/pid")
    return socket.gethostname(), str(namespace.readlink()) if namespace.is_symlink() else ""


@cache
def _start_heartbeat() -> None:
    def beat() -> None:
        while True:
            time.sleep(HEARTBEAT_SECONDS)
            for lock in list(_held):
                with suppress(OSError):
                    os.utime(lock.folder / _HOLDER_FILE)

    threading.Thread(target=beat, name="paperscope-heartbeat", daemon=True).start()
