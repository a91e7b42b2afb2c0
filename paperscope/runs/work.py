"""Driving one locked run to its end: answering what is unanswered, and scoring what is unscored."""

from contextlib import suppress

from paperscope.data.items import Item
from paperscope.errors import FatalServiceError, ServiceError
from paperscope.runs.papers.coverage import coverage_of, require_coverage
from paperscope.runs.reuse.choice import Choice
from paperscope.runs.reuse.dependencies import DependencyRecorder
from paperscope.runs.runner import Lane, Runner
from paperscope.runs.scores.inherited import HandMadeOverrides
from paperscope.runs.scores.scoresheet import Scoresheet
from paperscope.runs.store.records import AttemptKey
from paperscope.runs.store.results import run_name
from paperscope.runs.store.summary import Summary
from paperscope.runs.store.systems import fingerprint_of_inputs
from paperscope.terminal import say


class Stopped(FatalServiceError):
    """A fatal fault ended runs early, with what they had by then."""

    def __init__(self, cause: str, *summaries: Summary) -> None:
        super().__init__(cause)
        self.summaries = summaries


class Answering:
    """Adds a prepared run's answers to its folder, with the files that they read and the papers that they lacked."""

    def __init__(self, choice: Choice) -> None:
        self._plan, self._answerer, self._run = choice.prepared.plan, choice.prepared.answerer, choice.run
        self._dependencies = DependencyRecorder(choice.run, choice.known)
        self._dependencies.add(choice.replayed)
        self._papers_missing: int | None = None
        self._check_papers()

    async def answer(self, item: Item, rollout: int, runner: Runner) -> None:
        self._run.require_lock()
        runner.require_budget()
        state = self._answerer.new_state(item.question, rollout, self._run.ledger)
        answered, trace = await self._answerer.answer(state)
        if answered.reported_cost:
            runner.add_reported(answered.reported_cost, self._run.ledger)
        if answered.used_other_service or answered.part_used_other_service or answered.program_connected:
            runner.warn_of_uncapped_calls()
        self._check_papers()
        self._dependencies.add(state.activity)
        self._run.add_answer(answered, trace)

    def settle_identity(self, *, and_name: bool) -> None:
        """Only now is it known which files the user's code reads."""
        manifest = self._run.manifest
        system = manifest.system.model_copy(update={"files_read": fingerprint_of_inputs(self._run.dependencies())})
        is_named_now = and_name and manifest.name_is_provisional
        settled = manifest.model_copy(
            update={"system": system} | ({"name_is_provisional": False} if is_named_now else {})
        )
        if settled != manifest:
            self._run.save_manifest(settled)
        if is_named_now:
            self._run.rename(run_name(settled))

    def _check_papers(self) -> None:
        """A paper may turn out to be unreadable only when a question reads it. It then counts as any missing one."""
        library, manifest = self._answerer.library, self._run.manifest
        if not library or not manifest.coverage or len(library.missing) == self._papers_missing:
            return
        require_coverage(library, [self._plan], manifest.coverage.missing)
        self._papers_missing = len(library.missing)
        missing = manifest.coverage.missing | coverage_of(self._plan, library).missing
        if missing != manifest.coverage.missing:
            coverage = manifest.coverage.model_copy(update={"missing": missing})
            self._run.save_manifest(manifest.model_copy(update={"coverage": coverage}))


class RunWork:
    def __init__(
        self, sheet: Scoresheet, runner: Runner, overrides: HandMadeOverrides, answering: Answering | None = None
    ) -> None:
        """Without `answering`, only the answers that the run holds are scored."""
        self._sheet, self._run, self._runner = sheet, sheet.run, runner
        self._overrides, self._answering = overrides, answering
        self._answered: set[AttemptKey] = set()
        self._score_sum, self._score_count, self._lacks_verdict = 0.0, 0, False

    async def carry_out(self, title: str, lane: Lane | None = None) -> Summary:
        """`title` heads the progress line. The run is unlocked at the end."""
        run, earlier = self._run, self._run.status
        with run.working():
            try:
                await self._runner.map(title, "answer", self._attempts(), self._step, run.ledger, lane)
            except FatalServiceError as error:
                raise Stopped(str(error), await self._sum_up()) from None
            except BaseException:
                with suppress(OSError, FatalServiceError):
                    self._settle_identity(and_name=False)
                raise
            self._sheet.scorer.warn_of_unknown_papers(filter(None, (one.answer for one in run.answers().values())))
            summary = await self._sum_up()
        if summary.pending and earlier:  # it was only scored, so why its answering stopped still holds
            run.set_status("interrupted" if earlier.state == "running" else earlier.state, earlier.reason)
        run.unlock()
        return summary

    def _attempts(self) -> list[tuple[Item, int]]:
        """Those that have their answer come first, so that a cap is spent on scoring them before it buys more."""
        answers, rollouts = self._run.answers(), range(self._run.manifest.system.rollouts)
        attempts = [(item, rollout) for item in self._sheet.items if not item.problem for rollout in rollouts]
        self._answered = {key for key, answered in answers.items() if answered.answer}
        if not self._answering:
            return [(item, rollout) for item, rollout in attempts if (item.question.id, rollout) in answers]
        if self._answered:
            say(f"{self._run.name}: {len(self._answered)} of {len(attempts)} answers are already there.")
        return sorted(attempts, key=lambda attempt: (attempt[0].question.id, attempt[1]) not in self._answered)

    async def _step(self, attempt: tuple[Item, int]) -> str | None:
        item, rollout = attempt
        if self._answering and (item.question.id, rollout) not in self._answered:
            await self._answering.answer(item, rollout, self._runner)
        answered = self._run.answers()[item.question.id, rollout]
        if not answered.answer:
            raise ServiceError(answered.error)
        scored = await self._sheet.score(item, rollout, answered.answer)
        if scored and scored.error:
            self._lacks_verdict = True
            raise ServiceError(scored.error)
        return self._running_score(scored.metrics if scored else None)

    def _running_score(self, metrics: dict[str, float] | None) -> str | None:
        if metrics and self._sheet.scorer.method.metric in metrics:
            self._score_sum += metrics[self._sheet.scorer.method.metric]
            self._score_count += 1
        return (
            f"score {self._score_sum / self._score_count:.1f}"
            if self._score_count and not self._lacks_verdict
            else None
        )

    async def _sum_up(self) -> Summary:
        self._settle_identity(and_name=True)
        return await self._sheet.sum_up(self._overrides)

    def _settle_identity(self, *, and_name: bool) -> None:
        if self._answering:
            self._answering.settle_identity(and_name=and_name)
