"""A run's summary: its scores, its cost, and what went wrong."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Any

from paperscope.data.items import Item
from paperscope.data.task import Task
from paperscope.models.reply import Usage, total
from paperscope.models.transcript import MAIN_ROLE
from paperscope.runs.scores.added_totals import added_means, scorer_summaries
from paperscope.runs.scores.aggregates import Graded, aggregates, bounds_of, graded_questions, report_absent_metric
from paperscope.runs.scores.scorer import ScoringMethod
from paperscope.runs.store.answered import Answered, FromCache
from paperscope.runs.store.attempts import is_stand_in
from paperscope.runs.store.costs import has_unseen_costs, usage_by_role, usages_of
from paperscope.runs.store.keys import text_key
from paperscope.runs.store.manifest import Manifest
from paperscope.runs.store.records import AttemptKey, now
from paperscope.runs.store.run import Run
from paperscope.runs.store.scored import Override, Scored, ScorerSummary
from paperscope.runs.store.summary import BLIND, Aggregate, RoleTotals, Summary
from paperscope.scoring.extract import extract_answer
from paperscope.storage import fingerprint

Scores = Mapping[AttemptKey, Scored]


@dataclass(frozen=True)
class Tally:
    """What a summary is added up from."""

    run: Run
    task: Task
    items: Sequence[Item]
    method: ScoringMethod
    scores: Scores
    """Those that hold for the run's answers and these items' gold."""
    scorers: Mapping[str, ScorerSummary] = field(default_factory=dict)

    @cached_property
    def answers(self) -> Mapping[AttemptKey, Answered]:
        return self.run.answers()

    @cached_property
    def usable(self) -> list[Item]:
        return sorted((item for item in self.items if not item.problem), key=lambda item: item.question.id)

    @property
    def rollouts(self) -> int:
        return self.run.manifest.system.rollouts

    def keys_of(self, item: Item) -> list[AttemptKey]:
        return [(item.question.id, rollout) for rollout in range(self.rollouts)]

    @cached_property
    def is_biased_remainder(self) -> bool:
        """A verdict is missing, in a task that settles some answers without the judge, as it does exact matches."""
        with_gold = {item.question.id for item in self.usable if item.gold}
        done = {key: scored for key, scored in self.scores.items() if scored.metrics is not None}
        to_judge = (key for key, answered in self.answers.items() if answered.answer and answered.id in with_gold)
        skips_judge = self.task.answer_kind == "short" or any(not scored.usage.calls for scored in done.values())
        return bool(self.method.judge) and skips_judge and any(key not in done for key in to_judge)


def summarise(tally: Tally, unjudged: Scores) -> Summary:
    """Add up and save. `unjudged` is what needs no judge, for where the verdicts so far are a biased remainder."""
    run, task, method, system = tally.run, tally.task, tally.method, tally.run.manifest.system
    summary = Summary(
        run=run.name,
        label=run.labelled.label,
        system=system.key,
        options=run.manifest.options,
        task=task.name,
        baseline=system.baseline,
        model=system.model_name,
        retriever=system.retriever_name,
        judge=method.judge["name"] if method.judge else None,
        metric=method.metric,
        total=len(tally.items),
        excluded=len(tally.items) - len(tally.usable),
        rollouts=system.rollouts,
        stand_in=is_stand_in(method.metric),
        gold_context=system.gold_context and task.answer_kind != "papers",
        partial=len(tally.items) < run.manifest.available,
        # A blind pass over a run must not replace the scores that it has against the gold.
        scorer=method.name if any(item.gold for item in tally.usable) else BLIND,
        takes_judge=bool(task.judged_metric),
        judge_settings=method.judge,
        task_version=task.version,
        task_code=_task_code(tally.scores),
        gold=gold_of(tally.items),
        finished=now(),
        **score_fields(tally, run.overrides(), unjudged),
        **_answer_fields(tally),
    )
    if summary.has_gold:
        _void_outdated_scores(tally)
    run.save_summary(summary)
    return summary


def _void_outdated_scores(tally: Tally) -> None:
    """So that the last lines of the log add up to the summary."""
    for key, outdated in list(tally.run.scores(tally.method.name).items()):
        if key not in tally.scores and outdated.metrics is not None:
            voided = outdated.model_copy(update={"metrics": None, "error": "The gold or the task's code has changed."})
            tally.run.add_score(tally.method.name, voided)


def _task_code(scores: Scores) -> str | None:
    versions = {scored.task_code for scored in scores.values() if scored.task_code}
    files = {read.sha256 or "" for scored in scores.values() for read in scored.task_files}
    return fingerprint(sorted(versions), sorted(files)) if versions else None


def _answer_fields(tally: Tally) -> dict[str, Any]:
    """The fields of a summary that say what the answers and verdicts took, and how they ended."""
    manifest, spent, scores = tally.run.manifest, tally.run.ledger.new, tally.scores.values()
    answers = [tally.answers[key] for item in tally.usable for key in tally.keys_of(item) if key in tally.answers]
    new_cost = total(usage for role, usage in spent.items() if role != "judge").cost
    shares = [answered.share_kept for answered in answers if answered.share_kept is not None]
    finish_reasons = sum((Counter(answered.finish_reasons) for answered in answers), Counter[str]())
    usage = total(usages_of(manifest, answers).values())
    return usage.model_dump(exclude={"calls", "cache_write_tokens", "batched"}) | {
        "judge_cost": total([*(scored.usage for scored in scores), *_usages_of_scorers(tally)]).cost,
        "new_cost": None if has_unseen_costs(manifest, answers) else new_cost,
        "new_judge_cost": spent["judge"].cost,
        "self_reported": any(answered.self_reported for answered in answers),
        "roles": _role_totals(manifest, answers),
        "finish_reasons": dict(sorted(finish_reasons.items())),
        "served": _union(answered.served for answered in answers),
        "dropped": _union(answered.dropped for answered in answers),
        "judge_dropped": _union(scored.dropped for scored in scores),
        "from_cache": FromCache.total(answered.from_cache for answered in answers),
        "judge_from_cache": FromCache.total(scored.from_cache for scored in scores),
        "stops": Counter(sorted(filter(None, (answered.answer.stopped for answered in answers if answered.answer)))),
        "refused": _count_questions(answers, "refusal"),
        "truncated": _count_questions(answers, "truncated"),
        "shortened": _count_questions(answers, "shortened"),
        "share_kept": fmean(shares) if shares else None,
    }


def _usages_of_scorers(tally: Tally) -> list[Usage]:
    results = (pair for scored in tally.scores.values() for pair in scored.added.items())
    return [added.usage for name, added in results if name in tally.scorers]


def _role_totals(manifest: Manifest, answers: Iterable[Answered]) -> dict[str, RoleTotals]:
    usages = [usage_by_role(manifest, answered) for answered in answers if answered.roles]
    totals = {}
    for role in sorted({role for by_role in usages for role in by_role} - {MAIN_ROLE}):
        model = manifest.system.roles.get(role, {}).get("name", manifest.system.model_name)
        usage = total(by_role[role] for by_role in usages if role in by_role)
        totals[role] = RoleTotals(model=model, **usage.model_dump(include=set(RoleTotals.model_fields)))
    return totals


def _union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({name for group in groups for name in group}))


def _count_questions(answers: Iterable[Answered], fact: str) -> int:
    return len({answered.id for answered in answers if getattr(answered, fact)})


def score_fields(tally: Tally, overrides: Mapping[AttemptKey, Override], unjudged: Scores) -> dict[str, Any]:
    """The fields of a summary that follow from the verdicts, with the overrides in the place of theirs."""
    task, metric = tally.task, tally.method.metric
    scores, applied = _with_overrides(tally.scores, overrides, metric)
    graded = graded_questions(tally.usable, scores, tally.rollouts)
    whole, subtasks = aggregates(graded, task, metric)
    if whole.scored and whole.score is None:
        report_absent_metric(task, metric, list(whole.metrics))
    counts = _counts_of_the_ungraded(tally, graded)
    bounds = bounds_of(graded, whole, counts["failed"] + counts["pending"], metric)
    if tally.is_biased_remainder:
        graded = graded_questions(tally.usable, unjudged, tally.rollouts)
        offline, offline_subtasks = aggregates(graded, task, metric)
        whole = offline.model_copy(update={"scored": whole.scored})
        verdicts = {name: part.scored for name, part in subtasks.items()}
        subtasks = {n: part.model_copy(update={"scored": verdicts.get(n, 0)}) for n, part in offline_subtasks.items()}
    counted = [] if tally.is_biased_remainder else [scores[key] for item, _ in graded for key in tally.keys_of(item)]
    scorers = scorer_summaries(tally.scorers, counted, metric, tally.run.folder)
    subtasks = {
        name: _with_added_means(part, scorers, [scored for scored in counted if scored.subtask == name])
        for name, part in subtasks.items()
    }
    return {
        **_with_added_means(whole, scorers, counted).model_dump(),
        "scorers": scorers,
        **counts,
        "subtasks": subtasks,
        "bounds": bounds,
        "near_misses": 0 if tally.method.judge else _near_misses(graded, tally),
        "diagnosis": _diagnosis(graded, tally),
        "overridden": len(applied),
        "overrides": applied,
    }


def _with_added_means(part: Aggregate, scorers: Mapping[str, ScorerSummary], scores: Sequence[Scored]) -> Aggregate:
    return part.model_copy(update={"metrics": part.metrics | added_means(scorers, scores)}) if scorers else part


def _counts_of_the_ungraded(tally: Tally, graded: Graded) -> dict[str, int]:
    done = {item.question.id for item, _ in graded}
    kinds = Counter(_why_ungraded(item, tally) for item in tally.usable if item.question.id not in done)
    counts = {name: kinds[name] for name in ("needs_judge", "failed", "pending")}
    return counts | {"unscored": kinds["blind"] + kinds["needs_judge"]}


def _why_ungraded(item: Item, tally: Tally) -> str:
    answers = [tally.answers[key] for key in tally.keys_of(item) if key in tally.answers]
    scores = [tally.scores[key] for key in tally.keys_of(item) if key in tally.scores]
    if any(scored.metrics is None and not scored.error for scored in scores):
        return "needs_judge"
    if any(answered.error for answered in answers) or any(scored.error for scored in scores):
        return "failed"
    return "blind" if not item.gold and len(answers) == tally.rollouts else "pending"


def _with_overrides(
    scores: Scores, overrides: Mapping[AttemptKey, Override], metric: str
) -> tuple[dict[AttemptKey, Scored], tuple[tuple[str, int, float], ...]]:
    """An override lapses when the gold that it was made against is changed."""
    corrected, applied = dict(scores), []
    for key, override in sorted(overrides.items()):
        scored = scores.get(key)
        if scored and metric in (scored.metrics or {}) and override.score is not None and override.gold == scored.gold:
            corrected[key] = scored.model_copy(update={"metrics": (scored.metrics or {}) | {metric: override.score}})
            applied.append((*key, override.score))
    return corrected, tuple(applied)


def gold_of(items: Sequence[Item]) -> str:
    return fingerprint({item.question.id: (text_key(item), item.gold and item.gold.model_dump()) for item in items})


def _near_misses(graded: Graded, tally: Tally) -> int:
    task = tally.task
    return sum(
        task.near_miss(extract_answer(answer.text, task.answer_kind), item.gold)
        for item, rollouts in graded
        for rollout, metrics in enumerate(rollouts)
        if task.near_miss and item.gold and metrics.get(tally.method.metric) == 0
        if (answer := tally.answers[item.question.id, rollout].answer)
    )


def _diagnosis(graded: Graded, tally: Tally) -> dict[str, float]:
    """Whether a baseline that retrieves fails at finding the papers or at using them, and whether it cites honestly."""
    found, honest, cited = list[tuple[float, float | None]](), 0, 0
    for item, rollouts in graded:
        for key, metrics in zip(tally.keys_of(item), rollouts, strict=True):
            answered = tally.answers[key]
            if answered.read_out_of_sight:
                continue
            honest, cited = honest + answered.citations[0], cited + answered.citations[1]
            if (share := source_recall(item, answered)) is not None:
                found.append((share / 100, metrics.get(tally.method.metric)))
    diagnosis = _recall_and_its_effect(found, tally.task) if found else {}
    return diagnosis | ({"citations_seen": 100 * honest / cited} if cited else {})


def source_recall(item: Item, answered: Answered) -> float | None:
    if answered.seen is None or answered.read_out_of_sight or not (item.cited and item.handed_is_gold):
        return None
    return 100 * fmean(paper.id in answered.seen for paper in item.cited)


def _recall_and_its_effect(found: list[tuple[float, float | None]], task: Task) -> dict[str, float]:
    """`found` has, for each answer, the share of the cited papers that it saw, and its score."""
    diagnosis = {"source_recall": 100 * fmean(share for share, _ in found)}
    outcomes = [(share, score < 100) for share, score in found if score is not None]
    if outcomes and task.answer_kind not in ("long", "passages"):
        diagnosis["wrong_never_found"] = 100 * fmean(wrong and share < 1 for share, wrong in outcomes)
        diagnosis["wrong_though_found"] = 100 * fmean(wrong and share == 1 for share, wrong in outcomes)
    return diagnosis
