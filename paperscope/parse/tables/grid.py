"""A table's cells, from the positions of its words and rules."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from paperscope.parse.header_rows import with_later_headers
from paperscope.parse.math.inline import lines_text
from paperscope.parse.pages.cleaning import TextCleaner
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Page
from paperscope.parse.tables.cells import Cell, Row, body_cells
from paperscope.parse.tables.columns import GRAZE, Columns, Span, find_columns
from paperscope.parse.tables.drawing_order import (
    doubt_cells_out_of_turn,
    doubt_lines_drawn_apart,
    doubt_rows_in_headings,
)
from paperscope.parse.tables.groups import holds_numbers, is_title, spread_labels
from paperscope.parse.tables.header import header_depth, header_rows
from paperscope.parse.tables.notes import without_notes
from paperscope.parse.tables.phrases import Phrase, PrintedLine, by_baseline, read_phrases
from paperscope.parse.tables.rows import Band, find_rows
from paperscope.parse.tables.ruling import Ruling, read_ruling
from paperscope.parse.tables.seams import cut_at_seams, doubt_joined_columns
from paperscope.parse.tables.sections import sections
from paperscope.parse.tables.shared_cells import span_blanks
from paperscope.parse.tables.spans import place

_LONGEST_REPEATED = 200
"""A cell with more characters is given only in the first of the places that it spans."""
_OFF_MIDDLE, _UNDER_RULE = 1.0, 1.5
"""In font sizes."""


class Entry(NamedTuple):
    text: str = ""
    bold: bool = False
    underlined: bool = False
    doubt: str | None = None


@dataclass
class Grid:
    rows: list[list[Entry]] = field(default_factory=list)
    depth: int = 0
    """How many of the rows are headings."""
    boundaries: list[float] = field(default_factory=list)
    """Between the columns."""
    notes: list[str] = field(default_factory=list)
    """The text above and below the cells."""
    parts: list["Grid"] = field(default_factory=list)
    """The tables that it was put together from, if there are several."""

    @property
    def width(self) -> int:
        return len(self.rows[0]) if self.rows else 0

    @property
    def header_rows(self) -> list[int]:
        """The places of the headings, in each of its parts."""
        if not self.parts:
            return with_later_headers(self.texts, range(self.depth))
        places, start = [], 0
        for part in self.parts:
            start += len(part.notes)
            places += [start + at for at in part.header_rows]
            start += len(part.rows)
        return places

    @property
    def texts(self) -> list[list[str]]:
        return [[entry.text for entry in row] for row in self.rows]


def read_grid(box: Rect, lines: list[Line], page: Page, cleaner: TextCleaner, headed: bool = True) -> Grid:
    words = [word for line in lines if line.upright for word in line.words]
    if not words:
        return Grid()
    ruling = read_ruling(box, words, page)
    printed, rotated = read_phrases(lines, ruling)
    if not printed:
        return Grid()
    rotated = [phrase for phrase in rotated if not _is_page_number(phrase, ruling)]
    above, printed, below = without_notes(printed, ruling)
    writer = _Writer(ruling, cleaner)
    grids, top = [], -math.inf
    for section, following in pairwise([*sections(printed, ruling), []]):
        bottom = following[0][0].box.y0 if following else math.inf
        grids.append(_grid(section, [p for p in rotated if top <= p.y < bottom], ruling, writer, headed))
        top = bottom
    grid = grids[0] if len(grids) == 1 else stacked(grids)
    grid.notes = [writer.text([phrase for line in note for phrase in line]) for note in (above, below) if note]
    return grid


def stacked(grids: list[Grid]) -> Grid:
    """Tables one under the other. The text above or below each is its title, and gets a row before it."""
    whole = Grid(depth=len(grids[0].notes) + grids[0].depth, parts=grids)
    width = max(grid.width for grid in grids)
    for grid in grids:
        rows = [[Entry(note)] for note in grid.notes] + grid.rows
        whole.rows += [row + [Entry()] * (width - len(row)) for row in rows]
    whole.boundaries = grids[-1].boundaries
    return whole


def _grid(printed: list[PrintedLine], rotated: list[Phrase], ruling: Ruling, writer: "_Writer", headed: bool) -> Grid:
    depth = header_depth(printed, ruling) if headed else 0
    start = printed[depth][0].box.y0
    headings, labels = [p for p in rotated if p.y < start], [p for p in rotated if p.y >= start]
    lowest = by_baseline(_lowest([phrase for line in printed[:depth] for phrase in line] + headings))
    body, lowest = cut_at_seams(printed[depth:], lowest)
    columns = find_columns(body + [[label] for label in labels], lowest, ruling)
    header = header_rows(printed[:depth], headings, columns, ruling)
    doubt_rows_in_headings([cell for row in header for cell in row if cell])
    rows = header + _body_rows(body, labels, columns, ruling)
    if header:
        span_blanks(rows[len(header) :], header[-1])
    used = [at for at in range(len(columns)) if any(row[at] for row in rows)]
    rows = [[row[at] for at in used] for row in rows]
    doubt_cells_out_of_turn(rows[len(header) :])
    doubt_joined_columns(rows)
    return Grid([list(map(writer.entry, row)) for row in rows], len(header), columns.boundaries)


def _is_page_number(phrase: Phrase, ruling: Ruling) -> bool:
    """On a page that was turned to be read, it stands rotated beside the table."""
    rules = ruling.horizontals
    return phrase.text.isdecimal() and bool(rules) and all(rule.x_gap(phrase.box) > 0 for rule in rules)


def _lowest(headings: list[Phrase]) -> list[Phrase]:
    """Those that have no other under them, and so head a single column."""
    lowest = max((phrase.baseline for phrase in headings), default=0)

    def is_over_others(phrase: Phrase) -> bool:
        under = [other.box for other in headings if other.y > phrase.y + phrase.size / 2]
        return bool(under) and phrase.baseline < lowest and union(under).x_gap(phrase.box) < 0

    return [phrase for phrase in headings if not is_over_others(phrase)]


def _body_rows(lines: list[PrintedLine], labels: list[Phrase], columns: Columns, ruling: Ruling) -> list[Row]:
    cells = body_cells([place(line, columns, ruling) for line in lines], columns, ruling)
    bands = find_rows(cells + [Cell([label], columns.under(label)) for label in labels], ruling)
    doubt_lines_drawn_apart([cell for band in bands for cell in band.cells])
    for band in filter(is_title, bands):  # one that is centred under a rule is no row of a group
        title = band.cells[0]
        is_central = len(_title_columns(title, columns)) > 1 or _is_among_numbers(title, bands)
        if is_central and ruling.between(band.top - _UNDER_RULE * title.size, band.top):
            title.columns = range(len(columns))
    spread_labels(bands, columns, ruling)
    for band in filter(is_title, bands):
        band.cells[0].columns = _title_columns(band.cells[0], columns)
    return [band.row(len(columns)) for band in bands]


def _is_among_numbers(title: Cell, bands: list[Band]) -> bool:
    column = title.columns.start
    return column > 1 and holds_numbers(bands, column)


def _title_columns(cell: Cell, columns: Columns) -> range:
    """Of a row's only cell. One in the middle of the table spans it all, and one on the left stays there."""
    left, right = columns.with_headings[0].x0, columns.with_headings[-1].x1
    is_flush = len(cell.columns) == 1 and _is_flush_left(cell, columns.extents[cell.columns.start])
    if not is_flush and abs(cell.box.x - (left + right) / 2) < _OFF_MIDDLE * cell.size < cell.box.x0 - left:
        return range(len(columns))
    return range(1) if len(cell.columns) > 1 else cell.columns


def _is_flush_left(cell: Cell, extent: Span) -> bool:
    """As a line of a column of text is, which only by chance is at the middle of the table too."""
    return abs(cell.box.x0 - extent.x0) < GRAZE * cell.size < extent.x1 - cell.box.x1


class _Writer:
    def __init__(self, ruling: Ruling, cleaner: TextCleaner) -> None:
        self._bars, self._cleaner = ruling.bars, cleaner
        self._underlined = {id(word) for word in ruling.underlined}
        self._written: dict[Cell, Entry] = {}

    def text(self, phrases: list[Phrase]) -> str:
        return lines_text((Line(phrase.words, phrase.upright) for phrase in phrases), self._bars, self._cleaner)

    def entry(self, cell: Cell | None) -> Entry:
        if not cell:
            return Entry()
        if entry := self._written.get(cell):
            return entry if len(entry.text) <= _LONGEST_REPEATED else Entry()
        words = [word for line in cell.lines for word in line.words if any(map(str.isalnum, word.text))]
        # A value is marked even if its deviation is not.
        marked = words[:1] if cell.lines[0].is_number else words
        bold = bool(marked) and all(word.bold for word in marked)
        underlined = bool(marked) and all(id(word) in self._underlined for word in marked)
        self._written[cell] = Entry(self.text(cell.lines), bold, underlined, cell.doubt)
        return self._written[cell]
