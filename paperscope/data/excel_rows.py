"""Rows from an Excel workbook, with each cell as the sheet shows it."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from paperscope.data.csv_rows import MOST_TITLE_LINES
from paperscope.data.jsonl import Ambiguous, fold_key, folded
from paperscope.errors import PaperScopeError
from paperscope.terminal import warn

LARGEST = 50 * 2**20
"""In bytes, unpacked. A workbook is read whole, into many times that."""
Grid = dict[int, dict[int, Any]]
"""The cells that hold something, by row and column."""


class _Broken(Ambiguous):
    """A formula that has no value. It is an error only in a column that is read."""

    def error(self) -> ValueError:
        return ValueError(f"the cell {self.key} is a formula with no value. Mend it, or save the file from Excel.")


def excel_rows(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[tuple[int, dict[str, Any]]] | None:
    """Of the first visible sheet that has the header, or None if none has."""
    values = formulas = _workbook(path, data_only=False)
    if any(cell.data_type == "f" for sheet in formulas.worksheets for cell in _filled(sheet)):
        values = _workbook(path, data_only=True)
    sheets = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
    headers = {sheet: found for sheet in sheets if (found := _header(sheet, is_header))}
    if not headers:
        return None
    # A lone "Questions" may be no more than the title of a cover sheet.
    tables = [sheet for sheet, (_, columns) in headers.items() if columns > 1] or list(headers)
    if tables[1:]:
        warn(f"{path}: only the sheet {tables[0].title!r} is read, and not {tables[1].title!r}. Save each on its own.")
    grid = _grid(tables[0], formulas[tables[0].title])
    return _rows(grid, headers[tables[0]][0])


def _workbook(path: Path, *, data_only: bool) -> Any:
    import openpyxl

    try:
        with ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist() if entry.filename.endswith(".xml"))
        if size <= LARGEST:
            with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles and extensions
                return openpyxl.load_workbook(file, data_only=data_only)
    except Exception as error:  # the errors of ZIP, XML and openpyxl share no base class
        raise PaperScopeError(f"{path} is no readable .xlsx workbook ({error}). Save it as .xlsx or CSV.") from None
    raise PaperScopeError(f"{path} unpacks to more than the limit of {LARGEST >> 20} MiB. Save it as CSV.")


def _filled(sheet: Any) -> list[Any]:
    """The cells that hold something. `iter_rows` would make every cell up to the last one that is merely formatted."""
    return [cell for cell in sheet._cells.values() if cell.value is not None]


def _header(sheet: Any, is_header: Callable[[list[str]], bool]) -> tuple[int, int] | None:
    """Its row, and how many columns it names."""
    rows = defaultdict[int, list[str]](list)
    for cell in _filled(sheet):
        if cell.row <= MOST_TITLE_LINES:
            rows[cell.row].append(fold_key(_shown(cell)))
    found = [(number, sum(map(bool, names))) for number, names in sorted(rows.items()) if is_header(names)]
    return min(found, key=lambda header: header[1] == 1, default=None)


def _grid(sheet: Any, formulas: Any) -> Grid:
    grid: Grid = defaultdict(dict)
    for formula in _filled(formulas):
        grid[formula.row][formula.column] = _content(sheet.cell(formula.row, formula.column), formula)
    for merged in sheet.merged_cells.ranges:  # down a column, as when several questions share a source
        shared = grid[merged.min_row].get(merged.min_col, "")
        for line in range(merged.min_row, merged.max_row + 1):
            if line in grid:
                grid[line][merged.min_col] = shared
    return grid


def _content(cell: Any, formula: Any) -> str | _Broken:
    is_uncalculated = cell.value is None and cell.data_type == "n" and formula.data_type == "f"
    return _Broken(cell.coordinate) if is_uncalculated or cell.data_type == "e" else _shown(cell)


def _rows(grid: Grid, header: int) -> Iterator[tuple[int, dict[str, Any]]]:
    names = {column: name for column, name in sorted(grid[header].items()) if isinstance(name, str)}
    for line, cells in sorted(grid.items()):
        if line > header and any(str(cell).strip() for cell in cells.values()) and cells != names:
            yield line, folded((names.get(column, ""), cells.get(column, "")) for column in names | cells)


def _shown(cell: Any) -> str:
    """A number keeps all its digits, whatever it is rounded to for display."""
    value = cell.value
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value).replace("_x000D_", "")
    if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{100 * value:.12g}%"
    if re.fullmatch("00+", cell.number_format) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format))
    return f"{value:.15g}" if isinstance(value, float) else str(value)
