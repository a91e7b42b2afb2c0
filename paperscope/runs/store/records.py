"""What a run folder holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import Field

from paperscope.models.reply import Reply, Usage
from paperscope.records import Answer, Record
from paperscope.storage import fingerprint

FORMAT = 2
SUBMISSION = "submission"
"""The option that marks a system as having come in a package."""
BLIND = "blind"
"""The name of the summary of a run that was scored against questions with no gold."""
STAND_IN = "offline_"
"""Starts the name of a metric that stands in for a judge's."""
SOURCE = "scorer source"
"""The `part` of a file that is a scorer's own code."""
AttemptKey = tuple[str, int]
"""A question's id, and which rollout."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _is_unset(value: object) -> bool:
    return not value


class PartIdentity(Record):
    """A retriever or a tool."""

    name: str
    source: str
    """A built-in's version, or a fingerprint of a user's code."""
    options: dict[str, Any] = {}


class System(Record):
    """What answers the questions. Runs of one system on the four tasks make one leaderboard row."""

    baseline: str
    baseline_source: str | None = None
    """A built-in's version, or a fingerprint of a user's code."""
    options: dict[str, Any] = {}
    """The baseline's keyword arguments."""
    model: dict[str, Any] | None = None
    rollouts: int = 1
    web_search: str | None = None
    gold_context: bool = False
    """The baseline is handed the papers that a row cites."""
    corpus: str | None = None
    """A fingerprint of the corpus list and of what each paper says."""
    index: dict[str, Any] | None = None
    retriever: PartIdentity | None = None
    """None for the built-in search."""
    tools: tuple[PartIdentity, ...] = ()
    """Those that `--tool` added."""
    # These three are written only if they are set, so that the key of a system of built-in parts never changes.
    roles: dict[str, dict[str, Any]] = Field(default={}, exclude_if=_is_unset)
    """The further models, each as `model` is."""
    files_read: str | None = Field(default=None, exclude_if=_is_unset)
    """A fingerprint of the files that the user's code read in this run. `dependencies.jsonl` lists them."""
    restarts: int = Field(default=0, exclude_if=_is_unset)
    """Tells apart the systems that `--if-changed restart` found to differ, with the same code and files."""

    @property
    def key(self) -> str:
        return fingerprint(self.model_dump())

    def before_reading(self) -> "System":
        """All that is known of it before it has answered a question."""
        return self.model_copy(update={"files_read": None})

    @property
    def model_name(self) -> str | None:
        return self.model["name"] if self.model else None

    @property
    def retriever_name(self) -> str | None:
        return self.retriever.name if self.retriever else None


class Origin(Record):
    """Where the questions came from."""

    name: str
    folder: str
    corpus: str
    revision: str | None = None
    """The Hub commit, where the dataset is the published one."""
    papers: str
    """A fingerprint of the corpus list."""
    questions: str | None = None
    """The file that took the place of the folder's task files."""
    pdfs: str | None = None
    """The folder that took the place of its corpus list."""
    seed: int = 0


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
    shard: tuple[int, int] | None = None
    """Which part of how many. `inputs` is that of the whole run, and `questions` only this part's."""
    coverage: Coverage | None = None
    config: dict[str, Any] = {}
    """The flags that repeat the run, for `--config`. Like `dataset.folder`, they may hold local paths."""
    defaults: dict[str, Any] = {}
    """Of the baseline's options. `system` has only the options that differ from them, and it alone is identity."""
    retriever_defaults: dict[str, Any] = {}
    created: str
    versions: dict[str, str]
    runs_users_code: bool = False
    """The baseline is the user's own, or a program, so it may have costs that the harness does not see."""
    name_is_provisional: bool = False
    """A run of a user's code gets its lasting name with its first scores, once the files that it reads are known."""
    code_is_unverified: bool = False
    """It was upgraded from format 1, whose fingerprints of a user's code cannot be compared with today's."""
    variables: dict[str, str] = {}
    """A fingerprint of each environment variable that the user's code names, unless it was found not to matter."""
    predictions_file: str | None = None
    """A fingerprint of the path of the file that its answers came from."""
    skips_replay: bool = False
    """The user has settled with `--if-changed continue` that its answers stand, though a replay differs."""

    @property
    def options(self) -> dict[str, Any]:
        return self.defaults | self.system.options

    @property
    def retriever_options(self) -> dict[str, Any]:
        return self.retriever_defaults | (self.system.retriever.options if self.system.retriever else {})

    @property
    def command(self) -> str:
        """A fingerprint of its flags, without those that change no answer."""
        flags = {
            name: value for name, value in self.config.items() if not name.startswith("judge") and "price" not in name
        }
        return fingerprint(self.task, self.shard, flags)

    @property
    def identity(self) -> str:
        return fingerprint(self.task, self.system.model_dump(exclude_defaults=True), self.inputs)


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


class FromCache(Record):
    """The replies that an earlier request had paid for."""

    replies: int
    oldest: str
    """When the first of them was saved."""

    @classmethod
    def of(cls, replies: Iterable[Reply]) -> Self | None:
        if times := [reply.cached_at for reply in replies if reply.cached_at is not None]:
            oldest = datetime.fromtimestamp(min(times), UTC).isoformat(timespec="seconds")
            return cls(replies=len(times), oldest=oldest)
        return None

    @classmethod
    def total(cls, parts: Iterable[Self | None]) -> Self | None:
        if found := list(filter(None, parts)):
            return cls(replies=sum(part.replies for part in found), oldest=min(part.oldest for part in found))
        return None


class Answered(Record):
    """What the commands keep in memory of a line of `answers.jsonl`. The rest of the line belongs to its `Trace`."""

    id: str
    rollout: int = 0
    question: str = ""
    subtask: str | None = None
    answer: Answer | None = None
    error: str | None = None
    usage: Usage = Usage()
    roles: dict[str, Usage] = Field(default={}, exclude_if=_is_unset)
    """How the calls to models divide among `model` and the roles, if a role was called."""
    truncated: bool = False
    shortened: bool = False
    share_kept: float | None = None
    """Of the tokens of its material, where that was cut the most."""
    dropped: tuple[str, ...] = ()
    refusal: str | None = None
    """Why the model or its service declined. The answer is then empty."""
    served: tuple[str, ...] = ()
    finish_reasons: dict[str, int] = {}
    from_cache: FromCache | None = Field(default=None, exclude_if=_is_unset)
    used_other_service: bool = False
    """The baseline called a service of its own."""
    part_used_other_service: bool = False
    """Its retriever or a tool did."""
    program_connected: bool = False
    """An outside program was seen to connect to something other than the harness."""
    embedded: Usage = Usage()
    """Its queries, with a hosted encoder, at the list price."""
    reported_cost: float | None = None
    """What the answer says that it cost, besides the calls that we saw."""
    self_reported: bool = False
    """It came with a cost or with messages of its own."""
    seen: tuple[str, ...] | None = None
    """The retrieved papers that the model was sent something of, or None for a baseline that does not retrieve."""
    citations: tuple[int, int] = (0, 0)
    """How many of its citations point at something that it saw, of how many."""
    seconds: float | None = None
    finished: str | None = None

    @property
    def key(self) -> AttemptKey:
        return self.id, self.rollout

    @property
    def read_out_of_sight(self) -> bool:
        """A model of the baseline's own made the answer, so what that saw is unknown."""
        return self.used_other_service and not self.usage.calls


class Added(Record):
    """What a scorer of `--scorer` gave for one answer."""

    version: str
    """A fingerprint of its code and its judge."""
    values: dict[str, float | str] = {}
    """A text is a category, and is counted."""
    error: str | None = None
    notes: dict[str, Any] = {}
    usage: Usage = Usage()
    task_score: float | None = None
    """The task's score for the answer, if the scorer went by that."""
    files: tuple[Dependency, ...] = ()
    """What it read, by the paths from the run's folder."""
    used_other_service: bool = False

    @property
    def metrics(self) -> dict[str, float]:
        return {name: value for name, value in self.values.items() if not isinstance(value, str)}

    def holds_for(self, version: str, task_score: float | None) -> bool:
        return self.version == version and not self.error and self.task_score in (None, task_score)


class ScorerSummary(Record):
    """A scorer of `--scorer`, over a whole run."""

    version: str
    judge: str | None = None
    files: tuple[Dependency, ...] = ()
    """A user's scorer's sources and what it read, by the paths from the run's folder."""
    metrics: tuple[str, ...] = ()
    """The names of those that it adds to the summary's."""
    counts: dict[str, dict[str, int]] = {}
    """For each metric whose values are categories, how many answers are in each."""
    lacking: int = 0
    """The scored answers that it failed on or has not seen. With any, it has no metrics and no counts."""

    @property
    def names(self) -> set[str]:
        return {*self.metrics, *self.counts}

    @property
    def identity(self) -> str:
        """Equal for two runs whose metrics from it mean the same."""
        return fingerprint(self.version, sorted({file.sha256 or "" for file in self.files if file.part != SOURCE}))


def _counted_values(added: Mapping[str, Added], scorers: Mapping[str, ScorerSummary]) -> dict[str, float | str]:
    return {
        key: value
        for name, scorer in scorers.items()
        if name in added and added[name].version == scorer.version
        for key, value in added[name].values.items()
        if key in scorer.names
    }


class Scored(Record):
    """A line of a scores file."""

    id: str
    rollout: int = 0
    answer_and_gold_hash: str
    """A score is reused only for the same pair."""
    subtask: str | None = None
    paper_set: str
    """Shared by the questions that rest on the same papers, which are not independent."""
    dropped: tuple[str, ...] = ()
    metrics: dict[str, float] | None = None
    error: str | None = None
    usage: Usage = Usage()
    extracted: str | None = None
    """The answer that was scored, which `rule` found in the reply."""
    rule: str | None = None
    gold: str | None = None
    notes: dict[str, Any] = {}
    judge_replies: tuple[Any, ...] = ()
    from_cache: FromCache | None = Field(default=None, exclude_if=_is_unset)
    judge_request: str | None = None
    """A fingerprint of the first request to the judge."""
    task_code: str | None = None
    """The version of a user's scoring code."""
    task_files: tuple[Dependency, ...] = ()
    """What that code read."""
    used_other_service: bool = False
    """That code called a service of its own."""
    added: dict[str, Added] = Field(default={}, exclude_if=_is_unset)
    """By scorer. Only those that a summary lists count."""
    fields: dict[str, Any] = Field(default={}, exclude_if=_is_unset)
    """The row's further fields, to slice by."""
    source_recall: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """The share of the cited papers that the model was sent something of, where it had to find them."""

    def added_values(self, scorers: Mapping[str, ScorerSummary]) -> dict[str, float | str]:
        return _counted_values(self.added, scorers)

    @property
    def key(self) -> AttemptKey:
        return self.id, self.rollout


@dataclass(slots=True)
class Points:
    """The part of `Scored` that a table needs. It is no `Record`, which takes several times as long to make."""

    id: str
    paper_set: str
    rollout: int = 0
    subtask: str | None = None
    metrics: dict[str, float] | None = None
    error: str | None = None
    added: dict[str, Added] = field(default_factory=dict)

    def added_metrics(self, scorers: Mapping[str, ScorerSummary]) -> dict[str, float]:
        values = _counted_values(self.added, scorers)
        return {name: value for name, value in values.items() if not isinstance(value, str)}


class Labelled(Record):
    """`label.json`."""

    format: int = FORMAT
    label: str | None
    changed: str


class Override(Record):
    """A line of `overrides.jsonl`. One without a score undoes those before it."""

    id: str
    rollout: int = 0
    score: float | None
    reason: str
    made: str
    answer: str | None = None
    """The extracted answer and the gold that it was made for. It holds only while they are the same."""
    papers: tuple[str, ...] = ()
    gold: str | None = None
    inherited_from: str | None = None
    """The run in which it was made, if that is another."""

    @property
    def key(self) -> AttemptKey:
        return self.id, self.rollout


class Aggregate(Record):
    scored: int
    score: float | None
    metrics: dict[str, float]


class RoleTotals(Record):
    model: str | None
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class Summary(Record):
    """The result of scoring one run by one method."""

    format: int = FORMAT
    run: str
    label: str | None = None
    task: str
    baseline: str
    model: str | None
    retriever: str | None = None
    system: str | None = None
    """A fingerprint that the runs of one system share, if its code read the same files for each."""
    system_in_command: str | None = Field(default=None, exclude=True)
    """What one command's runs of a system share in any case. It is for adding up their overall score."""
    counts_towards_overall: bool = Field(default=True, exclude=True)
    """Not where a table shows another of its metrics in the place of the main one."""
    options: dict[str, Any] = {}
    """Every option of the baseline, defaults too."""
    sweep: dict[str, Any] = {}
    """The values that the command's sweep gave the run."""
    judge: str | None
    metric: str
    score: float | None
    metrics: dict[str, float]
    subtasks: dict[str, Aggregate]
    total: int
    scored: int
    unscored: int
    excluded: int
    failed: int
    pending: int = 0
    """Questions that still lack an answer or a verdict because the run stopped before it reached them."""
    bounds: tuple[float, float] | None = None
    """The score if every failed or pending question were wrong, and if every one were right."""
    refused: int = 0
    """Questions that the model or its service declined. They are scored as wrong."""
    near_misses: int = 0
    """Answers that are wrong with no judge, and that a judge might accept."""
    needs_judge: int = 0
    """Of the unscored questions, those that only a judge can score."""
    overridden: int = 0
    """Verdicts that were corrected by hand."""
    overrides: tuple[tuple[str, int, float], ...] = ()
    """The id, rollout and score of each."""
    cost: float | None
    judge_cost: float | None
    new_cost: float | None = 0
    """What the command that wrote this summary spent, where `cost` is what all the answers took."""
    new_judge_cost: float | None = 0
    self_reported: bool = False
    """The cost or the traces are in part as the system itself states them."""
    rollouts: int = 1
    diagnosis: dict[str, float] = {}
    stops: dict[str, int] = {}
    """How many answers ended for each reason, for agents."""
    finish_reasons: dict[str, int] = {}
    """How many replies ended for each reason, in the service's own words."""
    served: tuple[str, ...] = ()
    """The models and versions that the service says it used."""
    dropped: tuple[str, ...] = ()
    """Parameters that the model refused."""
    judge_dropped: tuple[str, ...] = ()
    from_cache: FromCache | None = None
    judge_from_cache: FromCache | None = None
    input_tokens: int
    output_tokens: int
    roles: dict[str, RoleTotals] = {}
    """The totals include these."""
    cached_tokens: int = 0
    """Of the input tokens, those that the provider read from its prompt cache."""
    reasoning_tokens: int = 0
    """Of the output tokens."""
    truncated: int
    """Questions with a reply that stopped at the token limit."""
    shortened: int
    """Questions whose sources were cut to fit the context window."""
    share_kept: float | None = None
    """Of their text, on average."""
    stand_in: bool
    gold_context: bool
    partial: bool
    """The run covers only a sample of the task file."""
    scorer: str
    """The name of its files under `scores/`."""
    takes_judge: bool
    judge_settings: dict[str, Any] | None
    task_version: int
    task_code: str | None = None
    """A fingerprint of a user's scoring code and of the files that it read."""
    scorers: dict[str, ScorerSummary] = Field(default={}, exclude_if=_is_unset)
    """Those of `--scorer`, whose metrics are among the others."""
    gold: str
    """A fingerprint of the questions and the gold that were scored against."""
    finished: str

    @property
    def has_gold(self) -> bool:
        return self.scorer != BLIND

    def without_scorer(self, name: str) -> "Summary":
        def others(metrics: dict[str, float]) -> dict[str, float]:
            return {key: value for key, value in metrics.items() if key not in self.scorers[name].metrics}

        parts = {key: part.model_copy(update={"metrics": others(part.metrics)}) for key, part in self.subtasks.items()}
        scorers = {key: scorer for key, scorer in self.scorers.items() if key != name}
        return self.model_copy(update={"metrics": others(self.metrics), "subtasks": parts, "scorers": scorers})

    def has_other_task_code(self, other: "Summary") -> bool:
        """Whether different code of the user's made the two. A summary from format 1 does not say."""
        return bool(self.task_code and other.task_code and self.task_code != other.task_code)

    @property
    def unfinished(self) -> int:
        """The questions that the run's command would take up again."""
        return self.failed + self.pending
