"""Several tables under one caption."""

from itertools import combinations, pairwise

from paperscope.parse.pages.cleaning import TextCleaner
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Page
from paperscope.parse.tables.grid import Grid, read_grid, stacked
from paperscope.parse.tables.notes import SUBCAPTION

_SAME_EDGE = 3
"""In points."""


def read_table(box: Rect, frames: list[Rect], lines: list[Line], page: Page, cleaner: TextCleaner) -> Grid:
    """Parts that have rules of their own are read apart, and given one under the other, each below its title."""
    frames = _holding_lines(frames, lines)
    if any(SUBCAPTION.match(line.text) for line in _outside(frames, lines)):
        frames = _holding_lines([part for frame in frames for part in _between_subcaptions(frame, lines, page)], lines)
    loose = _outside(frames, lines)
    if not _are_apart(frames, loose):
        return read_grid(box, lines, page, cleaner)
    frames = sorted(frames, key=lambda frame: (min(other.y0 for other in frames if other.y_gap(frame) < 0), frame.x0))
    owners = _owners(loose, frames)
    grids = []
    for frame in frames:
        part = [line for line in lines if owners.get(line) == frame or frame.holds(line.box)]
        grids.append(read_grid(union((frame, *(line.box for line in part))), part, page, cleaner))
    grids = [grid for grid in grids if grid.rows]
    return stacked(grids) if any(grid.width > 1 for grid in grids) else read_grid(box, lines, page, cleaner)


def _holding_lines(frames: list[Rect], lines: list[Line]) -> list[Rect]:
    return [frame for frame in frames if sum(frame.holds(line.box) for line in lines) > 1]


def _outside(frames: list[Rect], lines: list[Line]) -> list[Line]:
    return [line for line in lines if not any(frame.holds(line.box) for frame in frames)]


def _between_subcaptions(frame: Rect, lines: list[Line], page: Page) -> list[Rect]:
    """Tables of one width make one frame, with the sub-captions of all but the first or the last inside it."""
    inside = [line for line in lines if frame.holds(line.box)]
    heights = sorted(rule.y for rule in page.rules if frame.holds(rule) and rule.width > frame.width - _SAME_EDGE)
    parts, top = [], frame.y0
    for above, below in pairwise(heights):
        text = [line for line in inside if above < line.box.y < below]
        if text and SUBCAPTION.match(text[0].text) and all(a.box.x_gap(text[0].box) < 0 for a in text):
            parts.append(frame._replace(y0=top, y1=above))
            top = below
    return [*parts, frame._replace(y0=top)]


def _are_apart(frames: list[Rect], loose: list[Line]) -> bool:
    """One table may also have its rules in pieces, with names beside them or headings above."""
    if len(frames) < 2 or any(a.x_gap(b) <= 0 and a.y_gap(b) <= 0 for a, b in combinations(frames, 2)):
        return False
    if sum(bool(SUBCAPTION.match(line.text)) for line in loose) == len(frames):
        return True
    outside = [line.box for line in loose if all(frame.x_gap(line.box) >= 0 for frame in frames)]
    if any(frame.y0 < box.y < frame.y1 for frame in frames for box in outside):
        return False
    return any(abs(frame.width - union(frames).width) > _SAME_EDGE for frame in frames)


def _owners(loose: list[Line], frames: list[Rect]) -> dict[Line, Rect]:
    """The part that each title or note belongs to.

    If text follows the last part and none precedes the first, then text between two parts follows its part too, and
    the other way round. Otherwise it goes to the nearest.
    """
    over = {line: [f for f in frames if f.x0 < line.box.x < f.x1 and f.y < line.box.y] for line in loose}
    under = {line: [f for f in frames if f.x0 < line.box.x < f.x1 and f.y > line.box.y] for line in loose}
    follows, precedes = (any(a[line] and not b[line] for line in loose) for a, b in ((over, under), (under, over)))
    side = {} if follows == precedes else over if follows else under
    return {line: min(side.get(line) or frames, key=lambda frame: _distance(frame, line.box)) for line in loose}


def _distance(frame: Rect, box: Rect) -> float:
    return max(0, frame.y_gap(box)) + max(0, frame.x0 - box.x, box.x - frame.x1)
