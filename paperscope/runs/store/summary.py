"""What the scores of a run add up to."""

from typing import Any

from pydantic import Field

from paperscope.records import Record
from paperscope.runs.store.answered import FromCache
from paperscope.runs.store.records import FORMAT, is_unset
from paperscope.runs.store.scored import ScorerSummary

BLIND = "blind"
"""The name of the summary of a run that was scored against questions with no gold."""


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
    scorers: dict[str, ScorerSummary] = Field(default={}, exclude_if=is_unset)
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
