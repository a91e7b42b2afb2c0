"""The cells of an Excel workbook, each as its sheet shows it.

openpyxl reads the list of sheets and the styles. The cells are read here, since it takes six times as long over them.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time
from string import digits
from typing import Any, BinaryIO, NamedTuple
from xml.etree.ElementTree import Element, iterparse

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE, is_date_format, is_timedelta_format
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries
from openpyxl.utils.datetime import from_excel, from_ISO8601
from openpyxl.utils.escape import unescape
from openpyxl.xml import functions
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from paperscope.data.jsonl import Ambiguous
from paperscope.text import valid_unicode

_ROW, _CELL, _VALUE, _FORMULA, _MERGED, _INLINE, _SHARED, _RUN, _TEXT = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "c", "v", "f", "mergeCell", "is", "si", "r", "t")
)
_EAST_ASIAN_DATES = dict.fromkeys((*range(27, 37), *range(50, 59)), "yyyy-mm-dd")
"""Excel stores only the numbers of these formats, which openpyxl does not know."""


class Broken(Ambiguous):
    """A formula that has no value. It is an error only in a column that is read."""

    def error(self) -> ValueError:
        return ValueError(f"the cell {self.key} is a formula with no value. Mend it, or save the file from Excel.")


class Sheet(NamedTuple):
    title: str
    grid: dict[int, dict[int, str | Broken]]
    """The cells that hold something, by row and column."""
    merged: list[tuple[range, range]]
    """The rows and the columns of each merged range. Only its first cell is in the grid."""


class _NoValue(Exception):
    pass


class _NumberFormat:
    def __init__(self, code: str, epoch: datetime) -> None:
        self._epoch = epoch
        self._is_date, self._is_duration = is_date_format(code), is_timedelta_format(code)
        self._is_percentage = "%" in re.sub(r'"[^"]*"|\\.', "", code)
        self._width = len(code) if re.fullmatch("00+", code) else 0

    def shown(self, stored: str) -> str:
        """A number keeps all its digits, whatever it is rounded to for display."""
        number = float(stored) if "." in stored or "e" in stored.lower() else int(stored)
        if self._is_date:
            try:
                return _date_shown(from_excel(number, self._epoch, timedelta=self._is_duration))
            except (OverflowError, ValueError):
                raise _NoValue from None
        if self._is_percentage:
            return f"{100 * number:.12g}%"
        if self._width and number == int(number):
            return str(int(number)).zfill(self._width)
        return f"{number:.15g}" if isinstance(number, float) else str(number)


class Workbook:
    def __init__(self, file: BinaryIO) -> None:
        self._reader = reader = ExcelReader(file, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        apply_stylesheet(reader.archive, reader.wb)
        if not any(sheet.id for sheet in reader.parser.sheets):
            raise ValueError("it has no sheets, or its type is Strict Open XML")
        custom = dict(enumerate(reader.wb._number_formats, BUILTIN_FORMATS_MAX_SIZE))
        codes = BUILTIN_FORMATS | _EAST_ASIAN_DATES | custom
        self._formats = [
            _NumberFormat(codes.get(style.numFmtId, "General"), reader.wb.epoch) for style in reader.wb._cell_styles
        ]
        table = reader.package.find(SHARED_STRINGS)
        entries = self._elements(table.PartName[1:], _SHARED) if table else ()
        self._strings = list(map(_text_of, entries))

    def visible_sheets(self) -> list[Sheet]:
        return [
            self._sheet(sheet.name, part.target)
            for sheet, part in self._reader.parser.find_sheets()
            if sheet.state == "visible" and part.target in self._reader.valid_files and "chartsheet" not in part.Type
        ]

    def _elements(self, part: str, *tags: str) -> Iterator[Element]:
        with self._reader.archive.open(part) as file:
            next(functions.iterparse(file, ["start"]))  # openpyxl's slower parser refuses entities, which come first
            file.seek(0)
            for _, element in iterparse(file):
                if element.tag in tags:
                    yield element
                    element.clear()

    def _sheet(self, title: str, part: str) -> Sheet:
        sheet, line = Sheet(title, defaultdict(dict), []), 0
        for element in self._elements(part, _ROW, _MERGED):
            if element.tag == _ROW:
                line = int(float(element.get("r", line + 1)))
                self._add_row(sheet, element, line)
            else:
                _merge(sheet, element.attrib["ref"])
        return sheet

    def _add_row(self, sheet: Sheet, row: Element, line: int) -> None:
        """A cell that names no place follows the one before it."""
        column = 0
        for cell in row.findall(_CELL):
            if place := cell.get("r"):
                letters = place.rstrip(digits)
                line, column = int(place[len(letters) :]), column_index_from_string(letters)
            else:
                column += 1
            try:
                if (text := self._shown(cell)) is not None:
                    sheet.grid[line][column] = text
            except _NoValue:
                sheet.grid[line][column] = Broken(f"{get_column_letter(column)}{line}")

    def _shown(self, cell: Element) -> str | None:
        """None for a cell that is merely formatted."""
        kind = cell.get("t", "n")
        if kind == "inlineStr" and (inline := cell.find(_INLINE)) is not None:
            return _text_of(inline)
        if not (stored := cell.findtext(_VALUE)):
            if cell.find(_FORMULA) is None:
                return None
            if kind in ("n", "e"):
                raise _NoValue
            return ""
        match kind:
            case "s":
                return self._strings[int(stored)]
            case "n":
                return self._formats[int(cell.get("s") or 0)].shown(stored)
            case "b":
                return str(bool(int(stored)))
            case "d":
                return _date_shown(from_ISO8601(stored))
            case "e":
                raise _NoValue
        return _unescaped(stored)


def _merge(sheet: Sheet, reference: str) -> None:
    """Some programs keep what the cells held before they were merged, which the sheet no longer shows."""
    left, top, right, bottom = range_boundaries(reference)
    lines, columns = range(top, bottom + 1), range(left, right + 1)
    sheet.merged.append((lines, columns))
    for line in filter(sheet.grid.__contains__, lines):
        cells = sheet.grid.pop(line)
        if shown := {at: cell for at, cell in cells.items() if at not in columns or (line, at) == (top, left)}:
            sheet.grid[line] = shown


def _text_of(string: Element) -> str:
    """With its formatted runs, and without its phonetic guide."""
    text = string.findtext(_TEXT, "")
    for run in string.findall(_RUN):
        text += run.findtext(_TEXT, "")
    return _unescaped(text)


def _unescaped(text: str) -> str:
    """A character that XML cannot hold is stored as `_x000B_`. A carriage return is left out."""
    return valid_unicode(unescape(text).replace("\r", "")) if "_x" in text else text


def _date_shown(value: Any) -> str:
    return str(value.date() if isinstance(value, datetime) and value.time() == time() else value)
