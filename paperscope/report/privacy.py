"""Taking keys, servers and local paths out of what is published or sent away."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from paperscope.environment import home, known_keys, redact, without_keys
from paperscope.runs.store.run import Run
from paperscope.storage import fingerprint

_ROOT = r"(?:[A-Za-z]:[\\/]|\\\\|~\w*[\\/]|\.\.?[\\/]|/)"
_WHOLE_PATH = re.compile(rf"([a-z_]+/|file://)?({_ROOT}.*)", re.DOTALL)
_PATH_IN_TEXT = re.compile(rf"""(?:(?<![\w:/.~\\<)\]])|(?<=local/)|(?<=file://)){_ROOT}(?:[^\s'"\\/]+[\\/]+)+""")
_URL = re.compile(r"\bhttps?://[^\s'\"]+", re.IGNORECASE)
_LOGIN = re.compile(r"://[^/\s@]{1,500}@")


def public_setting(value: Any) -> Any:
    """A setting, a name or an error. A path keeps its last part, and a server becomes a label that tells it apart."""
    return _map_strings(value, _public)


def _public(text: str) -> str:
    if path := _WHOLE_PATH.fullmatch(text):
        text = (path[1] or "").removeprefix("file://") + re.split(r"[\\/]", path[2].rstrip("\\/"))[-1]
    return _PATH_IN_TEXT.sub("", _URL.sub(lambda url: f"server-{fingerprint(url[0])[:6]}", redact(text)))


class Scrubber:
    """For what a model read or wrote. Only known keys and folders go, since other links and paths may be the answer."""

    def __init__(self, run: Run) -> None:
        manifest = run.manifest
        folders = {str(folder) for folder in (Path.home(), home(), Path.cwd(), run.folder.resolve().parent.parent)}
        folders |= {manifest.dataset.folder, manifest.dataset.pdfs or ""}
        settings: list[str] = []
        _map_strings([manifest.config, manifest.system.model_dump()], settings.append)
        folders |= {path[2] for text in settings if (path := _WHOLE_PATH.fullmatch(text))}
        # In the JSON of a tool call, and in an error's repr, a Windows path has its backslashes doubled.
        spellings = {name for folder in folders if len(folder) > 3 for name in (folder, folder.replace("\\", "\\\\"))}
        names = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
        self._keys = known_keys()
        self._shortest = [name for name in spellings if not any(other in name for other in spellings - {name})]
        """A text that names any of the folders holds one of these."""
        self._folders = re.compile(rf"(?:(?<!\w)|(?<=\\[nt]))(?:{names})(?![\w-])")

    def __call__(self, value: Any) -> Any:
        return _map_strings(value, self._scrubbed)

    def error(self, text: str) -> str:
        return _PATH_IN_TEXT.sub("", _URL.sub("<server>", self._scrubbed(text)))

    def _scrubbed(self, text: str) -> str:
        text = without_keys(text, self._keys)
        if "@" in text:
            text = _LOGIN.sub("://", text)
        if any(folder in text for folder in self._shortest):  # a hundred times as quick as the pattern
            text = self._folders.sub("<local>", text)
        return text


def _map_strings(value: Any, change: Callable[[str], object]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_map_strings(item, change) for item in value]
    return value
