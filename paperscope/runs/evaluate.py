"""From settings to finished runs: one for each model, baseline and task."""

from collections.abc import AsyncIterator

from paperscope.data.dataset import Dataset
from paperscope.runs.execute import answer_and_score
from paperscope.runs.folder import Run
from paperscope.runs.jobs import plan_jobs
from paperscope.runs.options import Options
from paperscope.runs.plan import plan_runs
from paperscope.runs.records import Summary
from paperscope.runs.runner import Runner
from paperscope.runs.scoring import Scorer


async def evaluate(options: Options, dataset: Dataset | None = None) -> AsyncIterator[Summary]:
    """Each run's summary as it ends."""
    dataset = dataset or options.dataset()
    jobs = plan_jobs(options, dataset)
    async with Runner(options) as runner:
        plans = await plan_runs(options, dataset, jobs, runner)
        runs = [Run.start(options.results, plan.manifest) for plan in plans]
        for plan, run in zip(plans, runs, strict=True):
            runner.resume(run.folder, run.ledger, (plan.answerer.client, plan.judge))
        for role, probes in runner.ledger.new.items():
            runs[0].ledger.settle(role, probes, None)
        for plan, run, following in zip(plans, runs, [*plans[1:], plans[-1]], strict=True):
            scorer = Scorer(run, plan.job.task, plan.job.items, dataset.catalog, plan.judge)
            yield await answer_and_score(run, plan.answerer, scorer, runner)
            if plan.answerer.client and plan.answerer.client is not following.answerer.client:
                plan.answerer.client.backend.unload()
