"""Reading a run's logs, which may grow meanwhile. No line is parsed twice."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from paperscope.errors import PaperScopeError, first_problem
from paperscope.records import Record
from paperscope.runs.store.records import Answered, AttemptKey, Override, Scored
from paperscope.storage import Log

Line = dict[str, Any]
R = TypeVar("R", bound=Record)
K = TypeVar("K", Answered, Scored, Override)
_TRACE_ID = re.compile(rb'\{"trace": "(\w+)"')


class Tail:
    """The lines that have been added to a log since it was last asked."""

    def __init__(self, log: Log, parse: Callable[[bytes], Any] = json.loads) -> None:
        self.log, self._parse = log, parse
        self._last: int | None = None

    def new_lines(self) -> Iterator[tuple[int, Line]]:
        """Each with the byte at which it starts."""
        for offset, line in self.log.from_offset(self._last or 0, self._parse):
            if offset != self._last:
                self._last = offset
                yield offset, line

    def line_at(self, offset: int) -> Line:
        return next(self.log.from_offset(offset))[1]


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
