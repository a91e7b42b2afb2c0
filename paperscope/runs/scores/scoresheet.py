"""A run's scores by one method: which stored ones still hold, and storing new ones."""

import json
from collections.abc import Mapping, Sequence
from functools import partial

from paperscope.data.items import Item
from paperscope.errors import ServiceError
from paperscope.models.spending.ledger import Ledger
from paperscope.models.transcript import Transcript
from paperscope.records import Answer
from paperscope.runs.reuse.dependencies import first_changed, plugin_files, source_files
from paperscope.runs.scores.added import AddedScorers
from paperscope.runs.scores.inherited import HandMadeOverrides
from paperscope.runs.scores.scorer import Scorer, answer_and_gold_hash
from paperscope.runs.scores.summary import Tally, source_recall, summarise
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.records import AttemptKey
from paperscope.runs.store.run import Run
from paperscope.runs.store.scored import Scored, ScorerSummary
from paperscope.runs.store.summary import Summary


class Scoresheet:
    def __init__(self, run: Run, scorer: Scorer, items: Sequence[Item], added: AddedScorers | None = None) -> None:
        self.run, self.scorer, self.items, self._added = run, scorer, items, added

    async def score(self, item: Item, rollout: int, answer: Answer) -> Scored | None:
        """None for a blind row."""
        if not item.gold:
            return None
        stored = self._stored(item, rollout, answer)
        scored = await self.without_paying(item, rollout, answer)
        scored = scored or await self._grade(item, rollout, answer, self.scorer.new_transcript(self.run.ledger))
        facts = {"fields": dict(item.fields), "source_recall": source_recall(item, self.run.answers()[scored.key])}
        scored = scored.model_copy(update=facts | {"added": stored.added if stored else {}})
        self._keep(scored, stored)  # a verdict that was paid for must not wait for the scorers
        if not (self._added and self._added.plugins) or scored.metrics is None:
            return scored
        added = await self._added.results_for(item, scored, self._with_override(scored))
        self._keep(complete := scored.model_copy(update={"added": added}), scored)
        for plugin in self._added.plugins:
            if error := added[plugin.name].error:
                raise ServiceError(f"The scorer {plugin.name} failed: {error}")
        return complete

    def _keep(self, scored: Scored, stored: Scored | None) -> None:
        if scored != stored and not (stored and _as_stored(scored) == _as_stored(stored)):
            self.run.add_score(self.scorer.method.name, scored)

    def _with_override(self, scored: Scored) -> float | None:
        score, override = (scored.metrics or {}).get(self.scorer.method.metric), self.run.overrides().get(scored.key)
        return override.score if override and override.score is not None and override.gold == scored.gold else score

    def _scorers(self) -> dict[str, ScorerSummary]:
        """Those that earlier commands added, unless they are edited or gave nothing, and then this command's."""
        named = self._added.identities() if self._added else {}
        earlier = self.run.scorers(self.scorer.method.name, besides=named)
        return {name: scorer for name, scorer in earlier.items() if scorer.names} | named

    async def without_paying(self, item: Item, rollout: int, answer: Answer) -> Scored | None:
        """The score of an answer that has been scored before, if it can be had with no new verdict.

        A built-in task's stands until its version is raised. A user's task is run again, with the cached verdicts.
        """
        stored = self._stored(item, rollout, answer)
        if not stored or not self.scorer.task_code:
            return stored
        is_unedited = self._is_by_todays_code(stored)
        if stored.used_other_service:
            return stored if is_unedited else None
        judge = self.scorer.new_transcript(Ledger(may_spend=False))
        scored = await self._grade(item, rollout, answer, judge)
        if not (judge and judge.unanswered_calls):
            return scored
        if not is_unedited:
            return None
        # Its verdict is not in the cache. It stands if the request is the same, or is random and so never the same.
        again = await self._grade(item, rollout, answer, self.scorer.new_transcript(Ledger(may_spend=False)))
        return (
            stored
            if scored.judge_request == stored.judge_request or scored.judge_request != again.judge_request
            else None
        )

    async def sum_up(self, overrides: HandMadeOverrides) -> Summary:
        """Add up what has been scored so far, and save the summary."""
        run, scorer, answers = self.run, self.scorer, self.run.answers()
        scores = still_valid(run.scores(scorer.method.name), self.items, answers)
        scores = {key: scored for key, scored in scores.items() if self._is_by_todays_code(scored)}
        if judge := scorer.judge:
            scores = {
                key: scored.model_copy(update={"usage": judge.priced(scored.usage)}) for key, scored in scores.items()
            }
        overrides.hand_down_to(run, scores)
        tally = Tally(run, scorer.task, self.items, scorer.method, scores, self._scorers())
        with scorer.plugin.running():
            summary = summarise(tally, await self._without_judge() if tally.is_biased_remainder else {})
        if scorer.task_code:
            files = [*source_files(scorer.plugin), *plugin_files(scorer.plugin, scorer.files_read)]
            run.copies.keep(files, scorer.plugin.folder, "task")
        if self._added:
            self._added.keep_copies()
        return summary

    def _stored(self, item: Item, rollout: int, answer: Answer) -> Scored | None:
        scored = self.run.scores(self.scorer.method.name).get((item.question.id, rollout))
        is_valid = scored and not scored.error and scored.answer_and_gold_hash == answer_and_gold_hash(item, answer)
        return scored if is_valid else None

    def _is_by_todays_code(self, scored: Scored) -> bool:
        return scored.task_code == self.scorer.task_code and not first_changed(scored.task_files, self.scorer.plugin)

    async def _grade(self, item: Item, rollout: int, answer: Answer, judge: Transcript | None) -> Scored:
        return await self.scorer.grade(
            item, rollout, answer, judge, partial(self.run.hits, (item.question.id, rollout))
        )

    async def _without_judge(self) -> dict[AttemptKey, Scored]:
        """What needs no judge, for every answer. Nothing is stored."""
        items = {item.question.id: item for item in self.items if item.gold and not item.problem}
        return {
            key: await self._grade(items[answered.id], answered.rollout, answered.answer, None)
            for key, answered in list(self.run.answers().items())
            if answered.answer and answered.id in items
        }


def still_valid(
    scores: Mapping[AttemptKey, Scored], items: Sequence[Item], answers: Mapping[AttemptKey, Answered]
) -> dict[AttemptKey, Scored]:
    """The scores that were given to these very answers, against this very gold."""
    usable = {item.question.id: item for item in items if not item.problem}
    valid = {}
    for key, scored in scores.items():
        answer = answers[key].answer if key in answers and scored.id in usable else None
        if answer and scored.answer_and_gold_hash == answer_and_gold_hash(usable[scored.id], answer):
            valid[key] = scored
    return valid


def _as_stored(scored: Scored) -> str:
    """Its price may differ from the stored one's, and a tuple in its notes from the list that was read back."""
    return json.dumps(scored.model_dump(exclude={"usage"}))
