"""Writing the harness's own files so that a crash at any moment loses nothing."""

import hashlib
import json
import os
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from paperscope.errors import PaperScopeError

_PAUSES_BEFORE_RETRY = (0.01, 0.03, 0.1, 0.3, 0.5, 1.0)


def fingerprint(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def fingerprint_in_pieces(*values: object) -> str:
    """The same fingerprint, for values that are too large to copy. It is slower."""
    digest = hashlib.sha256()
    for piece in json.JSONEncoder(sort_keys=True).iterencode(values):
        digest.update(piece.encode())
    return digest.hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def slug(text: str) -> str:
    """A readable fragment of a file name, safe on every platform."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-")


def require_replaceable(path: Path, start: bytes) -> None:
    """A command replaces only a file that it has written itself, which matches this pattern."""
    if path.is_file() and path.stat().st_size and not re.match(start, path.read_bytes(), re.DOTALL):
        raise PaperScopeError(f"{path} is there already, and this command did not write it. Choose another name.")


def write_bytes(path: Path, content: bytes) -> None:
    """Replace the file whole, or not at all, even if the power fails."""
    with _draft_of(path) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # or the new name can reach the disk before the content does


def write_rebuildable(path: Path, content: bytes) -> None:
    """Like `write_bytes`, without waiting for the disk. It is for many small files whose reader notices damage.

    A kill loses nothing, but a power cut can leave the last few seconds' files empty or zeroed.
    """
    with _draft_of(path) as file:
        file.write(content)


@contextmanager
def _draft_of(path: Path) -> Iterator[BinaryIO]:
    """A file that no other process writes to, and that then takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
        _replace(draft, path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _replace(draft: Path, path: Path) -> None:
    """Windows refuses while another process has the file open, as `view` or a virus scanner does for a moment."""
    for pause in _PAUSES_BEFORE_RETRY:
        try:
            draft.replace(path)
            return
        except PermissionError:
            time.sleep(pause)
    draft.replace(path)


def write_json(path: Path, value: object) -> None:
    # ASCII escapes keep lone surrogates and U+2028 intact for every reader.
    write_bytes(path, json.dumps(value, indent=2).encode() + b"\n")


def read_json(path: Path, version: int) -> dict[str, Any]:
    """A stored record whose `format` this release understands."""
    try:
        value: dict[str, Any] = json.loads(path.read_bytes())
        newer = value["format"] > version
    except (ValueError, KeyError, TypeError) as error:
        raise PaperScopeError(f"{path} is damaged ({error}). Restore it, or move it away to start anew.") from None
    if newer:
        raise PaperScopeError(f"{path} was written by a newer PaperScope. Upgrade to open it.")
    return value


class Log:
    """An append-only JSON Lines file. A last line that a kill cut short counts as never written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._ends_cleanly = False

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (row for _, row in self.from_offset(0))

    def from_offset(self, offset: int, parse: Callable[[bytes], Any] = json.loads) -> Iterator[tuple[int, Any]]:
        """The rows from this byte on, each with the byte at which it starts."""
        if not self.path.exists():
            return
        with self.path.open("rb", buffering=2**16) as file:
            file.seek(offset)
            for line in file:
                try:
                    if line.strip():
                        yield offset, parse(line)
                except ValueError:
                    if line.endswith(b"\n"):
                        file.seek(0)
                        number = file.read(offset).count(b"\n") + 1
                        raise PaperScopeError(
                            f"{self.path}, line {number} is damaged. Delete that line and run the command again."
                        ) from None
                offset += len(line)

    def append(self, row: dict[str, Any]) -> None:
        if not self._ends_cleanly:
            self._mend_last_line()
        self._ends_cleanly = False
        with self.path.open("ab") as file:
            file.write(json.dumps(row).encode() + b"\n")
        self._ends_cleanly = True

    def _mend_last_line(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            file.seek(0)
            tail = b"".join(line for line in file if not line.endswith(b"\n"))
            if not tail:
                return
            try:
                json.loads(tail)
            except ValueError:
                file.truncate(file.tell() - len(tail))
            else:
                file.write(b"\n")
