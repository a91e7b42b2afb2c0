"""How far a caption goes on from its label: over rows, paragraphs and columns. Distances are in font sizes."""

import re
from collections.abc import Callable
from itertools import pairwise

from paperscope.parse.layout.style import SAME_SIZE, Style, is_long, word_count
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Page

_PANEL = re.compile(r"\(?[A-Za-z](?: ?[-–,] ?[A-Za-z]| and [A-Za-z])?\)[ .:]|[A-H][.,:] |[a-h], ")
_LEAST_PITCH, _SINGLE_PITCH, _DOUBLE_PITCH, _FARTHEST_LEGEND = 0.7, 1.45, 2.9, 3.5
SAME_PITCH = 0.15
_NEXT_PARAGRAPH = 1.4
"""In the text's own pitch: the most from a manuscript's figure title to its legend."""
_WIDEST_SPACE, _WIDEST_TAB, _WIDEST_GUTTER = 3, 8, 4
"""Between pieces of one row of a caption, between its label and its text, and between its columns."""
_CELL_GAP = 1.5
ALIGNED, INDENT = 0.4, 2.5
_SIZE_SLACK = 0.12
_SMALL_CAPITAL = 0.7

_MOST_OF = 0.8
_FULL_LINE_WORDS = 8
_TITLE_ROWS = 2
_ROWS_BESIDE, _WIDENING = 6, 1.4
"""The fewest rows of a caption beside its figure, and how many times wider those under the figure are."""


class CaptionLines:
    """Gathers the lines of one caption. They follow each other in the order in which the page is drawn."""

    def __init__(self, first: Line, page: Page, style: Style, *, is_bare: bool, is_figure: bool) -> None:
        """`is_bare` says that the first line holds only the label."""
        self._page, self._style, self._is_figure = page, style, is_figure
        self._label = first if is_bare else None
        self._lines = [first]
        self._column = [first]
        self._box = first.box
        """That of the column which is being read."""

    def gather(self, begins_another: Callable[[Line, bool], bool]) -> list[Line]:
        """`begins_another` tells a line with a label of its own. It is also told whether a sentence is under way."""
        for line in self._page.lines[self._page.lines.index(self._lines[0]) + 1 :]:
            is_in_row = self._is_same_row(line)
            if not line.upright or begins_another(line, not (is_in_row or self._is_bare or self._ends_sentence)):
                break
            if is_in_row or self._is_next_row(line):
                self._column.append(line)
                self._box = union((self._box, line.box))
            elif self._is_next_column(line):
                self._column, self._box = [line], line.box
            else:
                break
            self._lines.append(line)
        return self._lines

    @property
    def _is_bare(self) -> bool:
        return self._lines[-1] is self._label

    @property
    def _ends_sentence(self) -> bool:
        return self._lines[-1].text.endswith((".", "。"))

    def _is_same_row(self, line: Line) -> bool:
        last = self._lines[-1]
        reach = (_WIDEST_TAB if self._is_bare else _WIDEST_SPACE) * last.size
        return line.box.y_gap(last.box) < -1 and -self._box.width < line.box.x_gap(last.box) < reach

    def _is_next_row(self, line: Line) -> bool:
        last = self._lines[-1]
        drop = (line.baseline - last.baseline) / self._lines[0].size
        if not _LEAST_PITCH <= drop < _FARTHEST_LEGEND or line.box.x_gap(self._box) >= 0:
            return False
        if not self._has_its_size(line):
            return False
        if is_ruled_off(last, line, self._page):
            belongs = self._is_set_apart(line) and self._is_under_title(line, drop) and self._opens_legend(line, drop)
        else:
            belongs = self._goes_on(line, drop) or self._opens_legend(line, drop)
        return belongs and not self._is_row_of_cells(line)

    def _has_its_size(self, line: Line) -> bool:
        size = self._lines[0].size
        small_capitals = line.text.isupper() and _SMALL_CAPITAL * size < line.size < size
        difference = min(abs(line.size - size), abs(line.size - self._lines[-1].size))
        return self._is_bare or small_capitals or difference <= _SIZE_SLACK * size

    def _goes_on(self, line: Line, drop: float) -> bool:
        """Whether the line is the next of the same paragraph."""
        box, slack = self._box, ALIGNED * self._lines[0].size
        aligned = min(abs(line.box.x0 - box.x0), abs(line.box.x - box.x), 2 * abs(line.box.x1 - box.x1)) < slack
        if self._is_bare:
            return aligned and drop < (_SINGLE_PITCH if self._ends_sentence else _DOUBLE_PITCH)
        if drop >= _SINGLE_PITCH and not self._is_spaced_out(line, drop):
            return False
        if self._ends_sentence:
            return aligned and self._is_full(line)
        return aligned or line.box.x0 >= box.x0 - slack or self._wraps_round(line)

    def _wraps_round(self, line: Line) -> bool:
        """Whether a caption that began beside its figure goes on under it."""
        return self._is_figure and self._is_set_apart(line) and abs(line.box.x1 - self._box.x1) < room_for(line)

    def _is_full(self, line: Line) -> bool:
        """Whether the last row had no room for this line's first word."""
        return self._lines[-1].box.x1 >= max(self._box.x1, line.box.x1) - room_for(line)

    def _is_spaced_out(self, line: Line, drop: float) -> bool:
        """Whether a line this far down is the next of a double-spaced caption."""
        last = self._lines[-1]
        if drop >= _DOUBLE_PITCH or word_count(last) < _FULL_LINE_WORDS or not self._is_full(line):
            return False
        is_unfinished = last.text[-1].isalpha() and line.text[0].islower() and len(line.words) > 1
        is_usual = abs(drop - self._style.pitch) < SAME_PITCH
        rows = sorted({round(taken.baseline) for taken in self._column})
        if rows[-1] - rows[0] <= last.size / 2:
            return abs(line.box.x0 - last.box.x0) < INDENT * last.size and (is_usual or is_unfinished)
        earlier = (rows[-1] - rows[-2]) / last.size
        return abs(drop - earlier) < SAME_PITCH or (earlier > drop and (is_usual or is_unfinished))

    def _opens_legend(self, line: Line, drop: float) -> bool:
        """A figure's title may be followed by paragraphs that describe it, often one for each panel."""
        if not self._is_figure or abs(line.box.x0 - self._box.x0) >= INDENT * line.size:
            return False
        if drop < _SINGLE_PITCH and self._is_set_apart(line):
            return True
        if not is_long(line) or line.bold:
            return False
        is_alike = abs(line.size - self._lines[-1].size) < ALIGNED or self._is_set_apart(line)
        return is_alike and (self._is_under_title(line, drop) or bool(_PANEL.match(line.text)))

    def _is_under_title(self, line: Line, drop: float) -> bool:
        """A title is bold. Where fonts do not say so, it is in another than its legend, and neither is the text's."""
        is_bold = all(taken.bold for taken in self._lines)
        if not self._is_set_apart(line):  # running text leaves more room after a caption than a manuscript's legend
            return is_bold and drop < _NEXT_PARAGRAPH * self._style.pitch
        in_another_font = all(taken.font != line.font for taken in self._lines)
        is_title = in_another_font and line.size == self._lines[-1].size and len(self._lines) <= _TITLE_ROWS
        return drop < _DOUBLE_PITCH and (is_bold or is_title)

    def _is_set_apart(self, line: Line) -> bool:
        """Whether its type is not that of the running text, which may then begin right under the caption."""
        return line.size < self._style.size - SAME_SIZE or self._style.font not in {word.font for word in line.words}

    def _is_next_column(self, line: Line) -> bool:
        """A wide figure's caption may be set in columns of equal width."""
        box, last = self._box, self._lines[-1]
        if not self._is_figure or len(self._column) == 1 or not is_long(line) or not self._is_set_apart(line):
            return False
        is_beside = 0 < line.box.x0 - box.x1 < _WIDEST_GUTTER * line.size and box.y0 - line.size < line.box.y < box.y1
        is_alike = line.size == last.size and line.box.width < box.width + INDENT * line.size
        return is_beside and is_alike

    def _is_row_of_cells(self, line: Line) -> bool:
        """Whether a vertical rule stands in a wide gap of the line, or another cell is level with it."""
        gaps = [(a.box.x1, b.box.x0) for a, b in pairwise(line.words) if b.box.x0 - a.box.x1 > line.size / 2]
        verticals = self._page.verticals
        if any(x0 < rule.x < x1 and rule.y0 < line.box.y < rule.y1 for x0, x1 in gaps for rule in verticals):
            return True
        if self._is_figure and word_count(line) >= _FULL_LINE_WORDS:
            return False
        caption = union((self._box, line.box)) if self._is_bare else self._box
        level = (other.box for other in self._page.lines if abs(other.baseline - line.baseline) < 1)
        return any(box.x_gap(line.box) > _CELL_GAP * line.size and box.x_gap(caption) < -line.size for box in level)


def room_for(line: Line) -> float:
    """What the line's first word would have needed at the end of the line before."""
    first_word = line.words[0].box.width if word_count(line) == len(line.words) else 0
    return max(INDENT * line.size, first_word + line.size)


def is_ruled_off(above: Line, line: Line, page: Page) -> bool:
    wide = -_MOST_OF * min(line.box.width, above.box.width)
    top, bottom = above.baseline + 1, line.box.y
    return any(top < rule.y < bottom and rule.x_gap(line.box) < wide for rule in page.rules)


def box_of(lines: list[Line]) -> Rect:
    """Of a caption that runs down beside its figure and on under it, the box of the part beside it."""
    box = lines[0].box
    for count, line in enumerate(lines[1:], 1):
        if count >= _ROWS_BESIDE and line.box.width > _WIDENING * box.width:
            break
        box = union((box, line.box))
    return box
