"""Adding a run's scores up into its summary."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from math import comb
from statistics import fmean, stdev

from paperscope.data.items import Item
from paperscope.data.task import Metrics, Task, mean_metrics
from paperscope.errors import PaperScopeError, unknown
from paperscope.models.cost import at_price
from paperscope.models.reply import total
from paperscope.models.settings import ModelFlags
from paperscope.runs.answering import described
from paperscope.runs.folder import Run
from paperscope.runs.manifest import now, text_key
from paperscope.runs.records import Aggregate, Answered, Attempt, Scored, Summary
from paperscope.runs.scoring import ScoringMethod, finite
from paperscope.storage import fingerprint
from paperscope.terminal import warn

_STAND_IN = "offline_"
_KEPT = "The answers are kept: mend the task, and run the same command."
Rollouts = list[dict[str, float]]
"""One question's metrics in each rollout."""


def summarise(
    run: Run,
    task: Task,
    items: Sequence[Item],
    method: ScoringMethod,
    answers: Mapping[Attempt, Answered],
    scores: Mapping[Attempt, Scored],
) -> Summary:
    """Add up and save. A question counts only if every one of its rollouts does."""
    system = run.manifest.system
    usable = sorted((item for item in items if not item.problem), key=lambda item: item.question.id)
    answered: list[Answered] = []
    graded: list[tuple[Item, Answered, dict[str, float]]] = []
    by_subtask: dict[str | None, list[Rollouts]] = defaultdict(list)
    unscored = 0
    for item in usable:
        keys = [(item.question.id, rollout) for rollout in range(system.rollouts)]
        answered += [answers[key] for key in keys if key in answers]
        if not item.gold and all(key in answers and answers[key].answer for key in keys):
            unscored += 1
        rollouts = [metrics for key in keys if key in scores and (metrics := scores[key].metrics) is not None]
        if len(rollouts) == len(keys):
            by_subtask[item.question.subtask].append(rollouts)
            graded += [(item, answers[key], metrics) for key, metrics in zip(keys, rollouts, strict=True)]
    whole = _aggregate([question for group in by_subtask.values() for question in group], task, method.metric)
    if whole.scored and whole.score is None:
        _report_absent_metric(task, method.metric, list(whole.metrics))
    usage, spent = total(answer.usage for answer in answered), run.ledger.new
    if (price := run.manifest.config.get("price")) and not system.web_search:  # it may be newer than the answers
        rates = ModelFlags(price=price).price
        usage = total(at_price(answer.usage, rates) for answer in answered)
    summary = Summary(
        run=run.name,
        task=task.name,
        baseline=system.baseline,
        model=system.model_name,
        judge=method.judge["name"] if method.judge else None,
        metric=method.metric,
        **whole.model_dump(),
        subtasks={name: _aggregate(by_subtask[name], task, method.metric) for name in sorted(filter(None, by_subtask))},
        total=len(items),
        unscored=unscored,
        excluded=len(items) - len(usable),
        failed=len(usable) - whole.scored - unscored,
        **usage.model_dump(exclude={"calls"}),
        judge_cost=total(scored.usage for scored in scores.values()).cost,
        new_cost=total((spent["model"], spent["search"])).cost,
        new_judge_cost=spent["judge"].cost,
        rollouts=system.rollouts,
        diagnosis=_diagnosis(graded, task, method.metric),
        stops=Counter(sorted(a.answer.stopped for a in answered if a.answer and a.answer.stopped)),
        dropped=tuple(sorted({name for answer in answered for name in answer.dropped})),
        judge_dropped=tuple(sorted({name for scored in scores.values() for name in scored.dropped})),
        truncated=len({answer.id for answer in answered if answer.truncated}),
        shortened=len({answer.id for answer in answered if answer.shortened}),
        stand_in=method.metric.startswith(_STAND_IN),
        gold_context=system.gold_context,
        partial=len(items) < run.manifest.available,
        # A blind pass over a run must not replace the scores that it has against the gold.
        scorer=method.name if any(item.gold for item in usable) else "blind",
        takes_judge=bool(task.judged_metric),
        judge_settings=method.judge,
        task_version=task.version,
        gold=fingerprint({item.question.id: (text_key(item), item.gold and item.gold.model_dump()) for item in items}),
        finished=now(),
    )
    if summary.scorer == method.name:  # so that the last lines of the log add up to the summary
        log = run.score_log(method.name)
        for key, stale in run.scores(method.name).items():
            if key not in scores and stale.metrics is not None:
                log.append(stale.model_dump() | {"metrics": None, "error": "The gold has changed."})
    run.save_summary(summary.scorer, summary)
    return summary


def _aggregate(questions: list[Rollouts], task: Task, metric: str) -> Aggregate:
    each = [_added_up(task, rollout) for rollout in zip(*questions, strict=True)]
    metrics = mean_metrics(each)
    if len(each) > 1 and all(metric in rollout for rollout in each):
        prefix = _STAND_IN if metric.startswith(_STAND_IN) else ""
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


def _report_absent_metric(task: Task, metric: str, given: list[str]) -> None:
    """A task's own `aggregate` may have no figure for a few questions, as with a correlation."""
    problem = f"The task {task.name!r} has no score. {unknown('metric', metric, given or ['none'])}"
    if task.aggregate is mean_metrics or get_close_matches(metric, given, cutoff=0.8):
        raise PaperScopeError(f"{problem} {_KEPT}")
    warn(problem)


def _diagnosis(graded: list[tuple[Item, Answered, dict[str, float]]], task: Task, metric: str) -> dict[str, float]:
    """Whether a baseline that retrieves fails at finding the papers or at using them, and whether it cites honestly."""
    found = [
        (fmean(paper.id in answer.seen for paper in item.cited), metrics.get(metric, 100) < 100)
        for item, answer, metrics in graded
        if answer.seen is not None and item.cited
    ]
    diagnosis = {"source_recall": 100 * fmean(share for share, _ in found)} if found else {}
    if found and task.answer_kind != "long":
        diagnosis["wrong_never_found"] = 100 * fmean(wrong and share < 1 for share, wrong in found)
        diagnosis["wrong_though_found"] = 100 * fmean(wrong and share == 1 for share, wrong in found)
    if citations := sum(answer.citations[1] for _, answer, _ in graded):
        diagnosis["citations_seen"] = 100 * sum(answer.citations[0] for _, answer, _ in graded) / citations
    return diagnosis
