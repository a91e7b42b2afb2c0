"""The cache of model replies: one small JSON file for each, named by its request's key.

A file is written under a name of its own and then renamed into place, and is never changed. So any number of processes
and machines can share the folder with no lock, and damage to one file costs one reply. No file stays open.
"""

import errno
import hashlib
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from paperscope.environment import home
from paperscope.errors import FatalServiceError, PaperScopeError
from paperscope.models import sqlite_cache
from paperscope.models.reply import Reply, Usage, total
from paperscope.records import Record
from paperscope.storage import write_bytes, write_rebuildable
from paperscope.terminal import say, warn, warn_once
from paperscope.text import valid_unicode

FORMAT = 2
"""Format 1 is the SQLite file that `sqlite_cache` reads."""
_DAY = 24 * 3600


class CachedReply(Record):
    format: int = FORMAT
    model: str
    created: float
    reply: Reply


@dataclass
class _ModelTotals:
    replies: int = 0
    usage: Usage = field(default_factory=Usage)
    oldest: float = float("inf")
    newest: float = 0

    def add(self, cached: CachedReply) -> None:
        self.replies += 1
        self.usage = total([self.usage, cached.reply.usage])
        self.oldest, self.newest = min(self.oldest, cached.created), max(self.newest, cached.created)


class ReplyCache:
    def __init__(self) -> None:
        self.path = home() / "replies"
        database = home() / "replies.sqlite"
        self._in_memory = _migrate(database, self.path) if database.exists() else {}

    def get(self, key: str) -> CachedReply | None:
        return _read(_file_for(key, self.path)) or self._in_memory.get(key)

    def put(self, key: str, model: str, reply: Reply) -> None:
        """Raises `OSError` if the reply cannot be saved."""
        _write(_file_for(key, self.path), CachedReply(model=model, created=time.time(), reply=reply))

    def contents(self) -> list[dict[str, Any]]:
        """For each model: its replies, their tokens, and their cost at LiteLLM's price if it knew one."""
        by_model: dict[str, _ModelTotals] = {}
        for _, cached in self._all():
            by_model.setdefault(cached.model, _ModelTotals()).add(cached)
        return [
            {
                "model": model,
                "replies": totals.replies,
                **totals.usage.model_dump(include={"input_tokens", "output_tokens", "cost"}),
                "oldest": time.strftime("%Y-%m-%d", time.gmtime(totals.oldest)),
                "newest": time.strftime("%Y-%m-%d", time.gmtime(totals.newest)),
            }
            for model, totals in sorted(by_model.items())
        ]

    def prune(self, model: str | None, days: float) -> int:
        """Delete the replies, of one model or of all, that are at least this old. Returns how many."""
        if self._in_memory:
            raise PaperScopeError(f"{self.path.parent} is read-only, so no reply can be deleted.")
        deleted, latest = 0, time.time() - days * _DAY
        for file, cached in self._all():
            if cached.created <= latest and model in (None, cached.model):
                file.unlink(missing_ok=True)
                deleted += 1
        return deleted

    def size(self) -> int:
        """In bytes."""
        return sum(file.stat().st_size for file in self._files())

    def _files(self) -> Iterator[Path]:
        return self.path.glob("??/[!.]*.json")

    def _all(self) -> Iterator[tuple[Path, CachedReply]]:
        for file in self._files():
            if file.stem not in self._in_memory and (cached := _read(file)):
                yield file, cached
        for key, cached in self._in_memory.items():
            yield _file_for(key, self.path), cached


def _file_for(key: str, folder: Path) -> Path:
    return folder / key[:2] / f"{key}.json"


def _write(file: Path, cached: CachedReply) -> None:
    write_rebuildable(file, json.dumps(cached.model_dump()).encode())


def _read(file: Path) -> CachedReply | None:
    """None if the file is missing or damaged."""
    try:
        content = _content_of(file)
    except FileNotFoundError:
        return None
    except OSError as error:  # the reply may well be there, so it must not be bought again
        raise FatalServiceError(
            f"The cached reply {file} cannot be read ({error.strerror}). Mend that, or delete the file."
        ) from None
    try:
        stored = json.loads(content)
        if stored["format"] > FORMAT:
            raise FatalServiceError(f"{file} was written by a newer PaperScope. Upgrade to open it.")
        return CachedReply.model_validate(valid_unicode(stored))
    except (ValueError, KeyError, TypeError):
        _keep_damaged(file, content)
        return None


def _content_of(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        if error.errno != errno.ESTALE:
            raise
    return file.read_bytes()  # on NFS, another machine replaced or deleted the file while it was being read


def _keep_damaged(file: Path, content: bytes) -> None:
    """It is copied and not moved, because another machine may have just put a good reply in its place."""
    folder = file.parent.parent
    copy = folder / "damaged" / f"{file.stem}-{hashlib.sha256(content).hexdigest()[:8]}.json"
    with suppress(OSError):  # where nothing can be written, nothing replaces the original either
        write_bytes(copy, content)
    warn_once(
        f"The reply cache {folder} holds damaged replies, which are asked for again when they are needed. "
        f"The rest is intact. Copies of the damaged files are kept in {copy.parent}."
    )


@cache
def _migrate(database: Path, folder: Path) -> dict[str, CachedReply]:
    """Copy the replies of format 1 into the folder. On a read-only home, return them instead.

    The database is only read, so several machines may do this at once, and after a kill it simply starts again. At the
    end, the copied keys are listed in a file that is named after the database's state. An unchanged database is then
    not opened again, and one that an older release has added to does not bring back replies that were pruned.
    """
    lists = folder / "migrated"
    finished = lists / f"{sqlite_cache.state(database)}.txt"
    if finished.exists():
        return {}
    copied_before = {key for file in lists.glob("*.txt") for key in file.read_text("ascii", "replace").split()}
    replies = ((key, cached) for key, cached in _replies_in(database) if key not in copied_before)
    if not os.access(folder if folder.exists() else folder.parent, os.W_OK):
        return dict(sorted(replies, key=lambda pair: pair[1].created))

    say(f"Copying the cached replies from {database} to {folder}. This is done once.")
    keys = set()
    for key, cached in replies:
        present = _read(_file_for(key, folder))
        if not present or present.created < cached.created:
            _write(_file_for(key, folder), cached)
        keys.add(key)
    if sys.platform != "win32":
        os.sync()  # or a power cut could keep the list and lose the replies
    write_bytes(finished, "\n".join(keys).encode())
    say(f"Copied {len(keys):,} replies. Only older releases of PaperScope still need {database.name}.")
    return {}


def _replies_in(database: Path) -> Iterator[tuple[str, CachedReply]]:
    source = sqlite_cache.Reader(database)
    kept = set()
    for row in source.rows():
        try:
            reply = Reply.model_validate(valid_unicode(json.loads(row.reply)))
        except ValueError:
            source.is_damaged = True
        else:
            kept.add(row.key)
            yield row.key, CachedReply(model=row.model, created=row.created, reply=reply)
    if source.is_damaged:
        warn(
            f"The reply cache {database} is damaged, and is left as it is. {len(kept):,} replies could be read and "
            "are kept. The others are asked for again when they are needed."
        )
