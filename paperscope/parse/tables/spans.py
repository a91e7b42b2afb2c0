"""Which columns each phrase of a printed line belongs to.

A heading may span several columns, and one phrase may be several headings that stand close together. Every way to cut
the line's phrases and to give each part a run of columns has a cost, and the cheapest is taken.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import Word
from paperscope.parse.tables.columns import GRAZE, Columns, Span
from paperscope.parse.tables.phrases import Phrase, PrintedLine
from paperscope.parse.tables.ruling import TOUCHING, Ruling

_OFF_CENTRE = 1.5
"""The cost of standing one font size from where it should. The other costs are on this scale."""
_EXACT, _EXACTLY = -0.3, 0.05
"""For standing within so many font sizes of the centre, which chance seldom brings about."""
_CUT, _CUT_AT_SPACE, _UNLIKELY_CUT = 0.45, 0.7, 2.0
_USUAL_SPACES, _SAME_SPACE = (0.25, 0.278, 0.333), 0.004
"""In font sizes: the spaces of Times, Helvetica and Computer Modern."""
_LOOSE_PART = 0.5
"""For cutting out a part to stand over one lower heading, with which it is not aligned."""
_WIDE_CUT = 0.15
"""At a gap of more than `_SPACE` font sizes."""
_SPACE = 0.4
_NARROWEST_SPACE, _WIDER_THAN_SPACE = 0.2, 0.065
_SEAM = 1.5
"""For a heading with a gap in it that is wider than its spaces."""
_FLUSH_LEFT_SPAN = 0.7
_MOST_OFF_CENTRE = 1.0
"""The most that a phrase can cost in a column that it fits into."""
_OVERFLOW = 3.0
"""For each column that a phrase lies over and does not belong to."""
_BARE_COLUMN = 0.8
"""For each further column in a span that has no heading of its own."""
_MIXED = 2.5
"""For each such column, where others in the span have one."""
_BODY_SPAN, _BODY_COLUMN = 0.45, -0.05
"""For a cell of the body that spans columns, and for each of them."""
_ALIGNED = 0.15
"""In font sizes. A cell that is this well aligned with its column does not span."""
_TWIN_COLUMNS = 1.5
"""For each column in a span that has the same headings as another in it."""
_FILLS_SEVERAL_SPANS = 1.5
"""For words that fill the width of several lower spans, as the headings of each would."""
_STUB = 0.7
"""For a span that takes in the first column, which names the rows."""
_SUBHEADED, _AMBIGUOUS = -0.12, -0.8
"""For each column that has a heading below; and if that heading alone does not identify it."""
_WRAPPED = -0.6
"""For the first line of a heading whose second is below it."""
_MARKED_OUT = -3.0
_UNDER_RULE = 1.5
"""In font sizes."""
_MOST_WORDS = 80
"""A longer phrase is a sentence, and is not cut."""
_LONGEST_PART = 10
"""In words."""


class Placed(NamedTuple):
    phrase: Phrase
    columns: range


@dataclass
class Beneath:
    """What stands under a line of headings."""

    headings: list[tuple[str, ...]]
    """For each column."""
    tops: dict[int, float] = field(default_factory=dict)
    """The height of the nearest heading in each column that has one."""
    spans: list[range] = field(default_factory=list)
    """Of the headings. One that stands above them cannot take in only a part of one."""
    beside: set[int] = field(default_factory=set)
    """The columns of the headings that stand half a line higher or lower."""


def place(line: PrintedLine, columns: Columns, ruling: Ruling, beneath: Beneath | None = None) -> list[Placed]:
    """`beneath` is given for a line of headings."""
    line = [columns.unfused(phrase) for phrase in line]
    line = _joined_within_columns(line, columns) if beneath is None or not any(beneath.headings) else line
    if beneath is None and _is_plain(line, columns, ruling):
        return [Placed(phrase, columns.under(phrase)) for phrase in line]
    if beneath is None and len(line) == 1 and not _ends_in_decimal(line[0]):
        return [Placed(line[0], columns.under(line[0]))]
    for phrases in (line, _joined_within_columns(line, columns)):
        if placed := _Placing(phrases, columns, ruling, beneath).cheapest():
            return placed
    return [Placed(phrase, columns.under(phrase)[:1]) for phrase in line]


def _ends_in_decimal(phrase: Phrase) -> bool:
    return phrase.part(len(phrase.words) - 1, len(phrase.words)).is_decimal


def _swallows_value(phrase: Phrase) -> bool:
    """Whether it is several cells, the last of which is a decimal with or without an arrow."""
    end = len(phrase.words) - (phrase.words[-1].text in "↑↓")
    return end > 1 and _ends_in_decimal(phrase.part(0, end)) and not set("±=") & set(phrase.text)


def _belong_together(before: list[Word], after: list[Word]) -> bool:
    """Whether a cut between them would part a value from its arrow or deviation, or two brackets from each other."""
    left, right = ("".join(word.text for word in words) for words in (before, after))
    is_in_brackets = left.count("(") > left.count(")") and right.count(")") > right.count("(")
    return after[0].text in "↑↓" or "±" in (left[-1], right[0]) or is_in_brackets


def _joined_within_columns(line: PrintedLine, columns: Columns) -> PrintedLine:
    joined = line[:1]
    for phrase in line[1:]:
        before, here = columns.under(joined[-1]), columns.under(phrase)
        joined.append(joined.pop() + phrase if len(here) == 1 and before == here else phrase)
    return joined


def _is_plain(line: PrintedLine, columns: Columns, ruling: Ruling) -> bool:
    """Whether each phrase surely has one column."""
    if any(len(columns.under(phrase)) > 1 for phrase in line):
        return False
    if len(line) == len(columns):
        return True
    return all(_is_aligned(phrase, columns) for phrase in line) and not _open_walls(line, columns, ruling)


def _is_aligned(phrase: Phrase, columns: Columns) -> bool:
    box, extent = phrase.box, columns.extents[columns.under(phrase)[0]]
    if len(phrase.words) > _LONGEST_PART or (phrase.is_mark and not phrase.text.isalpha()):
        return extent.x0 <= box.x <= extent.x1
    return min(abs(box.x - extent.x), abs(box.x0 - extent.x0), abs(box.x1 - extent.x1)) < _ALIGNED * phrase.size


def _open_walls(line: PrintedLine, columns: Columns, ruling: Ruling) -> list[float]:
    """Where a vertical rule that parts two columns leaves a gap for a cell of this line."""
    walls = ruling.walls(line[0].y)
    return [x for x in columns.ruled if walls and all(abs(x - wall) > 2 * TOUCHING for wall in walls)]


def _seams(line: PrintedLine, columns: Columns) -> set[int]:
    """The ids of the words that follow a gap which is wider than the line's spaces and lies between two columns."""
    pairs = [pair for phrase in line if phrase.upright for pair in pairwise(phrase.words)]
    gaps = [(b.box.x0 - a.box.x1) / a.size for a, b in pairs]
    space = min((gap for gap in gaps if gap > _NARROWEST_SPACE), default=math.inf)
    gutters = [(left.x1, right.x0) for left, right in pairwise(columns.extents)]
    return {
        id(b)
        for (a, b), gap in zip(pairs, gaps, strict=True)
        if gap > space + _WIDER_THAN_SPACE and a.text[-1] not in ".,:;+=×" and b.text[0].isalnum()
        if any(x0 < b.box.x0 and a.box.x1 < x1 for x0, x1 in gutters)
    }


class _Placing:
    def __init__(self, line: PrintedLine, columns: Columns, ruling: Ruling, beneath: Beneath | None) -> None:
        self._line, self._columns, self._ruling = line, columns, ruling
        self._is_heading = beneath is not None
        self._beneath = beneath or Beneath([()] * len(columns))
        self._uses = Counter(self._beneath.headings)
        words = [word.box for phrase in line for word in phrase.words]
        self._walls = [x for x in ruling.walls(line[0].y) if not any(box.x0 + 1 < x < box.x1 - 1 for box in words)]
        self._open = _open_walls(line, columns, ruling)
        self._walled = {
            at
            for at, (left, right) in enumerate(pairwise(columns.extents), 1)
            if any(left.x < x < right.x for x in self._walls)
        }
        """The columns that have a vertical rule on their left."""
        self._seams = _seams(line, columns) if self._is_heading else set()
        self._inner = {at for span in self._beneath.spans for at in span[1:]}

    def cheapest(self) -> list[Placed]:
        best: dict[int, tuple[float, list[Placed]]] = {0: (0.0, [])}  # by the first column that is still free
        for at, phrase in enumerate(self._line):
            following = self._line[at + 1 : at + 2]
            limit = self._columns.under(following[0])[-1] if following else len(self._columns)
            cuts = self._cuts(phrase)
            reached = {0: best}
            for end in cuts[1:]:
                reached[end] = {}
                for start in (cut for cut in cuts if cut < end):
                    if end - start <= _LONGEST_PART or end - start == len(phrase.words):
                        self._extend(reached[start], reached[end], phrase, start, end, limit)
            best = reached[len(phrase.words)]
        return min(best.values(), key=lambda way: way[0])[1] if best else []

    def _cuts(self, phrase: Phrase) -> list[int]:
        """The words before which it may be cut: those that have the middles of columns on both sides."""
        words, under = phrase.words, self._columns.under(phrase)
        if len(under) == 1 or not phrase.upright or len(words) > _MOST_WORDS:
            return [0, len(words)]
        gutters = [(a.x, b.x) for a, b in pairwise(self._columns.extents[under.start : under.stop])]
        inner = [
            at
            for at, (a, b) in enumerate(pairwise(words), 1)
            if b.box.x0 >= a.box.x1
            and not _belong_together(words[:at], words[at:])
            and any(x0 < b.box.x0 and a.box.x1 < x1 for x0, x1 in gutters)
        ]
        return [0, *inner, len(words)]

    def _extend(
        self,
        before: dict[int, tuple[float, list[Placed]]],
        after: dict[int, tuple[float, list[Placed]]],
        phrase: Phrase,
        start: int,
        end: int,
        limit: int,
    ) -> None:
        if not before:
            return
        part, cut = phrase.part(start, end), 0.0
        if start:
            cut = self._cut_cost(*phrase.words[start - 1 : start + 1])
        seams = sum(id(word) in self._seams for word in part.words[1:])
        marked = None if seams else self._marked_out(part)
        if marked and part is not phrase and self._is_heading and self._misfit(part, marked) > _OFF_CENTRE * GRAZE:
            marked = None  # one heading may stand over several rules
        for run in self._runs(part, min(before), limit):
            cost, placed = min((way for free, way in before.items() if free <= run.start), key=lambda way: way[0])
            misfit, sense = self._misfit(part, run), self._sense(part, run)
            if run == marked and self._is_heading and all(self._beneath.headings[at] for at in run):
                misfit = min(misfit, _MOST_OFF_CENTRE)
            cost += misfit + (_MARKED_OUT + min(0, sense) if run == marked else sense) + _SEAM * seams
            cost += cut if part is phrase or len(run) > 1 else self._part_cost(cut, misfit, run[0])
            if run.stop not in after or cost < after[run.stop][0]:
                after[run.stop] = cost, [*placed, Placed(part, run)]

    def _part_cost(self, cut: float, misfit: float, column: int) -> float:
        """Of cutting out a part for one column, which is likely only if the part is aligned with it."""
        if self._beneath.headings[column]:
            return cut + (_LOOSE_PART if misfit > _OFF_CENTRE * _ALIGNED else 0)
        return min(cut, _CUT) if self._is_heading and misfit == _EXACT else cut

    def _cut_cost(self, left: Word, right: Word) -> float:
        """Two cells are seldom exactly a space apart, unless the columns are narrow and each has its own heading."""
        gap = (right.box.x0 - left.box.x1) / max(left.size, right.size, 1)
        is_space = any(abs(gap - space) < _SAME_SPACE for space in _USUAL_SPACES)
        if not self._is_heading:
            return _UNLIKELY_CUT if is_space and right.text[0].isalpha() else _WIDE_CUT
        if gap > _SPACE:
            return _WIDE_CUT
        if not (is_space or right.text[0].islower()):
            return _CUT
        return _UNLIKELY_CUT if any(self._beneath.headings) or len(self._line) == 1 else _CUT_AT_SPACE

    def _runs(self, part: Phrase, free: int, limit: int) -> Iterator[range]:
        under = self._columns.under(part)
        for first in range(free, under.stop):
            for last in range(first, min(limit + 1, len(self._columns))):
                if last > first and (last in self._walled or self._beneath.beside & {first, last}):
                    break
                if last >= under.start:
                    yield range(first, last + 1)

    def _between_walls(self, part: Phrase) -> Span:
        left = max((x for x in self._walls if x < part.box.x), default=-math.inf)
        return Span(left, min((x for x in self._walls if x > part.box.x), default=math.inf))

    def _marked_out(self, part: Phrase) -> range | None:
        """The columns that are marked out by a rule under the heading, or by the borders of its cell."""
        left, right = self._between_walls(part)
        tops = self._beneath.tops
        reach = min((tops[at] for at in self._columns.under(part) if at in tops), default=part.baseline)
        rules = self._ruling.between(part.baseline, reach)
        if rule := next((rule for rule in rules if rule.x0 < part.box.x < rule.x1), None):
            left, right = max(left, rule.x0), min(right, rule.x1)
        elif rule := self._rule_over_last_heading(part):
            return self._between(max(left, rule.x0), min(right, rule.x1)) or None
        elif not (
            self._is_title(part)
            or any(left < x < right for x in self._open)
            or self._is_centred_leaf(part, left, right)
        ):
            return None
        if sum(left < word.box.x < right for phrase in self._line for word in phrase.words) > len(part.words):
            return None
        inside = list(self._between(left, right))
        if len(inside) == len(self._columns) and self._columns.under(part).start:
            inside = inside[1:]
        if self._is_heading and not self._is_centred_leaf(part, left, right):
            inside = [at for at in inside if self._beneath.headings[at]]
        elif len(self._columns.covered(part)) > 1 and (
            self._columns.under(part).start or part.words[-1].text[-1].isdigit()
        ):
            return None  # several cells that stand close, and not one name
        return range(inside[0], inside[-1] + 1) if inside else None

    def _between(self, left: float, right: float) -> range:
        middles = [extent.x for extent in self._columns.extents]
        return range(bisect_right(middles, left), bisect_left(middles, right))

    def _is_title(self, part: Phrase) -> bool:
        """Whether it is alone at the very middle of the table, over headings that leave the first column bare."""
        middle = (self._columns.with_headings[0].x0 + self._columns.with_headings[-1].x1) / 2
        corner, *others = self._beneath.headings
        is_alone = self._line == [part] and all(others) and not (corner or self._beneath.beside)
        return self._is_heading and is_alone and abs(part.box.x - middle) < _ALIGNED * part.size

    def _rule_over_last_heading(self, part: Phrase) -> Rect | None:
        """A unit that several columns share may stand under their headings, centred on a rule that it has to itself."""
        if not self._is_heading or any(self._beneath.headings):
            return None
        for rule in self._ruling.between(part.y - _UNDER_RULE * part.size, part.y):
            under = [phrase for phrase in self._line if rule.x0 < phrase.box.x < rule.x1]
            is_centred = abs(rule.x - part.box.x) < part.size and part.box.width < rule.width / 2
            if under == [part] and is_centred and rule.x0 > self._columns.extents[0].x:
                return rule
        return None

    def _is_centred_leaf(self, part: Phrase, left: float, right: float) -> bool:
        """Whether it is a heading in the middle of a ruled cell, over columns that have no other."""
        if not self._is_heading or not self._walls or self._beneath.beside:
            return False
        inside = self._between(left, right)
        if not inside or len(self._columns.covered(part)) > 1 or any(self._beneath.headings[at] for at in inside):
            return False
        span = Span(self._columns.extents[inside[0]].x0, self._columns.extents[inside[-1]].x1)
        return abs(span.x - part.box.x) < GRAZE * part.size

    def _misfit(self, part: Phrase, run: range) -> float:
        box, extents = part.box, self._columns.extents
        if len(run) > 1 and not self._is_heading:
            extents = self._columns.with_headings
        span = Span(extents[run[0]].x0, extents[run[-1]].x1)
        covered = self._columns.covered(part)
        overflow = _OVERFLOW * sum(at not in run for at in covered)
        off_centre, off_left = abs(box.x - span.x) / part.size, abs(box.x0 - span.x0) / part.size
        if off_centre < _EXACTLY and (self._is_heading or len(covered) < 2):
            return overflow + _EXACT
        if len(run) == 1:
            return overflow + min(
                _OFF_CENTRE * min(off_centre, off_left, abs(box.x1 - span.x1) / part.size), _MOST_OFF_CENTRE
            )
        if not self._is_heading:
            left, right = self._between_walls(part)
            if {run.start, run.stop} <= self._walled:
                off_centre = min(off_centre, abs(box.x - (left + right) / 2) / part.size)
            if len(covered) < 2:
                return overflow + _OFF_CENTRE * off_centre
        # A heading that is wider than its columns begins with the first of them, and widens the last.
        return overflow + _OFF_CENTRE * min(off_centre, off_left + (0 if box.x1 > span.x1 else _FLUSH_LEFT_SPAN))

    def _sense(self, part: Phrase, run: range) -> float:
        """How well a heading over these columns goes with the headings beneath it."""
        if not self._is_heading:
            if len(run) == 1:
                return 0
            return _BODY_SPAN + _BODY_COLUMN * len(run) + (_OVERFLOW if _swallows_value(part) else 0)
        below = [self._beneath.headings[at] for at in run]
        named = [headings for headings in below if headings]
        cost = sum(_AMBIGUOUS if self._uses[headings] > 1 else _SUBHEADED for headings in named)
        cost += _TWIN_COLUMNS * (len(named) - len(set(named)))
        cost += (_MIXED if named else _BARE_COLUMN) * min(len(run) - len(named), len(run) - 1)
        cost += _OVERFLOW * len(self._inner & {run.start, run.stop})
        if len(run) > 1 and part.text.endswith("-"):
            cost += _OVERFLOW  # its word goes on in the heading under it
        groups = {span for span in self._beneath.spans if len(span) > 1 and span.start in run}
        width = self._columns.extents[run[-1]].x1 - self._columns.extents[run[0]].x0
        if len(part.words) >= len(groups) > 1 and part.box.width > width - part.size:
            cost += _FILLS_SEVERAL_SPANS
        if len(run) > 1 and run.start == 0 and self._columns.under(part).start > 0:
            cost += _STUB
        return cost + (_WRAPPED if len(run) == 1 and named and self._is_first_line(part, named[0]) else 0)

    def _is_first_line(self, part: Phrase, below: tuple[str, ...]) -> bool:
        """Whether the heading under it reads as its next line. One in lower case that recurs is a level of its own."""
        runs_on = below[0][0] == "(" or (below[0][0].islower() and self._uses[below] == 1)
        return runs_on and part in self._line
