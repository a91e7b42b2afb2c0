"""One run, scored by one method, down to its questions."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import fsum, isclose
from operator import itemgetter
from statistics import fmean, stdev
from typing import Any, NamedTuple

from paperscope.data.task import known_task, mean_metrics
from paperscope.errors import unknown
from paperscope.report.ranking.uncertainty import Sample
from paperscope.runs.store.attempts import is_stand_in
from paperscope.runs.store.manifest import Manifest
from paperscope.runs.store.run import Run
from paperscope.runs.store.scored import ScorerSummary
from paperscope.runs.store.summary import Summary
from paperscope.storage import fingerprint
from paperscope.terminal import warn


class ScoredQuestion(NamedTuple):
    """A question that has a score in every rollout."""

    paper_set: str
    subtask: str | None
    rollouts: list[dict[str, float]]

    def mean(self, metric: str) -> float | None:
        """None where the metric exists only for a set of questions, as F1 does."""
        values = [metrics[metric] for metrics in self.rollouts if metric in metrics]
        return fsum(values) / len(values) if values else None


def is_complete(summary: Summary) -> bool:
    return not (summary.unfinished or summary.unscored or summary.partial)


@dataclass(frozen=True, eq=False)
class Result:
    run: Run
    summary: Summary
    origin: "Result | None" = None
    """Where the summary's headline has been swapped for another of its metrics, the result as it is stored."""

    def with_metric(self, metric: str) -> "Result | None":
        """The result with this metric for its score, or None if it has no such metric."""
        summary, scorer = self.summary, self.scorer_of(metric)
        if metric == summary.metric:
            return self
        if (score := (summary.diagnosis | summary.metrics).get(metric)) is None:
            return None
        parts = {n: part.model_copy(update={"score": part.metrics.get(metric)}) for n, part in summary.subtasks.items()}
        if scorer and (values := [mean for one in self.questions.values() if (mean := one.mean(metric)) is not None]):
            score = fmean(values)  # of several runs too, each question counts once
        headline = {"metric": metric, "score": score, "subtasks": parts, "stand_in": is_stand_in(metric)}
        of_the_main_metric = {"bounds": None, "overridden": 0, "overrides": (), "counts_towards_overall": False}
        code = {"task_code": fingerprint(summary.task_code, scorer.identity)} if scorer else {}
        return Result(self.run, summary.model_copy(update=headline | of_the_main_metric | code), self)

    @property
    def members(self) -> "Sequence[Result]":
        """The stored results that it is the mean of, each by its metric. Usually that is only itself."""
        if not self.origin:
            return [self]
        return list(filter(None, (member.with_metric(self.summary.metric) for member in self.origin.members)))

    @property
    def spread(self) -> float | None:
        """The standard deviation of its members' scores."""
        scores = [member.summary.score for member in self.members if member.summary.score is not None]
        return stdev(scores) if scores[1:] else None

    @cached_property
    def fields(self) -> dict[str, dict[str, Any]]:
        """By question: its row's further fields, and its subtask."""
        scores = self.run.scores(self.summary.scorer).values()
        return {one.id: one.fields | ({"subtask": one.subtask} if one.subtask else {}) for one in scores}

    @cached_property
    def effort(self) -> dict[str, float | None]:
        """The `calls` and the `seconds` of all its answers. Neither is known of answers that were made elsewhere."""
        answers = [answered for member in self.members for answered in member.run.answers().values()]
        seconds = [answered.seconds for answered in answers if answered.seconds is not None]
        is_timed = len(seconds) == len(answers)
        has_unseen_calls = any(answered.used_other_service or answered.self_reported for answered in answers)
        calls = sum(answered.usage.calls for answered in answers)
        return {
            "calls": calls if is_timed and not has_unseen_calls else None,
            "seconds": sum(seconds) if is_timed else None,
        }

    def scorer_of(self, metric: str) -> ScorerSummary | None:
        return next((scorer for scorer in self.summary.scorers.values() if metric in scorer.names), None)

    @property
    def manifest(self) -> Manifest:
        return self.run.manifest

    @cached_property
    def system(self) -> str:
        return self.manifest.system.key

    @cached_property
    def judge(self) -> str:
        return fingerprint(self.summary.judge_settings)

    @property
    def lacks_papers(self) -> bool:
        return bool(self.manifest.coverage and self.manifest.coverage.missing)

    @cached_property
    def coverage(self) -> str | None:
        """What it had to search in, or None if it searched no corpus."""
        covered = self.manifest.coverage
        if not covered or not self.manifest.system.corpus:
            return None
        return fingerprint(sorted(covered.missing), covered.abstract_only, sorted(covered.preprints))

    @property
    def rankable(self) -> bool:
        lacks_sources = self.lacks_papers and not self.coverage
        return is_complete(self.summary) and not lacks_sources and self.sample is not None

    @cached_property
    def questions(self) -> dict[str, ScoredQuestion]:
        """With the overrides that the summary counts."""
        if self.origin:
            return self.origin.questions
        scores, by_id = self.run.points(self.summary), defaultdict(list)
        for (name, _), scored in sorted(scores.items(), key=itemgetter(0)):
            if scored.metrics is not None and not scored.error:
                by_id[name].append(scored)
        return {
            name: ScoredQuestion(
                rollouts[0].paper_set, rollouts[0].subtask, [scored.metrics or {} for scored in rollouts]
            )
            for name, rollouts in by_id.items()
            if len(rollouts) == self.summary.rollouts
        }

    @cached_property
    def sample(self) -> Sample | None:
        """None unless the summary has a score, and the questions' scores add up to it."""
        summary = self.summary
        if summary.score is None:
            return None
        sample = self.sample_of(self.questions) if len(self.questions) == summary.scored else None
        if sample and isclose(sample.score, summary.score, abs_tol=1e-6):
            return sample
        if self.origin:  # a figure such as pass@k has no value for each question
            return None
        warn(
            f"The scores in {summary.run} do not add up to its summary, so it has no interval and no rank. "
            "Let the run end, install its task if that is a plug-in, or run `paperscope score` on it."
        )
        return None

    def sample_of(self, ids: Collection[str]) -> Sample | None:
        questions, metric = [self.questions[name] for name in sorted(ids)], self.summary.metric
        task = known_task(self.summary.task)
        aggregate = task.aggregate if task and not self.scorer_of(metric) else mean_metrics
        values = [(q.paper_set, value) for q in questions if (value := q.mean(metric)) is not None]
        if aggregate is mean_metrics:
            return Sample.of_mean(values) if values else None

        def statistic(some: Sequence[ScoredQuestion]) -> float:
            return fmean(aggregate(rollout)[metric] for rollout in zip(*(q.rollouts for q in some), strict=True))

        try:
            # A task that adds up in its own way may still have a plain mean for its headline.
            if values and len(values) == len(questions) and isclose(Sample.of_mean(values).score, statistic(questions)):
                return Sample.of_mean(values)
            return Sample.of_statistic([(q.paper_set, q) for q in questions], statistic) if questions else None
        except (KeyError, ArithmeticError, ValueError):  # the figure does not exist for so few questions
            return None

    @property
    def ids_with_a_score(self) -> set[str]:
        """A scorer's metric may apply to only some of the questions."""
        is_added = self.scorer_of(self.summary.metric)
        return {
            name for name, one in self.questions.items() if not is_added or one.mean(self.summary.metric) is not None
        }

    def overridden_in(self, subtask: str) -> int:
        ids = (name for name, *_ in self.summary.overrides)
        return sum(name in self.questions and self.questions[name].subtask == subtask for name in ids)

    def subtask_sample(self, subtask: str) -> Sample | None:
        ids = [name for name, question in self.questions.items() if question.subtask == subtask]
        return self.sample_of(ids) if self.sample else None


def results_of(run: Run) -> list[Result]:
    """Each method by which the run was scored, with its scores read, so that a damaged log is found here."""
    found = [Result(run, summary) for summary in run.summaries() if summary.has_gold]
    for result in found:
        _ = result.questions
    return found


def by_metric(results: Sequence[Result], metric: str | None) -> list[Result]:
    """Those that have the metric, with it for their score."""
    if not metric or not results:
        return list(results)
    names = {name for result in results for name in result.summary.metrics | result.summary.diagnosis}
    spelled = next((name for name in sorted(names) if name.casefold() == metric.casefold()), None)
    if not (name := metric if metric in names else spelled):
        raise unknown("metric of these runs like", metric, sorted(names))
    return list(filter(None, (result.with_metric(name) for result in results)))
