"""The slow work behind the tools. It is done off the event loop, and what was used lately is kept for all questions."""

import asyncio
import atexit
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from cachetools import LRUCache

from paperscope.environment import cores
from paperscope.parse.document import Document
from paperscope.parse.library import Library
from paperscope.parse.workers import Workers

T = TypeVar("T")
_IN_TURN = ThreadPoolExecutor(1)
_ENCODING = ThreadPoolExecutor(cores())
_DRAWING = ThreadPoolExecutor(cores())
_MOST_ELEMENTS_KEPT = 100_000
"""About 500 papers."""
_MOST_ABSTRACTS_KEPT = 10_000
_MOST_BYTES_OF_PICTURES = 100 * 2**20
_LOCKS: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()


def lock_on(*key: Hashable) -> asyncio.Lock:
    """With it, many questions that need the same thing wait for one of them to make it."""
    return _LOCKS.setdefault((asyncio.get_running_loop(), key), asyncio.Lock())


class Recent(Generic[T]):
    """The values that were used last, up to a total size."""

    def __init__(self, most: int, size_of: Callable[[T], int]) -> None:
        self._values = LRUCache[Hashable, T](most, lambda value: min(size_of(value), most))

    async def get(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        if key not in self._values:
            async with lock_on(self, key):
                if key not in self._values:
                    self._values[key] = await make()
        return self._values[key]


class Kept:
    """What is kept of one library."""

    def __init__(self) -> None:
        self.documents = Recent[Document](_MOST_ELEMENTS_KEPT, lambda document: len(document.elements) + 1)
        self.abstracts = Recent[tuple[str, int]](_MOST_ABSTRACTS_KEPT, lambda _: 1)
        self.page_counts: dict[str, int] = {}
        self.pictures = Recent[bytes](_MOST_BYTES_OF_PICTURES, len)
        """By paper, page and box. The rollouts of one question mostly look at the same figures."""


_KEPT: WeakKeyDictionary[Library, Kept] = WeakKeyDictionary()


def kept_of(library: Library) -> Kept:
    if library not in _KEPT:
        _KEPT[library] = Kept()
    return _KEPT[library]


async def in_turn(work: Callable[..., T], *arguments: object) -> T:
    """For searching and loading, which are not safe in several threads, and would gain little from them."""
    return await asyncio.get_running_loop().run_in_executor(_IN_TURN, work, *arguments)


async def encoded(encode: Callable[[list[str]], T], texts: list[str]) -> T:
    """On any core."""
    return await asyncio.get_running_loop().run_in_executor(_ENCODING, encode, texts)


async def drawn(draw: Callable[[Workers], T]) -> T:
    """On any core. `draw` calls on another process, so that a page that crashes or hangs the PDF reader fails alone."""
    return await asyncio.get_running_loop().run_in_executor(_DRAWING, draw, _drawing_workers())


@cache
def _drawing_workers() -> Workers:
    workers = Workers()
    atexit.register(workers.close)
    return workers
