"""What a task declares, and how tasks are found by name."""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from paperscope import plugins
from paperscope.data.downloads import HubDataset
from paperscope.data.fields import Row, question_and_gold
from paperscope.errors import PaperScopeError
from paperscope.records import Answer, AnswerKind, Example, Gold, Question

Metrics = Mapping[str, float]
Name = Annotated[str, Field(min_length=1)]

# Not stated by the benchmark: fitted to its 16 published rows, which they reproduce to 0.01.
WEIGHTS = {"reasoning": 0.5, "induction": 0.1, "summary": 0.3, "solution": 0.1}
"""The benchmark's four tasks, which `all` stands for, with their weights in the overall score."""


def mean_metrics(scores: Sequence[Metrics]) -> dict[str, float]:
    names = dict.fromkeys(name for score in scores for name in score)
    return {name: fmean(score[name] for score in scores if name in score) for name in names}


@dataclass(frozen=True)
class TaskFiles:
    """For a task with a dataset of its own, in another layout than the benchmark's."""

    find: Callable[[Path], Path | None]
    """The file or folder with its rows, given what `--data` names."""
    rows: Callable[[Path], Iterable[tuple[int, Row]]]
    """Each row with its line."""
    download: HubDataset
    """What is read without `--data`."""
    terms: str
    """Shown whenever the rows are read, or packed into a submission."""


class Reference(NamedTuple):
    """A row of a task's table that is no run."""

    name: str
    metrics: Metrics
    source: str | None = None


@dataclass(frozen=True, eq=False)
class TaskTable:
    """For a task with more metrics than the leaderboard's one column can show."""

    title: str
    columns: Mapping[str, tuple[str, int]]
    """By metric: its heading, and its decimals."""
    notes: Sequence[str]
    references: Callable[[Metrics], list[Reference]]
    """Rows such as human performance, from the metrics of the run with the most questions."""
    published: Callable[[], list[Reference]]
    published_note: str


@dataclass(frozen=True, kw_only=True)
class Task:
    """How rows are read, what the model is asked for, and how answers are scored."""

    name: Name
    title: str | None = None
    """The heading for its scores in tables and plots. Without one, its name is capitalised."""
    version: int
    """Raise it whenever the same answer would get another score."""
    instructions: str
    score: Callable[[Question, Answer, Gold, Any], Awaitable[Metrics]]
    """Its last argument is a `Grader`. No metrics at all mean that only a judge could score this answer."""
    metric: Name
    """The headline among the keys that `aggregate` returns. A name that starts `offline_` marks a stand-in."""
    judged_metric: str | None = None
    """The headline when there is a judge. Without one, the task never gets a judge."""
    answer_kind: AnswerKind = "long"
    rows_of: str | None = None
    """Another task, whose file is read where this one has none of its own."""
    subtask_field: str | None = None
    subtasks: Sequence[str] = ()
    read: Callable[..., tuple[str, Gold | None] | Example] = question_and_gold
    """A row's question and gold. No gold makes the row blind, and an empty gold answer makes it broken.

    If it has a parameter `seed`, it is given `--seed`.
    """
    revise_golds: Callable[[Sequence[Gold]], Sequence[Gold]] = list
    """For what only all the rows together can tell. It gets their golds once they have been read."""
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The columns that `read` knows in a `--questions` file, each with patterns for its other names."""
    file_names: Sequence[str] = ()
    """Patterns for its file of questions in a `--data` folder, for a benchmark with a layout of its own."""
    near_miss: Callable[[str, Gold], bool] | None = None
    """Whether a judge might accept an answer that is wrong without one. Such answers are counted beside the score."""
    source: str | None = None
    licence: str | None = None
    citation: str | None = None
    aggregate: Callable[[Sequence[Metrics]], Metrics] = mean_metrics
    default_baseline: Name = "rag"
    files: TaskFiles | None = None
    table: TaskTable | None = None

    def __post_init__(self) -> None:
        for name, adapter in _field_types().items():
            try:
                adapter.validate_python(getattr(self, name))
            except ValidationError as error:
                raise PaperScopeError(f"`{name}` of the task {self.name!r}: {error.errors()[0]['msg']}.") from None

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def takes_seed(self) -> bool:
        return "seed" in inspect.signature(self.read).parameters


@cache
def _field_types() -> dict[str, TypeAdapter[Any]]:
    return {name: TypeAdapter(annotation) for name, annotation in Task.__annotations__.items()}


def register_task(task: Task) -> str:
    """Make it loadable by its name, which is returned."""
    plugins.registered["task", task.name] = plugins.HandedPlugin("task", task.name, task)
    return task.name


def task_names() -> list[str]:
    return sorted(plugins.installed("task").names | {name for kind, name in plugins.registered if kind == "task"})


def load_task(spec: str) -> Task:
    plugin = plugins.load("task", spec)
    task = plugin.code
    if not isinstance(task, Task):
        raise PaperScopeError(f"The task {spec!r} is a {type(task).__name__}, not a paperscope.Task.")
    if plugins.is_code(spec):
        plugins.registered["task", task.name] = plugin
    return task


def plugin_of(task: Task) -> plugins.Plugin:
    """How the task was loaded, and the version of its code."""
    return plugins.load("task", task.name)


def load_tasks(specs: Sequence[str]) -> list[Task]:
    """The named tasks once each, with `all` standing for the benchmark's four."""
    expanded = [task for spec in specs for task in (WEIGHTS if spec.casefold() == "all" else [spec])]
    return list({task.name: task for task in map(load_task, expanded)}.values())


def known_tasks() -> list[Task]:
    return list(filter(None, map(known_task, task_names())))


def known_task(name: str) -> Task | None:
    """The task, if it is installed and loads. A name from a run or a package must never choose a file to run."""
    with suppress(PaperScopeError):
        if not plugins.is_code(name):
            return load_task(name)
    return None
