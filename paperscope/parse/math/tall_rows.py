"""A row with a tall fraction, limits or a matrix is drawn as several lines. Distances are in font sizes."""

import re
from operator import attrgetter

from paperscope.parse.layout.style import Style
from paperscope.parse.math import symbols
from paperscope.parse.math.inline import bars_in
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import SCRIPT_SIZE, Line, Page, Word

_MATH_CHARACTER = re.compile("[\u0391-\u03c9\u2200-\u22ff]")
_is_math = attrgetter("math")
_WIDEST_GAP, _STRETCHED_GAP = 2.2, 6
_LEVEL, _SCRIPT_DROP, _FRACTION_DROP, _LIMIT_DROP = 0.3, 0.55, 0.8, 1.35
"""How far from the row's baseline each kind of piece may have its own."""
_BAR_HEIGHTS = (0.12, 0.38)
"""Of a fraction's bar above the baseline."""
_OFF_CENTRE = 0.3


def ink(words: list[Word]) -> Rect:
    boxes: list[tuple[float, ...]] = [glyph[1:5] for word in words if word.math for glyph in word.glyphs]
    return union(boxes + [word.box for word in words])


def has_math(line: Line) -> bool:
    return any(map(_is_math, line.words)) or bool(_MATH_CHARACTER.search(line.text))


def whole_rows(page: Page, style: Style) -> list[Line]:
    rows: list[Line] = []
    for line in page.lines:
        while rows and _same_row(rows[-1], line, page.bars, style):
            line = Line(rows.pop().words + line.words)
        rows.append(line)
    return rows


def _same_row(first: Line, second: Line, bars: list[Rect], style: Style) -> bool:
    size, drop = style.size, abs(first.baseline - second.baseline) / style.size
    if not (first.upright and second.upright) or drop > _LIMIT_DROP:
        return False
    is_small = min(first.size, second.size) < SCRIPT_SIZE * size
    if drop > _FRACTION_DROP:
        return is_small and (_is_limit(first, second) or _is_limit(second, first) or _is_fraction(first, second, bars))
    if first.box.x_gap(second.box) > _widest_gap(first, second, drop) * size:
        return False
    if is_small and (_is_limit(first, second) or _is_limit(second, first)):
        return True
    both = union((first.box, second.box))
    if style.column(both) not in (style.column(first.box), style.column(second.box)):
        return False
    if drop > _LEVEL and _has_bar_between(first, second, bars_in(both, bars, size), size):
        return True
    if not (has_math(first) or has_math(second)):
        return False
    side_by_side = first.box.x_gap(second.box) > -_OFF_CENTRE * size
    return drop < _SCRIPT_DROP or side_by_side or ink(first.words).holds(second.box)


def _widest_gap(first: Line, second: Line, drop: float) -> float:
    """A line that is hard to justify stretches most around its relations."""
    is_related = first.text[-1] in symbols.RELATIONS or second.text.lstrip(":")[:1] in symbols.RELATIONS
    return _STRETCHED_GAP if drop < _LEVEL and is_related else _WIDEST_GAP


def _has_bar_between(first: Line, second: Line, bars: list[Rect], size: float) -> bool:
    upper, lower = sorted((first.baseline, second.baseline))
    return any(upper - _BAR_HEIGHTS[1] * size < bar.y < lower - _BAR_HEIGHTS[0] * size for bar in bars)


def _is_fraction(above: Line, below: Line, bars: list[Rect]) -> bool:
    """A small fraction that begins a line of text has nothing before it to show where the row is."""
    both, reach = union((above.box, below.box)), _OFF_CENTRE * above.size
    if abs(above.box.x - below.box.x) > reach or not (has_math(above) or has_math(below)):
        return False
    fitting = (bar for bar in bars_in(both, bars, reach) if bar.width > both.width - reach)
    return any(above.baseline < bar.y < below.baseline - below.size / 2 for bar in fitting)


def _is_limit(piece: Line, row: Line) -> bool:
    """A lower limit may be drawn as one line with the rest of the row, which is then level with the operator."""
    if piece.size > SCRIPT_SIZE * row.size:
        return False
    operators = (w for w in row.words if w.text[0] in symbols.BIG_OPERATORS or w.text in symbols.WITH_LIMITS)
    return any(abs(word.box.x - piece.box.x) < _OFF_CENTRE * row.size for word in operators)
