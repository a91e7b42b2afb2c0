"""Scoring one answer against its gold. Nothing here needs a run's folder."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from paperscope.data.catalog import Catalog
from paperscope.data.items import Item
from paperscope.data.task import Task, plugin_of
from paperscope.errors import FatalServiceError, PaperScopeError
from paperscope.models.client import Client
from paperscope.models.spending.ledger import Ledger
from paperscope.models.transcript import Transcript
from paperscope.plugins import called
from paperscope.plugins.inputs import Input
from paperscope.plugins.watching import Activity, recording
from paperscope.records import Answer, Hit
from paperscope.runs.answers.answerer import described
from paperscope.runs.reuse.dependencies import record_of
from paperscope.runs.store.answered import FromCache
from paperscope.runs.store.scored import Scored
from paperscope.scoring.extract import final_answer
from paperscope.scoring.grader import Grader
from paperscope.storage import fingerprint, slug
from paperscope.terminal import warn
from paperscope.text import shortened
from paperscope.tools.citations import without_citations

_MANY_UNKNOWN = 0.25
"""The share of listed entries that name no paper from which a run gets a warning."""
Hits = Callable[[], list[Hit] | None]
"""Gives what an answer's searches returned. They are large, so they are read only if the task asks for them."""


class ScoringMethod(NamedTuple):
    """A task's version, offline or with one judge."""

    name: str
    metric: str
    judge: dict[str, Any] | None


class Scorer:
    def __init__(self, task: Task, catalog: Catalog, judge: Client | None) -> None:
        self.task, self.plugin, self._catalog = task, plugin_of(task), catalog
        self.judge = judge if task.judged_metric else None
        self.task_code = None if self.plugin.is_built_in else self.plugin.version
        self.files_read: set[Input] = set()
        """By a user's scoring code."""
        self._ids_with_spaces = {id for id in catalog.by_id if " " in id or "," in id}
        settings = self.judge.backend.identity if self.judge else None
        label = slug(self.judge.settings.name.rpartition("/")[2]) if self.judge else "offline"
        papers = [(paper.id, paper.title) for paper in catalog.by_id.values()]
        metric = task.judged_metric if self.judge and task.judged_metric else task.metric
        self.method = ScoringMethod(f"{label}_{fingerprint(task.version, settings, papers)[:8]}", metric, settings)

    def new_transcript(self, ledger: Ledger) -> Transcript | None:
        """For one answer's calls to the judge, if there is one."""
        return Transcript(self.judge, ledger) if self.judge else None

    async def grade(
        self, item: Item, rollout: int, answer: Answer, judge: Transcript | None, hits: Hits = lambda: None
    ) -> Scored:
        """A fault of the task's or the judge's is the score's `error`, since a broken judge is not a wrong answer."""
        assert item.gold
        text, rule = self._extracted(answer)
        grader, activity, metrics, error = Grader(self._catalog, judge, hits), Activity(), None, None
        try:
            with recording(activity), self.plugin.running():
                final = answer.model_copy(update={"text": text})
                metrics = finite(await called(self.task.score, item.question, final, item.gold, grader))
            if judge:
                judge.raise_fault()
        except FatalServiceError:
            raise
        except Exception as failure:
            metrics, error = None, described(failure)
        if activity.edit:
            raise activity.edit
        needs_judge = not metrics and self.task.judged_metric and not judge
        return Scored(
            id=item.question.id,
            rollout=rollout,
            answer_and_gold_hash=answer_and_gold_hash(item, answer),
            subtask=item.question.subtask,
            paper_set=fingerprint(sorted(paper.id for paper in item.papers) or item.question.id),
            metrics=None if needs_judge else metrics,
            error=error,
            extracted=text,
            rule=rule,
            gold=item.gold.answer,
            notes=grader.notes,
            **(_facts_of_the_judge(judge) if judge else {}),
            **(self._facts_of_the_code(activity) if self.task_code else {}),
        )

    def _extracted(self, answer: Answer) -> tuple[str, str]:
        text, rule = final_answer(answer.text, self.task.answer_kind)
        if self.task.answer_kind == "short" and self._ids_with_spaces:
            text = without_citations(text, self._ids_with_spaces)
        return text, rule

    def _facts_of_the_code(self, activity: Activity) -> dict[str, Any]:
        watcher = self.plugin.watcher
        reads = activity.reads_of(watcher) | watcher.read_once()
        self.files_read |= reads
        inputs = tuple(line for line in record_of(self.plugin, reads) if line.sha256)
        return {"task_code": self.task_code, "task_files": inputs, "used_other_service": watcher.connected}

    def warn_of_unknown_papers(self, answers: Iterable[Answer]) -> None:
        """Lists in a form that is not understood would otherwise just score 0."""
        if self.task.answer_kind != "papers" or not self._catalog.by_id:
            return
        grader = Grader(self._catalog, None)
        lists = (answer.model_copy(update={"text": self._extracted(answer)[0]}) for answer in answers)
        entries = [entry for answer in lists for entry in grader.papers(answer)]
        unknown = [entry for entry in entries if isinstance(entry, str)]
        if unknown and len(unknown) >= _MANY_UNKNOWN * len(entries):
            warn(
                f"{len(unknown)} of the {len(entries)} listed entries name no paper of the corpus "
                f"(first: {shortened(unknown[0], 80)!r}). A paper counts by its id or its title. Check --corpus too."
            )


def _facts_of_the_judge(judge: Transcript) -> dict[str, Any]:
    return {
        "usage": judge.usage,
        "from_cache": FromCache.of(judge.replies),
        "dropped": judge.dropped,
        "judge_replies": [reply.message.get("content") for reply in judge.replies],
        "judge_request": fingerprint(judge.messages[:2]) if judge.messages else None,
    }


def answer_and_gold_hash(item: Item, answer: Answer) -> str:
    return fingerprint(answer.text, answer.papers, item.gold and item.gold.model_dump(), item.question.subtask)


def finite(metrics: Mapping[str, float]) -> dict[str, float]:
    if not isinstance(metrics, Mapping) or not all(map(math.isfinite, metrics.values())):
        raise PaperScopeError(f"A task's scores must be a dict of finite numbers, not {str(metrics)[:200]}.")
    return dict(metrics)
