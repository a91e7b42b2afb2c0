"""A task file's rows as items: a question, and apart from it everything that gives the answer away."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from string import ascii_uppercase
from unicodedata import normalize

from pydantic import ValidationError

from paperscope.data.catalog import Catalog
from paperscope.data.citations import Place, answer_papers, cited_papers, evidence_places, named_papers, placeholders
from paperscope.data.fields import Row, as_id, as_text
from paperscope.data.jsonl import bad_row, fold_key
from paperscope.data.row_fields import Scalar, row_fields
from paperscope.data.task import Task
from paperscope.errors import PaperScopeError, first_problem
from paperscope.records import Example, Gold, Paper, Question
from paperscope.storage import fingerprint
from paperscope.terminal import warn_once
from paperscope.text import tidy

# What the benchmark's generators leave behind when their model call fails.
_FAILED_QUESTION = re.compile(r"error generating|generated query\W*$", re.IGNORECASE)
_FAILED_ANSWER = re.compile(r"error generating", re.IGNORECASE)
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|average|count)(?: (?:number )?(?:of )?(?:questions|rows|items))?"
    r"[ :=(]*\d*[ ).]*(?:questions|rows)?",
    re.IGNORECASE,
)
"""What stands in the last row of a spreadsheet."""


@dataclass(frozen=True, slots=True)
class Item:
    question: Question
    gold: Gold | None
    """None where the row is blind."""
    cited: tuple[Paper, ...]
    line: int
    problem: str | None = None
    """Why the row is excluded."""
    placeholders: tuple[tuple[str, Paper | None], ...] = ()
    """The title in each placeholder link, with the paper that it is taken to mean."""
    evidence: tuple[Place, ...] = ()
    scope: tuple[Paper, ...] = ()
    fields: tuple[tuple[str, Scalar], ...] = ()
    """The row's short values besides its question and gold, and those of its papers, as `paper.year`."""

    @property
    def papers(self) -> tuple[Paper, ...]:
        """The papers that the question needs: its scope, or else those that it cites."""
        return self.scope or self.cited

    @property
    def handed(self) -> tuple[Paper, ...]:
        """What a baseline gets that declares `cited`."""
        return self.cited or self.scope

    @property
    def handed_is_gold(self) -> bool:
        return not self.scope or set(self.handed) != set(self.scope)


def read_items(path: Path, rows: Iterable[tuple[int, Row]], task: Task, catalog: Catalog, seed: int = 0) -> list[Item]:
    items, lines_by_id = [], dict[str, int]()
    seeded = {"seed": seed} if task.takes_seed else {}
    for line, row in rows:
        if not row:
            continue
        try:
            given_id = as_id(row.get("id"))
            items.append(_item(row, _read(row, task, seeded), line, given_id, task, catalog))
        except ValueError as error:
            raise bad_row(path, line, str(error)) from None
        except RecursionError:
            raise bad_row(path, line, "the row is nested hundreds of levels deep. Flatten it.") from None
        if given_id in lines_by_id:
            raise bad_row(
                path, line, f"the id {given_id!r} is also on line {lines_by_id[given_id]}. Give each row its own."
            )
        if given_id:
            lines_by_id[given_id] = line
    if not items:
        raise PaperScopeError(f"{path} has no rows. Write one JSON object with a `question` on each line.")
    golds = iter(task.revise_golds([item.gold for item in items if item.gold]))
    return _numbered_repeats([_with_gold(item, next(golds)) if item.gold else item for item in items])


def _with_gold(item: Item, gold: Gold) -> Item:
    return item if gold is item.gold else replace(item, gold=gold)


def borrowed_items(path: Path, items: Sequence[Item], task: Task, catalog: Catalog) -> list[Item]:
    """Another task's items, which `task` reads as it would the benchmark's rows."""

    def row(item: Item) -> Row:
        fields = {
            "id": item.question.id,
            "question": item.question.text,
            "answer_docs": [paper.model_dump() for paper in item.cited],
            "evidence": [{"paper": place.paper.id, "page": place.page} for place in item.evidence],
            fold_key(task.subtask_field or "subtask"): item.question.subtask,
        }
        return fields | {"answer": item.gold.answer} if item.gold else fields

    def with_scope_of(original: Item, item: Item) -> Item:
        question = item.question.model_copy(update={"scope": original.question.scope})
        return replace(item, question=question, scope=original.scope, fields=original.fields)

    rows = ((item.line, row(item)) for item in items)
    read = {item.question.id: item for item in read_items(path, rows, task, catalog)}
    return [with_scope_of(original, read[original.question.id]) for original in items]


def with_one_spelling_of_subtasks(items: Sequence[Item]) -> list[Item]:
    """People type `Tables`, `tables` and `Tables.` for one category. The commonest spelling stands for all."""
    spellings: dict[str, str] = {}
    for name, _ in Counter(filter(None, (item.question.subtask for item in items))).most_common():
        spellings.setdefault(_subtask_key(name), name)

    def respelled(item: Item) -> Item:
        if not (name := item.question.subtask) or name in commonest:
            return item
        return replace(item, question=item.question.model_copy(update={"subtask": spellings[_subtask_key(name)]}))

    commonest = set(spellings.values())
    return list(map(respelled, items))


def _subtask_key(name: str) -> str:
    return fold_key(normalize("NFKC", name)).rstrip(".")


def _item(row: Row, example: Example, line: int, given_id: str, task: Task, catalog: Catalog) -> Item:
    text, gold = example.question.replace("\r\n", "\n"), example.gold
    scope = named_papers(example.scope, catalog)
    subtask = as_text(row.get(fold_key(task.subtask_field)) if task.subtask_field else example.subtask)
    question = Question(
        id=given_id or f"{task.name}-{fingerprint(tidy(text), *example.scope)[:12]}",
        task=task.name,
        text=f"{text}\n\n{_lettered(example.choices)}" if example.choices else text,
        instructions=task.instructions,
        answer_kind=task.answer_kind,
        subtask=_subtask_named(subtask, tuple(task.subtasks)),
        scope=tuple(paper.id for paper in scope) if scope else (),
    )
    is_a_total = _TOTAL.fullmatch(text) or (_TOTAL.fullmatch(given_id) and not re.search(r"[^\W\d]", text))
    problem = "the row is a total, and no question" if is_a_total else _problem(text, gold)
    if gold and task.answer_kind == "papers":
        cited = answer_papers(row.get("answer"), catalog)
        gold = gold.model_copy(update={"answer": "\n".join(paper.title for paper in cited)})
        if not cited:
            problem = problem or "the gold is not a list of papers"
    else:
        cited = named_papers(example.sources, catalog) or cited_papers(row, catalog)
    if scope and (outside := [paper.title for paper in cited if paper not in scope]):
        raise ValueError(f"the source {outside[0]!r} is outside the question's scope. Add it to the scope.")
    if gold and task.answer_kind == "passages" and not gold.answer:  # then the cited papers are all the gold
        gold = gold.model_copy(update={"answer": "\n".join(paper.title for paper in cited)})
        problem = _problem(text, None) or (None if cited else "the row cites no paper and has no evidence pages")
    if gold and gold.papers != cited:
        gold = gold.model_copy(update={"papers": cited})
    evidence = _places(example, cited or scope, catalog) or evidence_places(row, catalog)
    return Item(question, gold, cited, line, problem, placeholders(row, catalog), evidence, scope, row_fields(row))


def _lettered(choices: Sequence[str]) -> str:
    return "\n".join(f"({letter}) {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False))


@lru_cache(maxsize=1024)
def _subtask_named(name: str, known: tuple[str, ...]) -> str | None:
    return next((subtask for subtask in known if fold_key(subtask) == fold_key(tidy(name))), tidy(name) or None)


def _places(example: Example, papers: Sequence[Paper], catalog: Catalog) -> tuple[Place, ...]:
    if not example.evidence:
        return ()
    places = [(named_papers([name], catalog) or papers, page) for name, page in example.evidence]
    if all(len(sources) == 1 for sources, _ in places):
        return tuple(Place(sources[0], page, None) for sources, page in places)
    warn_once("Pages are left out where a row has no source, or several. Name their file, as in `a.pdf: 3; b.pdf: 5`.")
    return ()


def _read(row: Row, task: Task, seeded: dict[str, int]) -> Example:
    try:
        found = task.read(row, **seeded)
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"`read` of the task {task.name!r} failed on it ({error!r}). Mend one of them.") from None
    except ValidationError as error:
        raise ValueError("{}: {}.".format(*first_problem(error))) from None
    match found:
        case Example():
            return found
        case (str() as text, Gold() | None as gold):
            return Example.model_construct(question=text, gold=gold)
    raise ValueError(
        f"`read` of the task {task.name!r} must return the question's text, and a Gold or None. Or else an Example."
    )


def _problem(question: str, gold: Gold | None) -> str | None:
    if not question:
        return "the question is empty"
    if _FAILED_QUESTION.match(question):
        return "the question is a generator's error message"
    if gold and not gold.answer:
        return "the gold is empty"
    if gold and _FAILED_ANSWER.match(gold.answer):
        return "the gold is a generator's error message"
    return None


def _numbered_repeats(items: list[Item]) -> list[Item]:
    """Rows that ask the same thing stay separate questions: `…`, `…-2`, `…-3`, by subtask and then by line."""
    seen, numbered = dict[str, int](), []
    for item in sorted(items, key=lambda item: item.question.subtask or ""):
        name = item.question.id
        seen[name] = count = seen.get(name, 0) + 1
        if count > 1:
            item = replace(item, question=item.question.model_copy(update={"id": f"{name}-{count}"}))
        numbered.append(item)
    return sorted(numbered, key=lambda item: item.line)
