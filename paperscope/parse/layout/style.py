"""A paper's body font, line spacing and columns."""

import re
from bisect import bisect
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, takewhile
from statistics import mode

from paperscope.parse.headings import BIBLIOGRAPHY
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.hyphens import UNSPACED
from paperscope.parse.pages.page import Line, Page

Edges = tuple[float, float]
# In points, as type sizes step and as column edges are rounded.
SAME_SIZE, NO_SMALLER, LARGER = 0.45, 0.3, 0.7
"""Differences from the body's size: of its own type, and of a heading that is no smaller or is larger."""
FLUSH = 3
"""How far from a column's edge a line may start or end and still be at it."""
SAME_ROW = 3
"""The most that the baselines of one row differ."""
# In font sizes.
_OVER_GUTTER, _OVER_PAGE_MIDDLE = 0.5, 1.5
"""How far a column may reach over the middle of the gutter, and of the page."""
_PITCHES = (0.9, 3)
# Counts and shares.
LONG_LINE = 5
"""In words."""
_OPENING_PAGES, _STRAY_LINES, _COLUMN_LINES = 8, 3, 8
_FULL_WIDTH = 0.9
_MANY_LINES, _NEARLY_ALL_LINES = 0.2, 0.95
_LINES_OF_A_THIRD = 0.12
"""The least share of the lines that each of three columns holds."""


@dataclass(frozen=True)
class Style:
    size: float
    font: str
    columns: tuple[Edges, ...]
    pitch: float = 1.2
    """From one baseline of the text to the next, in font sizes."""
    even_shift: float = 0
    """How far to the right the text of even pages stands, in a journal that is bound."""

    @property
    def left(self) -> float:
        return self.columns[0][0]

    @property
    def right(self) -> float:
        return self.columns[-1][1]

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2

    @cached_property
    def _gutters(self) -> list[float]:
        return [(before[1] + after[0]) / 2 for before, after in pairwise(self.columns)]

    def spanned(self, box: Rect) -> tuple[int, int]:
        """The first and the last column that the box stands in, counted from 0."""
        slack = _OVER_GUTTER * self.size
        last = bisect(self._gutters, box.x1 - slack)
        return min(last, bisect(self._gutters, box.x0 + slack)), last

    def column(self, box: Rect) -> Edges:
        """The edges of the box's column, or of all the columns that it spans."""
        if not self._gutters:
            return self.columns[0]
        first, last = self.spanned(box)
        return self.columns[first][0], self.columns[last][1]

    def is_body_size(self, line: Line) -> bool:
        return line.upright and abs(line.size - self.size) < SAME_SIZE

    def on(self, page: Page) -> "Style":
        """The style with this page's columns. A paper in two columns may have its appendix in one."""
        body = [line for line in page.lines if self.is_body_size(line)]
        if page.is_scan:  # each sheet lay differently on the scanner
            boxes = [line.box for line in body if is_long(line)]
            if len(boxes) > LONG_LINE:
                return replace(self, columns=_columns(boxes, page.box.x1, self.size))
        if page.rotation:
            return replace(self, columns=((0, page.box.x1),))
        shift = 0 if page.number % 2 else self.even_shift
        style = replace(self, columns=tuple((left + shift, right + shift) for left, right in self.columns))
        return replace(style, columns=((style.left, style.right),)) if _is_one_column(body, style) else style

    def of_text(self, page: Page) -> "Style":
        """The style of the text that a page has besides its floats. A bibliography is often set unlike the body."""
        long = [line for line in page.lines if is_long(line)]
        # A line that begins with a small letter surely goes on from the one above.
        pitches = _pitches([(above, line) for above, line in pairwise(page.lines) if line.text[0].islower()])
        style = replace(self, pitch=max(self.pitch, mode(pitches))) if len(pitches) >= _STRAY_LINES else self
        if len(self.columns) > 1 or len(long) < 2 * _COLUMN_LINES:
            return style
        return replace(style, columns=_halves_of(long, self) or self.columns)


def is_long(line: Line) -> bool:
    return line.upright and word_count(line) >= LONG_LINE


def word_count(line: Line) -> int:
    """In scripts that have no spaces, two characters count as a word."""
    return len(line.words) if line.text.isascii() else len(line.words) + len(re.findall(UNSPACED, line.text)) // 2


def find_style(pages: list[Page]) -> Style:
    # The opening pages decide, since references and appendices may be longer than the paper and set differently.
    first = [(page, line) for page in pages[:_OPENING_PAGES] for line in page.lines]
    first = first or [(page, line) for page in pages for line in page.lines]
    roughly = _commonest_font([line for _, line in first])[0]
    paper = takewhile(lambda placed: not _opens_references(placed[1], roughly), first)
    opening = [(page, line) for page, line in paper if is_long(line)]
    if len(opening) <= _STRAY_LINES:  # they were only a cover sheet
        opening = [(page, line) for page, line in first if is_long(line)] or first
    size, font = _commonest_font([line for _, line in opening])
    body = [(page, line) for page, line in opening if abs(line.size - size) < SAME_SIZE]
    pitches = _pitches(list(pairwise(line for _, line in body)))
    pitch = mode(pitches) if len(pitches) > _STRAY_LINES else Style.pitch
    odd, even = ([line.box for page, line in body if page.number % 2 == parity] for parity in (1, 0))
    shift = _shift(odd, even)
    boxes = odd + [box._replace(x0=box.x0 - shift, x1=box.x1 - shift) for box in even]
    return Style(size, font, _columns(boxes, pages[0].box.x1, size), pitch, shift)


def _commonest_font(lines: list[Line]) -> tuple[float, str]:
    fonts: Counter[tuple[float, str]] = Counter()
    for line in lines:
        fonts[line.size, line.font] += len(line.text)
    return fonts.most_common(1)[0][0]


def _opens_references(line: Line, body_size: float) -> bool:
    """The word also stands alone in figures and tables, but there it is no larger than the text."""
    if len(line.words) >= LONG_LINE or not BIBLIOGRAPHY.fullmatch(line.text):
        return False
    size = max(word.size for word in line.words)
    return size > body_size + LARGER or (size > body_size - NO_SMALLER and (line.bold or line.text.isupper()))


def _pitches(pairs: list[tuple[Line, Line]]) -> list[float]:
    drops = (round((line.baseline - above.baseline) / line.size, 1) for above, line in pairs if is_long(above))
    return [drop for drop in drops if _PITCHES[0] < drop < _PITCHES[1]]


def _shift(odd: list[Rect], even: list[Rect]) -> float:
    """The move that lays most lines of the odd pages on lines of the even ones, which begin and end alike."""
    odd_edges, even_edges = (Counter((round(box.x0), round(box.x1)) for box in boxes) for boxes in (odd, even))
    votes: Counter[int] = Counter()
    for (left, right), count in odd_edges.most_common(_COLUMN_LINES):
        for (other_left, other_right), other_count in even_edges.most_common(_COLUMN_LINES):
            shift = other_left - left
            if abs(other_right - right - shift) <= 1 and abs(shift) < (right - left) / 2:
                votes[shift if abs(shift) > 1 else 0] += min(count, other_count)
    shift, count = max(votes.items(), key=lambda vote: vote[1], default=(0, 0))
    return shift if count >= max(_COLUMN_LINES, 2 * votes[0]) else 0


def _columns(boxes: list[Rect], page_width: float, size: float) -> tuple[Edges, ...]:
    """Three columns, two or one: the most that each hold their share of the lines."""
    middle, reach = page_width / 2, _OVER_PAGE_MIDDLE * size
    narrow = [box for box in boxes if box.width < page_width / 3]
    thirds = (
        [box for box in narrow if box.x1 < middle - page_width / 10],
        [box for box in narrow if box.x0 < middle - page_width / 10 and box.x1 > middle + page_width / 20],
        [box for box in narrow if box.x0 > middle + page_width / 10],
    )
    if min(map(len, thirds)) > max(_COLUMN_LINES, _LINES_OF_A_THIRD * len(boxes)):
        return tuple(map(_edges, thirds))
    halves = [box for box in boxes if box.x1 < middle + reach], [box for box in boxes if box.x0 > middle - reach]
    return tuple(map(_edges, halves)) if min(map(len, halves)) > _MANY_LINES * len(boxes) else (_edges(boxes),)


def _edges(boxes: list[Rect]) -> Edges:
    left = Counter(round(box.x0) for box in boxes).most_common(1)[0][0]
    right, count = Counter(round(box.x1) for box in boxes).most_common(1)[0]
    justified = count > _MANY_LINES * len(boxes)
    return left, right if justified else sorted(box.x1 for box in boxes)[int(_NEARLY_ALL_LINES * len(boxes))]


def _is_one_column(body: list[Line], style: Style) -> bool:
    if len(style.columns) == 1:
        return True
    placed = ((line.box, style.column(line.box)) for line in body)
    full = Counter((left, right) for box, (left, right) in placed if box.width > _FULL_WIDTH * (right - left))
    wide = full[style.left, style.right]
    narrow = full.total() - wide
    return (wide > 1 and narrow < _STRAY_LINES) or wide > narrow == 0


def _halves_of(lines: list[Line], style: Style) -> tuple[Edges, Edges] | None:
    """The two columns that many of these lines stand in, side by side."""
    middle = (min(line.box.x0 for line in lines) + max(line.box.x1 for line in lines)) / 2
    left = [line.box for line in lines if line.box.x1 < middle + _OVER_GUTTER * style.size]
    right = [line.box for line in lines if line.box.x0 > middle - _OVER_GUTTER * style.size]
    if min(len(left), len(right)) < _COLUMN_LINES or len(left) + len(right) < len(lines) / 2:
        return None
    return _edges(left), _edges(right)
