"""Making runs from anyone's predictions file."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile

from paperscope.data.dataset import Dataset
from paperscope.data.items import Item
from paperscope.data.predictions import Predicted, Spool, read_predictions
from paperscope.data.task import Task, load_tasks
from paperscope.environment import redact
from paperscope.errors import PaperScopeError
from paperscope.models.reply import Usage
from paperscope.records import Answer
from paperscope.runs.answers.reported import reported_conversations
from paperscope.runs.manifest import describe
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.manifest import Manifest, System
from paperscope.runs.store.results import readable_runs, started
from paperscope.runs.store.run import Run
from paperscope.runs.store.traces import Trace
from paperscope.storage import fingerprint

_GENERIC_NAME = re.compile(r"(pred(iction)?|answer|output|result|response|generation)s?", re.IGNORECASE)


def import_predictions(
    path: Path, dataset: Dataset, tasks: Sequence[str], results: Path, name: str | None
) -> list[Run]:
    """A run for each task that the file answers, with an empty answer wherever it has none."""
    wanted = [] if "all" in map(str.casefold, tasks) else load_tasks(tasks)
    items = _items_by_task(dataset, wanted)
    file, stored, runs = fingerprint(os.path.relpath(path.resolve(), results.resolve())), readable_runs(results), []
    with TemporaryFile() as traces:
        by_task = read_predictions(path, items, wanted, Spool(traces))
        for candidate in [name] if name else _names(path):
            system = System(baseline="predictions", model={"name": candidate})
            manifests = [describe(dataset, task, items[task], system, _texts(by_task[task])) for task in by_task]
            if not _is_taken(manifests, file, stored):
                break
        for task, manifest in zip(by_task, manifests, strict=True):
            dataset.report_exclusions(task)
            with started(results, manifest.model_copy(update={"predictions_file": file}), stored) as run:
                _store(run, items[task], by_task[task])
            runs.append(run)
    return runs


def _texts(predictions: Mapping[str, Predicted]) -> dict[str, str]:
    return {question: predicted.text for question, predicted in predictions.items()}


def _names(path: Path) -> list[str]:
    """The file's name, and then that name with more and more of its folders."""
    parts = [*path.resolve().parent.parts[1:], Path(path.name.removesuffix(".gz")).stem]
    return ["/".join(parts[-count:]) for count in range(1, len(parts) + 1)]


def _is_taken(manifests: list[Manifest], file: str, stored: Sequence[Run]) -> bool:
    """By another file's answers. Files for different tasks may share a name, if it says which system made them."""
    for manifest in manifests:
        is_generic = bool(_GENERIC_NAME.fullmatch(manifest.system.model_name or ""))
        namesakes = [run.manifest for run in stored if run.manifest.system == manifest.system]
        rivals = [other for other in namesakes if is_generic or other.task == manifest.task]
        if rivals and not any(file == other.predictions_file or manifest.inputs == other.inputs for other in rivals):
            return True
    return False


def _items_by_task(dataset: Dataset, wanted: list[Task]) -> dict[Task, Sequence[Item]]:
    items: dict[Task, Sequence[Item]] = {task: dataset.items(task) for task in wanted}
    for task in [] if wanted and dataset.questions else dataset.tasks():
        try:
            items[task] = dataset.items(task)
        except PaperScopeError:  # another task's file serves only to recognise that task's predictions
            if not wanted:
                raise
    return items


def _store(run: Run, items: Sequence[Item], predictions: Mapping[str, Predicted]) -> None:
    stored = dict(run.answers())
    has_costs = any(predicted.cost is not None for predicted in predictions.values())
    for question in (item.question for item in items):
        text, error, cost, messages = predictions.get(question.id, Predicted("", cost=0 if has_costs else None))
        answered = Answered(
            id=question.id,
            question=question.text,
            subtask=question.subtask,
            answer=None if error else Answer(text=text),
            error=error and redact(error),
            usage=Usage(cost=None if cost is None else 0),
            reported_cost=cost,
            self_reported=cost is not None or bool(messages),
        )
        if stored.get(answered.key) != answered:
            run.add_answer(answered, Trace(reported_conversations(messages() if messages else ())))
