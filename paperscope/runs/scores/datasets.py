"""The dataset, the task and the questions of a stored run."""

from collections.abc import Sequence
from pathlib import Path

from paperscope import plugins
from paperscope.data.dataset import Dataset, DataSettings, open_dataset
from paperscope.data.items import Item
from paperscope.data.task import Task, load_task
from paperscope.errors import PaperScopeError
from paperscope.fetch.pdf_dataset import PdfDataset
from paperscope.runs.config.question_settings import QuestionSettings
from paperscope.runs.store.keys import text_key
from paperscope.runs.store.results import stored_path
from paperscope.runs.store.run import Run
from paperscope.terminal import warn


def dataset_of(run: Run, given: DataSettings) -> Dataset:
    """The one that the flags name, or else the run's own."""
    origin = run.manifest.dataset
    flags = QuestionSettings.model_validate(given.given() | {"seed": origin.seed})

    def stored(path: str, flag: str) -> Path:
        found = stored_path(run, path)
        if not found.exists():
            raise PaperScopeError(f"{run.name} was made from {found}, which is not here. Name it with {flag}.")
        return found

    if flags.data or flags.revision:
        return flags.open([run.manifest.task], origin.corpus)
    if origin.revision:
        return open_dataset(None, origin.corpus, origin.revision, [run.manifest.task])
    questions = flags.questions or (stored(origin.questions, "--questions FILE") if origin.questions else None)
    pdfs = flags.pdfs or (stored(origin.pdfs, "--pdfs DIR") if origin.pdfs else None)
    if flags.questions or flags.pdfs:
        has_list = (run.folder / origin.folder).is_dir() and not (pdfs and questions)
        moved = {
            "questions": questions,
            "pdfs": pdfs,
            "data": stored(origin.folder, "--data DIR") if has_list else None,
        }
        return flags.model_copy(update=moved).open([run.manifest.task], origin.corpus)
    folder = stored(origin.folder, "--data DIR")
    if pdfs:
        return PdfDataset(pdfs, folder, origin.name, questions=questions, seed=origin.seed)
    return Dataset(folder, origin.corpus, origin.name, questions=questions, seed=origin.seed)


def datasets_of(runs: Sequence[Run], given: DataSettings, *, skip_faulty: bool) -> dict[Run, Dataset]:
    """Runs share a dataset, so that it is read once. Each is checked against it before anything is paid for."""
    found, opened = {}, dict[object, Dataset]()
    for run in runs:
        try:
            dataset = dataset_of(run, given)
            dataset = opened.setdefault(dataset.key, dataset)
            items_of(run, dataset)
            found[run] = dataset
        except PaperScopeError as error:
            if not skip_faulty:
                raise
            warn(f"{run.name} is not scored. {error}")
    return found


def task_of(run: Run) -> Task:
    """A run may come from anyone, so the name in it never chooses a file to run."""
    if plugins.is_code(name := run.manifest.task):
        raise PaperScopeError(f"{run.name} has the task {name!r}, which is no task's name. Restore its run.json.")
    return load_task(name)


def items_of(run: Run, dataset: Dataset) -> list[Item]:
    """The run's questions as this dataset has them."""
    task = task_of(run)
    asked = run.manifest.questions
    items = [item for item in dataset.items(task) if asked.get(item.question.id) == text_key(item)]
    if lacking := asked.keys() - {item.question.id for item in items}:
        file = dataset.task_file(task.name) or dataset.folder
        raise PaperScopeError(
            f"{file} lacks {len(lacking)} of the {len(asked)} questions of {run.name} "
            f"(first: {min(lacking)}). Name the dataset that the run was made from with "
            f"{'--questions' if dataset.questions else '--data'}."
        )
    return items
