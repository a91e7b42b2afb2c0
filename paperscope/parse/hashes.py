"""The hashes of PDFs, remembered so that opening a large corpus does not read gigabytes."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.storage import file_sha256

FORMAT = 1
_WORTH_REMEMBERING = 100_000
# Some file systems keep times to two seconds, and a file written twice within them would look unchanged.
_SETTLED_SECONDS = 2


def content_hashes(paths: Iterable[Path]) -> list[str]:
    files = [(path, path.stat()) for path in paths]
    stamps = {
        path: f"{path.absolute()!r} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
        for path, stat in files
        if stat.st_size >= _WORTH_REMEMBERING and time.time() - max(stat.st_mtime, stat.st_ctime) > _SETTLED_SECONDS
    }
    if not stamps:
        return [file_sha256(path) for path, _ in files]
    home().mkdir(parents=True, exist_ok=True)
    with _opened(home() / f"hashes-{FORMAT}.sqlite") as memory:
        memory.execute("CREATE TABLE IF NOT EXISTS hashes (stamp TEXT PRIMARY KEY, sha256 TEXT)")
        known: dict[str | None, str] = dict(memory.execute("SELECT stamp, sha256 FROM hashes"))
        hashes = {path: known.get(stamps.get(path)) or file_sha256(path) for path, _ in files}
        new = [(stamp, hashes[path]) for path, stamp in stamps.items() if stamp not in known]
        memory.executemany("INSERT OR REPLACE INTO hashes VALUES (?, ?)", new)
    return [hashes[path] for path, _ in files]


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as memory, memory:
            yield memory
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        raise PaperScopeError(f"{path} is damaged. Delete it, and it will be made again.") from None
