"""The public records."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Kind = Literal["text", "figure", "table", "algorithm", "formula", "reference"]
AnswerKind = Literal["short", "long", "papers", "passages", "whole"]
Box = tuple[float, float, float, float]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)  # most commands use few of them


class Paper(Record):
    id: str
    title: str
    abstract: str | None = None


class Question(Record):
    """All that a baseline learns about a task row. `instructions` says what form the answer takes."""

    id: str
    task: str
    text: str
    instructions: str = ""
    subtask: str | None = None
    answer_kind: AnswerKind = "long"
    scope: tuple[str, ...] = ()
    """The ids of the only papers that it may be answered from. Empty where that is the whole corpus."""


class Gold(Record):
    """What an answer is scored against. `papers` are those the row cites, and `extra` is the task's own."""

    answer: str
    papers: tuple[Paper, ...] = ()
    extra: dict[str, Any] = {}


class Example(Record):
    """A row, as a task's `read` may return it. Papers are named by id, file name, title or DOI."""

    question: str
    gold: Gold | None = None
    choices: tuple[str, ...] = Field(default=(), max_length=26)
    """They are shown below the question, lettered from A."""
    subtask: str | None = None
    scope: tuple[str, ...] = ()
    """The question's own documents. Every baseline keeps to them, so they are no gold."""
    sources: tuple[str, ...] = ()
    """The papers that hold the answer, which are gold."""
    evidence: tuple[tuple[str, int], ...] = ()
    """Papers and pages. An empty name stands for the row's only source, or the only paper of its scope."""


class Answer(Record):
    """A baseline's reply. Where papers are asked for, `papers` (ids, best first) is scored in place of `text`."""

    text: str = ""
    papers: tuple[str, ...] = ()
    stopped: str | None = None
    """Why an agent stopped."""
    cost: float | None = Field(default=None, ge=0, allow_inf_nan=False, exclude=True)
    """In dollars, of the calls that did not go through `context.model`. It is marked as self-reported."""
    messages: tuple[dict[str, Any], ...] = Field(default=(), exclude=True)
    """The conversation of those calls, in OpenAI's shape."""


class Element(Record):
    """A piece of a paper. Pages count from 1; `bbox` is in points from the top left.

    The box of a figure or a table leaves out its caption.
    """

    kind: Kind
    page: int
    text: str
    label: str | None = None
    bbox: Box | None = None
    rows: list[list[str]] | None = None
    section: str | None = None
    bold: list[tuple[int, int]] | None = None
    """The row and column in `rows`, counted from 0, of each cell that is printed in bold."""
    underlined: list[tuple[int, int]] | None = None
    doubt: str | None = None
    """Why a table or a formula may have been misread."""
    header_rows: list[int] | None = None
    """The places in `rows`, counted from 0, of the columns' headings. None where the parser did not say."""


class Hit(Element):
    """A search result. Scores compare only within one search."""

    paper: str
    title: str
    score: float


class Source(Record):
    """Material for a prompt that may be shortened to fit. `images` maps a label to PNG bytes."""

    text: str
    heading: str = ""
    images: dict[str, bytes] = {}
