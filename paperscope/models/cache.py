"""Every reply that was paid for, kept in SQLite."""

import json
import sqlite3
import time
from pathlib import Path

from paperscope.errors import PaperScopeError
from paperscope.models.reply import Reply

FORMAT = 1


class ReplyCache:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None)
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise PaperScopeError(f"{path} was written by a newer PaperScope. Upgrade to open it.")
            self._db.executescript(f"""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, model TEXT, created REAL, reply TEXT);
                PRAGMA user_version = {FORMAT};
            """)
        except sqlite3.DatabaseError as error:
            raise PaperScopeError(f"{path} cannot be opened ({error}). If it is damaged, move it away.") from None

    def get(self, key: str) -> Reply | None:
        row = self._db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        return Reply.model_validate(json.loads(row[0])) if row else None

    def put(self, key: str, model: str, reply: Reply) -> None:
        row = (key, model, time.time(), json.dumps(reply.model_dump()))
        self._db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", row)

    def close(self) -> None:
        self._db.close()
