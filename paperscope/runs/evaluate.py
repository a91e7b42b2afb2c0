"""`paperscope eval`: plan the runs, prepare them, choose their folders, lock those, and work through them."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import ExitStack, aclosing
from pathlib import Path

from paperscope.errors import PaperScopeError
from paperscope.models.reply import Backend
from paperscope.plugins.inputs import Input, results_folders
from paperscope.runs.command_plan import plan_runs
from paperscope.runs.config.agent_options import is_agent, prompt_file
from paperscope.runs.config.experiment import Experiment
from paperscope.runs.plan import RunPlan
from paperscope.runs.prepare import prepare_runs
from paperscope.runs.reuse.choice import Choice, choose_runs
from paperscope.runs.reuse.explain import explain_new_runs
from paperscope.runs.reuse.former import keep_former_identities
from paperscope.runs.runner import Lane, Runner
from paperscope.runs.scores.added import AddedScorers, load_scorers
from paperscope.runs.scores.inherited import HandMadeOverrides
from paperscope.runs.scores.scorer import Scorer
from paperscope.runs.scores.scoresheet import Scoresheet
from paperscope.runs.store.copies import UsedFile
from paperscope.runs.store.keys import papers_key
from paperscope.runs.store.results import begin, readable_runs, reply_scope
from paperscope.runs.store.run import Run
from paperscope.runs.store.summary import Summary
from paperscope.runs.work import Answering, RunWork, Stopped
from paperscope.storage import fingerprint
from paperscope.terminal import warn, warn_once


async def run_evaluation(experiment: Experiment) -> AsyncIterator[Summary]:
    """A run for each variant, model, baseline and task. Yields their summaries in that order, as the runs end."""
    async with Runner(experiment.shared, scope=reply_scope(experiment.shared.results)) as runner:
        choices, stored = await ready_runs(experiment, runner)
        with ExitStack() as locks:
            for choice in sorted(choices, key=lambda choice: not choice.run.exists):  # a refusal then leaves nothing
                locks.enter_context(choice.run.locked())
            for client in {client for choice in choices for client in choice.prepared.clients}:
                client.mark_scope()
            for choice in choices:
                _begin(choice, runner, experiment.file)
            runner.charge_setup(list(runner.setup_ledgers), choices[0].run.ledger)
            async with aclosing(_Services(choices, runner, HandMadeOverrides(stored)).summaries()) as summaries:
                async for summary in summaries:
                    yield summary


async def ready_runs(experiment: Experiment, runner: Runner) -> tuple[list[Choice], list[Run]]:
    """All that comes before the first question, and the runs that the results folder holds. No run is written to."""
    results = experiment.shared.results
    results_folders.add(Input.of(results).path)
    plans = plan_runs(experiment.variants)
    for variant in experiment.variants:
        load_scorers(variant.options.scorer)
    check_keys = not _have_run_before(plans, readable_runs(results))
    prepared = await prepare_runs(plans, runner, check_keys=check_keys, results=results)
    stored = readable_runs(results)  # again, since preparing may have taken an hour
    keep_former_identities(prepared, stored)
    choices = await choose_runs(prepared, results, stored)
    explain_new_runs(choices, stored)
    return choices, stored


def _have_run_before(plans: Sequence[RunPlan], stored: Sequence[Run]) -> bool:
    """Their papers are then at hand, so no slow work would come before the first call shows a wrong key."""
    manifests = (run.manifest for run in stored)
    earlier = {(made.task, made.system.baseline, made.system.model_name, made.dataset.papers) for made in manifests}
    papers = {dataset: papers_key(dataset) for dataset in {plan.dataset for plan in plans}}
    return all(
        (plan.task.name, plan.baseline.name, plan.model and plan.model.name, papers[plan.dataset]) in earlier
        for plan in plans
    )


def _begin(choice: Choice, runner: Runner, experiment_file: Path | None) -> None:
    run, plan = choice.run, choice.prepared.plan
    if run.exists and not choice.may_continue(run):
        raise PaperScopeError(f"{run.name} or a file that it read has just changed. Repeat the command.")
    if run.exists:
        _warn_of_unpinned_weights(choice)
    begin(run, choice.manifest)
    runner.count_earlier(run.ledger, choice.prepared.clients)
    runner.charge_setup(choice.prepared.clients, run.ledger)  # a test of the key, or an index
    if is_agent(plan.baseline) and (prompt := prompt_file(plan.settings.option)):
        run.copies.keep([UsedFile(Input.of(prompt).path)], Path.cwd(), "settings")
    if experiment_file:
        run.copies.keep([UsedFile(Input.of(experiment_file).path)], Path.cwd(), "settings")
    if label := plan.settings.label:
        if run.labelled.label not in (None, label):
            warn_once(f"What was labelled {run.labelled.label!r} is now labelled {label!r}.")
        run.set_label(label)
    run.forget_answers()


def _warn_of_unpinned_weights(choice: Choice) -> None:
    answerer = choice.prepared.answerer
    for client in filter(None, (answerer.client, *answerer.roles.values())):
        if not client.backend.weights_are_pinned:
            flag = "--model-revision NAME" if client is answerer.client else f"--role {client.role}.model_revision=NAME"
            warn_once(
                f"The stored answers of {client.settings.name} are kept, though they may come from other weights than "
                f"its server has now. For a new checkpoint, give {flag}."
            )
    if (encoder := answerer.encoder_client) and not encoder.backend.weights_are_pinned:
        warn_once(
            f"The server of {encoder.settings.name} does not answer. The stored answers are kept, though they may come "
            "from other weights than it has now."
        )


class _Services:
    """Each service works through its own runs, and goes on if another one fails."""

    def __init__(self, choices: list[Choice], runner: Runner, overrides: HandMadeOverrides) -> None:
        self._choices, self._runner, self._overrides = choices, runner, overrides
        self._queues: dict[object, list[Choice]] = defaultdict(list)
        for choice in choices:
            client = choice.prepared.answerer.client
            service = client.backend.service if client else Backend.service
            # Runs with --batch go side by side, so that they share their rounds.
            self._queues[choice if client and client.settings.batch else service].append(choice)
        self._services_using = Counter(
            client for queue in self._queues.values() for client in {c for one in queue for c in one.prepared.clients}
        )
        loop = asyncio.get_running_loop()
        self._ended: dict[Choice, asyncio.Future[Summary | None]] = {choice: loop.create_future() for choice in choices}
        self._faults: list[Exception] = []

    async def summaries(self) -> AsyncGenerator[Summary, None]:
        services = [asyncio.create_task(self._work_through(queue)) for queue in self._queues.values()]
        try:
            for ended in self._ended.values():
                if summary := await asyncio.shield(ended):
                    yield summary
        finally:
            for service in services:
                service.cancel()
            await asyncio.wait(services)
        _raise_faults(self._faults)

    async def _work_through(self, queue: list[Choice]) -> None:
        try:
            for choice, following in zip(queue, [*queue[1:], queue[-1]], strict=True):
                self._ended[choice].set_result(await self._carry_out(choice))
                client = choice.prepared.answerer.client
                if client and client is not following.prepared.answerer.client:
                    client.backend.unload()
        except Exception as fault:
            self._faults.append(fault)
            for unfinished in (one for one in queue if not self._ended[one].done()):
                self._ended[unfinished].set_result(None)
                unfinished.run.unlock()
            if not choice.prepared.plan.settings.batch and not all(ended.done() for ended in self._ended.values()):
                warn(f"{choice.title} has stopped, and the other services go on. {str(fault).splitlines()[0]}")

    async def _carry_out(self, choice: Choice) -> Summary:
        prepared, plan = choice.prepared, choice.prepared.plan
        added = AddedScorers(load_scorers(plan.settings.scorer), choice.run, plan.dataset, prepared.judge)
        sheet = Scoresheet(choice.run, Scorer(plan.task, plan.dataset.catalog, prepared.judge), plan.items, added)
        work = RunWork(sheet, self._runner, self._overrides, Answering(choice))
        lane = Lane(plan.settings.concurrency, [c for c in prepared.clients if self._services_using[c] == 1])
        place = f"[{self._choices.index(choice) + 1}/{len(self._choices)}] " if len(self._choices) > 1 else ""
        system = fingerprint(choice.manifest.system.before_reading().key, list(map(id, choice.known)))
        of_the_command = {"sweep": plan.sweep_values, "system_in_command": system}
        try:
            return (await work.carry_out(place + choice.title, lane)).model_copy(update=of_the_command)
        except Stopped as stop:
            raise Stopped(str(stop), stop.summaries[0].model_copy(update=of_the_command)) from None


def _raise_faults(faults: list[Exception]) -> None:
    """Several services that were stopped make one error, in which each line of their causes stands once."""
    stops = [fault for fault in faults if isinstance(fault, Stopped)]
    if others := [fault for fault in faults if fault not in stops]:
        raise others[0]
    if stops:
        causes = dict.fromkeys(line for stop in reversed(stops) for line in reversed(str(stop).splitlines()))
        raise Stopped("\n".join(reversed(causes)), *(summary for stop in stops for summary in stop.summaries))
