"""Adding a run's scores up into its summary."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, stdev

from paperscope.data.items import Item
from paperscope.models.money import at_price
from paperscope.models.reply import total
from paperscope.models.settings import model_settings
from paperscope.plugins import Task
from paperscope.runs.folder import Run
from paperscope.runs.manifest import now, text_key
from paperscope.runs.records import Answered, Attempt, Part, Scored, Summary
from paperscope.runs.scoring import Way
from paperscope.scoring.totals import best_of, is_stand_in, mean_metrics
from paperscope.storage import fingerprint

Rollouts = list[dict[str, float]]
"""One question's metrics in each rollout."""


def tally(
    run: Run,
    task: Task,
    items: Sequence[Item],
    way: Way,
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
        unscored += not item.gold and all(key in answers and answers[key].answer for key in keys)
        rollouts = [metrics for key in keys if key in scores and (metrics := scores[key].metrics) is not None]
        if len(rollouts) == len(keys):
            by_subtask[item.question.subtask].append(rollouts)
            graded += [(item, answers[key], metrics) for key, metrics in zip(keys, rollouts, strict=True)]
    whole = _part([question for group in by_subtask.values() for question in group], task, way.metric)
    usage, spent = total(answer.usage for answer in answered), run.ledger.new
    if (price := run.manifest.config.get("price")) and not system.web_search:  # it may be newer than the answers
        rates = model_settings("model", price).price
        usage = total(at_price(answer.usage, rates) for answer in answered)
    summary = Summary(
        run=run.name,
        task=task.name,
        baseline=system.baseline,
        model=system.model_name,
        judge=way.judge["name"] if way.judge else None,
        metric=way.metric,
        score=whole.score,
        metrics=whole.metrics,
        subtasks={name: _part(by_subtask[name], task, way.metric) for name in sorted(filter(None, by_subtask))},
        total=len(items),
        scored=whole.scored,
        unscored=unscored,
        excluded=len(items) - len(usable),
        failed=len(usable) - whole.scored - unscored,
        cost=usage.cost,
        judge_cost=total(scored.usage for scored in scores.values()).cost,
        new_cost=total((spent["model"], spent["search"])).cost,
        new_judge_cost=spent["judge"].cost,
        rollouts=system.rollouts,
        diagnosis=_diagnosis(graded, task, way.metric),
        stops=Counter(sorted(a.answer.stopped for a in answered if a.answer and a.answer.stopped)),
        dropped=tuple(sorted({name for answer in answered for name in answer.dropped})),
        judge_dropped=tuple(sorted({name for scored in scores.values() for name in scored.dropped})),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        truncated=len({answer.id for answer in answered if answer.truncated}),
        shortened=len({answer.id for answer in answered if answer.shortened}),
        stand_in=is_stand_in(way.metric),
        gold_context=system.gold_context,
        partial=len(items) < run.manifest.available,
        # A blind pass over a run must not replace the scores that it has against the gold.
        scorer=way.name if any(item.gold for item in usable) else "blind",
        takes_judge=bool(task.judged_metric),
        judge_settings=way.judge,
        task_version=task.version,
        gold=fingerprint({item.question.id: (text_key(item), item.gold and item.gold.model_dump()) for item in items}),
        finished=now(),
    )
    if summary.scorer == way.name:  # so that the last lines of the log add up to the summary
        log = run.score_log(way.name)
        for key, stale in run.scores(way.name).items():
            if key not in scores and stale.metrics is not None:
                log.append(stale.model_dump() | {"metrics": None, "error": "The gold has changed."})
    run.save_summary(summary.scorer, summary)
    return summary


def _part(questions: list[Rollouts], task: Task, metric: str) -> Part:
    each = [task.aggregate(rollout) for rollout in zip(*questions, strict=True)]
    metrics = mean_metrics(each)
    if len(each) > 1 and all(metric in rollout for rollout in each):
        prefix = "offline_" * is_stand_in(metric)
        metrics[f"{prefix}spread"] = stdev(rollout[metric] for rollout in each)
        if all(metric in rollout for question in questions for rollout in question):
            name = "pass" if task.answer_kind == "short" else f"{prefix}best"
            values = [[rollout[metric] for rollout in question] for question in questions]
            for k in sorted({1, 2, 3, 5, 10, len(each)} & set(range(len(each) + 1))):
                metrics[f"{name}@{k}"] = fmean(best_of(k, scores) for scores in values)
    return Part(scored=len(questions), score=metrics.get(metric), metrics=metrics)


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
