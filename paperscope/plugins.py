"""What a task and a baseline are, and how they are found by name."""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Any, Literal, TypeVar, get_args

from paperscope.data.fields import Row, question_and_gold
from paperscope.errors import PaperScopeError, unknown
from paperscope.models.model import Model
from paperscope.records import Answer, Gold, Paper, Question
from paperscope.scoring.extract import AnswerKind
from paperscope.scoring.grader import Grader
from paperscope.scoring.totals import WEIGHTS, mean_metrics
from paperscope.sources import load_object, source_fingerprint
from paperscope.tools.corpus import Corpus

Need = Literal["model", "index", "cited"]
Solver = Callable[..., Awaitable[Answer | str]]
S = TypeVar("S", bound=Solver)


@dataclass(frozen=True, kw_only=True)
class Task:
    """How rows are read, what the model is asked for, and how answers are scored."""

    name: str
    version: int
    """Raise it whenever the same answer would get another score."""
    instructions: str
    score: Callable[[Question, Answer, Gold, Grader], Awaitable[Mapping[str, float]]]
    metric: str
    """The headline among the keys that `aggregate` returns. A name that starts `offline_` marks a stand-in."""
    judged_metric: str | None = None
    """The headline when there is a judge. Without one, the task never gets a judge."""
    answer_kind: AnswerKind = "long"
    subtask_field: str | None = None
    subtasks: tuple[str, ...] = ()
    read: Callable[[Row], tuple[str, Gold | None]] = question_and_gold
    """A row's question and gold. No gold makes the row blind, and an empty gold answer makes it broken."""
    aggregate: Callable[[Sequence[Mapping[str, float]]], Mapping[str, float]] = mean_metrics
    default_baseline: str = "rag"


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a baseline works with while it answers one question."""

    model: Model
    corpus: Corpus
    cited: tuple[Paper, ...] = ()
    """The papers that the row cites. Empty unless the baseline declares `cited`, and where they are the answer."""


def uses(*needs: Need, tasks: Sequence[str] = (), index_if: str | None = None) -> Callable[[S], S]:
    """Declare what a baseline needs, if not a model and the index, and the tasks that it is limited to.

    `index_if` names an option that, when set, adds the index to its needs.
    """
    for need in needs:
        if need not in get_args(Need):
            raise unknown("need", need, list(get_args(Need)))

    def declare(solver: S) -> S:
        solver.__dict__["_paperscope_uses"] = (frozenset(needs), tuple(tasks), index_if)
        return solver

    return declare


@dataclass(frozen=True)
class Baseline:
    name: str
    spec: str
    """What `--baseline` takes to load it."""
    solve: Solver
    needs: frozenset[Need]
    tasks: tuple[str, ...]
    index_if: str | None
    source: str
    """A fingerprint of its code, prompts included."""


_registered: dict[tuple[str, str], Any] = {}
"""The tasks and baselines that this process was handed, which come before installed ones of the same name."""


def register(plugin: Task | Solver) -> str:
    """Make a task or a baseline loadable by the name that is returned."""
    if isinstance(plugin, Task):
        _registered["task", plugin.name] = plugin
        return plugin.name
    name = str(getattr(getattr(plugin, "func", plugin), "__name__", type(plugin).__name__))
    # Under a name of its own, so that two functions that are called alike stay two baselines.
    _registered["baseline", spec := f"{name}@{id(plugin)}"] = plugin
    return spec


def task_names() -> list[str]:
    return _names("task")


def load_task(name: str) -> Task:
    task = _load("task", name)[1]
    if not isinstance(task, Task):
        raise PaperScopeError(f"The task {name!r} is a {type(task).__name__}, not a paperscope.Task.")
    if _is_code(name):
        register(task)
    return task


def load_tasks(names: Sequence[str]) -> list[Task]:
    """The named tasks once each, with `all` standing for the benchmark's four."""
    expanded = [task for name in names for task in (WEIGHTS if name.casefold() == "all" else [name])]
    return list({task.name: task for task in map(load_task, expanded)}.values())


def load_baseline(spec: str) -> Baseline:
    name, solver = _load("baseline", spec)
    if not inspect.iscoroutinefunction(solver) or len(inspect.signature(solver).parameters) < 2:
        raise PaperScopeError(f"The baseline {name!r} must be an `async def` function of (question, context).")
    default = (frozenset[Need]({"model", "index"}), (), None)
    needs, tasks, index_if = getattr(getattr(solver, "func", solver), "_paperscope_uses", default)
    return Baseline(name, spec if _is_code(spec) else name, solver, needs, tasks, index_if, source_fingerprint(solver))


def _names(kind: str) -> list[str]:
    own = {name for registered, name in _registered if registered == kind == "task"}
    return sorted(entry_points(group=f"paperscope.{kind}s").names | own)


def _is_code(name: str) -> bool:
    return ":" in name or name.casefold().endswith(".py")


def _load(kind: str, name: str) -> tuple[str, Any]:
    def fold(text: str) -> str:
        return text.casefold().replace("_", "-")

    if (kind, name) in _registered:
        return name.partition("@")[0], _registered[kind, name]
    if _is_code(name):
        return re.split(r"[/\\]", name)[-1], load_object(name)
    points = entry_points(group=f"paperscope.{kind}s")
    found = {point.value: point for point in points if fold(point.name) == fold(name)}
    if not found:
        raise PaperScopeError(f"{unknown(kind, name, _names(kind))} For your own, pass --{kind} FILE.py:NAME.")
    if len(found) > 1:
        raise PaperScopeError(f"Two packages register the {kind} {name!r}: {' and '.join(found)}. Uninstall one.")
    (point,) = found.values()
    return point.name, load_object(point.value)
