"""Scoring with no new answer: a stored run, or anyone's predictions file."""

from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from paperscope.data.dataset import Dataset, DataSettings, open_dataset
from paperscope.data.items import Item
from paperscope.data.predictions import read_predictions
from paperscope.data.task import Task, load_task, load_tasks
from paperscope.errors import PaperScopeError
from paperscope.models.reply import Usage
from paperscope.models.settings import ModelSettings
from paperscope.records import Answer
from paperscope.runs.evaluate import answer_and_score
from paperscope.runs.folder import Run, locked
from paperscope.runs.manifest import describe, text_key
from paperscope.runs.options import RunnerSettings
from paperscope.runs.records import Answered, Summary, System
from paperscope.runs.runner import Runner
from paperscope.runs.scoring import Scorer


def dataset_of(run: Run, given: DataSettings) -> Dataset:
    """The one that the flags name, or else the run's own."""
    origin = run.manifest.dataset
    if given.data or given.revision:
        return given.open([run.manifest.task], origin.corpus)
    if origin.revision:
        return open_dataset(None, origin.corpus, origin.revision, [run.manifest.task])
    if not Path(origin.folder).exists():
        raise PaperScopeError(f"{run.name} was made from {origin.folder}, which is not here. Name it with --data DIR.")
    return Dataset(Path(origin.folder), origin.corpus, origin.name)


def items_of(run: Run, dataset: Dataset) -> list[Item]:
    """The run's questions as this dataset has them."""
    task = load_task(run.manifest.task)
    asked = run.manifest.questions
    items = [item for item in dataset.items(task) if asked.get(item.question.id) == text_key(item)]
    if lacking := asked.keys() - {item.question.id for item in items}:
        raise PaperScopeError(
            f"{dataset.task_file(task.name)} lacks {len(lacking)} of the {len(asked)} questions of {run.name} "
            f"(first: {min(lacking)}). Name the dataset that the run was made from with --data."
        )
    return items


def import_predictions(
    path: Path, dataset: Dataset, tasks: Sequence[str], results: Path, name: str | None
) -> list[Run]:
    """A run for each task that the file answers, with an empty answer wherever it has none."""
    wanted = [] if "all" in map(str.casefold, tasks) else load_tasks(tasks)
    items: dict[Task, Sequence[Item]] = {task: dataset.items(task) for task in wanted}
    for task in dataset.tasks():
        try:
            items[task] = dataset.items(task)
        except PaperScopeError:  # another task's file serves only to recognise that task's predictions
            if not wanted:
                raise
    runs = []
    for task, predictions in read_predictions(path, items, wanted).items():
        dataset.report_exclusions(task)
        system = System(baseline="predictions", model={"name": name or path.stem})
        run = Run.start(results, describe(dataset, task, items[task], system, predictions))
        with locked(run.folder):
            stored = run.answers()
            for question in (item.question for item in items[task] if (item.question.id, 0) not in stored):
                answer = Answer(text=predictions.get(question.id, ""))
                answered = Answered(id=question.id, answer=answer, usage=Usage(cost=None))
                run.answer_log.append(answered.model_dump() | {"question": question.text, "subtask": question.subtask})
        runs.append(run)
    return runs


async def rescore(
    runs: Sequence[Run], dataset: Dataset, judge: ModelSettings | None, settings: RunnerSettings
) -> AsyncIterator[Summary]:
    async with Runner(settings) as runner:
        client = await runner.connect(judge, "judge") if judge else None
        for run in runs:
            runner.resume(run.folder, run.ledger, [client])
        for run in runs:
            scorer = Scorer(run, load_task(run.manifest.task), items_of(run, dataset), dataset.catalog, client)
            yield await answer_and_score(run, None, scorer, runner)
