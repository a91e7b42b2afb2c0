"""`--mean-over`: runs that differ in only one setting, such as a seed, as one row with their mean and spread."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from statistics import fmean
from typing import Any

from paperscope.data.task import mean_metrics
from paperscope.errors import PaperScopeError
from paperscope.report.ranking.naming import display_name
from paperscope.report.ranking.result import Result, ScoredQuestion
from paperscope.runs.store.manifest import Manifest, System
from paperscope.runs.store.run import Run
from paperscope.runs.store.scored import ScorerSummary
from paperscope.runs.store.summary import Aggregate, Summary

MEAN = "mean"
"""In the place of the setting's value."""
_SUMMED = ("cost", "judge_cost", "new_cost", "new_judge_cost", "input_tokens", "output_tokens", "cached_tokens")
_SUMMED_COUNTS = ("reasoning_tokens", "rollouts", "overridden", "refused", "near_misses")
_OF_THE_QUESTIONS = ("truncated", "shortened")


@dataclass(frozen=True, eq=False)
class MeanResult(Result):
    """Each run counts as further rollouts of the same questions, so intervals and tests go by the questions' means."""

    averaged: tuple[Result, ...] = ()

    @property
    def members(self) -> Sequence[Result]:
        return self.averaged

    @cached_property
    def questions(self) -> dict[str, ScoredQuestion]:
        return {
            name: question._replace(rollouts=[r for member in self.averaged for r in member.questions[name].rollouts])
            for name, question in self.averaged[0].questions.items()
        }


def mean_over(results: Sequence[Result], setting: str) -> list[Result]:
    """A run that is unfinished, has no score or lacks the setting keeps a row of its own."""
    groups, apart = defaultdict[object, dict[str, Result]](dict), []
    for result in sorted(results, key=lambda result: result.summary.finished):
        value = _value_of(result.manifest, setting)
        if value is None or result.summary.unfinished or not result.sample:
            apart.append(result)
        else:
            groups[_conditions(result, setting)][repr(value)] = result
    for group in groups.values():
        members = [group[value] for value in sorted(group)]
        apart.append(_mean_of(members, setting) if members[1:] else members[0])
    return apart


def _value_of(manifest: Manifest, setting: str) -> object:
    value: Any = {"model": manifest.system.model, "options": manifest.options, "retriever": manifest.retriever_options}
    if setting.partition(".")[0] not in value or "." not in setting or setting == "model.name":
        raise PaperScopeError(
            f"--mean-over takes an option or a model's setting, such as param.seed, and not {display_name(setting)}."
        )
    for key in setting.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _averaged_system(system: System, setting: str) -> System:
    settings = system.model_dump()
    *path, last = setting.replace("retriever.", "retriever.options.", 1).split(".")
    holder = settings
    for key in path:
        holder = holder[key]
    holder[last] = MEAN
    return System.model_validate(settings)


def _conditions(result: Result, setting: str) -> object:
    """All that must be the same in runs that are averaged."""
    summary, manifest = result.summary, result.manifest
    scoring = summary.task, summary.task_version, summary.task_code, summary.gold, result.judge
    asked = manifest.dataset.name, manifest.dataset.papers, result.coverage, result.lacks_papers
    return _averaged_system(manifest.system, setting).key, scoring, asked, frozenset(result.questions)


def _mean_of(members: Sequence[Result], setting: str) -> MeanResult:
    summaries = [member.summary for member in members]
    fields: dict[str, Any] = {name: _sum([getattr(s, name) for s in summaries]) for name in _SUMMED + _SUMMED_COUNTS}
    fields |= {name: ceil(fmean(getattr(s, name) for s in summaries)) for name in _OF_THE_QUESTIONS}
    scorers = _shared_scorers(summaries)
    for at, summary in enumerate(summaries):
        for name in summary.scorers.keys() - scorers.keys():
            summaries[at] = summaries[at].without_scorer(name)
    fields |= _mean_aggregate(summaries).model_dump() | {
        "subtasks": {name: _mean_aggregate([s.subtasks[name] for s in summaries]) for name in summaries[0].subtasks},
        "diagnosis": _shared_means([s.diagnosis for s in summaries]),
        "overrides": tuple(override for s in summaries for override in s.overrides),
        "scorers": scorers,
        "finished": max(s.finished for s in summaries),
    }
    run = _run_for(members, setting, fields["rollouts"])
    return MeanResult(run, summaries[0].model_copy(update=fields), averaged=tuple(members))


def _run_for(members: Sequence[Result], setting: str, rollouts: int) -> Run:
    """The first of the runs, under the settings and the label that they share. It is only read."""
    run = copy(members[0].run)
    system = _averaged_system(run.manifest.system, setting).model_copy(update={"rollouts": rollouts})
    run.manifest = run.manifest.model_copy(update={"system": system})
    if len({member.run.labelled.label for member in members}) > 1:
        run.labelled = run.labelled.model_copy(update={"label": None})
    return run


def _sum(values: Sequence[float | None]) -> float | None:
    return None if None in values else sum(value or 0 for value in values)


def _shared_means(figures: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: mean for name, mean in mean_metrics(figures).items() if all(name in each for each in figures)}


def _mean_aggregate(parts: Sequence[Summary | Aggregate]) -> Aggregate:
    total = _sum([part.score for part in parts])
    score = None if total is None else total / len(parts)
    return Aggregate(scored=parts[0].scored, score=score, metrics=_shared_means([part.metrics for part in parts]))


def _shared_scorers(summaries: Sequence[Summary]) -> dict[str, ScorerSummary]:
    """Those that have scored every run with the same code, with their counts added up."""
    shared = {}
    for name, first in summaries[0].scorers.items():
        each = [s.scorers[name] for s in summaries if name in s.scorers and not s.scorers[name].lacking]
        if len(each) == len(summaries) and len({scorer.identity for scorer in each}) == 1:
            counts = defaultdict[str, Counter[str]](Counter)
            for metric, of_a_run in (pair for scorer in each for pair in scorer.counts.items()):
                counts[metric].update(of_a_run)
            shared[name] = first.model_copy(update={"counts": {metric: dict(n) for metric, n in counts.items()}})
    return shared
