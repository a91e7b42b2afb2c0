"""What the tools work out from one paper, kept beside its parse so that later commands need not do it again."""

import zlib
from collections.abc import Callable
from contextlib import suppress

from paperscope.parse.library import Library
from paperscope.storage import write_rebuildable

VERSION = 1
"""Raise it whenever a paper's pictures, its abstract or its words for `find_text` would come out differently."""
_CHECKSUM_BYTES = 4


def stored_or_made(library: Library, paper: str, name: str, make: Callable[[], bytes]) -> bytes:
    """A file that is absent or damaged is made again. Nothing depends on its being kept, so the disk may refuse it."""
    if not library.has_full_text(paper):
        return make()
    path = library.store.folder / f"{library.hashes[paper]}.{VERSION}.{name}"
    with suppress(OSError):
        stored = path.read_bytes()
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if content and checksum == _checksum(content):
            return content
    content = make()
    with suppress(OSError):
        write_rebuildable(path, _checksum(content) + content)
    return content


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)
