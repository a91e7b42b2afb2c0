"""Reading and writing the index's files. Each is a set of named arrays with a checksum.

A file is written under a temporary name and then renamed, and it is read whole and never mapped into memory. So any
process, on any machine that shares the home, may replace or delete it at any time.
"""

import errno
import json
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError

from paperscope.records import Element
from paperscope.terminal import warn_once

Array = NDArray[Any]
Arrays = dict[str, Array]

CHECKSUM = "crc32"
"""The name of the array that holds it."""
_HEADER_SIZE_BYTES = 8
_LONGEST_HEADER = 100_000_000
"""The limit of the safetensors format, in bytes."""
_UNIT_TOLERANCE = 0.005
"""Half precision changes the length of a unit vector by less than 0.001."""


def packed(arrays: Mapping[str, Array], metadata: dict[str, str] | None = None) -> bytes:
    """As safetensors, which opens many times faster than NumPy's zip files. The checksum leaves out `metadata`."""
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous | {CHECKSUM: _checksum(contiguous)}, metadata)


def unpacked(content: bytes) -> Arrays:
    """The arrays that `packed` was just given."""
    arrays = safetensors.numpy.load(content)
    del arrays[CHECKSUM]
    return arrays


def read_arrays(path: Path) -> Arrays | None:
    """None if the file has to be made: it is absent, damaged, or has no checksum. The last two get a notice."""
    try:
        arrays = _load_unchecked(path)
    except FileNotFoundError:
        return None
    if arrays and CHECKSUM not in arrays:
        warn_once("An earlier PaperScope built this index without checksums, so its files are made again as needed.")
        return None
    if not _matches_checksum(arrays):
        warn_of_damage(path)
        return None
    del arrays[CHECKSUM]
    return arrays


def warn_of_damage(path: Path) -> None:
    warn_once(f"{path} is damaged, so it is made again.")


def read_header(path: Path) -> dict[str, Any]:
    """The names and shapes of a file's arrays, and its metadata, unchecked. Empty if they cannot be read."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        size = int.from_bytes(file.read(_HEADER_SIZE_BYTES), "little")
        if size <= _LONGEST_HEADER and isinstance(header := json.loads(file.read(size)), dict):
            return header
    return {}


def seems_stored(path: Path) -> bool:
    """A quick test for planning work. Only `read_arrays` finds damage beyond the header."""
    return CHECKSUM in read_header(path)


def vectors_without_checksum(path: Path) -> Array | None:
    """The vectors in a shard or a vector file from before checksums, if each of them still has unit length."""
    with suppress(FileNotFoundError):
        return _unit_vectors_without_checksum(_load_unchecked(path))
    return None


def is_damaged(path: Path) -> bool:
    """Whether a shard or a vector file is there, and fails its checksum or the test for a file without one."""
    with suppress(FileNotFoundError):
        arrays = _load_unchecked(path)  # read once, since another thread may give the file a checksum at any moment
        return not _matches_checksum(arrays) and _unit_vectors_without_checksum(arrays) is None
    return False


def starts(sizes: Any) -> Array:
    """Where each of a row of pieces begins, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def _load_unchecked(path: Path) -> Arrays:
    """Empty if the file is not in the safetensors format."""
    try:
        content = path.read_bytes()
    except OSError as error:
        if error.errno != errno.ESTALE:
            raise
        content = path.read_bytes()  # on NFS, another machine replaced the file while it was being read
    try:
        return safetensors.numpy.load(content)
    except (SafetensorError, ValueError, KeyError):
        return {}


def _unit_vectors_without_checksum(arrays: Arrays) -> Array | None:
    vectors = arrays.get("vectors", arrays.get("vector"))
    if vectors is None or CHECKSUM in arrays:
        return None
    rows = np.atleast_2d(vectors).astype(np.float32)
    return rows if np.allclose(np.linalg.norm(rows, axis=1), 1, atol=_UNIT_TOLERANCE) else None


def _checksum(arrays: Mapping[str, Array]) -> Array:
    """CRC-32 finds accidental damage at about 2 GB a second."""
    crc = 0
    for name in sorted(arrays.keys() - {CHECKSUM}):
        array = arrays[name]
        crc = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode(), crc)
        crc = zlib.crc32(array.reshape(-1).data, crc)
    return np.array([crc], np.uint32)


def _matches_checksum(arrays: Arrays) -> bool:
    return CHECKSUM in arrays and np.array_equal(arrays[CHECKSUM], _checksum(arrays))


class Shard:
    """One paper's part of the index. Its passages follow each other, page by page."""

    def __init__(self, arrays: Arrays) -> None:
        self.kinds, self.pages, self.lengths = arrays["kinds"], arrays["pages"], arrays["lengths"]
        self.labels, self.traits = arrays["labels"], arrays["traits"]
        self.links = arrays["links"]
        """A row for each link: its source passage, its target passage and its kind."""
        self.terms = arrays["terms"]
        """The terms of all passages in a row, in the order of the text. `lengths` says how many each passage has."""
        self.title_terms = arrays["title_terms"]
        self.vector = arrays["vector"]
        """The vector of the paper's title and abstract."""
        self._records, self._record_starts = arrays["records"], arrays["record_starts"]

    def __len__(self) -> int:
        return len(self.kinds)

    def element(self, passage: int) -> Element:
        start, end = self._record_starts[passage : passage + 2]
        return Element.model_validate_json(self._records[start:end].tobytes())
