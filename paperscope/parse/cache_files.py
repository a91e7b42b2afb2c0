"""JSON files whose content can be made again, with a checksum by which damage is noticed."""

import json
import re
import zlib
from pathlib import Path
from typing import Any

from paperscope.storage import write_bytes

_CHECKSUM = re.compile(rb'\{"crc32": (\d+), ')
"""It is the first field, and covers all the bytes after it, so it can be checked without parsing them."""
_EMPTY = b"{}"


def write_cache_file(path: Path, record: dict[str, Any]) -> None:
    """The file is replaced whole, so machines that share it need no lock."""
    fields = json.dumps(record).encode().removeprefix(b"{")
    write_bytes(path, b'{"crc32": %d, %b' % (zlib.crc32(fields), fields))


def read_cache_json(path: Path) -> bytes:
    """An empty object if the file is absent or fails its checksum. A file without a checksum is taken as it is."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return _EMPTY
    if not (checksum := _CHECKSUM.match(content)):
        return content
    fields = content[checksum.end() :]
    return b"{" + fields if checksum[1] == b"%d" % zlib.crc32(fields) else _EMPTY


def read_cache_file(path: Path) -> dict[str, Any]:
    """The record, which is empty if the file is absent or damaged."""
    try:
        record = json.loads(read_cache_json(path))
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}
