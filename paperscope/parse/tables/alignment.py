"""Rows of cells that stand under each other, with or without rules.

Distances are in font sizes.
"""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import attrgetter
from typing import NamedTuple

from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Word
from paperscope.parse.tables.phrases import PrintedLine, box_of, holds_values, printed_lines

_FEWEST_ROWS = 3
"""Of values, in a table with no rules."""
_FARTHEST_ROWS = 120
"""In points, from the first to the last of so many rows."""
_FEWEST_WORDED_ROWS, _FEWEST_WORDED_COLUMNS = 4, 3
"""Of one that has no values either."""
_SHARE_IN_ROWS = 0.8
_NARROWEST_WORDED_GAP, _IN_LINE, _WIDEST_PITCH = 0.9, 0.1, 3
_MOST_LINES_BETWEEN = 3
"""Titles and wrapped names, between two rows."""
_SHARED_GUTTERS = 0.6
"""Two lines are rows of one table if this share of the gaps in one lie under gaps in the other."""
_WIDEST_ROW_GAP = 2.0
_NEXT_COLUMN = 6
"""Where the drawing goes up by more than this, it has moved to another column of the page."""
_NARROWEST_GUTTER, _NARROWEST_CELL_GAP = 0.6, 0.42
_SHORT_LINE = 5
"""In words."""
_NUMBER_START = re.compile(r"(?!\(\d+\)$)\W{0,3}\d")
"""But not the number of an equation."""


class Reach(NamedTuple):
    """Which further lines may belong to a table."""

    gap: float
    """The widest between the table so far and the line."""
    overhang: float
    """How far it may stick out sideways."""
    only_values_below: bool = False
    lone_heading: bool = False
    """Whether one phrase above the values is a heading, though no row of headings is under it."""


CLOSED = Reach(gap=0.9, overhang=1, only_values_below=True)
"""For a table that has all its rules, so that what follows it is likely to be a note."""
RULED = Reach(gap=1.5, overhang=1)
UNRULED = Reach(gap=1.5, overhang=3, lone_heading=True)


class Lines:
    """A page's lines, to be looked up by their place."""

    def __init__(self, lines: list[Line]) -> None:
        self.drawn = lines
        self.order = {line: at for at, line in enumerate(lines)}
        self._from_top = sorted(lines, key=lambda line: line.box.y)
        self._middles = [line.box.y for line in self._from_top]

    def level_with(self, box: Rect) -> list[Line]:
        """From the top, those whose middles lie between the box's top and bottom, and that reach into it."""
        start, end = bisect_left(self._middles, box.y0), bisect(self._middles, box.y1)
        return [line for line in self._from_top[start:end] if line.box.x0 < box.x1 and line.box.x1 > box.x0]

    def printed(self, lines: list[Line]) -> list[PrintedLine]:
        return printed_lines(sorted(lines, key=self.order.__getitem__))


def has_rows(lines: list[Line]) -> bool:
    """Whether the page has two lines of several cells. Most pages have none, and so need no search for tables."""
    rows = set()
    for before, line in pairwise([*lines[-1:], *lines]):
        is_next_cell = line.box.x0 > before.box.x1 and line.box.y0 - before.box.y1 < line.size
        if is_next_cell or line.widest_gap > line.size * (_NARROWEST_GUTTER if line.text[-1].isdigit() else 1):
            rows.add(round(line.baseline))
    return len(rows) > 1


def extended(box: Rect, lines: Lines, obstacles: list[Rect], reach: Reach) -> Rect:
    """The box with the rows above and below it that keep to its columns. A table may lack its top or bottom rule."""
    below, above = (_adjoining(box, lines, obstacles, reach, downward) for downward in (True, False))
    if not below and not above:
        return box
    rows = [line for line in lines.printed(lines.level_with(box)) if len(line) > 1]
    lower = _further_rows(lines.printed(below), rows[-1:], takes_remainder=False)
    if reach.only_values_below and not any(map(holds_values, lower)):
        lower = []
    first = rows[:1] or [line for line in lower if len(line) > 1][:1]
    upper = _further_rows(lines.printed(above)[::-1], first, takes_remainder=reach.lone_heading)
    return union((box, *(phrase.box for line in lower + upper for phrase in line)))


def _adjoining(box: Rect, lines: Lines, obstacles: list[Rect], reach: Reach, downward: bool) -> list[Line]:
    """The lines that follow each other closely from the box's edge, up to an obstacle or one that is too wide."""
    beyond = box._replace(y0=box.y1, y1=float("inf")) if downward else box._replace(y0=0, y1=box.y0)
    found, reached = [], box
    for line in lines.level_with(beyond)[:: 1 if downward else -1]:
        if line.box.y_gap(reached) > reach.gap * line.size:
            break
        reached = union((reached, line.box._replace(x0=box.x0, x1=box.x1)))
        sticks_out = max(box.x0 - line.box.x0, line.box.x1 - box.x1) > reach.overhang * line.size
        if sticks_out or any(reached.overlaps(other) and not box.overlaps(other) for other in obstacles):
            break
        found.append(line)
    return found


def _further_rows(outward: list[PrintedLine], nearest: list[PrintedLine], takes_remainder: bool) -> list[PrintedLine]:
    """As many of the lines as go on from the nearest row, if there is one.

    A remainder is a last line with one phrase over or under the values: a heading that spans, or the end of a cell.
    """
    row, end = nearest[0] if nearest else None, 0
    for at, line in enumerate(outward):
        if at - end > _MOST_LINES_BETWEEN or (len(line) > 1 and row and not _share_gutters(row, line)):
            break
        if len(line) > 1:
            row, end = line, at + 1
        elif row and end == at and (end or takes_remainder) and line[0].box.x0 > row[0].box.x1:
            end = at + 1
    return outward[:end]


def _share_gutters(a: PrintedLine, b: PrintedLine) -> bool:
    fewer, more = ([(left.box.x1, right.box.x0) for left, right in pairwise(line)] for line in sorted((a, b), key=len))
    shared = sum(any(x0 < other_x1 and other_x0 < x1 for other_x0, other_x1 in more) for x0, x1 in fewer)
    return shared >= _SHARED_GUTTERS * len(fewer)


def widened(box: Rect, lines: Lines, obstacles: list[Rect]) -> Rect:
    """The box with the rest of its rows, where its rules take in only some columns. The order of drawing shows them."""
    inside = set(lines.level_with(box))
    beside = []
    for line in inside:
        for step in (-1, 1):
            at = lines.order[line] + step
            while 0 <= at < len(lines.drawn) and (other := lines.drawn[at]) not in inside:
                if abs(other.baseline - line.baseline) > 1 or not other.upright:
                    break
                beside.append(other)
                at += step
    if 2 * len({round(line.baseline) for line in beside}) <= max(2, len({round(line.baseline) for line in inside})):
        return box
    wider = union((box, *(line.box for line in [*inside, *beside])))._replace(y0=box.y0, y1=box.y1)
    return box if any(wider.overlaps(other) and not box.overlaps(other) for other in obstacles) else wider


def rows_at_top(span: Rect, boundaries: list[float], lines: list[Line]) -> Rect | None:
    """The box of the first lines of a page that keep to a table's columns, if any of them is a row."""
    printed = printed_lines([line for line in lines if line.box.x_gap(span) < 0])
    end, bottom = 0, None
    for at, line in enumerate(printed):
        crosses = any(phrase.box.x0 + 1 < x < phrase.box.x1 - 1 for phrase in line for x in boundaries)
        if crosses or (bottom is not None and line[0].box.y0 - bottom > _WIDEST_ROW_GAP * line[0].size):
            break
        bottom = line[0].box.y1
        if len(line) > 1 or line[0].box.x0 > boundaries[0]:
            end = at + 1
    filled = (len({bisect(boundaries, phrase.box.x) for phrase in line}) for line in printed[:end])
    if 2 * max(filled, default=0) <= len(boundaries) + 1:
        return None
    box = box_of(printed[:end])
    return box._replace(x0=min(box.x0, span.x0), x1=max(box.x1, span.x1))


def aligned_rows(lines: list[Line], obstacles: list[Rect]) -> list[Rect]:
    """The boxes of runs of rows whose cells stand under each other.

    Each column of the page is searched alone, and then what is left of them all, since a table may be drawn by columns.
    """
    columns = list(_page_columns(lines))
    runs = [run for column in columns for run in _runs(column, obstacles)]
    if len(columns) > 1:
        runs += _runs([line for line in lines if not any(run.holds(line.box) for run in runs)], obstacles + runs)
    return runs


def _page_columns(lines: list[Line]) -> Iterator[list[Line]]:
    jumps = [at for at, (a, b) in enumerate(pairwise(lines), 1) if a.box.y0 - b.box.y1 > _NEXT_COLUMN * b.size]
    return (lines[start:end] for start, end in pairwise([0, *jumps, len(lines)]))


def _runs(lines: list[Line], obstacles: list[Rect]) -> list[Rect]:
    if not may_have_unruled_table(lines):
        return []
    printed = printed_lines(lines)
    worded = _rows_of_words(lines)
    runs: list[list[int]] = []
    for at, line in enumerate(printed):
        if round(line[0].baseline) in worded or (holds_values(line) and any(phrase.is_number for phrase in line[1:])):
            if runs and _goes_on(printed[runs[-1][-1] : at + 1], obstacles):
                runs[-1].append(at)
            else:
                runs.append([at])
    return [box_of(printed[run[0] : run[-1] + 1]) for run in runs if len(run) >= _FEWEST_ROWS]


def is_drawn_in_rows(lines: list[Line]) -> bool:
    """Whether nearly all of them are the cells of rows of words."""
    baselines = _rows_of_words(lines)
    return sum(round(line.baseline) in baselines for line in lines) > _SHARE_IN_ROWS * len(lines)


def may_have_unruled_table(lines: list[Line]) -> bool:
    """This is quick, and rules out prose and nearly all formulas."""
    return _has_rows_of_numbers(lines) or bool(_rows_of_words(lines))


def _rows_of_words(lines: list[Line]) -> set[int]:
    """The baselines of rows that are drawn cell by cell, where enough of them in turn have their cells in line."""
    found: set[int] = set()
    run: list[list[Rect]] = []
    baselines: list[int] = []
    for baseline, level in groupby(lines, key=lambda line: round(line.baseline)):
        cells = _worded_cells(list(level))
        if len(cells) >= _FEWEST_WORDED_COLUMNS:
            if not (run and _are_in_line(run[-1], cells)):
                run, baselines = [], []
            run.append(cells)
            baselines.append(baseline)
            found.update(baselines[-_FEWEST_WORDED_ROWS:] if len(run) >= _FEWEST_WORDED_ROWS else ())
    return found


def _worded_cells(level: list[Line]) -> list[Rect]:
    """The boxes of the runs of words on one baseline. A row that holds mathematics has none."""
    gap = _NARROWEST_WORDED_GAP * level[0].size
    if len(level) < _FEWEST_WORDED_COLUMNS and all(line.widest_gap < gap for line in level):
        return []
    words = [word for line in level for word in line.words]
    if any(word.math for word in words):
        return []
    starts = [at for at, (a, b) in enumerate(pairwise(words), 1) if b.box.x0 - a.box.x1 > gap]
    return [union((words[start].box, words[end - 1].box)) for start, end in pairwise([0, *starts, len(words)])]


def _are_in_line(above: list[Rect], below: list[Rect]) -> bool:
    size = below[0].height
    if len(above) != len(below) or not 0 < below[0].y - above[0].y < _WIDEST_PITCH * size:
        return False
    shifts = (min(abs(a.x0 - b.x0), abs(a.x - b.x), abs(a.x1 - b.x1)) for a, b in zip(above, below, strict=True))
    return max(shifts) < _IN_LINE * size


def _has_rows_of_numbers(lines: list[Line]) -> bool:
    rows: dict[int, list[Word]] = {round(line.baseline): [] for line in lines if _has_number_apart(line)}
    for line in lines if len(rows) >= _FEWEST_ROWS else ():
        rows.get(round(line.baseline), []).extend(line.words)
    baselines = sorted(baseline for baseline, words in rows.items() if _may_be_row(words))
    spans = (last - first for first, last in zip(baselines, baselines[_FEWEST_ROWS - 1 :], strict=False))
    return any(span < _FARTHEST_ROWS for span in spans)


def _may_be_row(words: list[Word]) -> bool:
    """A limit or a denominator may be a number too, but it stands alone or among symbols."""
    symbols = [word for word in words if word.math and word.text != "±" and not _NUMBER_START.match(word.text)]
    if 2 * len(symbols) >= len(words):
        return False
    pairs = pairwise(sorted(words, key=attrgetter("box.x0")))
    return any(_NUMBER_START.match(word.text) and _begins_cell(before, word) for before, word in pairs)


def _begins_cell(before: Word, word: Word) -> bool:
    return word.box.x0 - before.box.x1 > _NARROWEST_CELL_GAP * word.size or before.text[-1].isdigit()


def _has_number_apart(line: Line) -> bool:
    if len(line.words) < _SHORT_LINE and _NUMBER_START.match(line.text):
        return True
    gap = _NARROWEST_CELL_GAP * line.size
    return line.widest_gap > gap and any(
        word.box.x0 - before.box.x1 > gap and _NUMBER_START.match(word.text) for before, word in pairwise(line.words)
    )


def _goes_on(lines: list[PrintedLine], obstacles: list[Rect]) -> bool:
    """Whether the last of the lines is a row of the table that the first is a row of."""
    first, *between, last = lines
    if len(between) > _MOST_LINES_BETWEEN:
        return False
    if any(b[0].box.y0 - a[0].box.y1 > _WIDEST_ROW_GAP * b[0].size for a, b in pairwise(lines)):
        return False
    under = sum(any(phrase.box.x_gap(above.box) < 0 for above in first) for phrase in last)
    box = box_of(lines)
    return under >= 2 and 2 * under >= min(len(first), len(last)) and not any(map(box.overlaps, obstacles))
