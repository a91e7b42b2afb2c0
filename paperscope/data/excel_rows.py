"""Rows from an Excel workbook."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile

from paperscope.data.csv_rows import MOST_TITLE_LINES
from paperscope.data.jsonl import fold_key, folded
from paperscope.errors import PaperScopeError
from paperscope.terminal import warn

if TYPE_CHECKING:
    from paperscope.data.workbook import Sheet

LARGEST = 50 * 2**20
"""In bytes, unpacked. A workbook is read whole, into many times that."""


def excel_rows(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[tuple[int, dict[str, Any]]] | None:
    """Of the first visible sheet that has the header, or None if none has."""
    headed = [(sheet, *header) for sheet in _sheets(path) if (header := _header(sheet, is_header))]
    if not headed:
        return None
    # A lone "Questions" may be no more than the title of a cover sheet.
    (sheet, header_line, _), *others = [table for table in headed if table[2] > 1] or headed
    if others:
        warn(f"{path}: only the sheet {sheet.title!r} is read, and not {others[0][0].title!r}. Save each on its own.")
    _fill_merged_columns(sheet)
    return _rows(sheet, header_line)


def _sheets(path: Path) -> list["Sheet"]:
    from paperscope.data.workbook import Workbook

    try:
        with ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist() if entry.filename.endswith(".xml"))
        if size <= LARGEST:
            with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles and extensions
                return Workbook(file).visible_sheets()
    except Exception as error:  # the errors of ZIP, XML and openpyxl share no base class
        raise PaperScopeError(f"{path} is no readable .xlsx workbook ({error}). Save it as .xlsx or CSV.") from None
    raise PaperScopeError(f"{path} unpacks to more than the limit of {LARGEST >> 20} MiB. Save it as CSV.")


def _header(sheet: "Sheet", is_header: Callable[[list[str]], bool]) -> tuple[int, int] | None:
    """Its row, and how many columns it names."""
    found = []
    for line in range(1, MOST_TITLE_LINES + 1):
        names = [fold_key(cell) for cell in sheet.grid.get(line, {}).values() if isinstance(cell, str)]
        if is_header(names):
            found.append((line, sum(map(bool, names))))
    return min(found, key=lambda header: header[1] == 1, default=None)


def _fill_merged_columns(sheet: "Sheet") -> None:
    """As when several questions share a source."""
    for lines, columns in sheet.merged:
        shared = sheet.grid.get(lines[0], {}).get(columns[0], "")
        for line in filter(sheet.grid.__contains__, lines):
            sheet.grid[line][columns[0]] = shared


def _rows(sheet: "Sheet", header: int) -> Iterator[tuple[int, dict[str, Any]]]:
    names = {column: name for column, name in sorted(sheet.grid[header].items()) if isinstance(name, str)}
    for line, cells in sorted(sheet.grid.items()):
        if line > header and any(map(str.strip, map(str, cells.values()))) and cells != names:
            yield line, folded([(names.get(column, ""), cells.get(column, "")) for column in names | cells])
