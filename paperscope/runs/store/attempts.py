"""The one reader that joins a run's answers with their scores and overrides."""

from dataclasses import dataclass

from paperscope.errors import PaperScopeError
from paperscope.models.reply import Usage
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.costs import usages_of
from paperscope.runs.store.manifest import SUBMISSION
from paperscope.runs.store.records import AttemptKey
from paperscope.runs.store.run import Run
from paperscope.runs.store.scored import STAND_IN, Override, Scored
from paperscope.runs.store.summary import Summary

NO_JUDGE = "none"
OUTCOMES = ("right", "partly", "wrong", "scored", "failed", "unscored")


@dataclass(frozen=True)
class Attempt:
    """One question in one rollout. Its trace is read apart, with `Run.trace`."""

    answered: Answered
    usage: Usage
    scored: Scored | None
    override: Override | None
    summary: Summary | None
    metric: str | None
    """The main one. A run that is still going has scores, and no summary yet."""

    @property
    def is_stand_in(self) -> bool:
        return is_stand_in(self.metric)

    @property
    def original_metrics(self) -> dict[str, float]:
        """Before any override."""
        added = {name: value for name, value in self._added.items() if not isinstance(value, str)}
        return (self.scored.metrics or {}) | added if self.scored else {}

    @property
    def categories(self) -> dict[str, str]:
        """What scorers have sorted it into, such as the cause of its failure."""
        return {name: value for name, value in self._added.items() if isinstance(value, str)}

    @property
    def _added(self) -> dict[str, float | str]:
        return self.scored.added_values(self.summary.scorers) if self.scored and self.summary else {}

    @property
    def original_score(self) -> float | None:
        return self.original_metrics.get(self.metric or "")

    @property
    def metrics(self) -> dict[str, float]:
        if self.metric and self.override and self.override.score is not None:
            return self.original_metrics | {self.metric: self.override.score}
        return self.original_metrics

    @property
    def score(self) -> float | None:
        return self.metrics.get(self.metric or "")

    @property
    def error(self) -> str | None:
        return self.answered.error or (self.scored.error if self.scored else None)

    @property
    def outcome(self) -> str:
        """Overlap with a long reference makes no answer right or wrong."""
        if self.error or not self.metrics:
            return "failed" if self.error else "unscored"
        return outcome_of(None if self.is_stand_in else self.score)

    @property
    def answer(self) -> str | None:
        """What was scored, or else the whole reply."""
        if self.scored and self.scored.extracted is not None:
            return self.scored.extracted
        return self.answered.answer.text if self.answered.answer else None

    @property
    def gold(self) -> str | None:
        return self.scored.gold if self.scored else None

    @property
    def judge_replies(self) -> list[str]:
        return [str(reply) for reply in self.scored.judge_replies if reply] if self.scored else []


def attempts_of(run: Run, summary: Summary | None) -> dict[AttemptKey, Attempt]:
    """As the summary counts them, in the order of their ids."""
    return _joined(run, summary.scorer if summary else None, summary, summary.metric if summary else None)


def attempts_so_far(run: Run, scorer: str, metric: str | None) -> dict[AttemptKey, Attempt]:
    """For a scoring that has no summary yet."""
    return _joined(run, scorer, None, metric)


def _joined(run: Run, scorer: str | None, summary: Summary | None, metric: str | None) -> dict[AttemptKey, Attempt]:
    answers, scores = run.answers(), run.scores(scorer) if scorer else {}
    counted = {(question, rollout): score for question, rollout, score in summary.overrides} if summary else {}
    overrides = {key: made for key, made in run.overrides().items() if key in counted and counted[key] == made.score}
    usages = usages_of(run.manifest, answers.values())
    if SUBMISSION in run.manifest.system.options:  # a package states only its totals
        usages = dict.fromkeys(usages, Usage(cost=None))
    return {
        key: Attempt(answers[key], usages[key], scores.get(key), overrides.get(key), summary, metric)
        for key in sorted(answers)
    }


def chosen_summary(run: Run, judge: str | None = None) -> Summary | None:
    """By this judge, or else the run's latest that has a score, a judged one first."""
    summaries = [summary for summary in run.summaries() if summary.has_gold and is_judged_by(summary, judge)]
    latest_code = max(summaries, key=lambda summary: summary.finished).task_code if summaries else None

    def preference(summary: Summary) -> tuple[object, ...]:
        is_current = summary.task_code == latest_code
        return summary.task_version, is_current, summary.score is not None, bool(summary.judge), summary.finished

    return max(summaries, key=preference, default=None)


def is_judged_by(summary: Summary, judge: str | None) -> bool:
    return not judge or not summary.takes_judge or (summary.judge or NO_JUDGE).casefold() == judge.casefold()


def require_judge(summaries: list[Summary], judge: str | None) -> None:
    judges = sorted({summary.judge or NO_JUDGE for summary in summaries if summary.takes_judge})
    if judge and judges and judge.casefold() not in map(str.casefold, judges):
        raise PaperScopeError(f"Nothing was scored with --judge {judge}. Choose from: {', '.join(judges)}.")


def is_stand_in(metric: str | None) -> bool:
    return (metric or "").startswith(STAND_IN)


def outcome_of(score: float | None) -> str:
    """Of a question that has been scored. None is for a metric that exists only for a set of questions."""
    return "scored" if score is None else "right" if score > 100 - 1e-9 else "partly" if score > 0 else "wrong"
