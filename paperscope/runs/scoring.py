"""Scoring a run's answers against the gold, and adding the scores up."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from paperscope.data.catalog import Catalog
from paperscope.data.items import Item
from paperscope.errors import FatalServiceError, PaperScopeError
from paperscope.models.client import Client
from paperscope.models.model import Model, Transcript
from paperscope.models.reply import Usage, total
from paperscope.plugins import Task
from paperscope.records import Answer
from paperscope.runs.answering import described
from paperscope.runs.folder import Run
from paperscope.runs.manifest import now, text_key
from paperscope.runs.records import Answered, Part, Scored, Summary
from paperscope.scoring.extract import final_answer
from paperscope.scoring.grader import Grader
from paperscope.scoring.totals import is_stand_in
from paperscope.storage import fingerprint, slug


class Scorer:
    """One way of scoring one run: a task's metric, a gold, and perhaps a judge."""

    def __init__(self, run: Run, task: Task, items: Sequence[Item], catalog: Catalog, judge: Client | None) -> None:
        self._run, self._task, self._items, self._catalog = run, task, items, catalog
        self._judge = judge if task.judged_metric else None
        self.metric = (self._judge and task.judged_metric) or task.metric
        self._judge_settings = self._judge.backend.identity if self._judge else None
        name = slug(self._judge.settings.name.rpartition("/")[2]) if self._judge else "offline"
        papers = [(paper.id, paper.title) for paper in catalog.by_id.values()]
        self._name = f"{name}_{fingerprint(task.version, self._judge_settings, papers)[:8]}"
        self._log = run.score_log(self._name)
        self._earlier = run.scores(self._name)
        self.scores: dict[str, Scored] = {}

    async def score(self, item: Item, answer: Answer) -> None:
        if not item.gold:
            return
        basis = fingerprint(answer.model_dump(), item.gold.model_dump())
        earlier = self._earlier.get(item.question.id)
        if earlier and earlier.basis == basis and not earlier.error:
            self.scores[item.question.id] = earlier
            return
        transcript = Transcript()
        grader = Grader(self._catalog, Model(self._judge, transcript) if self._judge else None)
        text, rule = final_answer(answer.text, self._task.answer_kind)
        metrics, error = None, None
        try:
            found = await self._task.score(item.question, Answer(text=text, papers=answer.papers), item.gold, grader)
            metrics = _finite(found)
        except FatalServiceError:
            raise
        except Exception as failure:  # a broken judge is not a wrong answer
            error = described(failure)
        scored = Scored(id=item.question.id, basis=basis, metrics=metrics, error=error, usage=transcript.usage)
        details = {
            "subtask": item.question.subtask,
            "extracted": text,
            "rule": rule,
            "gold": item.gold.answer,
            "notes": grader.notes,
            "judge_replies": [transcript.messages[call["reply"]].get("content") for call in transcript.calls],
        }
        self._log.append(scored.model_dump() | details)
        self.scores[scored.id] = scored

    def summarise(self, answers: Mapping[str, Answered], client: Client | None) -> Summary:
        """Add up and save. `client` brings a price that may have been given after some answers were made."""
        usable = [item for item in self._items if not item.problem]
        answered = [answers[item.question.id] for item in usable if item.question.id in answers]
        finished = {answer.id for answer in answered if answer.answer}
        by_subtask: dict[str | None, list[dict[str, float]]] = defaultdict(list)
        for item in sorted(usable, key=lambda item: item.question.id):
            if (scored := self.scores.get(item.question.id)) and scored.metrics is not None:
                by_subtask[item.question.subtask].append(scored.metrics)
        whole = self._part([metrics for group in by_subtask.values() for metrics in group])
        unscored = sum(not item.gold and item.question.id in finished for item in usable)
        usage = _spent([answer.usage for answer in answered], client)
        manifest = self._run.manifest
        golds = {item.question.id: (text_key(item), item.gold and item.gold.model_dump()) for item in self._items}
        summary = Summary(
            run=self._run.name,
            task=self._task.name,
            baseline=manifest.system.baseline,
            model=manifest.system.model_name,
            judge=self._judge.settings.name if self._judge else None,
            metric=self.metric,
            score=whole.score,
            metrics=whole.metrics,
            subtasks={name: self._part(by_subtask[name]) for name in sorted(filter(None, by_subtask))},
            total=len(self._items),
            scored=whole.scored,
            unscored=unscored,
            excluded=len(self._items) - len(usable),
            failed=len(usable) - whole.scored - unscored,
            cost=usage.cost,
            judge_cost=_spent([scored.usage for scored in self.scores.values()], self._judge).cost,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            truncated=sum(answer.truncated for answer in answered),
            shortened=sum(answer.shortened for answer in answered),
            stand_in=is_stand_in(self.metric),
            gold_context=manifest.system.gold_context,
            partial=len(self._items) < manifest.available,
            takes_judge=bool(self._task.judged_metric),
            judge_settings=self._judge_settings,
            task_version=self._task.version,
            gold=fingerprint(golds),
            finished=now(),
        )
        # A blind pass over a run must not replace the scores that it has against the gold.
        self._run.save_summary(self._name if any(item.gold for item in usable) else "blind", summary)
        return summary

    def _part(self, scores: list[dict[str, float]]) -> Part:
        metrics = dict(self._task.aggregate(scores)) if scores else {}
        return Part(scored=len(scores), score=metrics.get(self.metric), metrics=metrics)


def _finite(metrics: Mapping[str, float]) -> dict[str, float]:
    if not all(map(math.isfinite, metrics.values())):
        raise PaperScopeError(f"The task's score is not a finite number: {metrics}.")
    return dict(metrics)


def _spent(usages: list[Usage], client: Client | None) -> Usage:
    return total(map(client.priced, usages) if client else usages)
