"""What a run folder holds."""

from typing import Any

from paperscope.models.reply import Usage
from paperscope.records import Answer, Record
from paperscope.storage import fingerprint

FORMAT = 1


class System(Record):
    """What answers the questions. Runs of one system on the four tasks make one leaderboard row."""

    baseline: str
    baseline_source: str | None = None
    model: dict[str, Any] | None = None
    gold_context: bool = False
    """The baseline is handed the papers that a row cites."""
    corpus: str | None = None
    """A fingerprint of the corpus list and of what each paper says."""
    index: dict[str, Any] | None = None

    @property
    def model_name(self) -> str | None:
        return self.model["name"] if self.model else None


class Origin(Record):
    """Where the questions came from."""

    name: str
    folder: str
    corpus: str
    revision: str | None = None
    """The Hub commit, where the dataset is the published one."""
    papers: str
    """A fingerprint of the corpus list."""


class Coverage(Record):
    total: int
    abstract_only: int
    missing: dict[str, str]
    """The papers that the run lacked, with the cause."""
    preprints: list[str] = []
    """The papers for which a preprint stood in."""


class Manifest(Record):
    """`run.json`."""

    format: int = FORMAT
    task: str
    system: System
    inputs: str
    """A fingerprint of all that the system is given: questions, instructions and any cited papers."""
    dataset: Origin
    questions: dict[str, str]
    """The id and a fingerprint of the text of each question in the run."""
    available: int
    """How many rows the task file has."""
    coverage: Coverage | None = None
    created: str
    versions: dict[str, str]

    @property
    def identity(self) -> str:
        return fingerprint(self.task, self.system.model_dump(exclude_defaults=True), self.inputs)


class Answered(Record):
    """The part of a line of `answers.jsonl` that scoring needs."""

    id: str
    answer: Answer | None = None
    error: str | None = None
    usage: Usage = Usage()
    truncated: bool = False
    shortened: bool = False


class Scored(Record):
    """The part of a line of a scores file that adds up."""

    id: str
    basis: str
    """A fingerprint of the answer and the gold, so that a score is reused only for the same pair."""
    metrics: dict[str, float] | None = None
    error: str | None = None
    usage: Usage = Usage()


class Part(Record):
    scored: int
    score: float | None
    metrics: dict[str, float]


class Summary(Record):
    """The result of scoring one run in one way."""

    format: int = FORMAT
    run: str
    task: str
    baseline: str
    model: str | None
    judge: str | None
    metric: str
    score: float | None
    metrics: dict[str, float]
    subtasks: dict[str, Part]
    total: int
    scored: int
    unscored: int
    excluded: int
    failed: int
    cost: float | None
    judge_cost: float | None
    input_tokens: int
    output_tokens: int
    truncated: int
    """Questions with a reply that stopped at the token limit."""
    shortened: int
    """Questions whose sources were cut to fit the context window."""
    stand_in: bool
    gold_context: bool
    partial: bool
    """The run covers only a sample of the task file."""
    takes_judge: bool
    judge_settings: dict[str, Any] | None
    task_version: int
    gold: str
    """A fingerprint of the questions and the gold that were scored against."""
    finished: str
