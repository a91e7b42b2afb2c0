"""The SQLite cache of model replies."""

import json
import sqlite3
import time
from typing import Any

from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.models.reply import Reply

FORMAT = 1


class ReplyCache:
    def __init__(self) -> None:
        self.path = path = home() / "replies.sqlite"
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None)
            self._db.row_factory = sqlite3.Row
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise PaperScopeError(f"{path} was written by a newer PaperScope. Upgrade to open it.")
            self._db.executescript(f"""
                PRAGMA journal_mode = WAL;
                PRAGMA synchronous = NORMAL;
                CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, model TEXT, created REAL, reply TEXT);
                PRAGMA user_version = {FORMAT};
            """)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname not in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                raise PaperScopeError(
                    f"{path} cannot be opened ({error}). Check that its disk has room and can be written to. "
                    "Keep the file: it holds replies that you paid for."
                ) from None
            raise PaperScopeError(f"{path} is damaged ({error}). Restore it, or move it away.") from None

    def get(self, key: str) -> Reply | None:
        row = self._db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        return Reply.model_validate(json.loads(row[0])) if row else None

    def put(self, key: str, model: str, reply: Reply) -> None:
        row = (key, model, time.time(), json.dumps(reply.model_dump()))
        self._db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", row)

    def contents(self) -> list[dict[str, Any]]:
        """For each model: its replies, their tokens, and their cost at LiteLLM's price if it knew one."""
        rows = self._db.execute("""
            SELECT model, count(*) AS replies,
                   sum(json_extract(reply, '$.usage.input_tokens')) AS input_tokens,
                   sum(json_extract(reply, '$.usage.output_tokens')) AS output_tokens,
                   CASE count(json_extract(reply, '$.usage.cost')) WHEN count(*)
                        THEN sum(json_extract(reply, '$.usage.cost')) END AS cost,
                   date(min(created), 'unixepoch') AS oldest, date(max(created), 'unixepoch') AS newest
            FROM replies GROUP BY model ORDER BY model
        """)
        return [dict(row) for row in rows]

    def prune(self, model: str | None, days: float) -> int:
        """Delete the replies, of one model or of all, that are at least this old. Returns how many."""
        query = "DELETE FROM replies WHERE created <= ? AND model = coalesce(?, model)"
        deleted = self._db.execute(query, (time.time() - days * 86400, model)).rowcount
        self._db.execute("VACUUM")
        return deleted

    def close(self) -> None:
        self._db.close()
