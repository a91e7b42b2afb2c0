"""Where a cached reply may be reused if nothing pins its model's weights. The next checkpoint may share its name."""

import json
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from paperscope.plugins.watching import unwatched
from paperscope.records import Record

MARK = "cache-scope.json"
"""In a results folder. It moves with the folder, and a new folder at the same path lacks it."""


class _Mark(Record):
    format: int = 1
    id: str
    earlier_models: list[str] = []
    """Those of the runs that the folder held before it was marked. Their replies were cached with no scope."""


class ReplyScope:
    """One that lasts for a single command."""

    def __init__(self) -> None:
        self._id = uuid.uuid4().hex

    def id(self) -> str:
        return self._id

    def id_if_used(self) -> str | None:
        """None unless an earlier command may have cached replies in this scope."""
        return None

    def asked_before(self, model: str) -> bool:
        """Whether replies of this model that have no scope may have been asked for here."""
        return False


class OutputScope(ReplyScope):
    """That of a build, which goes by the path of its folder."""

    def __init__(self, folder: Path) -> None:
        self._id, self._has_work = str(folder.resolve()), folder.is_dir() and any(folder.iterdir())

    def id_if_used(self) -> str | None:
        return self._id if self._has_work else None

    def asked_before(self, model: str) -> bool:
        return self._has_work


class ResultsScope(ReplyScope):
    def __init__(self, results: Path, stored_models: Callable[[], Collection[str]], *, may_write: bool = True) -> None:
        super().__init__()
        self._file, self._stored_models, self._may_write = results / MARK, stored_models, may_write
        self._found = self._read()

    def id(self) -> str:
        return self._mark.id

    def id_if_used(self) -> str | None:
        return self._found.id if self._found else None

    def asked_before(self, model: str) -> bool:
        return model in self._mark.earlier_models

    @cached_property
    def _mark(self) -> _Mark:
        """Of shards that start together, the first one's mark holds for all."""
        if self._found:
            return self._found
        with unwatched():
            mark = _Mark(id=self._id, earlier_models=sorted(self._stored_models()))
            if self._may_write:
                with suppress(OSError):  # a folder that cannot be written to is refused where its run begins
                    self._file.parent.mkdir(parents=True, exist_ok=True)
                    with self._file.open("x") as file:
                        json.dump(mark.model_dump(), file)
            return self._read() or mark

    def _read(self) -> _Mark | None:
        try:
            return _Mark.model_validate_json(self._file.read_bytes())
        except OSError:
            return None
        except ValueError:  # it is damaged, or is just being written
            return _Mark(id=str(self._file.resolve()))
