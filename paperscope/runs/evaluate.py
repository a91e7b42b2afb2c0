"""From a request to finished runs: one for each model, baseline and task."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from paperscope.data.dataset import Dataset
from paperscope.data.items import Item
from paperscope.data.selection import select
from paperscope.errors import PaperScopeError
from paperscope.fetch.supply import open_library
from paperscope.index.settings import IndexSettings
from paperscope.models.client import Client
from paperscope.models.settings import ModelSettings
from paperscope.parse.library import Library
from paperscope.plugins import Baseline, Task, load_baseline
from paperscope.records import Paper
from paperscope.runs.answering import Answerer
from paperscope.runs.coverage import coverage, require_coverage
from paperscope.runs.folder import Run
from paperscope.runs.manifest import describe
from paperscope.runs.records import Summary, System
from paperscope.runs.runner import drive
from paperscope.runs.scoring import Scorer
from paperscope.terminal import warn

if TYPE_CHECKING:
    from paperscope.index.search import Index


@dataclass(frozen=True, kw_only=True)
class Request:
    dataset: Dataset
    tasks: Sequence[str]
    baselines: Sequence[str] = ()
    models: Sequence[ModelSettings] = ()
    judge: ModelSettings | None = None
    index: IndexSettings = field(default_factory=IndexSettings)
    results: Path = Path("results")
    limit: int | None = None
    concurrency: int = 8
    allow_partial: bool = False


@dataclass(frozen=True)
class _Job:
    task: Task
    baseline: Baseline
    items: list[Item]

    @property
    def usable(self) -> list[Item]:
        return [item for item in self.items if not item.problem]

    @property
    def gets_cited(self) -> bool:
        return "cited" in self.baseline.needs and self.task.answer_kind != "papers"


async def evaluate(request: Request) -> AsyncIterator[Summary]:
    """Each run's summary as it ends. What can be checked is checked before the index is built or a model is called."""
    jobs = _jobs(request)
    async with AsyncExitStack() as stack:

        async def connect(settings: ModelSettings) -> Client:
            return await stack.enter_async_context(Client(settings, request.concurrency))

        needs_model = any("model" in job.baseline.needs for job in jobs)
        clients = [await connect(settings) for settings in request.models if needs_model]
        needs_judge = any(job.task.judged_metric for job in jobs)
        judge = await connect(request.judge) if request.judge and needs_judge else None
        library, index = _prepare(request, jobs)
        for job in jobs:
            if "model" not in job.baseline.needs:
                yield await _run(request, job, None, judge, library, index)
        for client in clients:
            for job in jobs:
                if "model" in job.baseline.needs:
                    yield await _run(request, job, client, judge, library, index)
            client.backend.unload()


def _jobs(request: Request) -> list[_Job]:
    dataset = request.dataset
    tasks = dataset.chosen_tasks(request.tasks)
    chosen = {baseline.name: baseline for baseline in map(load_baseline, request.baselines)}.values()
    pairs = [(task, baseline) for baseline in chosen for task in tasks]
    pairs = pairs or [(task, load_baseline(task.default_baseline)) for task in tasks]
    pairs = [(task, baseline) for task, baseline in pairs if not baseline.tasks or task.name in baseline.tasks]
    for baseline in chosen:
        if all(baseline is not paired for _, paired in pairs):
            raise PaperScopeError(f"The {baseline.name} baseline runs only with --task {' or '.join(baseline.tasks)}.")
    for _, baseline in pairs:
        if "model" in baseline.needs and not request.models:
            raise PaperScopeError(f"The {baseline.name} baseline needs a model. Name one, as in --model gpt-5-mini.")
    for task in dict.fromkeys(task for task, _ in pairs):
        dataset.report_exclusions(task)
    return [_Job(task, baseline, select(dataset.items(task), request.limit)) for task, baseline in pairs]


def _prepare(request: Request, jobs: Sequence[_Job]) -> "tuple[Library | None, Index | None]":
    """The papers and the index, as far as the baselines need them."""
    if not any(job.baseline.needs & {"index", "cited"} for job in jobs):
        return None, None
    dataset = request.dataset
    for job in jobs:
        if job.gets_cited and (bare := next((item for item in job.usable if not item.cited), None)):
            raise PaperScopeError(
                f"{dataset.task_file(job.task.name)}, line {bare.line}: the row cites no paper, and the "
                f"{job.baseline.name} baseline answers from those. Choose another baseline, or add `answer_docs`."
            )
    searches = any("index" in job.baseline.needs for job in jobs)
    items = [item for job in jobs if job.gets_cited or "index" in job.baseline.needs for item in job.usable]
    cited = list(dict.fromkeys(paper.id for item in items for paper in item.cited))
    library = open_library(dataset, None if searches else cited)

    def check() -> None:
        if not request.allow_partial:
            require_coverage(library, items, whole_corpus=searches)

    check()
    library.parse(library.papers if searches else cited)
    check()
    if not searches:
        return library, None
    from paperscope.index.build import open_index

    if library.missing:
        warn(f"The corpus lacks {len(library.missing)} of {len(library.papers)} papers. `paperscope index` lists them.")
    return library, open_index(library, request.index)


async def _run(
    request: Request,
    job: _Job,
    client: Client | None,
    judge: Client | None,
    library: Library | None,
    index: "Index | None",
) -> Summary:
    needs = job.baseline.needs
    library = library if needs & {"index", "cited"} else None
    index = index if "index" in needs else None
    cited: dict[str, tuple[Paper, ...]] = {}
    if library and job.gets_cited:
        present = {paper.id for paper in library.present}
        for item in job.usable:
            cited[item.question.id] = tuple(paper for paper in item.cited if paper.id in present)
    system = System(
        baseline=job.baseline.name,
        baseline_source=job.baseline.source,
        model=client.identity if client else None,
        gold_context="cited" in needs,
        corpus=library.fingerprint if library else None,
        index=index.identity if index else {"parser": library.store.fingerprint} if library else None,
    )
    given = (job.task.instructions, {name: [paper.id for paper in papers] for name, papers in cited.items()})
    manifest = describe(request.dataset, job.task, job.items, system, given, coverage(library) if library else None)
    run = Run.start(request.results, manifest)
    with run.locked():
        scorer = Scorer(run, job.task, job.items, request.dataset.catalog, judge)
        return await drive(
            run, job.items, Answerer(job.baseline, client, library, index, cited), scorer, request.concurrency
        )
