"""From settings to finished runs: one for each model, baseline and task."""

from collections.abc import AsyncIterator
from contextlib import ExitStack

from paperscope.data.dataset import Dataset, open_dataset
from paperscope.models.money import Ledger
from paperscope.runs.folder import Run
from paperscope.runs.jobs import plan_jobs
from paperscope.runs.options import Options
from paperscope.runs.plan import plan_runs
from paperscope.runs.records import Summary
from paperscope.runs.runner import drive
from paperscope.runs.scoring import Scorer
from paperscope.runs.services import Services


async def evaluate(options: Options, dataset: Dataset | None = None) -> AsyncIterator[Summary]:
    """Each run's summary as it ends."""
    dataset = dataset or open_dataset(options.data, options.corpus, options.revision, options.task)
    jobs = plan_jobs(options, dataset)
    async with Services(options.spending()) as services:
        with ExitStack() as locks:
            probes = Ledger()
            services.charge_to(probes)
            plans = await plan_runs(options, dataset, jobs, services)
            runs = [Run.start(options.results, plan.manifest) for plan in plans]
            for plan, run in zip(plans, runs, strict=True):
                locks.enter_context(run.locked())
                services.count_earlier(run.ledger, (plan.answerer.client, plan.judge))
            for role, usage in probes.new.items():
                runs[0].ledger.settle(role, usage, None)
            for plan, run, following in zip(plans, runs, [*plans[1:], plans[-1]], strict=True):
                scorer = Scorer(run, plan.job.task, plan.job.items, dataset.catalog, plan.judge)
                yield await drive(run, plan.answerer, scorer, services)
                if plan.answerer.client and plan.answerer.client is not following.answerer.client:
                    plan.answerer.client.backend.unload()
