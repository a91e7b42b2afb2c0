"""The rows of a table's body, from the heights of its cells."""

from bisect import bisect_left, insort
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from paperscope.parse.tables.cells import BROKEN_FORMULA, Cell, Row
from paperscope.parse.tables.ruling import Ruling

# In font sizes.
_SCRIPT_SIZE = 0.75
_LEAST_OVERLAP = 0.3
_BETWEEN_ROWS = 1.05
"""A cell this near to a row that has room for it belongs to that row."""


@dataclass(eq=False)
class Band:
    """A row with its place on the page."""

    top: float
    bottom: float
    cells: list[Cell] = field(default_factory=list)

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    def at(self, column: int) -> Cell | None:
        return next((cell for cell in self.cells if column in cell.columns), None)

    def row(self, width: int) -> Row:
        row: Row = [None] * width
        for cell in self.cells:
            for at in cell.columns:
                row[at] = row[at] or cell
        return row


def find_rows(cells: list[Cell], ruling: Ruling) -> list[Band]:
    """The columns with the most cells set the rows. A cell that stands beside two rows is in both."""
    counts = Counter(cell.columns.start for cell in cells)
    bands: list[Band] = []

    def precedence(cell: Cell) -> tuple[bool, int, int, float]:
        return not cell.lines[0].upright, -counts[cell.columns.start], -cell.columns.start, cell.top

    for cell in sorted(cells, key=precedence):
        beside = _beside(cell, bands)
        free = [band for band in beside if not any(other.shares_column(cell) for other in band.cells)]
        if not beside:
            insort(bands, Band(cell.top, cell.bottom, [cell]), key=lambda band: band.top)
        elif not free:
            kept = next(other for other in beside[0].cells if other.shares_column(cell))
            if cell.lines[0].is_decimal or kept.lines[0].is_decimal:
                kept.doubt = "a value could not be given a place of its own"
            _merge_into(kept, cell)
        for band in free:
            band.cells.append(cell)
    _doubt_loose_scripts(cells)
    return _without_split_rows(_without_stray_rows(_without_middle_rows(bands), ruling), ruling)


def _doubt_loose_scripts(cells: list[Cell]) -> None:
    """A symbol in small type that makes a cell by itself is a limit or a script of a formula nearby."""
    usual = median(cell.size for cell in cells)
    for cell in cells:
        first, words = cell.lines[0], [word for line in cell.lines for word in line.words]
        if all(word.math and word.size < _SCRIPT_SIZE * usual for word in words) and not (first.is_value or first.bar):
            cell.doubt = BROKEN_FORMULA


def _beside(cell: Cell, bands: list[Band]) -> list[Band]:
    least = _LEAST_OVERLAP * cell.size
    start = bisect_left(bands, cell.top + least, key=lambda band: band.bottom)
    return bands[start : bisect_left(bands, cell.bottom - least, key=lambda band: band.top)]


def _merge_into(kept: Cell, other: Cell) -> None:
    kept.lines = sorted(kept.lines + other.lines, key=lambda line: (round(line.y / line.size), line.box.x0))


def _without_middle_rows(bands: list[Band]) -> list[Band]:
    """Cells that stand half-way between two rows belong to both, even if they outnumber the rows' own."""
    middles = []
    for above, band, below in zip(bands, bands[1:], bands[2:], strict=False):
        overlaps = above.bottom > band.top and band.bottom > below.top
        has_room = not any(cell.shares_column(other) for cell in band.cells for other in above.cells + below.cells)
        if overlaps and has_room and len(band.cells) >= len(above.cells) and above not in middles:
            above.cells += band.cells
            below.cells += band.cells
            middles.append(band)
    return [band for band in bands if band not in middles]


def _without_stray_rows(bands: list[Band], ruling: Ruling) -> list[Band]:
    """A label that is centred on an even number of rows, or a cell that is aligned unlike the rest, is no row."""
    kept: list[Band] = []
    waiting = list(reversed(bands))
    while waiting:
        band = waiting.pop()
        neighbours = sorted(kept[-1:] + waiting[-1:], key=lambda other: abs(other.y - band.y))
        host = next((other for other in neighbours if _is_stray(band, other, ruling, bands)), None)
        if host:
            host.cells += [cell for cell in band.cells if cell not in host.cells]
        else:
            kept.append(band)
    return kept


def _is_stray(band: Band, host: Band, ruling: Ruling, bands: list[Band]) -> bool:
    unshared = [cell for cell in band.cells if cell not in host.cells]
    if len(band.cells) > len(host.cells) or any(cell.shares_column(other) for cell in unshared for other in host.cells):
        return False
    top, bottom = sorted((band.y, host.y))
    if any(ruling.divides(top, bottom, cell.box.x) for cell in unshared):
        return False
    gap = max(band.top, host.top) - min(band.bottom, host.bottom)
    size = band.cells[0].size
    boxed = bool(ruling.walls(band.y)) and len(ruling.between(bands[0].y, bands[-1].y)) > len(bands) / 4
    is_beside = any(cell.top < band.y < cell.bottom for cell in host.cells)
    return len(unshared) < len(band.cells) or is_beside or gap < (_BETWEEN_ROWS - 0.8) * size or boxed


def _without_split_rows(bands: list[Band], ruling: Ruling) -> list[Band]:
    """Two lines of a name, with all of the row's values centred between them, are one row."""
    kept = bands[:1]
    for band in bands[1:]:
        above = kept[-1]
        upper, lower = ([cell for cell in a.cells if cell not in b.cells] for a, b in pairwise((above, band, above)))
        if len(upper) == len(lower) == 1 and upper[0].columns == lower[0].columns and _are_lines(upper[0], lower[0]):
            shared = [cell for cell in band.cells if cell in above.cells]
            if shared and not ruling.divides(above.y, band.y, lower[0].box.x) and upper[0].columns.start == 0:
                _merge_into(upper[0], lower[0])
                above.bottom = band.bottom
                continue
        kept.append(band)
    return kept


def _are_lines(upper: Cell, lower: Cell) -> bool:
    return not upper.lines[-1].is_value and not lower.lines[0].is_value
