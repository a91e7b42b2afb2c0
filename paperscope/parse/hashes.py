"""The hashes of PDFs, cached so that opening a large corpus does not read gigabytes."""

import sqlite3
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.storage import file_sha256

FORMAT = 1
_SMALLEST_CACHED = 100_000
# Some file systems keep times to two seconds, and a file written twice within them would look unchanged.
_SETTLED_SECONDS = 2


def content_hashes(paths: Iterable[Path]) -> list[str]:
    files = [(path, path.stat()) for path in paths]
    stamps = {
        path: f"{path.absolute()!r} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
        for path, stat in files
        if stat.st_size >= _SMALLEST_CACHED and time.time() - max(stat.st_mtime, stat.st_ctime) > _SETTLED_SECONDS
    }
    if not stamps:
        return [file_sha256(path) for path, _ in files]
    home().mkdir(parents=True, exist_ok=True)
    cache = home() / f"hashes-{FORMAT}.sqlite"
    try:
        with closing(sqlite3.connect(cache, timeout=60)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS hashes (stamp TEXT PRIMARY KEY, sha256 TEXT)")
            known: dict[str | None, str] = dict(db.execute("SELECT stamp, sha256 FROM hashes"))
            hashes = {path: known.get(stamps.get(path)) or file_sha256(path) for path, _ in files}
            new = [(stamp, hashes[path]) for path, stamp in stamps.items() if stamp not in known]
            db.executemany("INSERT OR REPLACE INTO hashes VALUES (?, ?)", new)
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError:
        raise PaperScopeError(f"{cache} is damaged. Delete it, and it will be made again.") from None
    return [hashes[path] for path, _ in files]
