"""Checking a table's cells against the order in which the PDF draws them.

The cells are found from where the text stands. Most writers draw them row by row, so that order is a second witness.
"""

from collections import defaultdict
from itertools import pairwise

from paperscope.parse.tables.cells import Cell, Row, reads_on

_MOST_OUT_OF_TURN = 0.15
"""If a greater share of its cells is out of turn, a table is not drawn row by row."""
_LONGEST_HEADING = 60
"""In characters."""


def doubt_lines_drawn_apart(cells: list[Cell]) -> None:
    """A cell's lines are drawn one after the other. Lines that are not may be rows, unless their wording runs on."""
    for cell in cells:
        if any(not (below.drawn_after(above) or reads_on(above, below)) for above, below in pairwise(cell.lines)):
            cell.doubt = cell.doubt or "it is unclear whether some of its lines are one row or several"


def doubt_rows_in_headings(headings: list[Cell]) -> None:
    """A heading may be typed line by line, but a long one may be the first rows of a table of texts."""
    doubt_lines_drawn_apart([cell for cell in headings if len(cell.plain) > _LONGEST_HEADING])


def doubt_cells_out_of_turn(rows: list[Row]) -> None:
    places: defaultdict[Cell, list[tuple[int, int]]] = defaultdict(list)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell:
                places[cell].append((row, column))
    # With no blanks and no spans, the places of the cells speak for themselves.
    if len(places) < sum(map(len, rows)):
        for cell in _out_of_turn(places):
            cell.doubt = cell.doubt or "it is unclear which row or column some of its text belongs to"


def _out_of_turn(places: dict[Cell, list[tuple[int, int]]]) -> list[Cell]:
    """The cells that are drawn after one which follows them. One that spans may be drawn at any of its places."""
    reached, found = (-1, -1), []
    for cell in sorted(places, key=lambda cell: cell.lines[0].orders[0]):
        later = [place for place in places[cell] if place > reached]
        if not later:
            found.append(cell)
        reached = (later or places[cell])[0]
    return found if len(found) <= _MOST_OUT_OF_TURN * len(places) else []
