"""Correcting a verdict by hand. The scores files keep the original, and the summaries are added up again."""

from collections.abc import Mapping
from math import isclose
from statistics import fmean
from typing import Any

from paperscope.data.dataset import Dataset
from paperscope.data.task import mean_metrics
from paperscope.errors import PaperScopeError
from paperscope.runs.scores.datasets import items_of, task_of
from paperscope.runs.scores.scorer import ScoringMethod
from paperscope.runs.scores.scoresheet import still_valid
from paperscope.runs.scores.summary import Tally, gold_of, score_fields
from paperscope.runs.store.records import AttemptKey, now
from paperscope.runs.store.run import Run
from paperscope.runs.store.scored import Override
from paperscope.runs.store.summary import Summary


def override(run: Run, dataset: Dataset, key: AttemptKey, score: float | None, reason: str) -> list[Summary]:
    """No score undoes the override. Returns the summaries that have changed."""
    with run.locked():
        held = run.overrides().get(key)
        if score is None and (not held or held.score is None):
            raise PaperScopeError(f"{key[0]} has no override in {run.name}, so there is nothing to undo.")
        tallies = [(summary, tally) for summary, tally in _tallies(run, dataset) if key in _values(tally)]
        made: dict[str, Any] = {
            "id": key[0],
            "rollout": key[1],
            "score": score,
            "reason": reason,
            "made": now(),
            "inherited_from": None,
        }
        if tallies:
            scored, answer = tallies[0][1].scores[key], run.answers()[key].answer
            record = Override(**made, answer=scored.extracted, papers=answer.papers if answer else (), gold=scored.gold)
        elif held and score is None:
            record = held.model_copy(update=made)
        else:
            raise PaperScopeError(
                f"{key[0]} has no verdict to correct: it failed, or has no gold. Repeat the run's command first."
            )
        changed = [_corrected(summary, tally, {**run.overrides(), key: record}) for summary, tally in tallies]
        run.add_override(record)
        for summary in changed:
            run.save_summary(summary)
    return changed


def _tallies(run: Run, dataset: Dataset) -> list[tuple[Summary, Tally]]:
    """For each method that has scored the run against today's gold."""
    task, items, tallies = task_of(run), items_of(run, dataset), []
    for summary in run.summaries():
        if (summary.task_version, summary.gold) == (task.version, gold_of(items)):
            method = ScoringMethod(summary.scorer, summary.metric, summary.judge_settings)
            scores = still_valid(run.scores(summary.scorer), items, run.answers())
            tallies.append((summary, Tally(run, task, items, method, scores, summary.scorers)))
    if not tallies:
        raise PaperScopeError(
            f"{run.name} has no scores by today's gold and metric. Run `paperscope score {run.name}` first."
        )
    return tallies


def _values(tally: Tally) -> dict[AttemptKey, float]:
    metric = tally.method.metric
    return {
        key: scored.metrics[metric]
        for key, scored in tally.scores.items()
        if scored.metrics and metric in scored.metrics
    }


def _corrected(summary: Summary, tally: Tally, overrides: Mapping[AttemptKey, Override]) -> Summary:
    fields = score_fields(tally, overrides, {})
    if fields["scored"] != summary.scored:
        raise PaperScopeError(
            f"{summary.run} was interrupted. Repeat its command, and override the verdict after that."
        )
    values = _values(tally) | {(question, rollout): value for question, rollout, value in fields["overrides"]}
    is_mean = tally.task.aggregate is mean_metrics or isclose(
        fields["score"] or 0, fmean(values.values()), abs_tol=1e-6
    )
    if tally.is_biased_remainder:  # its other figures need no judge
        fields = {name: fields[name] for name in ("bounds", "overridden", "overrides")}
    elif not is_mean:
        raise PaperScopeError(
            f"The {tally.task.name} score is no mean of the questions' scores, so none can be overridden."
        )
    return Summary.model_validate(summary.model_dump() | fields)
