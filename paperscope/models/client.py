"""One model for a whole command: its cache, retries, concurrency and price."""

import asyncio
import hashlib
import json
import time
from collections.abc import Callable, Sequence
from typing import Any, Self

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from paperscope.environment import home
from paperscope.errors import FatalServiceError, PaperScopeError
from paperscope.models.cache import ReplyCache
from paperscope.models.hosted import HostedBackend
from paperscope.models.local import PREFIX, LocalBackend
from paperscope.models.reply import Backend, Message, Reply, TransientError, Usage
from paperscope.models.settings import ModelSettings

ATTEMPTS = 6
FIRST_BACKOFF = 0.5
LONGEST_WAIT = 300


class Client:
    def __init__(self, settings: ModelSettings, concurrency: int = 8) -> None:
        self.settings = settings
        self.backend: Backend = (LocalBackend if settings.name.startswith(PREFIX) else HostedBackend)(settings)
        if self.backend.reply_room >= self.backend.context_window:
            raise PaperScopeError(
                f"--max-tokens {self.backend.reply_room} leaves no room for a prompt in a context window of "
                f"{self.backend.context_window}. Lower it, or raise --context-window."
            )
        self._cache = ReplyCache(home() / "replies.sqlite")
        self._slots = asyncio.Semaphore(concurrency)
        self._paused_until = 0.0
        self._fatal: FatalServiceError | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.backend.close()
        self._cache.close()

    @property
    def identity(self) -> dict[str, Any]:
        """Everything about the model that shapes an answer."""
        return self.backend.identity | {"context_window": self.backend.context_window, "vision": self.backend.vision}

    async def call(self, messages: Sequence[Message], keep: Callable[[Reply], bool] | None = None) -> Reply:
        """The cached reply, or a new one. A reply that `keep` turns down is returned but not cached."""
        key = hashlib.sha256(json.dumps([self.backend.identity, messages], sort_keys=True).encode()).hexdigest()
        if not (reply := self._cache.get(key)):
            reply = await self._with_retries(messages)
            if not keep or keep(reply):
                self._cache.put(key, self.settings.name, reply)
        return reply.model_copy(update={"usage": self.priced(reply.usage)})

    def priced(self, usage: Usage) -> Usage:
        """The usage at the price that the user gave, if any. A service that reports no tokens has no known cost."""
        if not self.settings.price or not usage.input_tokens:
            return usage
        per_input, per_output = self.settings.price
        cost = (usage.input_tokens * per_input + usage.output_tokens * per_output) / 1e6
        return usage.model_copy(update={"cost": cost})

    async def _with_retries(self, messages: Sequence[Message]) -> Reply:
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(TransientError),
            stop=stop_after_attempt(ATTEMPTS),
            wait=wait_random_exponential(multiplier=FIRST_BACKOFF, max=30),
            reraise=True,
        )
        async with self._slots:
            reply: Reply = await retrying(self._attempt, messages)
        return reply

    async def _attempt(self, messages: Sequence[Message]) -> Reply:
        while (pause := self._paused_until - time.monotonic()) > 0:
            await asyncio.sleep(pause)
        if self._fatal:
            raise FatalServiceError(str(self._fatal))
        try:
            return await self.backend.complete(messages)
        except FatalServiceError as error:
            self._fatal = error
            raise
        except TransientError as error:
            self._paused_until = max(self._paused_until, time.monotonic() + min(error.wait or 0, LONGEST_WAIT))
            raise
