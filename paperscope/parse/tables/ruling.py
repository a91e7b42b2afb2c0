"""The rules that divide a table, as against those that underline its words."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Page, Word

TOUCHING = 3.0
"""Rules that are this many points apart meet, or are the two strokes of a double rule."""
FULL_RULE = 0.9
"""A rule over this share of a table's width runs right across it."""
MOST_RULES = 3000
"""On a page. More than this are a drawing's."""
_SHADED_SHARE = 0.4
"""A table with few rules is divided by the edges of its shaded cells, if they cover this share of it."""
_IN_COLUMNS = 0.6
_THICKEST_STROKE, _TALLEST_HIGHLIGHT = 1.6, 16
"""In points. Between highlighted words, the spaces are filled by short, thick upright strokes."""
_JOINT = 1.6
"""In points."""
_FEW_RULES = 2
_LONGEST_DASH, _FEWEST_DASHES = 7, 6
"""In points, as is the widest gap between dashes."""

# In font sizes.
_DEEPEST_UNDERLINE = 0.42
_UNDERLINE_OVERHANG = 0.25
_FRACTION_REACH = 0.9

_PLAIN_WORD = re.compile(r"[A-Za-z]{4}")
TYPED_RULE = re.compile(r"[-_=—–]{8,}")


@dataclass
class Ruling:
    horizontals: list[Rect]
    """From the top."""
    verticals: list[Rect]
    underlined: list[Word] = field(default_factory=list)
    bars: list[Rect] = field(default_factory=list)
    """The strokes that neither divide nor underline, and so may be part of a formula."""
    fractions: dict[int, Rect] = field(default_factory=dict)
    """The bar of each word, by its id, that is in a numerator or a denominator."""

    def __post_init__(self) -> None:
        self._heights = [rule.y for rule in self.horizontals]
        self._uprights = sorted((rule.x, rule.y0 - 1, rule.y1 + 1) for rule in self.verticals)
        self._walls: dict[float, list[float]] = {}

    def between(self, top: float, bottom: float) -> list[Rect]:
        return self.horizontals[bisect_left(self._heights, top) : bisect_left(self._heights, bottom)]

    def divides(self, top: float, bottom: float, x: float) -> bool:
        """Whether a rule crosses the way down from `top` to `bottom`, at `x`."""
        return any(rule.x0 <= x <= rule.x1 for rule in self.between(top, bottom))

    def coverage(self, top: float, bottom: float, box: Rect) -> float:
        """The share of the box's width that is ruled off between the two heights."""
        covered, reached = 0.0, box.x0
        for rule in sorted(self.between(top, bottom)):
            end = min(rule.x1, box.x1)
            covered += max(0, end - max(rule.x0, reached))
            reached = max(reached, end)
        return covered / max(box.width, 1)

    def walls(self, y: float) -> list[float]:
        """Where vertical rules stand at this height, from the left."""
        if y not in self._walls:
            self._walls[y] = [x for x, top, bottom in self._uprights if top <= y <= bottom]
        return self._walls[y]


def read_ruling(box: Rect, words: list[Word], page: Page) -> Ruling:
    near = box.padded(TOUCHING)
    bars = [bar for bar in page.bars[:MOST_RULES] if near.holds(bar)]
    dashed = _dashed(bars)
    strokes = _Strokes(box, words)
    for rule in page.rules[:MOST_RULES]:
        if near.y0 <= rule.y <= near.y1 and rule.x_gap(box) < 0 and not any(line.holds(rule) for line in dashed):
            strokes.add(rule)
    horizontals = dashed + strokes.dividers + _typed_rules(words)
    verticals = _verticals(box, page)
    if len(horizontals) <= _FEW_RULES:
        sides = _sides_of_shading(box, page)
        horizontals += [side for side in sides if side.width]
        verticals += [side for side in sides if side.height]
    spent = Ruling(sorted(horizontals + strokes.underlines, key=lambda rule: rule.y), [])
    free = (bar for bar in bars if strokes.is_of_root(bar) or not spent.divides(bar.y - 1, bar.y + 1, bar.x))
    bars = [bar for bar in free if box.holds(bar)]
    return Ruling(_joined(horizontals), verticals, strokes.underlined, bars, strokes.fractions)


class _Strokes:
    """A table's horizontal strokes, sorted by what they do."""

    def __init__(self, table: Rect, words: list[Word]) -> None:
        self.dividers: list[Rect] = []
        self.underlines: list[Rect] = []
        self.underlined: list[Word] = []
        self.fractions: dict[int, Rect] = {}
        self._table = table
        self._words = sorted(words, key=attrgetter("baseline"))
        self._baselines = [word.baseline for word in self._words]
        self._place = {id(word): at for at, word in enumerate(words)}
        self._largest = max(word.size for word in words)
        self._roots = [glyph for word in words if "√" in word.text for glyph in word.spelled() if glyph.text == "√"]

    def add(self, rule: Rect) -> None:
        if rule.width > FULL_RULE * self._table.width:
            self.dividers.append(rule)
            return
        close, is_short = self._close_to(rule), rule.width < self._table.width / 2
        if self.is_of_root(rule):
            return
        if is_short and (parts := self._fraction_at(rule, close)):
            self.fractions |= {id(word): rule for word in parts if rule.x0 - 1 < word.box.x0 < rule.x1}
        elif over := _underlined_by(rule, close):
            self.underlines.append(rule)
            self.underlined += over
        elif not (is_short and _is_overline(rule, close)):
            self.dividers.append(rule)

    def is_of_root(self, bar: Rect) -> bool:
        return any(abs(root.x1 - bar.x0) < 1 and root.y0 - root.size < bar.y < root.y1 for root in self._roots)

    def _close_to(self, rule: Rect) -> list[Word]:
        start, end = (bisect_left(self._baselines, rule.y + by * self._largest) for by in (-1, 1.5))
        return [word for word in self._words[start:end] if word.box.x0 < rule.x1 and rule.x0 < word.box.x1]

    def _fraction_at(self, bar: Rect, close: list[Word]) -> list[Word]:
        """Its words. A denominator is drawn right after its numerator, as a cell under an underlined one is not."""
        over, under = _beside_bar(bar, close, -1), _beside_bar(bar, close, 1)
        words = [word for word, _ in over + under]
        if any(_PLAIN_WORD.search(word.text) and not word.math for word in words):
            return []
        if not any(0 <= self._place[id(b)] - self._place[id(a)] <= 1 for a, _ in over for b, _ in under):
            return []
        boxes, size = [union(box for _, box in part) for part in (over, under)], max(word.size for word in words)
        centred = [abs(box.x - bar.x) < _UNDERLINE_OVERHANG * size for box in boxes]
        spare = (bar.width - union(boxes).width) / size
        # A part that has roots or fractions of its own reaches further from the bar, so only some of it is seen here.
        if all(any(word.math for word, _ in part) for part in (over, under)):
            return words if any(centred) and spare < 1 + 2 * _UNDERLINE_OVERHANG else []
        return words if all(centred) and spare < 2 * _UNDERLINE_OVERHANG else []


def _beside_bar(bar: Rect, words: list[Word], side: int) -> list[tuple[Word, Rect]]:
    """The glyphs just above it (-1) or below it (1), each with its word, which may go on beyond the fraction."""
    glyphs = ((word, Rect(*glyph[1:5])) for word in words for glyph in word.spelled())
    spanned = ((word, box) for word, box in glyphs if bar.x0 < box.x < bar.x1)
    return [(word, box) for word, box in spanned if 0 < side * (box.y - bar.y) < _FRACTION_REACH * word.size]


def _typed_rules(words: list[Word]) -> list[Rect]:
    return [word.box._replace(y0=word.box.y, y1=word.box.y) for word in words if TYPED_RULE.fullmatch(word.text)]


def _verticals(table: Rect, page: Page) -> list[Rect]:
    near = table.padded(TOUCHING)
    inside = (rule for rule in page.verticals[:MOST_RULES] if near.x0 <= rule.x <= near.x1 and rule.y_gap(table) < 0)
    return [rule for rule in inside if rule.width < _THICKEST_STROKE or rule.height > _TALLEST_HIGHLIGHT]


def _sides_of_shading(table: Rect, page: Page) -> list[Rect]:
    """The edges of its shaded cells, if they cover enough of it to divide it."""
    near = table.padded(TOUCHING)
    cells = shaded_cells([cell for cell in page.boxes[:MOST_RULES] if near.holds(cell)])
    is_shaded = sum(cell.width * cell.height for cell in cells) > _SHADED_SHARE * table.width * table.height
    return [side for cell in cells for side in cell.sides()] if is_shaded else []


def _dashed(bars: list[Rect]) -> list[Rect]:
    """Dashed rules, each as one."""
    runs: list[list[Rect]] = []
    for bar in sorted(bars, key=lambda bar: (round(bar.y), bar.x0)):
        if bar.width < _LONGEST_DASH:
            if runs and abs(runs[-1][-1].y - bar.y) < 1 and runs[-1][-1].x_gap(bar) < _LONGEST_DASH:
                runs[-1].append(bar)
            else:
                runs.append([bar])
    return [union(run) for run in runs if len(run) >= _FEWEST_DASHES]


def _joined(pieces: list[Rect]) -> list[Rect]:
    """From the top. Word processors draw a rule cell by cell, and leave room for the vertical ones."""
    rules: list[Rect] = []
    for piece in sorted(pieces, key=lambda rule: (round(rule.y), rule.x0)):
        if rules and abs(rules[-1].y - piece.y) < 1 and rules[-1].x_gap(piece) < _JOINT:
            rules[-1] = union((rules[-1], piece))
        else:
            rules.append(piece)
    return sorted(rules, key=lambda rule: rule.y)


def shaded_cells(boxes: list[Rect]) -> list[Rect]:
    """Those that stand in columns, as the boxes behind highlighted words do not."""
    boxes = outermost(boxes)
    edges = Counter((round(box.x0), round(box.x1)) for box in boxes)
    cells = [box for box in boxes if edges[round(box.x0), round(box.x1)] > 1]
    return boxes if len(cells) > _IN_COLUMNS * len(boxes) else []


def outermost(boxes: Iterable[Rect]) -> list[Rect]:
    """Word processors shade a cell, and then each line in it."""
    kept: list[Rect] = []
    for box in sorted(boxes, key=lambda box: (box.y0, -box.width * box.height)):
        if not any(other.y1 > box.y and other.holds(box) for other in reversed(kept[-100:])):
            kept.append(box)
    return kept


def _underlined_by(rule: Rect, close: list[Word]) -> list[Word]:
    over = [word for word in close if 0 <= rule.y - word.baseline < _DEEPEST_UNDERLINE * word.size]
    if not over:
        return []
    text, overhang = union(word.box for word in over), _UNDERLINE_OVERHANG * over[0].size + rule.height
    return over if text.x0 - overhang < rule.x0 and rule.x1 < text.x1 + overhang else []


def _is_overline(rule: Rect, close: list[Word]) -> bool:
    """Or the bar of a root: it hugs the symbols under it."""
    under = [word for word in close if 0 < word.baseline - rule.y < _FRACTION_REACH * word.size]
    if not under or not any(word.math for word in close):
        return False
    return rule.width < union(word.box for word in close).width + under[0].size
