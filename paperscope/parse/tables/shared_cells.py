"""Giving a value that is set once for several columns to each of those columns."""

from itertools import product

from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.tables.cells import Cell, Row

_CENTRED = 0.3
"""In font sizes."""
_ROUNDING = 0.2
"""In points."""


def span_blanks(rows: list[Row], headings: Row) -> None:
    """Where many values are shared, they make the columns look wider, and only the headings show where those lie."""
    boxes = {at: cell.box for at, cell in enumerate(headings) if at and cell and len(cell.columns) == 1}
    for row in (row for row in rows if None in row):
        for cell in dict.fromkeys(row):
            if cell and all(at in boxes for at in cell.columns):
                for place in _centred_run(cell, row, boxes):
                    row[place] = cell
    _span_alike(rows)


def _span_alike(rows: list[Row]) -> None:
    """A wide value widens the last of its columns, so shorter ones that share its middle seem to miss the first."""
    shared = [(row, cell) for row in rows for cell in dict.fromkeys(row) if cell and len(cell.columns) > 1]
    spans = {(cell.box.x, cell.columns) for _, cell in shared if cell.columns.start}
    for (row, cell), (x, run) in product(shared, spans):
        if abs(cell.box.x - x) < _ROUNDING and all(row[at] in (None, cell) for at in run):
            row[run.start : run.stop] = [cell] * len(run)


def _centred_run(cell: Cell, row: Row, boxes: dict[int, Rect]) -> range:
    """The most columns, of its own and blank ones, that it is centred on better than it is aligned with its own."""
    first, last = start, end = cell.columns[0], cell.columns[-1]
    while first - 1 in boxes and not row[first - 1]:
        first -= 1
    while last + 1 in boxes and not row[last + 1]:
        last += 1
    box, heading = cell.box, union((boxes[start], boxes[end]))
    if start == end and abs(box.x - heading.x) < _CENTRED * cell.size:
        return range(0)
    misfit = min(abs(box.x0 - heading.x0), abs(box.x - heading.x), abs(box.x1 - heading.x1))
    slack = min(_CENTRED * cell.size, (misfit - _ROUNDING) / 2)
    ends = product(range(first, start + 1), range(end, last + 1))
    runs = (range(a, b + 1) for a, b in ends if abs((boxes[a].x0 + boxes[b].x1) / 2 - box.x) < slack)
    return max(runs, key=len, default=range(0))
