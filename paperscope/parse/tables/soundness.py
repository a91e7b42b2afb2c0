"""Whether a grid is a table at all, and whether it shows signs of having been misread."""

import re
from itertools import groupby

from paperscope.parse.tables.cells import BROKEN_FORMULA
from paperscope.parse.tables.grid import Grid

_DECIMAL = r"[-−+]?\d*\.\d+%?"
_VALUE = re.compile(r"[-−+$]?(?:\d[\d,]*|\d*\.\d+)(?:\W.*)?$|[✓✔✗✘]$")
_MEASURE = re.compile(_DECIMAL)
_NUMBER = re.compile(r"\W{0,2}\d")
_SCORE = rf"{_DECIMAL}[*∗⋆†‡]*(?: ?± ?[\d.]+| ?\(±?[\d.]+\))?"
_FUSED = re.compile(rf"{_SCORE}(?: {_SCORE})+|[-−+]?\d*\.\d+\.\d\d+|(?!\d{{1,3}}(?: \d{{3}})+$)\d+(?: \d+){{2,}}")
_WHOLE_ROW = re.compile(rf"(?: {_DECIMAL}){{3}}$|(?: [✓✔✗✘–]){{3}}$")
_TWO_DEVIATIONS = re.compile(r"[\d.]+ ?± ?[\d.]+ [\d.]+ ?± ?[\d.]+")
_FRAGMENT = re.compile(r"\\surd(?!\$$)|[⎛-⎭]| ‖$|\$ \$\{\}[_^]|[(=+-]_[^{]\^|_\{\\overline|(?:^| )[\u0300-\u036f] \$")
"""A root or a fraction with no bar, a piece of a tall bracket, or a script or an accent that has lost its base."""
_PLAIN_WORDS = re.compile(r"[^\W\d_]{3}[\w .-]*")
_NAMING_COLUMNS = 2
_CONTENTS_COLUMNS = 4
_LONGEST_HEADING, _PARAGRAPH = 60, 500
"""In characters."""
_LEAST_FILLED = 0.5
"""The share of its places that a table without a caption must fill."""
_LEAST_FILLED_WITH_CAPTION = 0.3
_MOST_OF = 0.6
_SAME_HEADING = "two columns of values have the same heading"


def doubt(grid: Grid) -> str | None:
    """Why the cells may be wrong, in words for the model that reads them."""
    if grid.parts:
        return next(filter(None, map(doubt, grid.parts)), None)
    cells = [cell for row in grid.texts for cell in row]
    if not cells:
        return "no text was found in the table"
    if reason := next(filter(None, map(_doubt_of_cell, cells)), None):
        return reason
    if reason := next((entry.doubt for row in grid.rows for entry in row if entry.doubt), None):
        return reason
    if len(grid.rows) == 1 and max(map(len, cells)) < _LONGEST_HEADING:
        return "only one row was found"
    if grid.width > 2 and _filled(grid) < _LEAST_FILLED_WITH_CAPTION:
        return "its text does not line up in rows and columns"
    return _doubt_of_headings(grid) if grid.depth else None


def _doubt_of_cell(cell: str) -> str | None:
    if "\ufffd" in cell:
        return "some of its symbols could not be identified"
    if _FUSED.fullmatch(cell) or _TWO_DEVIATIONS.fullmatch(cell) or _WHOLE_ROW.search(cell):
        return "a cell holds several values"
    return BROKEN_FORMULA if _is_broken_formula(cell) else None


def _is_broken_formula(cell: str) -> bool:
    """In prose, a bracket may stand alone, as after the letter of an item."""
    is_formula = cell.startswith("$") and "\\" in cell and cell.count("$") > 1
    is_unbalanced = sum(map(cell.count, "([")) != sum(map(cell.count, ")]"))
    return bool(_FRAGMENT.search(cell)) or (is_formula and is_unbalanced)


def _doubt_of_headings(grid: Grid) -> str | None:
    columns = list(zip(*grid.texts, strict=True))
    headings = {at: column[: grid.depth] for at, column in enumerate(columns) if _holds(_VALUE, column[grid.depth :])}
    # The first columns may hold settings, such as a size, which often go without a heading.
    if any(at >= _NAMING_COLUMNS and not any(heading) for at, heading in headings.items()):
        return "a column of values has no heading"
    corner = columns[0][: grid.depth]
    if any(heading != corner and heading == headings.get(at + 1) for at, heading in headings.items()):
        return _SAME_HEADING
    # A table that is folded to save room repeats its headings, but also that of its first column.
    is_folded = corner in (column[: grid.depth] for column in columns[1:])
    runs = (list(run) for is_values, run in groupby(range(grid.width), key=headings.__contains__) if is_values)
    repeats = (len(run) - len({headings[at] for at in run}) for run in runs)
    return _SAME_HEADING if not is_folded and max(repeats, default=0) > 1 else None


def is_tabular(grid: Grid) -> bool:
    """For text that no caption calls a table, and that may be a chart's labels, a listing or a boxed paragraph."""
    rows = [row for row in grid.texts if len(set(row) - {""}) > 1]
    if len(rows) < 2 or len(rows) < _MOST_OF * len(grid.rows) or _filled(grid) < _LEAST_FILLED:
        return False
    numbered = all(re.fullmatch(r"\W?\w?\d*\W?", row[0]) for row in rows)
    worded = sum(bool(re.search(r"[^\W\d_]{2}", cell)) for row in rows for cell in row)
    is_full = min(len(rows), grid.width) > 2 and _filled(grid) == 1
    return (worded > 0 or is_full) and not (numbered and grid.width == 2)


def is_regular(grid: Grid) -> bool:
    """Whether its rows are filled alike. The labels of a figure fall into a grid too, but a ragged one."""
    for part in grid.parts or [grid]:
        body = [row for row in part.rows[part.depth :] if len({id(entry) for entry in row if entry.text}) > 1]
        counts = [len({id(entry) for entry in row if entry.text}) for row in body]
        if not body or sum(counts) < _MOST_OF * len(body) * part.width:
            return False
    return True


def is_page_layout(grid: Grid) -> bool:
    """Whether it is a list of contents, or a paragraph with a sidebar, as an abstract with its keywords is."""
    pages = [row[-1] for row in grid.texts if row[-1]]
    if grid.width <= _CONTENTS_COLUMNS and all(map(str.isdecimal, pages)) and pages == sorted(pages, key=int):
        return True
    lengths = [len(cell) for row in grid.texts for cell in set(row)]
    return max(lengths) > max(_PARAGRAPH, sum(lengths) / 2)


def has_worded_header(grid: Grid) -> bool:
    headings = {cell for row in grid.texts[: grid.depth] for cell in row}
    return sum(bool(_PLAIN_WORDS.fullmatch(heading)) for heading in headings) > 1


def holds_numbers(grid: Grid) -> bool:
    """Whether it has headings over columns of numbers. A list of contents has only its page numbers."""
    columns = list(zip(*grid.texts[grid.depth :], strict=True))[1:]
    numeric = [column for column in columns if _holds(_NUMBER, column)]
    is_headed = any(map(str.isalpha, "".join(cell for row in grid.texts[: grid.depth] for cell in row)))
    return is_headed and (len(numeric) > 1 or any(_holds(_MEASURE, one) for one in numeric))


def _filled(grid: Grid) -> float:
    return sum(bool(entry.text) for row in grid.rows for entry in row) / (len(grid.rows) * grid.width)


def _holds(kind: re.Pattern[str], cells: tuple[str, ...]) -> bool:
    return 2 * sum(bool(kind.match(cell)) for cell in cells) > len(cells)
