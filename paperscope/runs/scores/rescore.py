"""Scoring stored runs again, with no new answer."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack

from paperscope.data.dataset import Dataset
from paperscope.models.client import Client
from paperscope.models.settings import ModelSettings
from paperscope.plugins import Plugin
from paperscope.runs.config.experiment import run_title
from paperscope.runs.config.options import RunnerSettings
from paperscope.runs.runner import Runner
from paperscope.runs.scores.added import AddedScorers
from paperscope.runs.scores.datasets import items_of, task_of
from paperscope.runs.scores.inherited import HandMadeOverrides
from paperscope.runs.scores.scorer import Scorer
from paperscope.runs.scores.scoresheet import Scoresheet
from paperscope.runs.store.results import readable_runs, reply_scope
from paperscope.runs.store.run import Run
from paperscope.runs.store.summary import Summary
from paperscope.runs.store.systems import systems_of
from paperscope.runs.work import RunWork


async def rescore(
    runs: Mapping[Run, Dataset], judge: ModelSettings | None, settings: RunnerSettings, scorers: Sequence[Plugin] = ()
) -> AsyncIterator[Summary]:
    items = {run: items_of(run, dataset) for run, dataset in runs.items()}
    results_of = {run: run.folder.resolve().parent.parent for run in runs}
    scopes = {results: reply_scope(results) for results in results_of.values()}
    overrides = HandMadeOverrides(run for results in scopes for run in readable_runs(results))
    systems = {run: group[0].manifest.system.key for group in systems_of(list(runs)) for run in group}
    async with Runner(settings) as runner:
        judges: dict[Run, Client | None] = dict.fromkeys(runs)
        if judge:
            judges = {run: await runner.connect(judge, "judge", scope=scopes[results_of[run]]) for run in runs}
        with ExitStack() as locks:
            for run in runs:
                locks.enter_context(run.locked())
                runner.count_earlier(run.ledger, [judges[run]])
            for run, dataset in runs.items():
                added = AddedScorers(scorers, run, dataset, judges[run])
                sheet = Scoresheet(run, Scorer(task_of(run), dataset.catalog, judges[run]), items[run], added)
                system = run.manifest.system
                parts = (system.baseline, system.retriever_name, system.model_name)
                title = run_title(run.manifest.task, run.labelled.label, parts, {})
                summary = await RunWork(sheet, runner, overrides).carry_out(title)
                yield summary.model_copy(update={"system_in_command": systems[run]})
