"""What a run keeps of each score."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from paperscope.models.reply import Usage
from paperscope.records import Record
from paperscope.runs.store.answered import FromCache
from paperscope.runs.store.records import AttemptKey, Dependency, is_unset
from paperscope.storage import fingerprint

STAND_IN = "offline_"
"""Starts the name of a metric that stands in for a judge's."""
SOURCE = "scorer source"
"""The `part` of a file that is a scorer's own code."""


class Added(Record):
    """What a scorer of `--scorer` gave for one answer."""

    version: str
    """A fingerprint of its code and its judge."""
    values: dict[str, float | str] = Field(default_factory=dict)
    """A text is a category, and is counted."""
    error: str | None = None
    notes: dict[str, Any] = Field(default_factory=dict)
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
    counts: dict[str, dict[str, int]] = Field(default_factory=dict)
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
    notes: dict[str, Any] = Field(default_factory=dict)
    judge_replies: tuple[Any, ...] = ()
    from_cache: FromCache | None = Field(default=None, exclude_if=is_unset)
    judge_request: str | None = None
    """A fingerprint of the first request to the judge."""
    task_code: str | None = None
    """The version of a user's scoring code."""
    task_files: tuple[Dependency, ...] = ()
    """What that code read."""
    used_other_service: bool = False
    """That code called a service of its own."""
    added: dict[str, Added] = Field(default_factory=dict, exclude_if=is_unset)
    """By scorer. Only those that a summary lists count."""
    fields: dict[str, Any] = Field(default_factory=dict, exclude_if=is_unset)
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
