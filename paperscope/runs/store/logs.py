"""Reading a run's logs, which may grow meanwhile. No line is parsed twice."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from paperscope.errors import PaperScopeError, first_problem
from paperscope.records import Record
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.records import AttemptKey
from paperscope.runs.store.scored import Override, Scored
from paperscope.storage import Log

Line = dict[str, Any]
R = TypeVar("R", bound=Record)
K = TypeVar("K", Answered, Scored, Override)
_TRACE_ID = re.compile(rb'\{"trace": "(\w+)"')


def _parsed(line: bytes) -> Any:
    try:
        return from_json(line)
    except ValueError:  # it is three times as quick, but refuses half a surrogate pair
        return json.loads(line)


class Tail:
    """The lines that have been added to a log since it was last asked."""

    def __init__(self, log: Log, parse: Callable[[bytes], Any] = _parsed) -> None:
        self.log, self._parse = log, parse
        self._last: int | None = None
        self._whole_bytes = 0
        """Up to here, all lines have been read with their line ends."""

    def new_lines(self) -> Iterator[tuple[int, Line]]:
        """Each with the byte at which it starts."""
        with suppress(OSError):
            if self.log.path.stat().st_size == self._whole_bytes:
                return
        for offset, (line, length) in self.log.from_offset(self._whole_bytes, self._parse_and_measure):
            self._whole_bytes = offset + length
            if offset != self._last:
                self._last = offset
                yield offset, line

    def _parse_and_measure(self, line: bytes) -> Any:
        """A line with no end yet has no length, and so is read again."""
        return self._parse(line), len(line) if line.endswith(b"\n") else 0

    def line_at(self, offset: int) -> Line:
        line: Line = next(self.log.from_offset(offset, _parsed))[1]
        return line


class AttemptLog(Generic[K]):
    """A log of which the last line counts for each question and rollout."""

    def __init__(self, path: Path, kind: type[K]) -> None:
        self.log = Log(path)
        self._kind: type[K] = kind
        self._names = tuple(kind.model_fields)
        self._tail = Tail(self.log)
        self._records: dict[AttemptKey, K] = {}
        self._offsets: dict[AttemptKey, int] = {}

    def records(self) -> Mapping[AttemptKey, K]:
        for offset, line in self._tail.new_lines():
            fields = {name: line[name] for name in self._names if name in line}
            record = checked(self._kind, fields, self.log.path)
            self._records[record.key], self._offsets[record.key] = record, offset
        return self._records

    def whole_line(self, key: AttemptKey) -> Line:
        """With the fields that its record leaves out."""
        self.records()
        return self._tail.line_at(self._offsets[key])


class TraceLog:
    """`traces.jsonl`. Each line starts with its trace's id, so one is found without parsing the others."""

    def __init__(self, path: Path) -> None:
        self.log = Log(path)
        self._tail = Tail(self.log, _trace_id)
        self._offsets: dict[str, int] = {}

    def line(self, trace_id: str) -> Line | None:
        if trace_id not in self._offsets:
            self._offsets |= {line["trace"]: offset for offset, line in self._tail.new_lines()}
        return self._tail.line_at(self._offsets[trace_id]) if trace_id in self._offsets else None


def _trace_id(line: bytes) -> Any:
    start = _TRACE_ID.match(line)
    return {"trace": start[1].decode()} if start and line.endswith(b"\n") else json.loads(line)


def checked(kind: type[R], fields: Line, path: Path) -> R:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        problem = ": ".join(first_problem(error))
        raise PaperScopeError(f"{path} is damaged ({problem}). Restore it, or move it away.") from None
