"""Embedding the papers that an agent has just found, while its model is being waited for.

Its next search is likely to look inside them. No result depends on this, only how long that search takes.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from paperscope.errors import PaperScopeError
from paperscope.index.papers import Papers
from paperscope.index.shards import PaperFault

QUIET_SECONDS = 0.25
"""The work starts after so long without a search, so it takes no time from a run whose model answers at once."""
_MOST_BUSY = 0.2
"""In cores. A process that used more in that time is not waiting for a model, but has other tools to run."""
_PAPERS_OF_A_SEARCH = 2
_MOST_WAITING = 16
_PASSAGES_AT_A_TIME = 8


class EmbeddingAhead:
    def __init__(self, papers: Papers) -> None:
        self._papers = papers
        self._waiting: deque[int] = deque(maxlen=_MOST_WAITING)
        self._searches = 0
        self._is_paused = False
        self._tasks: set[asyncio.Task[None]] = set()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For a search that may embed passages, and so needs the cores for longer than `QUIET_SECONDS`."""
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def after_search(self, found: Sequence[int]) -> None:
        """`found` are the places of the hits' papers, the best first. The work stops at the next search."""
        if not self._papers.embeds_singly:  # a whole paper at a time would hold up the next query
            return
        self._waiting.extend(reversed(list(dict.fromkeys(found))[:_PAPERS_OF_A_SEARCH]))
        self._searches += 1
        self._wait(self._searches)

    def _wait(self, search: int) -> None:
        asyncio.get_running_loop().call_later(QUIET_SECONDS, self._start, search, time.process_time())

    def _start(self, search: int, cpu_before: float) -> None:
        if search != self._searches:
            return
        if time.process_time() - cpu_before > _MOST_BUSY * QUIET_SECONDS:
            self._wait(search)
        else:
            task = asyncio.create_task(self._work(search))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _work(self, search: int) -> None:
        while self._waiting and search == self._searches and not self._is_paused:
            place = self._waiting.pop()
            with suppress(PaperFault, PaperScopeError, OSError):  # a search that needs these vectors reports it
                if await asyncio.to_thread(self._papers.embed_more, place, _PASSAGES_AT_A_TIME):
                    self._waiting.append(place)
