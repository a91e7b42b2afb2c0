"""A table's columns, from the gutters that run down between its phrases."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from paperscope.parse.tables.phrases import Phrase, PrintedLine
from paperscope.parse.tables.ruling import TOUCHING, Ruling

_HEADING_WEIGHT = 0.45
"""A heading that lies across a gutter counts for this much of a row against it."""
_VALUES_WEIGHT = 3
"""Two decimals on either side of a gutter, or a rotated label and a row, count for this many rows."""
_OVERHANG = 0.3
"""By how many points a phrase may reach over a boundary without crossing it."""
_LEVEL = 0.95
"""Phrases whose heights differ by less than this many font sizes stand beside each other."""
GRAZE = 0.3
"""In font sizes. A phrase that overlaps a column by less does not lie over it."""
_FULL_ROW = 0.6
"""A row with this share of the fullest one's cells shows where the columns lie."""


# A name or a value, and then a value. Two decimals are taken to have as many places each.
_PLACES = "|".join(rf"\S*\d\.\d{{{places}}}(?=\d+\.\d{{{places}}}$)" for places in range(1, 5))
_FUSED = re.compile(rf"(?:\S*[a-z)\]%]|{_PLACES})(?P<value>\d+\.\d+(?:±\S+)?)")


class Span(NamedTuple):
    x0: float
    x1: float

    @property
    def x(self) -> float:
        return (self.x0 + self.x1) / 2


@dataclass
class Columns:
    boundaries: list[float]
    extents: list[Span]
    """Of the text in each column."""
    with_headings: list[Span]
    ruled: list[float]
    """The boundaries that are vertical rules."""

    def __len__(self) -> int:
        return len(self.extents)

    def under(self, phrase: Phrase) -> range:
        return _under(phrase, self.boundaries)

    def covered(self, phrase: Phrase) -> list[int]:
        """Those whose text it lies over, and not only their margins."""
        box, least = phrase.box, GRAZE * phrase.size
        spans = ((at, self.extents[at]) for at in self.under(phrase))
        return [at for at, (x0, x1) in spans if min(box.x1, x1) - max(box.x0, x0) > least]

    def unfused(self, phrase: Phrase) -> Phrase:
        """A cell that all but touches the value after it makes one word with it, which is cut at their boundary."""
        under = self.under(phrase)
        for x in reversed(self.boundaries[under.start : under.stop - 1]):
            for at, word in enumerate(phrase.words):
                match = word.box.x0 < x < word.box.x1 and _FUSED.fullmatch(word.text)
                if (
                    match
                    and abs(word.box.x0 + word.box.width * match.start("value") / len(word.text) - x) < phrase.size
                ):
                    left = replace(
                        word, text=word.text[: match.start("value")], box=word.box._replace(x1=x - 0.1), glyphs=()
                    )
                    right = replace(word, text=match["value"], box=word.box._replace(x0=x + 0.1), glyphs=())
                    orders = [*phrase.orders[: at + 1], *phrase.orders[at:]]
                    phrase = Phrase([*phrase.words[:at], left, right, *phrase.words[at + 1 :]], orders)
                    break
        return phrase


class _Gutter(NamedTuple):
    x: float
    width: float
    crossings: float
    ruled: bool = False


def find_columns(body: list[PrintedLine], headings: list[PrintedLine], ruling: Ruling) -> Columns:
    """A gutter parts two columns if more lines stop at it than run across it, and cells stand on both sides of it."""
    lines = body + headings
    weights = [1.0] * len(body) + [_HEADING_WEIGHT] * len(headings)
    gutters = _ruled_gutters(body, ruling)
    ruled = [gutter.x for gutter in gutters]
    for gutter in _valleys(lines, weights):
        is_new = not any(abs(x - gutter.x) <= gutter.width / 2 + 1 for x in ruled)
        if is_new and (gutter.crossings < 1 or _parted(lines, gutter.x) > gutter.crossings):
            gutters.append(gutter)
    gutters.sort()
    while True:
        boundaries = [gutter.x for gutter in gutters]
        members = _members(lines, boundaries)
        needless = [at for at, gutter in enumerate(gutters) if not _parts(gutter, members[at], members[at + 1])]
        if ruled and not needless:  # justified headings have wide spaces, which make no columns
            filled = _members(body, boundaries)
            needless = [at for at, gutter in enumerate(gutters) if not (gutter.ruled or all(filled[at : at + 2]))]
        if not needless:
            break
        # Of neighbouring gutters only the weakest goes, since the others may then have cells on both sides.
        strength = {at: (gutters[at].ruled, -gutters[at].crossings, gutters[at].width, at) for at in needless}
        weakest = {at for at, one in strength.items() if all(one <= strength.get(n, one) for n in (at - 1, at + 1))}
        gutters = [gutter for at, gutter in enumerate(gutters) if at not in weakest]
    most = max(map(len, body))
    full = _members([line for line in body if len(line) >= _FULL_ROW * most], boundaries)
    extents, with_headings = [], []
    groups = zip(full, _members(body, boundaries), _members(headings, boundaries), members, strict=True)
    for typical, in_body, headed, every in groups:
        of_values = 2 * sum(phrase.is_value for phrase in typical) > len(typical)
        phrases = typical if of_values else in_body or every
        extents.append(_extent(phrases))
        with_headings.append(_extent(phrases + headed))
    return Columns(boundaries, extents, with_headings, [gutter.x for gutter in gutters if gutter.ruled])


def _extent(phrases: list[Phrase]) -> Span:
    return Span(min(phrase.box.x0 for phrase in phrases), max(phrase.box.x1 for phrase in phrases))


def _under(phrase: Phrase, boundaries: list[float]) -> range:
    first = bisect_right(boundaries, phrase.box.x0 + _OVERHANG)
    return range(first, max(first, bisect_left(boundaries, phrase.box.x1 - _OVERHANG)) + 1)


def _ruled_gutters(body: list[PrintedLine], ruling: Ruling) -> list[_Gutter]:
    walls = sorted({x for line in body for x in ruling.walls(line[0].y)})
    single = [x for before, x in pairwise([-TOUCHING, *walls]) if x - before > TOUCHING]
    crossings = {x: sum(p.box.x0 + 1 < x < p.box.x1 - 1 for line in body for p in line) for x in single}
    return [_Gutter(x, 0, count, ruled=True) for x, count in crossings.items() if 2 * count <= len(body)]


def _valleys(lines: list[PrintedLine], weights: list[float]) -> list[_Gutter]:
    """The stretches that fewer lines cover than cover those on either side."""
    steps: defaultdict[float, float] = defaultdict(float)
    for line, weight in zip(lines, weights, strict=True):
        for phrase in line:
            steps[phrase.box.x0] += weight
            steps[phrase.box.x1] -= weight
    valleys, cover = [], 0.0
    for (x0, fall), (x1, rise) in pairwise(sorted(step for step in steps.items() if abs(step[1]) > 0.01)):
        cover += fall
        if fall < 0 < rise:
            valleys.append(_Gutter((x0 + x1) / 2, x1 - x0, round(cover, 2)))
    return valleys


def _parted(lines: list[PrintedLine], x: float) -> int:
    pairs = ((left, right) for line in lines for left, right in pairwise(line) if left.box.x1 <= x <= right.box.x0)
    # A label that stands between two rows, or rotated beside several, has a line to itself.
    labels = sum(
        a[-1].box.x1 <= x <= b[0].box.x0 and abs(b[0].y - a[0].y) < _LEVEL * a[0].size for a, b in pairwise(lines)
    )
    for label in (line[0] for line in lines if not line[0].upright and line[0].box.x1 <= x):
        beside = (line for line in lines if x <= line[0].box.x0 and label.box.y_gap(line[0].box) < 0)
        labels += _VALUES_WEIGHT * len(list(beside))
    return labels + sum(_VALUES_WEIGHT if left.is_decimal and right.is_decimal else 1 for left, right in pairs)


def _members(lines: list[PrintedLine], boundaries: list[float]) -> list[list[Phrase]]:
    """The phrases that lie wholly in each column."""
    members: list[list[Phrase]] = [[] for _ in range(len(boundaries) + 1)]
    for line in lines:
        for phrase in line:
            if len(columns := _under(phrase, boundaries)) == 1:
                members[columns[0]].append(phrase)
    return members


def _is_numeric(phrases: list[Phrase]) -> bool:
    return all(phrase.is_number for phrase in phrases)


def _parts(gutter: _Gutter, left: list[Phrase], right: list[Phrase]) -> bool:
    if gutter.ruled:
        return bool(left and right)
    if min(len(left), len(right)) > 2 and not gutter.crossings and _is_numeric(left) != _is_numeric(right):
        return True  # the labels of groups and of their subgroups never stand level
    return any(a.box.y_gap(b.box) < 0 or abs(a.y - b.y) < _LEVEL * a.size for a in left for b in right)
