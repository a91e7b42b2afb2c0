"""Asking a user's own server about a model that LiteLLM does not know: its context window, and its weights."""

import asyncio
import os
import re
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from paperscope.environment import home, redact
from paperscope.errors import FatalServiceError, PaperScopeError
from paperscope.models.backends.keys import KeyGuard
from paperscope.models.settings import ModelSettings
from paperscope.storage import fingerprint, read_json, write_json

FORMAT = 1
_SECONDS = 10
_SMALLEST = 256
_LISTS_MODELS = ("openai", "hosted_vllm", "llamafile", "lm_studio", "litellm_proxy", "openai_like")
_FIELDS = ("max_model_len", "n_ctx", "context_window", "context_length", "max_context_length", "max_input_tokens")
"""Those of vLLM and SGLang, of llama.cpp, and of the gateways."""
_WEIGHT_FILES = (".safetensors", ".bin", ".pt", ".pth", ".gguf")
_NO_SUCH_PAGE = (404, 405, 501)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)
_NO_ANSWER = (httpx.HTTPError, httpx.InvalidURL)


class OwnServer:
    """Its last answers are remembered, so that a run is still found while the server is down."""

    def __init__(self, settings: ModelSettings, provider: str, model: str, endpoint: str) -> None:
        self._settings, self._provider, self._model, self._endpoint = settings, provider, model, endpoint.rstrip("/")
        self._file = home() / "servers" / f"{fingerprint(redact(endpoint), model)}.json"
        self._remembered: dict[str, Any] = {}
        with suppress(OSError, PaperScopeError):
            self._remembered = read_json(self._file, FORMAT)
        self.weights: str | None = None
        self.has_answered = False
        """Otherwise `weights` are those that it had when it was last reached."""
        self._asking, self._last_asked = asyncio.Lock(), 0.0
        self._latest_weights: str | None = None
        self._files_by_root: dict[str, str | None] = {}

    def find_window(self) -> int | None:
        with suppress(*_NO_ANSWER, *_MALFORMED):
            if window := self._ask_for_window():
                self._remember(window=window)
        return self._remembered.get("window")

    def find_weights(self) -> None:
        with suppress(*_NO_ANSWER):
            weights = self._ask_for_weights()
            self._remember(weights=weights, first_weights=self._remembered.get("first_weights", weights))
            self.has_answered = True
        self.weights = self._latest_weights = self._remembered.get("weights")

    @property
    def has_its_first_weights(self) -> bool:
        """It has never been seen to serve others under this name."""
        return self.weights == self._remembered.get("first_weights")

    async def require_same_weights(self) -> None:
        """After each reply, since a trainer may load its next checkpoint at any time. Waiting calls share one look."""
        if self.has_answered and not self.weights:
            return
        replied = time.monotonic()
        async with self._asking:
            if self._last_asked < replied:
                self._last_asked = time.monotonic()
                with suppress(*_NO_ANSWER):
                    self._latest_weights = await asyncio.to_thread(self._ask_for_weights)
                    self.has_answered = True
        if self._latest_weights != self.weights:
            raise FatalServiceError(
                f"The weights behind {self._settings.name} are now {self._latest_weights or 'unnamed'}, and not those "
                "that this command began with. Repeating it starts a run for the new ones."
            )

    def close(self) -> None:
        if "_http" in vars(self):
            self._http.close()

    @cached_property
    def _http(self) -> httpx.Client:
        settings, usual_key = self._settings, os.environ.get(f"{self._provider.upper()}_API_KEY", "").strip()
        key = settings.api_key() if settings.api_key_env else usual_key
        headers = ({"authorization": f"Bearer {key}"} if key else {}) | settings.param.get("extra_headers", {})
        hooks = {"request": [KeyGuard(settings).check]}
        closing = httpx.Limits(max_keepalive_connections=0)  # or a sweep would hold a connection for each of its runs
        return httpx.Client(headers=headers, timeout=_SECONDS, limits=closing, event_hooks=hooks)

    def _remember(self, **facts: object) -> None:
        if self._remembered | facts != self._remembered:
            self._remembered |= facts
            with suppress(OSError):
                write_json(self._file, self._remembered | {"format": FORMAT})

    def _ask_for_window(self) -> int | None:
        if self._provider.startswith("ollama"):
            facts = self._http.post(f"{self._endpoint}/api/show", json={"model": self._model}).json()["model_info"]
            return _window_in({"context_length": facts[f"{facts['general.architecture']}.context_length"]})
        entry = self._listed()
        if window := _window_in(entry | (entry.get("meta") or {})):
            return window
        if entry.get("owned_by") == "llamacpp":  # an older release, which lists only the window of its training
            return _window_in(self._page(f"{self._endpoint.removesuffix('/v1')}/props")["default_generation_settings"])
        return None

    def _ask_for_weights(self) -> str | None:
        with suppress(*_MALFORMED):
            if self._provider.startswith("ollama"):
                names = (self._model, f"{self._model}:latest")
                listed = self._page(f"{self._endpoint}/api/tags")["models"]
                digests = (one["digest"] for one in listed if (one.get("name") or one.get("model")) in names)
                return next((fingerprint(digest)[:12] for digest in digests if digest), None)
            entry = self._listed()
            # A root that only repeats the name says nothing. SGLang's always does.
            if (root := entry.get("root")) and root != entry["id"]:
                return _name_for(root, self._files_at(root))
        return None

    def _files_at(self, root: str) -> str | None:
        """They are looked at once, since the server keeps what it has loaded while a trainer replaces or deletes it."""
        if root not in self._files_by_root:
            fact = f"files_{fingerprint(root)}"
            if files := _weight_files_in(Path(root)):
                self._remember(**{fact: files})
            self._files_by_root[root] = self._remembered.get(fact)
        return self._files_by_root[root]

    def _listed(self) -> dict[str, Any]:
        if self._provider not in _LISTS_MODELS:
            return {}
        listed = self._page(f"{self._endpoint}/models")["data"]
        # llama.cpp serves its one model under any name.
        return next((one for one in listed if one["id"] == self._model), listed[0] if len(listed) == 1 else {})

    def _page(self, url: str) -> Any:
        response = self._http.get(url)
        if response.is_error and response.status_code not in _NO_SUCH_PAGE:
            response.raise_for_status()
        return response.json()


def _weight_files_in(folder: Path) -> str | None:
    """A fingerprint, which tells apart the checkpoints that are saved in one place. None if they are not in reach."""
    with suppress(OSError):
        if files := {file.name: file.stat() for file in sorted(folder.iterdir()) if file.suffix in _WEIGHT_FILES}:
            return fingerprint([(name, file.st_size, file.st_mtime_ns) for name, file in files.items()])
    return None


def _name_for(root: str, files: str | None) -> str:
    """As in `checkpoint-500@1f3a9c02`. The whole path would carry the user's name into shared runs."""
    last_part = re.split(r"[/\\]", root.rstrip("/\\"))[-1]
    return f"{last_part[:60]}@{fingerprint(root, files)[:8]}"


def _window_in(facts: dict[str, Any]) -> int | None:
    return next((size for size in map(facts.get, _FIELDS) if isinstance(size, int) and size >= _SMALLEST), None)
