"""How many calls one service gets at once, and when it gets none."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from paperscope.errors import FatalServiceError

_GROWTH = 0.2  # places regained for each reply


class Limiter:
    """`width` is the calls allowed in flight. It halves when the service is busy, and grows back as replies come."""

    def __init__(self, widest: int) -> None:
        self.width = float(widest)
        self._widest = widest
        self._inside = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._paused_until = 0.0
        self._narrowed_at = 0.0
        self._closed = asyncio.Event()
        self._why = ""

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        while True:
            await self.wait(self._paused_until - time.monotonic())
            if self._paused_until > time.monotonic():
                continue
            if self._inside < int(self.width):
                break
            self._waiting.append(turn := asyncio.get_running_loop().create_future())
            await turn
        self._inside += 1
        try:
            yield
        finally:
            self._inside -= 1
            self._admit(int(self.width) - self._inside)

    async def wait(self, seconds: float) -> None:
        """Sleep, unless it is closed meanwhile."""
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closed.wait(), seconds)
        if self._closed.is_set():
            raise FatalServiceError(self._why)

    def widen(self) -> None:
        self.width = min(self._widest, self.width + _GROWTH)

    def narrow(self, started: float) -> None:
        """A call that started before the last narrowing tells nothing new."""
        if started > self._narrowed_at:
            self.width, self._narrowed_at = max(1.0, self.width / 2), time.monotonic()

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def close(self, why: str) -> None:
        self._why = self._why or why
        self._closed.set()
        self._admit(len(self._waiting))

    def reopen(self) -> None:
        self._why = ""
        self._closed.clear()

    def _admit(self, count: int) -> None:
        while count > 0 and self._waiting:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                count -= 1
