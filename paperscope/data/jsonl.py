"""The one reader of users' JSON Lines files."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from paperscope.errors import PaperScopeError

MAX_BYTES = 2**30
_SPACE = re.compile(r"[\s\ufeff]*")  # files that were joined keep their byte-order marks


def fold_key(key: str) -> str:
    """`Analytical knowledge` and `analytical_knowledge` are one key."""
    return re.sub(r"[\s_-]+", "_", key.strip().casefold())


def fold_keys(value: Any) -> Any:
    """The value with every key in it folded, however deep."""
    if isinstance(value, dict):
        return {fold_key(key): fold_keys(item) for key, item in value.items()}
    return [fold_keys(item) for item in value] if isinstance(value, list) else value


def bad_row(path: Path, line: int, problem: str) -> PaperScopeError:
    return PaperScopeError(f"{path}, line {line}: {problem}")


def read_text(path: Path) -> str:
    """The file's text with `\\n` line ends."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise PaperScopeError(f"{path} is larger than the limit of 1 GiB. Drop the fields that are not needed.")
        content = path.read_bytes()
        text = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise PaperScopeError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise bad_row(path, line, "this is not UTF-8 text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with the line that it starts on, and its keys folded. Objects may span lines or fill one array."""
    text = read_text(path)
    decoder = json.JSONDecoder(object_pairs_hook=_folded, strict=False)
    position, line, in_array = 0, 1, False
    while True:
        space = _SPACE.match(text, position)
        assert space
        start = space.end()
        line += text.count("\n", position, start)
        if start == len(text):
            if in_array:
                raise bad_row(path, line, "the file ends before its list is closed. Is it cut short?")
            return
        if text[start] in (",]" if in_array else ",["):
            if text[start] != ",":
                in_array = text[start] == "["
            position = start + 1
            continue
        try:
            row, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            where = f"column {error.colno}" if error.lineno == line else f"line {error.lineno}"
            problem = f"this is not valid JSON ({error.msg.removesuffix(' at')} at {where})"
            raise bad_row(path, line, f"{problem}. Write one JSON object on each line.") from None
        except RecursionError:
            raise bad_row(path, line, "the row is nested hundreds of levels deep. Flatten it.") from None
        except ValueError as error:
            raise bad_row(path, line, str(error)) from None
        if not isinstance(row, dict):
            raise bad_row(path, line, "this is not a JSON object. Write one object, {…}, on each line.")
        yield line, row
        line += text.count("\n", start, position)


class Ambiguous:
    """Stands for a key that a row gives twice with different values. Only reading that key is an error."""

    def __init__(self, key: str) -> None:
        self.key = key

    def error(self) -> ValueError:
        return ValueError(f"the key {self.key!r} occurs twice with different values. Keep one.")


def _folded(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key, value in pairs:
        key = fold_key(key)
        row[key] = value if key not in row or row[key] == value else Ambiguous(key)
    return row
