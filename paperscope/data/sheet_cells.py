"""Cells of a CSV file whose meaning depends on the program that saved it: `1,5` and `NA`."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from paperscope.data.reading import bad_row

NumberedRow = tuple[int, dict[str, Any]]
EMPTY_MARKS = frozenset(("NA", "NaN", "nan", "NULL", "#N/A"))
"""What R, pandas and databases write into an empty cell."""
_WITH_COMMA = re.compile(r"[-+−]?\d+,\d+ ?%?")
_WITH_POINT = re.compile(r"[-+−]?\d+\.\d+ ?%?")
_MAY_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3} ?%?")
_MAY_BE_TWO_VALUES = re.compile(r"[1-9]\d*,[1-9]\d*")


def with_decimal_points(
    path: Path, rows: Iterable[NumberedRow], delimiter: str, keys_of: Callable[[dict[str, Any]], Iterable[str]]
) -> Iterator[NumberedRow]:
    """The rows, with 55.8 for 55,8 under `keys_of(row)`. An ambiguous cell may be refused only at the end.

    A spreadsheet divides cells with semicolons where the comma is the decimal mark. Tabs tell nothing of that.
    """
    has_decimal_comma, has_decimal_point, first_thousands = False, False, None
    for line, row in rows:
        for key in keys_of(row) if delimiter in ";\t" else ():
            cell = str(row[key]).strip()
            has_decimal_point |= bool(_WITH_POINT.fullmatch(cell))
            if _MAY_BE_THOUSANDS.fullmatch(cell):
                first_thousands = first_thousands or (line, cell)
            elif delimiter == "\t" and _MAY_BE_TWO_VALUES.fullmatch(cell):
                remedy = f"Write {cell.replace(',', '.')} or {cell.replace(',', '; ')}."
                raise bad_row(path, line, f"{cell} may be a decimal or two values. {remedy}")
            elif _WITH_COMMA.fullmatch(cell):
                has_decimal_comma, row[key] = True, cell.replace(",", ".")
        yield line, row
    if first_thousands and (has_decimal_comma or (delimiter == ";" and not has_decimal_point)):
        line, cell = first_thousands
        raise bad_row(path, line, f"{cell} may be thousands or a decimal. Write it with no comma, or with a point.")


def settle_empty_marks(
    path: Path, rows: list[NumberedRow], lines: list[str], name_of: Callable[[str], str], quotes_all_text: bool
) -> None:
    """Empties each gold or choice of `NA` that stands for nothing, keeps each that is text, and refuses the rest."""
    next_lines = [line for line, _ in rows[1:]] + [len(lines) + 1]
    for (line, row), next_line in zip(rows, next_lines, strict=False):
        if EMPTY_MARKS.isdisjoint(map(str.strip, map(str, row.values()))):
            continue
        marked = [key for key, cell in row.items() if str(cell).strip() in EMPTY_MARKS]
        source = "\n".join(lines[line - 1 : next_line - 1])
        cells = {name_of(key): str(cell).strip() for key, cell in row.items()}
        for key in marked:
            name, mark = name_of(key), str(row[key]).strip()
            if not (is_gold(name) or name.startswith("choice_")):
                continue
            is_quoted, is_bare = f'"{mark}"' in source, re.search(rf'(?<!["\w]){mark}(?!["\w])', source)
            if quotes_all_text and not is_quoted:
                row[key] = ""
            elif not ((is_quoted and not is_bare) or _is_a_choice(name, cells)):
                remedy = f'Empty the cell, or keep the text by writing "{mark}" with its quotes or saving as .xlsx.'
                raise bad_row(path, line, f"{mark} under `{key}` may be text, or stand for an empty cell. {remedy}")


def is_gold(name: str) -> bool:
    return bool(re.fullmatch(r"answers?|answer_\d+|alternatives", name))


def _is_a_choice(name: str, cells: dict[str, str]) -> bool:
    """Whether the row shows the cell to be a choice: another follows it, or the answer and the choices agree on it."""
    mark = cells[name]
    choices = {key: cell for key, cell in cells.items() if key.startswith("choice_") and cell}
    if name not in choices:
        return list(choices.values()).count(mark) == 1 or mark in re.findall(r"[\w#/]+", cells.get("choices", ""))
    is_followed = any(key > name and cell not in EMPTY_MARKS for key, cell in choices.items())
    is_right = cells.get("answer", "").strip("().").casefold() in (name[-1], mark.casefold())
    return is_followed or (is_right and list(choices.values()).count(mark) == 1)
