"""Adding up the scores of questions and their rollouts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from math import comb, isclose, nan
from statistics import fmean, stdev

from paperscope.data.items import Item
from paperscope.data.task import Metrics, Task, mean_metrics
from paperscope.errors import PaperScopeError, unknown
from paperscope.runs.answers.answerer import described
from paperscope.runs.scores.scorer import finite
from paperscope.runs.store.records import AttemptKey
from paperscope.runs.store.scored import STAND_IN, Scored
from paperscope.runs.store.summary import Aggregate
from paperscope.terminal import warn

_KEPT = "The answers are kept: mend the task, and run the same command."
Rollouts = list[dict[str, float]]
"""One question's metrics in each rollout."""
Graded = list[tuple[Item, Rollouts]]


def graded_questions(usable: Sequence[Item], scores: Mapping[AttemptKey, Scored], rollouts: int) -> Graded:
    """A question counts only if every one of its rollouts does."""
    graded = []
    for item in usable:
        of_rollouts = (scores.get((item.question.id, rollout)) for rollout in range(rollouts))
        if (
            len(metrics := [scored.metrics for scored in of_rollouts if scored and scored.metrics is not None])
            == rollouts
        ):
            graded.append((item, metrics))
    return graded


def aggregates(graded: Graded, task: Task, metric: str) -> tuple[Aggregate, dict[str, Aggregate]]:
    """Of the whole, and of each subtask."""
    groups: dict[str | None, list[Rollouts]] = defaultdict(list)
    for item, rollouts in graded:
        groups[item.question.subtask].append(rollouts)
    whole = _aggregate([question for group in groups.values() for question in group], task, metric)
    return whole, {name: _aggregate(groups[name], task, metric) for name in sorted(filter(None, groups))}


def bounds_of(graded: Graded, whole: Aggregate, failed: int, metric: str) -> tuple[float, float] | None:
    """Only a score that is a mean of scores from 0 to 100 has any."""
    values = [rollout.get(metric, nan) for _, rollouts in graded for rollout in rollouts]
    is_mean = not values or (all(0 <= value <= 100 for value in values) and isclose(fmean(values), whole.score or 0))
    if not failed or not is_mean:
        return None
    points, questions = (whole.score or 0) * whole.scored, whole.scored + failed
    return points / questions, (points + 100 * failed) / questions


def _aggregate(questions: list[Rollouts], task: Task, metric: str) -> Aggregate:
    each = [_added_up(task, rollout) for rollout in zip(*questions, strict=True)]
    metrics = mean_metrics(each)
    if len(each) > 1 and all(metric in rollout for rollout in each):
        prefix = STAND_IN if metric.startswith(STAND_IN) else ""
        metrics[f"{prefix}spread"] = stdev(rollout[metric] for rollout in each)
        if all(metric in rollout for question in questions for rollout in question):
            name = "pass" if task.answer_kind == "short" else f"{prefix}best"
            values = [[rollout[metric] for rollout in question] for question in questions]
            for k in sorted({1, 2, 3, 5, 10, len(each)} & set(range(len(each) + 1))):
                metrics[f"{name}@{k}"] = fmean(best_of(k, scores) for scores in values)
    return Aggregate(scored=len(questions), score=metrics.get(metric), metrics=metrics)


def best_of(k: int, scores: Sequence[float]) -> float:
    """The expected best of k of these scores, drawn without replacement. For right-or-wrong scores it is pass@k."""
    return sum(score * (comb(below, k - 1) / comb(len(scores), k)) for below, score in enumerate(sorted(scores)))


def _added_up(task: Task, scores: Sequence[Metrics]) -> dict[str, float]:
    try:
        return finite(task.aggregate(scores))
    except Exception as error:  # it is the user's code, and may raise anything
        raise PaperScopeError(f"`aggregate` of the task {task.name!r} failed: {described(error)} {_KEPT}") from None


def report_absent_metric(task: Task, metric: str, given: list[str]) -> None:
    """A task's own `aggregate` may have no figure for a few questions, as with a correlation."""
    problem = f"The task {task.name!r} has no score. {unknown('metric', metric, given or ['none'])}"
    if task.aggregate is mean_metrics or get_close_matches(metric, given, cutoff=0.8):
        raise PaperScopeError(f"{problem} {_KEPT}")
    warn(problem)
