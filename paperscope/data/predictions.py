"""Matching the rows of anyone's predictions file to a dataset's questions."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from paperscope.data.fields import Row, as_id, as_text
from paperscope.data.items import Item
from paperscope.data.jsonl import Ambiguous, bad_row, read_rows
from paperscope.data.task import Task
from paperscope.errors import PaperScopeError
from paperscope.records import Question
from paperscope.terminal import warn
from paperscope.text import tidy

_STRAIGHT = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"', "…": "..."})


def read_predictions(
    path: Path, items: Mapping[Task, Sequence[Item]], wanted: Sequence[Task]
) -> dict[Task, dict[str, str]]:
    """Predictions by task and question id: for the wanted tasks or, with none named, for all that it answers."""
    tasks = {task.name: task for task in items}
    matcher = Matcher([item.question for group in items.values() for item in group], {task.name for task in wanted})
    found: dict[Task, dict[str, str]] = defaultdict(dict)
    strays = []
    for line, row in read_rows(path):
        if not row:
            continue
        try:
            if "prediction" not in row:
                raise ValueError(f"the row has no `prediction`. Add one; its keys are: {', '.join(row)}.")
            if not (questions := matcher.match(row)):
                strays.append(line)
                continue
            task = tasks[questions[0].task]
            _assign(_prediction(row["prediction"], task), questions, found[task])
        except (ValueError, RecursionError) as error:
            raise bad_row(path, line, str(error)) from None

    chosen = {task: found[task] for task in wanted or list(found) if found.get(task)}
    if not chosen:
        names = " or ".join(task.name for task in wanted) or "the dataset"
        raise PaperScopeError(
            f"{path} answers no question of {names}. Check --data and --task; `paperscope questions` lists the ids."
        )
    for task in set(wanted) - set(chosen):
        warn(f"{path} answers no {task.name} question, so that task is left out.")
    missing = sum(not item.problem and item.question.id not in chosen[task] for task in chosen for item in items[task])
    if strays and missing:
        raise bad_row(
            path,
            strays[0],
            f"the row matches no question ({len(strays)} such rows), while {missing} questions have no prediction. "
            "Correct its `id` or `question` (see `paperscope questions`), or remove it.",
        )
    if strays:
        warn(f"{path}: {len(strays)} rows match no question and are ignored (first: line {strays[0]}).")
    if missing:
        warn(f"{path} has no prediction for {missing} questions. They are scored as wrong.")
    return chosen


class Matcher:
    def __init__(self, questions: list[Question], wanted: set[str]) -> None:
        self._wanted = wanted
        self._by_id, self._by_text = defaultdict(list), defaultdict(list)
        for question in questions:
            self._by_id[question.id.casefold()].append(question)
            self._by_text[_loosely(question.text)].append(question)

    def match(self, row: Row) -> list[Question]:
        """The questions, all of one task, that the row may be answering: several only if they read the same."""
        name, text = as_id(row.get("id")), tidy(as_text(row.get("question")))
        if not name and "question" not in row:
            raise ValueError("the row has neither `id` nor `question`. Add one of them.")
        by_id = self._by_id.get(name.casefold(), [])
        by_id = [question for question in by_id if question.id == name] or by_id
        by_text = self._by_text.get(_loosely(text), []) if text or not name else []
        by_text = [question for question in by_text if tidy(question.text) == text] or by_text
        found = [question for question in by_id if question in by_text]
        if by_id and by_text and not found:
            raise ValueError(f"the id {name!r} belongs to another question than the row's `question`. Correct one.")
        found = found or by_id or by_text
        for tasks in ({as_text(row.get("task")).casefold()}, self._wanted):
            found = [question for question in found if question.task in tasks] or found
        if len(tasks := {question.task for question in found}) > 1:
            raise ValueError(f"the row fits questions of {' and '.join(sorted(tasks))}. Choose one with --task.")
        return found


def _loosely(text: str) -> str:
    """The text as it may read after a word processor has been at it."""
    return re.sub("[-–—]+", "-", tidy(text).casefold().translate(_STRAIGHT))


def _assign(prediction: str, questions: list[Question], found: dict[str, str]) -> None:
    if free := next((question for question in questions if question.id not in found), None):
        found[free.id] = prediction
    elif all(found[question.id] != prediction for question in questions):
        raise ValueError(
            f"question {questions[0].id} already has another prediction. Keep one, and score each rollout's file apart."
        )


def _prediction(value: object, task: Task) -> str:
    def refuse(item: Ambiguous) -> None:
        raise item.error()

    if task.answer_kind == "papers" and isinstance(value, list | dict):
        return json.dumps(value, default=refuse)
    return as_text(value)
