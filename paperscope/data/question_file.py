"""A file of questions in any form that people keep them in: CSV, Excel, JSON or Parquet."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from paperscope.data.csv_rows import MOST_TITLE_LINES, Header, csv_rows, find_header
from paperscope.data.excel_rows import excel_rows
from paperscope.data.fields import Row
from paperscope.data.jsonl import fold_key, json_rows
from paperscope.data.parquet_rows import parquet_rows
from paperscope.data.reading import read_sheet
from paperscope.data.sheet_cells import is_gold, settle_empty_marks, with_decimal_points
from paperscope.data.task import Task, known_tasks
from paperscope.errors import PaperScopeError

Rows = list[tuple[int, dict[str, Any]]]
SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".json", ".parquet")
_QUESTION = "question"
_LONGEST_ROW = 32_000_000
_NO_DELIMITER = "\x1f"
_CODE_FENCE = re.compile(r"```\w*(\n.*)\n```\s*", re.DOTALL)
_UNSEEN = str.maketrans("\xa0", " ", "\0\u200b\ufeff")
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


def read_questions(path: Path) -> Rows:
    """Each row with its line, and its keys folded. The content tells the format, whatever the file is called."""
    columns = [namer(task.columns) for task in known_tasks()]

    def is_header(names: list[str]) -> bool:
        return any(column(name) == _QUESTION for column in columns for name in names)

    with path.open("rb") as file:
        signature = file.read(4)
    if signature == _OLD_EXCEL:
        raise PaperScopeError(f"{path} is an .xls workbook, or has a password. Save it as a plain .xlsx, or as CSV.")
    if signature == _PARQUET:
        return list(parquet_rows(path))
    rows = excel_rows(path, is_header) if signature == _ZIP else _text_rows(path, is_header)
    if rows is None:
        raise PaperScopeError(f"{path} has no header with a `question` column. Name the columns in its first row.")
    if not (found := [(line, _plain(row)) for line, row in rows if row]):
        raise PaperScopeError(f"{path} has no questions. Write one in each row.")
    return found


def namer(columns: Mapping[str, Sequence[str]]) -> Callable[[str], str | None]:
    """Gives the task's name for a column, or None. A remark in brackets, as in `Answer (short)`, does not count."""

    def named(key: str) -> str | None:
        plain = re.sub(r"[\W_]+", "_", key.replace("#", " no ").replace("%", " percent ")).strip("_")
        if plain in (_QUESTION, "id", *columns):
            return plain
        return next((name for name in columns if any(re.fullmatch(other, plain) for other in columns[name])), None)

    @cache
    def name_of(key: str) -> str | None:
        return named(key) or named(re.sub(r"\([^()]*\)", "", key))

    return name_of


def with_names_of(task: Task, rows: Iterable[tuple[int, Row]]) -> Rows:
    """Where several columns fit one name, the one that has that very name wins, and else the first."""
    name_of, renamed = namer(task.columns), []
    for line, row in rows:
        cells = dict(row)
        for key in row:
            if (name := name_of(key)) and name not in cells:
                cells[name] = cells.pop(key)
        renamed.append((line, cells))
    return renamed


def reader_of(path: Path, rows: Rows) -> Task:
    """The task whose file this is: of those that can read it, the one that knows most of its columns."""
    keys = {key for _, row in rows for key in row}
    tasks = [task for task in known_tasks() if task.columns]
    if not tasks:
        raise PaperScopeError(f"No installed task reads {path}. Name one with --task.")
    tasks.sort(key=lambda task: (-sum(map(bool, map(namer(task.columns), keys))), -len(task.columns)))
    for task in tasks:
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            task.read(with_names_of(task, rows[:1])[0][1], **({"seed": 0} if task.takes_seed else {}))
            return task
    return tasks[0]


def _plain(row: dict[str, Any]) -> dict[str, Any]:
    """Without what a paste or an export leaves unseen: no-break spaces, zero-width spaces and NULs."""
    for key, cell in row.items():
        if isinstance(cell, str) and not cell.isprintable():
            row[key] = cell.translate(_UNSEEN)
    return row


def _text_rows(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[tuple[int, dict[str, Any]]] | None:
    text = read_sheet(path)
    if fenced := _CODE_FENCE.fullmatch(text):  # as it is copied from a chat
        text = fenced[1]
    header = None
    if not re.match(r"\s*(\{|\[\s*[{\]])", text):
        header = find_header(text, lambda names: is_header(names) and sum(map(bool, names)) > 1)
        header = header or _lone_header(text, is_header) or find_header(text, is_header)
        if not header and ".json" not in path.name.casefold():
            return None
    if not header:
        return _unwrapped(list(json_rows(path, iter([text]), _LONGEST_ROW)), is_header)
    return _csv_rows(path, text, header)


def _csv_rows(path: Path, text: str, header: Header) -> Iterator[tuple[int, dict[str, Any]]]:
    rows, lines = list(csv_rows(path, [text], header, _LONGEST_ROW)), text.split("\n")
    name_in_task = namer(max((task.columns for task in known_tasks()), key=len))
    names = {key: name_in_task(key) or key for _, row in rows[:1] for key in row}
    if "choice_b" not in names.values():  # the header is Q, A
        names = {key: "answer" if name == "choice_a" else name for key, name in names.items()}

    def golds_of(row: dict[str, Any]) -> list[str]:
        """The gold of a row with choices is one of those, and so stays as it is written."""
        has_choices = any(cell and names[key].startswith(("choice", "distractors")) for key, cell in row.items())
        return [] if has_choices else [key for key in row if is_gold(names[key])]

    settle_empty_marks(path, rows, lines, names.__getitem__, quotes_all_text=lines[header.line - 1].startswith('"'))
    return with_decimal_points(path, rows, header.delimiter, golds_of)


def _lone_header(text: str, is_header: Callable[[list[str]], bool]) -> Header | None:
    """The header of a file with only one column. Commas in such a file are part of the text."""
    lines = enumerate(text.split("\n", MOST_TITLE_LINES)[:MOST_TITLE_LINES], 1)
    found = [n for n, line in lines if not re.search(r"[,;\t|]", line) and is_header([fold_key(line)])]
    return Header(found[-1], _NO_DELIMITER) if found else None


def _unwrapped(rows: Rows, is_header: Callable[[list[str]], bool]) -> Iterator[tuple[int, dict[str, Any]]]:
    """The rows may be a list inside one object, as in `{"version": 1, "data": [...]}`. They are then numbered."""
    if len(rows) == 1 and not isinstance(rows[0][1].get(_QUESTION), str):
        for value in rows[0][1].values():
            is_table = isinstance(value, list) and value and all(isinstance(row, dict) for row in value)
            if is_table and is_header(list(value[0])):
                return enumerate(value, 1)
    return iter(rows)
