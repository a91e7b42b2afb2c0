"""A paper's tables, page by page: those with a caption, those without, and those that run on from the page before."""

import re
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from paperscope.parse.layout.captions import Caption
from paperscope.parse.layout.floats import FARTHEST_CAPTION, Float
from paperscope.parse.layout.frames import FULLY_RULED, Frame, find_frames, find_prose, may_have_frames
from paperscope.parse.layout.prose import paragraphs
from paperscope.parse.layout.sideways import is_sideways, on_turned, read_turned
from paperscope.parse.layout.style import Style
from paperscope.parse.pages.cleaning import TextCleaner
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import OCR_FONT, Line, Page
from paperscope.parse.tables.alignment import has_rows, is_drawn_in_rows, rows_at_top
from paperscope.parse.tables.grid import Grid, read_grid
from paperscope.parse.tables.notes import CONTINUED
from paperscope.parse.tables.parts import read_table
from paperscope.parse.tables.ruling import MOST_RULES
from paperscope.parse.tables.soundness import (
    doubt,
    has_worded_header,
    holds_numbers,
    is_page_layout,
    is_regular,
    is_tabular,
)

# In font sizes.
_SAME_WIDTH = 3
_LARGEST_MARK, _LARGEST_SWATCH = 2, 1.3
_CLOSEST_RULED_ROWS = 1.18

_FOOT = 0.7
"""A table that runs on ends below this share of the page's height."""
_MOST_MATH = 0.3
"""The share of a table's words that may be mathematics, if it has no caption and few rules."""
_PLAIN_NUMBER = re.compile(r"[\d.,]+")
_FEWEST_WORDS = 4
_BORDER = 0.97
"""A curve over this share of a table's width is drawn around it."""


@dataclass
class Table:
    box: Rect
    lines: list[Line]
    grid: Grid
    caption: Caption | None = None
    continues: "Table | None" = None
    """Its part on the page before."""

    def doubt(self, page: Page) -> str | None:
        """Why its cells may be wrong, in words for the model that reads them."""
        if reason := doubt(self.grid):
            return reason
        if any(line.font == OCR_FONT for line in self.lines):
            return "its cells were read from an image"
        pictures = sum(map(self.box.holds, page.images)) + len(_curves_in(self.box, page))
        pictures += sum(_is_swatch(box, self.lines) for box in page.boxes[:MOST_RULES] if self.box.holds(box))
        return "some of its cells hold pictures" if pictures > 1 else None

    @property
    def first_caption(self) -> Caption | None:
        part = self
        while not part.caption and part.continues:
            part = part.continues
        return part.caption


class TableReader:
    def __init__(self, cleaner: TextCleaner) -> None:
        self._cleaner = cleaner
        self._open: Table | None = None
        """The table that the last page ended with."""
        self._page_number = 0

    def take(self, page: Page, floats: list[Float], style: Style) -> list[Table]:
        """`floats` are all that have captions. The lines of the other tables are taken off the page."""
        tables = self._captioned([one for one in floats if one.caption.kind == "table"], page)
        taken = [box for one in floats for box in (one.box, one.caption.box)]
        for found in self._uncaptioned(page, taken, style):
            if not _is_claimed(found, tables, page, style):
                tables.append(found)
        figures = [one.box for one in floats if one.caption.kind != "table"]
        if self._open and self._page_number == page.number - 1:
            self._resume(self._open, tables, page, figures, style)
        last = max(tables, key=lambda table: (style.column(table.box)[1], table.box.y1), default=None)
        self._open = last if last and last.grid.boundaries and _ends_page(last, page, figures, style) else None
        self._page_number = page.number
        return tables

    def _captioned(self, floats: list[Float], page: Page) -> list[Table]:
        """A table may stand sideways under an upright caption."""
        sideways = [one for one in floats if is_sideways(one.lines) and not page.rotation]
        turned = read_turned(page, sideways[0].lines) if sideways else page
        tables = []
        for one in floats:
            if one in sideways:
                box = on_turned(one.box, turned)
                grid = read_grid(box, [line for line in turned.lines if box.holds(line.box)], turned, self._cleaner)
            else:
                grid = read_table(one.box, one.frames, one.lines, page, self._cleaner)
            tables.append(Table(one.box, one.lines, grid, one.caption))
        return tables

    def _uncaptioned(self, page: Page, taken: list[Rect], style: Style) -> list[Table]:
        if not has_rows(page.lines):
            return []
        # Most rules and boxes belong to floats that have a caption.
        rules, verticals, boxes = (
            [box for box in drawn[:MOST_RULES] if not any(other.holds(box) for other in taken)]
            for drawn in (page.rules, page.verticals, page.boxes)
        )
        rest = replace(page, rules=rules, verticals=verticals, boxes=boxes)
        if not may_have_frames(rest, style.size):
            return []
        found: list[Table] = []
        for frame in find_frames(rest, [], find_prose(page.lines, page, style), page.lines):
            if not any(map(frame.box.overlaps, taken)) and (table := self._table_in(frame, page)):
                found.append(table)
                _remove(table.lines, page)
        return found

    def _table_in(self, frame: Frame, page: Page) -> Table | None:
        """The fewer rules it has, the more its cells must look like a table's."""
        lines = [line for line in page.lines if frame.box.holds(line.box)]
        words = [word for line in lines for word in line.words]
        is_mathematics = sum(word.math and not _PLAIN_NUMBER.fullmatch(word.text) for word in words) > _MOST_MATH * len(
            words
        )
        if len(words) < _FEWEST_WORDS or (is_mathematics and not frame.rules) or _holds_plot(frame.box, lines, page):
            return None
        grid = read_grid(frame.box, lines, page, self._cleaner)
        if _is_underlined_prose(frame, lines) or not is_tabular(grid) or not is_regular(grid) or is_page_layout(grid):
            return None
        # The bars of fractions that stand under each other look like rules.
        is_walled = any(frame.box.holds(rule) for rule in page.verticals)
        is_well_ruled = frame.rules >= FULLY_RULED and is_walled if is_mathematics else frame.rules > 1
        fits = (
            is_well_ruled
            or holds_numbers(grid)
            or (frame.rules > 1 and has_worded_header(grid))
            or is_drawn_in_rows(lines)
        )
        return Table(frame.box, lines, grid) if fits else None

    def _resume(self, before: Table, tables: list[Table], page: Page, figures: list[Rect], style: Style) -> None:
        """Give the table at the top of the page the label, and any headings it lacks, of the one it continues."""
        first = min(tables, key=lambda table: (style.column(table.box)[0], table.box.y0), default=None)
        if not first or not _begins_page(first, page, figures, style):
            first = self._further_rows(before, page, figures + [table.box for table in tables], style)
            if not first:
                return
            tables.append(first)
        caption = before.first_caption
        if first.caption and not (caption and caption.label == first.caption.label):
            return
        if first.grid.width != before.grid.width or abs(first.box.width - before.box.width) > max(
            _SAME_WIDTH * style.size, 0.3 * before.box.width
        ):
            return
        header = before.grid.rows[: before.grid.depth]
        repeated = [entry.text for entry in first.grid.rows[0]] == before.grid.texts[0]
        if header and not repeated:
            if _has_header(first.grid):
                return
            first.grid = read_grid(first.box, first.lines, page, self._cleaner, headed=False)
            if first.grid.width == before.grid.width:
                first.grid.rows[:0], first.grid.depth = header, len(header)
        first.continues = before
        _remove([line for line in page.lines if line.box.y < first.box.y0 and CONTINUED.fullmatch(line.text)], page)

    def _further_rows(self, before: Table, page: Page, floats: list[Rect], style: Style) -> Table | None:
        """The lines at the top of the page that fit the columns of a table, however few they are."""
        free = [line for line in page.lines if line.upright and not CONTINUED.fullmatch(line.text)]
        box = rows_at_top(before.box, before.grid.boundaries, free)
        if not box or any(other.y0 < box.y1 and other.x_gap(box) < 0 for other in floats):
            return None
        lines = [line for line in page.lines if box.holds(line.box)]
        grid = read_grid(box, lines, page, self._cleaner)
        if grid.width != before.grid.width or any(block.heading for block in paragraphs(lines[:2], style)):
            return None
        _remove(lines, page)
        return Table(box, lines, grid)


def _curves_in(box: Rect, page: Page) -> NDArray[np.floating]:
    """The longer side of each curve that reaches into the box. A table may have a rounded border."""
    x0, y0, x1, y1 = page.curves.T
    inside = (x0 < box.x1) & (x1 > box.x0) & (y0 < box.y1) & (y1 > box.y0) & (x1 - x0 < _BORDER * box.width)
    return np.asarray(np.maximum(x1 - x0, y1 - y0)[inside])


def _is_swatch(box: Rect, lines: list[Line]) -> bool:
    """A small box with no text on it is a patch of colour, or an icon that is painted through a stencil."""
    is_small = max(box.width, box.height) < _LARGEST_SWATCH * lines[0].size
    # The spaces between highlighted words are boxes too, but they touch those words.
    gaps = (max(box.x_gap(word.box), box.y_gap(word.box)) for line in lines for word in line.words)
    return is_small and all(gap > 1 for gap in gaps)


def _holds_plot(box: Rect, lines: list[Line], page: Page) -> bool:
    """A table may have a drawn tick in a cell."""
    curves = _curves_in(box, page)
    return bool((curves > _LARGEST_MARK * lines[0].size).any()) or len(curves) > len(lines)


def _is_underlined_prose(frame: Frame, lines: list[Line]) -> bool:
    """Rules between the rows of a table push them apart, as underlines do not."""
    count = len({round(line.baseline) for line in lines})
    return frame.rules > count and frame.box.height < _CLOSEST_RULED_ROWS * lines[0].size * count


def _remove(lines: list[Line], page: Page) -> None:
    gone = set(lines)
    page.lines = [line for line in page.lines if line not in gone]


def _is_claimed(found: Table, tables: list[Table], page: Page, style: Style) -> bool:
    """A caption whose own region holds no table takes the one next to it."""
    for table in tables:
        if table.caption and (table.grid.width < 2 or len(table.grid.rows) < 2):
            caption = table.caption.box
            if caption.x_gap(found.box) < 0 and caption.y_gap(found.box) < FARTHEST_CAPTION * style.size:
                page.lines += table.lines
                table.box, table.lines, table.grid = found.box, found.lines, found.grid
                return True
    return False


def _ends_page(table: Table, page: Page, figures: list[Rect], style: Style) -> bool:
    """Only footnotes, or a line that says that it goes on, may follow it."""
    if table.caption and table.caption.box.y > table.box.y:
        return False
    below = [line for line in page.lines if line.box.y > table.box.y1 and line.box.x_gap(table.box) < 0]
    if any(map(CONTINUED.fullmatch, table.grid.notes + [line.text for line in below])):
        return True
    followed = any(line.size > style.size - 0.5 for line in below) or any(box.y > table.box.y1 for box in figures)
    return table.box.y1 > _FOOT * page.box.y1 and not followed


def _begins_page(table: Table, page: Page, figures: list[Rect], style: Style) -> bool:
    above = [line.box for line in page.lines if not CONTINUED.fullmatch(line.text)] + figures
    return not any(box.y < table.box.y0 and box.x_gap(table.box) < 0 for box in above)


def _has_header(grid: Grid) -> bool:
    """Whether its first row is unlike the rest: bold, or words over numbers."""
    if not grid.depth or len(grid.rows) == grid.depth:
        return False
    first, body = grid.rows[0], grid.rows[grid.depth]
    if all(entry.bold for entry in first if entry.text) and not all(entry.bold for entry in body if entry.text):
        return True
    numbers = [sum(bool(re.match(r"\W?\d", entry.text)) for entry in row[1:]) for row in (first, body)]
    return 2 * numbers[0] < numbers[1]
