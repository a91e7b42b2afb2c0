"""The parts of a page that rules or aligned rows hold together, as those of a table or an algorithm do.

They are found from the page alone. Captions only stand in their way, and are attached to them afterwards.
"""

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from paperscope.parse.layout.captions import Caption
from paperscope.parse.layout.prose import Paragraph, body_lines, front_matter_ends, paragraphs
from paperscope.parse.layout.style import LONG_LINE, Style
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Page
from paperscope.parse.tables.alignment import (
    CLOSED,
    RULED,
    UNRULED,
    Lines,
    Reach,
    aligned_rows,
    extended,
    may_have_unruled_table,
    widened,
)
from paperscope.parse.tables.lattices import fences, lattices
from paperscope.parse.tables.ruling import TOUCHING

# In sizes of the body's font.
_SHORTEST_RULE = 6
_SAME_WIDTH = 0.5
_SNUG = 1.1
"""Text that is this close to the rules above and below it is theirs."""
_WIDEST_BLANK = 2.6
"""Above or below a line of a table, unless vertical rules run on through it."""
_TALLEST_ROW = 3
_DOUBLE_RULE = 0.6
_LOWEST_FRAME = 1
_LOWEST_WITH_ONE_RULE = 2.5
_LOWEST_BETWEEN_BOXES = 2
_CELL_GAP = 1
_OVERHANG = 2
"""Text that goes further past both ends of a rule is not between that rule and the next."""
_NEAR_CAPTION, _BESIDE_CAPTION = 4, 2

FULLY_RULED = 3
"""A plainly ruled table has this many rules: at its top, under its headings and at its foot."""
_MOST_RULES = 1500
_FULL_WIDTH = 0.85
_ROW_OF_NUMBERS = 4
"""A line that ends in this many numbers is not prose."""


class Prose(NamedTuple):
    paragraphs: list[Paragraph]
    body: list[Line]
    """The lines that are surely running text."""
    size: float

    @property
    def headings(self) -> list[Line]:
        return [line for block in self.paragraphs if block.heading for line in block.lines]


class Frame(NamedTuple):
    box: Rect
    rules: int = 0
    """How many rules run across it. A lattice or a fence counts as fully ruled."""

    @property
    def reach(self) -> Reach:
        return CLOSED if self.rules >= FULLY_RULED else RULED


def find_prose(lines: list[Line], page: Page, style: Style) -> Prose:
    blocks = paragraphs(lines, style)
    numbers: defaultdict[int, list[float]] = defaultdict(list)  # across the page, on each baseline
    for line in lines:
        if len(line.words) < 3 and line.words[-1].text[-1].isdigit():
            numbers[round(line.baseline)].append(line.box.x)
    names = {line for block in blocks if _names_rows(block, numbers, style) for line in block.lines}
    body = [line for line in body_lines(blocks, style) if line not in names and not _is_row_of_numbers(line)]
    front = front_matter_ends(page) - style.size / 2
    body += [line for line in lines if line.box.y1 < front and line.size > style.size - 0.5]
    return Prose(blocks, body, style.size)


def _names_rows(block: Paragraph, numbers: dict[int, list[float]], style: Style) -> bool:
    """Whether each of its lines has numbers beside it."""

    def values(line: Line) -> int:
        level = [x for x in numbers.get(round(line.baseline), ()) if x > line.box.x1]
        right = style.column(line.box)[1] if level else 0
        return sum(x < right for x in level)

    return all(values(line) > 1 for line in block.lines)


def _is_row_of_numbers(line: Line) -> bool:
    """A table's row may fill the column as a line of prose does."""
    ends = [word.text[-1] for word in line.words[1:][-_ROW_OF_NUMBERS:]]
    return len(ends) == _ROW_OF_NUMBERS and all(end.isdigit() or end == "%" for end in ends)


def _is_sentence(line: Line) -> bool:
    """Whether most of its words are in lower case, as those of a title or a row of headings are not."""
    return 2 * sum(word.text[0].islower() for word in line.words) > len(line.words)


def may_have_frames(page: Page, size: float) -> bool:
    """A quick test, for a page whose running text has not yet been found."""
    has_long_rule = any(rule.width > _SHORTEST_RULE * size for rule in page.rules)
    return has_long_rule or bool(page.verticals or page.boxes) or may_have_unruled_table(page.lines)


def find_frames(page: Page, captions: list[Caption], prose: Prose, lines: list[Line]) -> list[Frame]:
    """Where there are captions, only a table's asks for more than rules of one width: a plot has lattices too."""
    finder = _FrameFinder(page, captions, prose, lines)
    finder.add_ruled()
    if not captions or any(caption.kind == "table" for caption in captions):
        finder.add_lattices()
        finder.complete()
        finder.add_unruled()
    return [
        Frame(part, frame.rules)
        for frame in finder.frames
        for part in split_between(frame.box, captions, lines, prose.size)
    ]


class _FrameFinder:
    def __init__(self, page: Page, captions: list[Caption], prose: Prose, lines: list[Line]) -> None:
        self.frames: list[Frame] = []
        self._page, self._captions, self._size = page, captions, prose.size
        self._lines, self._body, self._headings = Lines(lines), set(prose.body), set(prose.headings)
        self._lone_rules: list[Rect] = []

    def add_ruled(self) -> None:
        """The spans between rules of one width."""
        found = (Frame(union(chain), len(chain)) for chain in self._chains())
        for frame in sorted(found, key=lambda frame: -frame.box.width * frame.box.height):
            if frame.box.height <= _LOWEST_FRAME * self._size:
                self._lone_rules.append(frame.box)
            elif not self._overlapping(frame.box):
                self.frames.append(frame)

    def add_lattices(self) -> None:
        for box in lattices(self._page):
            # A box that is drawn around a table may hold its caption too.
            for caption in [caption.box for caption in self._captions if box.overlaps(caption.box)]:
                box = box._replace(y0=caption.y1 + 1) if caption.y < box.y else box._replace(y1=caption.y0 - 1)
            if box.height > _LOWEST_FRAME * self._size:
                if self._is_boxed(box):  # wider rules around it are the page's, and not the table's
                    self.frames = [frame for frame in self.frames if not self._surrounds(frame.box, box)]
                self._add(Frame(box, FULLY_RULED))

    def complete(self) -> None:
        """Give each frame the rows that lie outside its rules."""
        for at, frame in enumerate(self.frames):
            obstacles = self._obstacles() + [line.box for line in self._headings]
            box = extended(widened(frame.box, self._lines, obstacles), self._lines, obstacles, frame.reach)
            self.frames[at] = frame._replace(box=box)

    def add_unruled(self) -> None:
        """Tables with only vertical rules, one horizontal rule or none."""
        for fence in fences(self._page, self._size):
            box = widened(fence, self._lines, self._obstacles())
            if box.x0 < fence.x0 and fence.x1 < box.x1 and not self._overlapping(box):
                self._add(Frame(box, FULLY_RULED))
        for rule in sorted(self._lone_rules, key=lambda rule: -rule.width):
            if not any(frame.box.padded(self._size).holds(rule) for frame in self.frames):
                obstacles = self._obstacles()
                box = extended(rule, self._lines, obstacles, RULED)
                if box.height > _LOWEST_WITH_ONE_RULE * self._size and not self._overlapping(box):
                    box = extended(widened(box, self._lines, obstacles), self._lines, obstacles, RULED)
                    self._add(Frame(box, rules=1))
        taken = self._body - self._headings
        taken.update(line for frame in self.frames for line in self._lines.level_with(frame.box))
        loose = [line for line in self._lines.drawn if line not in taken]
        for run in aligned_rows(loose, self._obstacles()):
            self._add(Frame(extended(run, self._lines, self._obstacles(), UNRULED)))

    def _add(self, frame: Frame) -> None:
        """As one with those that it overlaps."""
        parts = [frame, *self._overlapping(frame.box)]
        whole = Frame(union(part.box for part in parts), max(part.rules for part in parts))
        if not self._captions or _is_captioned(whole.box, self._captions, self._size):
            self.frames = [other for other in self.frames if other not in parts] + [whole]

    def _overlapping(self, box: Rect) -> list[Frame]:
        return [frame for frame in self.frames if frame.box.overlaps(box)]

    def _obstacles(self) -> list[Rect]:
        text = [line.box for line in self._body - self._headings]
        return text + [caption.box for caption in self._captions] + [frame.box for frame in self.frames]

    def _chains(self) -> list[list[Rect]]:
        chains: list[list[Rect]] = []
        slack = _SAME_WIDTH * self._size
        for rule in [rule for rule in self._page.rules if rule.width > _SHORTEST_RULE * self._size][:_MOST_RULES]:
            alike = (c for c in reversed(chains) if abs(c[-1].x0 - rule.x0) + abs(c[-1].x1 - rule.x1) < slack)
            chain = next(alike, None)
            if chain and self._goes_on(chain, rule):
                chain.append(rule)
            else:
                chains.append([rule])
        return chains

    def _goes_on(self, chain: list[Rect], rule: Rect) -> bool:
        """A table that is boxed in ends where its sides do."""
        between = Rect(rule.x0, chain[-1].y, rule.x1, rule.y)
        may_end = len(chain) > 1 and not self._captions and between.height > _LOWEST_BETWEEN_BOXES * self._size
        if may_end and self._is_boxed(union(chain[-2:])) and not self._walls_at(between, between.y):
            return False
        return self._is_one_float(between)

    def _is_one_float(self, between: Rect) -> bool:
        """Whether two rules have no caption, running text or wide blank between them."""
        if any(between.overlaps(caption.box) for caption in self._captions):
            return False
        level = self._lines.level_with(between)
        inside = [line for line in level if between.x0 <= line.box.x <= between.x1]
        text = [line.box for line in level if self._is_text(line, between) and not self._has_cell_beside(line, inside)]
        if not inside:
            return not text and between.height < _DOUBLE_RULE * self._size
        content = union(line.box for line in inside)
        if min(between.x0 - content.x0, content.x1 - between.x1) > _OVERHANG * self._size:
            return False
        if len(inside) == 1 and _is_ruled_off(content, between, inside[0].size):
            return True
        margins = content.y0 - between.y0, between.y1 - content.y1
        if text:
            # A float with a caption may hold prose, as the example of a prompt does.
            fits = union(text).width < between.width + _SAME_WIDTH * self._size
            return bool(self._captions) and fits and max(margins) < _SNUG * self._size
        if max(margins) >= _SNUG * self._size and not self._headings.isdisjoint(level):
            return False
        return not self._has_blank(inside, margins) or self._is_walled(between)

    def _is_text(self, line: Line, between: Rect) -> bool:
        """On a page of tables, theirs may be the commonest font, so a line that fills the width counts in any."""
        fills = line.box.width > _FULL_WIDTH * between.width and len(line.words) > LONG_LINE
        return line in self._body or (not self._captions and fills and _is_sentence(line))

    def _has_cell_beside(self, line: Line, others: list[Line]) -> bool:
        box, gap = line.box, _CELL_GAP * self._size
        cells = (other.box for other in others if other not in self._body)
        return any(cell.y_gap(box) < -box.height / 4 and cell.x_gap(box) > gap for cell in cells)

    def _has_blank(self, inside: list[Line], margins: tuple[float, float]) -> bool:
        """Whether the lines between two rules leave more room than a table's would."""
        size = max(self._size, inside[0].size)
        gaps = [below.box.y0 - above.box.y1 for above, below in pairwise(inside)]
        if max(*margins, *gaps) > _WIDEST_BLANK * size:
            return True
        return min(margins) > _SNUG * size and not any(self._has_cell_beside(line, inside) for line in inside)

    def _is_walled(self, between: Rect) -> bool:
        """Whether vertical rules run all the way from the one rule to the other."""
        return all(self._walls_at(between, y) for y in (between.y0 + self._size, between.y, between.y1 - self._size))

    def _is_boxed(self, box: Rect) -> bool:
        """Whether vertical rules stand at both its sides."""
        walls = self._walls_at(box, box.y)
        return bool(walls) and max(min(walls) - box.x0, box.x1 - max(walls)) < TOUCHING

    def _walls_at(self, box: Rect, y: float) -> list[float]:
        walls = (rule.x for rule in self._page.verticals if rule.y0 - 1 < y < rule.y1 + 1)
        return [x for x in walls if box.x0 - TOUCHING < x < box.x1 + TOUCHING]

    def _surrounds(self, outer: Rect, inner: Rect) -> bool:
        return outer.holds(inner) and min(inner.x0 - outer.x0, outer.x1 - inner.x1) > _LOWEST_FRAME * self._size


def _is_ruled_off(title: Rect, between: Rect, size: float) -> bool:
    """Whether it is short, and at the very middle of two close rules, as a section's heading is not."""
    is_centred = max(abs(title.x - between.x), abs(title.y - between.y)) < _SAME_WIDTH * size
    return is_centred and between.height < _TALLEST_ROW * size and title.width < _FULL_WIDTH * between.width


def split_between(box: Rect, captions: list[Caption], lines: list[Line], size: float) -> list[Rect]:
    """Tables that touch side by side read as one, so the box is cut between their captions, where no word is."""
    near = sorted(c.box for c in captions if c.box.y_gap(box) < _BESIDE_CAPTION * size and box.x0 < c.box.x < box.x1)
    pairs = [(left, right) for left, right in pairwise(near) if left.y_gap(right) < 0 < left.x_gap(right)]
    if not pairs:
        return [box]
    words = sorted(word.box for line in lines if box.overlaps(line.box) for word in line.words)
    gutters, reached = [], box.x0
    for word in words:
        if word.x0 > reached:
            gutters.append((reached, word.x0))
        reached = max(reached, word.x1)
    cuts = []
    for left, right in pairs:
        # A short caption is centred on its table.
        x = min(max(left.x + right.x - box.x, left.x1), right.x0) if len(pairs) == 1 else (left.x1 + right.x0) / 2
        between = [gutter for gutter in gutters if left.x < gutter[1] and gutter[0] < right.x]
        x0, x1 = min(between, key=lambda gutter: max(gutter[0] - x, x - gutter[1]), default=(x, x))
        cuts.append(x if x0 <= x <= x1 else (x0 + x1) / 2)
    return [box._replace(x0=x0, x1=x1) for x0, x1 in pairwise([box.x0, *cuts, box.x1])]


def _is_captioned(box: Rect, captions: list[Caption], size: float) -> bool:
    near = any(c.kind == "table" and c.box.x_gap(box) < 0 and c.box.y_gap(box) < _NEAR_CAPTION * size for c in captions)
    return near and not any(box.overlaps(caption.box) for caption in captions)
