"""One request, as the backend and the transport beneath LiteLLM both see it."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from paperscope.models.backends.keys import KeyGuard

if TYPE_CHECKING:
    import httpx

_TIMEOUTS_KEPT_ALIVE = 6
"""Keep-alive signals with no content between them extend the wait to this many timeouts."""


class Exchange:
    def __init__(
        self,
        silence: float,
        keys: KeyGuard,
        may_stream: bool = False,
        missing_from: Callable[[dict[str, Any]], str | None] = lambda _: None,
    ) -> None:
        self.keys, self.may_stream, self.missing_from = keys, may_stream, missing_from
        self.missing_parameter: str | None = None
        """A parameter of the user's that LiteLLM left out. The request was then not sent."""
        self.stays_here = self.was_kept = False
        """The request is not sent, and is kept for a batch."""
        self.request: httpx.Request | None = None
        """As LiteLLM wrote it, if its protocol is a known one."""
        self.transport: httpx.AsyncBaseTransport | None = None
        """The one that LiteLLM gave it to."""
        self.stored_response: httpx.Response | None = None
        """What the service has answered already, in a batch or to a copy. The request gets this, and is not sent."""
        self.stored_error: Exception | None = None
        """The same, for a copy that got no answer."""
        self.streamed = self.was_writing = self.was_redirected = False
        self.status: int | None = None
        """The HTTP status that the service sent, which LiteLLM does not always pass on."""
        self.body: dict[str, Any] = {}
        """The reply, in the service's own protocol."""
        self.silence, self._now = silence, asyncio.get_running_loop().time
        self._timer, self._last_content = asyncio.timeout(silence), self._now()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` after the seconds of silence."""
        token = current_exchange.set(self)
        try:
            async with self._timer:
                yield
        finally:
            current_exchange.reset(token)

    @property
    def error(self) -> dict[str, Any]:
        """The service's own account of a fault, with the `code` that LiteLLM leaves out."""
        error = self.body.get("error")
        return error if isinstance(error, dict) else {}

    def heard(self, *, content: bool) -> None:
        if content:
            self._last_content = self._now()
        latest = self._last_content + _TIMEOUTS_KEPT_ALIVE * self.silence
        if not self._timer.expired():
            self._timer.reschedule(min(self._now() + self.silence, latest))


current_exchange: ContextVar[Exchange | None] = ContextVar("current_exchange", default=None)
"""None for any other use of LiteLLM in this process, which is left alone."""
