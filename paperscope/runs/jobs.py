"""Which baselines run on which questions, checked before anything slow or paid is done."""

from dataclasses import dataclass, replace
from typing import Any

from paperscope.data.dataset import Dataset
from paperscope.data.items import Item
from paperscope.data.selection import of_shard, of_subtasks, select
from paperscope.errors import PaperScopeError, unknown
from paperscope.plugins import Baseline, Task, load_baseline
from paperscope.runs.keywords import own_options, parameters_of
from paperscope.runs.options import Options


@dataclass(frozen=True)
class Job:
    task: Task
    baseline: Baseline
    options: dict[str, Any]
    whole: list[Item]
    """The run's questions over all its shards."""
    items: list[Item]
    web: bool

    @property
    def usable(self) -> list[Item]:
        return [item for item in self.items if not item.problem]

    @property
    def searches(self) -> bool:
        return "index" in self.baseline.needs and not self.web

    @property
    def reads(self) -> bool:
        return self.searches or "cited" in self.baseline.needs

    @property
    def gets_cited(self) -> bool:
        return "cited" in self.baseline.needs and self.task.answer_kind != "papers"


def plan_jobs(options: Options, dataset: Dataset) -> list[Job]:
    chosen = _questions(options, dataset)
    named = list(
        {(baseline.name, baseline.source): baseline for baseline in map(load_baseline, options.baseline)}.values()
    )
    pairs = [(task, baseline) for baseline in named for task in chosen]
    pairs = pairs or [(task, load_baseline(task.default_baseline)) for task in chosen]
    pairs = [(task, baseline) for task, baseline in pairs if not baseline.tasks or task.name in baseline.tasks]
    for baseline in named:
        if all(baseline is not paired for _, paired in pairs):
            raise PaperScopeError(f"The {baseline.name} baseline runs only with --task {' or '.join(baseline.tasks)}.")
    pairs = [(task, _with_needs(baseline, options.option)) for task, baseline in pairs]
    jobs = [
        Job(
            task,
            baseline,
            own_options(baseline, options.option),
            chosen[task],
            of_shard(chosen[task], options.part()),
            web=bool(options.web_search) and "index" in baseline.needs,
        )
        for task, baseline in pairs
    ]
    for name in sorted(
        options.option.keys() - {name for job in jobs for name in parameters_of(job.baseline, options.option)}
    ):
        raise unknown(
            "option", name, sorted({name for job in jobs for name in parameters_of(job.baseline, {})}) or ["none"]
        )
    if options.web_search and not any(job.web for job in jobs):
        raise PaperScopeError("--web-search replaces the corpus's search, which none of these baselines uses.")
    for job in jobs:
        if "model" in job.baseline.needs and not options.model:
            raise PaperScopeError(
                f"The {job.baseline.name} baseline needs a model. Name one, as in --model gpt-5-mini."
            )
        if job.gets_cited and (bare := next((item for item in job.usable if not item.cited), None)):
            raise PaperScopeError(
                f"{dataset.task_file(job.task.name)}, line {bare.line}: the row cites no paper, as a blind row does "
                f"not, and the {job.baseline.name} baseline answers from those. Choose another, or add `answer_docs`."
            )
    for task in dict.fromkeys(job.task for job in jobs):
        dataset.report_exclusions(task)
    return jobs


def _questions(options: Options, dataset: Dataset) -> dict[Task, list[Item]]:
    everything = {task: dataset.items(task) for task in dataset.chosen_tasks(options.task)}
    items = [item for group in everything.values() for item in group]
    for subtask in options.subtask:
        if not of_subtasks(items, [subtask]):
            raise unknown(
                "subtask", subtask, sorted({i.question.subtask for i in items if i.question.subtask}) or ["none"]
            )
    wanted = {task: of_subtasks(group, options.subtask) for task, group in everything.items()}
    return {task: select(group, options.limit, options.seed) for task, group in wanted.items() if group}


def _with_needs(baseline: Baseline, given: dict[str, Any]) -> Baseline:
    wants_index = baseline.index_if and own_options(baseline, given).get(baseline.index_if)
    return replace(baseline, needs=baseline.needs | {"index"}) if wants_index else baseline
