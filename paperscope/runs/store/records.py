"""The format of a run's folder, its small records, and what all its records share."""

from datetime import UTC, datetime
from typing import Literal

from paperscope.records import Record

FORMAT = 2
AttemptKey = tuple[str, int]
"""A question's id, and which rollout."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def is_unset(value: object) -> bool:
    return not value


class Dependency(Record):
    """A line of `dependencies.jsonl`: a file or a folder's listing that the user's code read."""

    part: str
    """`baseline`, `retriever NAME` or `tool NAME`."""
    file: str
    base: Literal["code", "working"] = "code"
    """The folder that a relative `file` starts from: that of the part's own file, or the working folder."""
    listing: str = ""
    """If `file` is a folder, the pattern of the names that were listed."""
    sha256: str | None
    """None marks what the code writes itself, which is no input."""

    @property
    def place(self) -> tuple[str, str, str, str]:
        return self.part, self.base, self.file, self.listing


class Status(Record):
    """`status.json`: what the last command that worked on the run said of it."""

    format: int = FORMAT
    state: Literal["running", "finished", "stopped", "interrupted"]
    reason: str | None = None
    changed: str


class Labelled(Record):
    """`label.json`."""

    format: int = FORMAT
    label: str | None
    changed: str
