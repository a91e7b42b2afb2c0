"""A dry run: the baselines really run, against a model that only counts what it is sent."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

from paperscope.data.items import Item
from paperscope.errors import PaperScopeError
from paperscope.models.client import Client
from paperscope.models.reply import Call, Reply, Usage, tokens_in, total
from paperscope.models.spending.ledger import Ledger
from paperscope.models.transcript import DRY_RUN_STEPS
from paperscope.plugins.watching import Activity
from paperscope.records import Answer, Record
from paperscope.runs.config.experiment import Experiment
from paperscope.runs.evaluate import ready_runs
from paperscope.runs.reuse.choice import Choice
from paperscope.runs.runner import Runner
from paperscope.runs.scores.scorer import Scorer
from paperscope.runs.scores.scoresheet import Scoresheet
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.costs import usage_by_role
from paperscope.runs.store.records import AttemptKey
from paperscope.runs.store.results import reply_scope
from paperscope.runs.store.run import Run
from paperscope.storage import fingerprint
from paperscope.text import dollars

SAMPLE = 100
_FIGURES = {"calls", "input_tokens", "output_tokens", "cost"}
REPLY_TOKENS = 500
SHORT_REPLY_TOKENS = 100  # a tool call, a plan or a verdict
_REPLIES = f"A reply has {REPLY_TOKENS} tokens, or {SHORT_REPLY_TOKENS} for a tool call, a plan or a verdict."
_LOOP = f"A tool loop makes {DRY_RUN_STEPS} calls. Its prompt grows, so a loop twice as long costs over twice as much."
_NO_LOOP = "The model answers at once and calls no tool, so a loop of N calls costs over N times as much."
_PAYS_ELSEWHERE = "Your baseline pays for calls of its own, so it is not run. They alone would cost about {}."
_CALLS_ELSEWHERE = (
    "Your code calls a service or a program of its own, which may cost money, so it is not run any further. Run it "
    "with --limit 5, and scale what that costs."
)
_OWN_CODE = "Your baseline is sent filler replies. Calls that depend on a reply are not counted."
_PROGRAM_AS_BEFORE = "The program was not run. It spends as much on a question as it did on {} earlier answers."
_PROGRAM_UNTRIED = (
    "The program was not run, so what it spends is unknown. Run it with --limit 5 first, and this scales from that."
)


class Estimate(Record):
    """What is still to be spent on a run. Finished answers and cached replies are free."""

    run: str
    label: str | None
    sweep: dict[str, Any]
    task: str
    baseline: str
    retriever: str | None
    model: str | None
    judge: str | None
    total: int
    to_answer: int
    calls: int | None
    """None, like the tokens and the cost, where the baseline cannot be run for nothing."""
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    judge_calls: int
    judge_input_tokens: int
    judge_output_tokens: int
    judge_cost: float | None
    assumes: list[str]


class DryRunClient(Client):
    loop_assumption: str | None = None

    async def _buy(self, call: Call, keys: list[str], ledger: Ledger) -> Reply:
        if call.in_loop:
            self.loop_assumption = _LOOP if call.dry_run_reply else _NO_LOOP
        written = min(SHORT_REPLY_TOKENS if call.dry_run_reply else REPLY_TOKENS, self.backend.reply_room)
        read, rates = tokens_in(call, self.backend), self.rates
        usage = Usage(
            calls=1, input_tokens=read, output_tokens=written, cost=rates.of(read, written) if rates else None
        )
        ledger.settle(self.role, usage, None)
        return Reply(message=call.dry_run_reply or {"role": "assistant", "content": "word " * written}, usage=usage)

    async def check_connection(self, cache_key: str, ledger: Ledger) -> None:
        """A dry run reaches no service."""


async def estimate(experiment: Experiment) -> AsyncIterator[Estimate]:
    scope = reply_scope(experiment.shared.results, may_write=False)
    async with Runner(experiment.shared, DryRunClient, scope) as runner:
        choices, stored = await ready_runs(experiment, runner)
        embedding = total(ledger.new["encoder"] for ledger in runner.setup_ledgers.values())
        for choice in choices:
            estimated = await _Estimator(choice, runner, stored).estimate()
            choice.run.forget_answers()
            yield _with_embedding(estimated, embedding.cost) if embedding.calls and choice is choices[0] else estimated


def _with_embedding(estimate: Estimate, cost: float | None) -> Estimate:
    """The corpus is embedded once, for all the runs of a command."""
    said = f"Embedding the corpus costs {dollars(cost)}, which the cost includes."
    if cost is None:
        said = "The corpus must be embedded first, at an unknown price."
    whole = total((Usage(cost=estimate.cost), Usage(cost=cost))).cost
    return estimate.model_copy(update={"cost": whole, "assumes": [*estimate.assumes, said]})


class _Estimator:
    def __init__(self, choice: Choice, runner: Runner, stored: Sequence[Run]) -> None:
        self._choice, self._runner, self._stored = choice, runner, stored
        self._plan, self._answerer = choice.prepared.plan, choice.prepared.answerer
        self._scorer = Scorer(self._plan.task, self._plan.dataset.catalog, choice.prepared.judge)
        answers = choice.run.answers()
        self._answers = {key: answered.answer for key, answered in answers.items() if answered.answer}
        self._reported_costs = [one.reported_cost for one in answers.values() if one.reported_cost is not None]
        self._has_earlier_costs = bool(self._reported_costs)
        # A connection that is open already could be used unseen.
        self._calls_elsewhere = any(plugin.watcher.connected for plugin in self._answerer.watched)

    async def estimate(self) -> Estimate:
        plan, system, judge = self._plan, self._choice.manifest.system, self._scorer.judge
        attempts = [(item, rollout) for item in plan.usable for rollout in range(system.rollouts)]
        unanswered = [(item, rollout) for item, rollout in attempts if (item.question.id, rollout) not in self._answers]
        answering, judging = await self._usage_of(unanswered)
        if judge:
            judging = total((judging, (await self._usage_of(await self._unjudged(attempts)))[1]))
        figures, assumes = self._of_answering(answering, len(unanswered))
        if plan.settings.scorer and self._choice.prepared.judge:
            assumes = [*assumes, "The scorers' calls to the judge come on top."]
        return Estimate(
            run=self._choice.run.name,
            label=plan.settings.label or self._choice.run.labelled.label,
            sweep=plan.sweep_values,
            task=plan.task.name,
            baseline=plan.baseline.name,
            retriever=system.retriever_name,
            model=system.model_name,
            judge=judge.settings.name if judge else None,
            total=len(plan.items),
            to_answer=len(unanswered),
            assumes=assumes,
            **figures,
            **{f"judge_{name}": value for name, value in judging.model_dump(include=_FIGURES).items()},
        )

    async def _unjudged(self, attempts: list[tuple[Item, int]]) -> list[tuple[Item, int]]:
        sheet, found = Scoresheet(self._choice.run, self._scorer, self._plan.items), []
        for item, rollout in attempts:
            answer = self._answers.get((item.question.id, rollout))
            if answer and not await sheet.without_paying(item, rollout, answer):
                found.append((item, rollout))
        return found

    async def _usage_of(self, attempts: list[tuple[Item, int]]) -> tuple[Usage, Usage]:
        """The model's and the judge's, scaled up from a sample."""
        ledger = Ledger()
        sample = sorted(attempts, key=lambda attempt: fingerprint(attempt[0].question.id, attempt[1]))[:SAMPLE]
        alone = 0 if self._plan.baseline.plugin.is_built_in else 1  # until it is known whether it reports costs
        for some in filter(None, (sample[:alone], sample[alone:])):
            title = f"Estimating {self._choice.title}"
            await self._runner.map(title, "answer", some, partial(self._try_out, ledger), ledger)
        factor = len(attempts) / max(len(sample), 1)
        of_models = (ledger.new[role] for role in ("model", *self._answerer.roles))
        searches = Usage(cost=total((ledger.new["search"], ledger.new["encoder"])).cost)
        return _scaled(total((*of_models, searches)), factor), _scaled(ledger.new["judge"], factor)

    async def _try_out(self, ledger: Ledger, attempt: tuple[Item, int]) -> None:
        item, rollout = attempt
        answer = self._answers.get((item.question.id, rollout)) or await self._made_up_answer(item, rollout, ledger)
        if self._scorer.judge and item.gold:
            await self._scorer.grade(item, rollout, answer, self._scorer.new_transcript(ledger))

    async def _made_up_answer(self, item: Item, rollout: int, ledger: Ledger) -> Answer:
        # Filler replies would crash a program, or end up in an index that it keeps. Calls elsewhere would be paid for.
        filler = Answer(text="word " * REPLY_TOKENS)
        if self._plan.program or self._reported_costs or self._calls_elsewhere:
            return filler
        activity = Activity(may_connect=False)
        state = replace(self._answerer.new_state(item.question, rollout, ledger), activity=activity)
        answered, _ = await self._answerer.answer(state)
        if answered.reported_cost is not None and not activity.connected:
            self._reported_costs.append(answered.reported_cost)
        elif activity.connected or (activity.started_process_at and not answered.usage.calls):
            self._calls_elsewhere = True
            return filler
        if not answered.answer:
            raise PaperScopeError(f"The {self._plan.baseline.name} baseline failed: {answered.error}")
        return answered.answer

    def _of_answering(self, counted: Usage, unanswered: int) -> tuple[dict[str, Any], list[str]]:
        """The figures for the answers that are still to be made, and what those assume."""
        if self._plan.program and unanswered:
            return self._of_a_program(unanswered)
        if self._reported_costs and unanswered:
            assumes = [_PAYS_ELSEWHERE.format(dollars(fmean(self._reported_costs) * unanswered))]
            if not self._has_earlier_costs:
                assumes.append(f"Finding that out spent {dollars(sum(self._reported_costs))}.")
            return dict.fromkeys(_FIGURES), assumes
        if self._calls_elsewhere and unanswered:
            return dict.fromkeys(_FIGURES), [_CALLS_ELSEWHERE]
        assumes = [_REPLIES] if self._plan.baseline.plugin.is_built_in else [_REPLIES, _OWN_CODE]
        if isinstance(client := self._answerer.client, DryRunClient) and client.loop_assumption:
            assumes.append(client.loop_assumption)
            client.loop_assumption = None
        return counted.model_dump(include=_FIGURES), assumes

    def _of_a_program(self, unanswered: int) -> tuple[dict[str, Any], list[str]]:
        of_the_judge = [_REPLIES] if self._scorer.judge else []
        if not (earlier := self._earlier_usage()):
            return dict.fromkeys(_FIGURES), [_PROGRAM_UNTRIED, *of_the_judge]
        figures = _scaled(total(earlier), unanswered / len(earlier)).model_dump(include=_FIGURES)
        return figures, [_PROGRAM_AS_BEFORE.format(len(earlier)), *of_the_judge]

    def _earlier_usage(self) -> list[Usage]:
        """Of each finished answer of this very system on this task, if its calls came through the harness."""
        manifest, client, encoder = self._choice.manifest, self._answerer.client, self._answerer.encoder_client
        answers: dict[AttemptKey, Answered] = {}
        for run in (run for run in self._stored if run.manifest.task == manifest.task):
            if run.manifest.system.before_reading() == manifest.system.before_reading() and self._choice.may_continue(
                run
            ):
                answers |= {key: answered for key, answered in run.answers().items() if answered.answer}
        if not client or not any(answered.usage.calls for answered in answers.values()):
            return []
        return [
            total(
                (
                    *usage_by_role(manifest, answered).values(),
                    Usage(cost=encoder.priced(answered.embedded).cost if encoder else 0),
                )
            )
            for answered in answers.values()
        ]


def _scaled(usage: Usage, factor: float) -> Usage:
    counts = {name: round(count * factor) for name, count in usage.model_dump(exclude={"cost", "batched"}).items()}
    return Usage(**counts, cost=usage.cost and usage.cost * factor)
