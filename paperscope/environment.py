"""What the process's environment decides: where caches live, and which strings are secret."""

import base64
import os
import re
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from platformdirs import user_cache_path

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)
_URL = re.compile(r"(https?://)(?:[^/\s]*@)?([^\s?#]*)(?:\?\S*)?", re.IGNORECASE)
# A shorter value is a placeholder such as "test", and hiding it would garble messages.
_SHORTEST_SECRET = 8
_logins: set[str] = set()


def home() -> Path:
    """The folder for PDFs, parses, indexes and cached replies."""
    chosen = os.environ.get("PAPERSCOPE_HOME")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("paperscope", appauthor=False)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def guard_login(url: str) -> None:
    """Have `redact` hide the secrets in this URL wherever they turn up, as they do when a server echoes a request."""
    parts = urlsplit(url)
    _logins.update(value for _, value in parse_qsl(parts.query))
    if parts.username:
        user, password = unquote(parts.username), unquote(parts.password or "")
        _logins.update((password or user, base64.b64encode(f"{user}:{password}".encode()).decode()))


def redact(text: str) -> str:
    """The text without the environment's keys, and without any URL's login or query string."""
    for name, value in [*os.environ.items(), *(("login", secret) for secret in _logins)]:
        if len(value) >= _SHORTEST_SECRET and (name == "login" or _SECRET_NAME.search(name)):
            text = text.replace(value, f"<{name}>")
    return _URL.sub(r"\1\2", text)
