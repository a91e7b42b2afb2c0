"""The cells of a table's body, each with the printed lines that it wraps over."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.tables.columns import Columns
from paperscope.parse.tables.phrases import Phrase, holds_values
from paperscope.parse.tables.ruling import Ruling
from paperscope.parse.tables.spans import Placed

# In font sizes.
_WIDEST_LEADING = 1.6
"""Between lines that only their wording joins."""
_BLANK_LINE = 2.0
_LEVEL = 0.4
_NARROWEST_PARAGRAPH = 8
_WIDEST_LIST = 16
"""A table of one column that is narrower has an item on each line."""

BROKEN_FORMULA = "a formula in it is in pieces"
_FEW_WORDS = 4
_FEWEST_ITEMS = 3
_UNFINISHED = re.compile(r"(?:[,&/(]|\w-|\b(?:and|or|of|the|in|for|to|with|by|on|a))$")


@dataclass(eq=False)
class Cell:
    lines: list[Phrase]
    columns: range
    doubt: str | None = None
    """Why it may be in the wrong place."""

    @property
    def box(self) -> Rect:
        return union(line.box for line in self.lines)

    @property
    def top(self) -> float:
        first = self.lines[0]
        return first.y - 0.4 * first.size if first.upright else first.box.y0

    @property
    def bottom(self) -> float:
        last = self.lines[-1]
        return last.y + 0.4 * last.size if last.upright else last.box.y1

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def size(self) -> float:
        return self.lines[0].size

    @property
    def plain(self) -> str:
        return " ".join(line.text for line in self.lines)

    def shares_column(self, other: "Cell") -> bool:
        return self.columns.start < other.columns.stop and other.columns.start < self.columns.stop


Row = list[Cell | None]
"""A cell that spans is in each of its places."""


def body_cells(lines: list[list[Placed]], columns: Columns, ruling: Ruling) -> list[Cell]:
    joiner = _Joiner(lines, columns, ruling)
    follows = dict(joiner.by_drawing_order())
    # The first line of a cell that is drawn in one go continues no other, unless its wording says so.
    whole = {*follows, *(phrase for phrase in follows.values() if not _is_mid_sentence(phrase))}
    cells: dict[Phrase, Cell] = {}
    latest: dict[int, Placed] = {}
    first: list[Placed] = []  # the line that the latest row began with
    for line in lines:
        above = [latest.get(placed.columns.start) for placed in line]
        if not any(placed.phrase in whole for placed in line) and joiner.continues(line, above, first):
            follows |= {placed.phrase: over.phrase for placed, over in zip(line, above, strict=True) if over}
        elif len(line) > 1 and not any(placed.phrase in follows for placed in line):
            first = line
        for placed in line:
            phrase, run = placed
            cell = cells.get(follows.get(phrase, phrase)) or Cell([], run)
            cell.lines.append(phrase)
            cell.columns = range(min(cell.columns.start, run.start), max(cell.columns.stop, run.stop))
            cells[phrase] = cell
            latest |= dict.fromkeys(run, placed)
    return list(dict.fromkeys(cells.values()))


class _Joiner:
    def __init__(self, lines: list[list[Placed]], columns: Columns, ruling: Ruling) -> None:
        self._columns, self._ruling = columns, ruling
        self._ruled_rows = len({round(rule.y) for rule in ruling.horizontals}) > max(_FEWEST_ITEMS, len(lines) / 5)
        self._line = {placed.phrase: line for line in lines for placed in line}
        self._drawn = sorted((placed for line in lines for placed in line), key=lambda placed: placed.phrase.orders[0])

    def by_drawing_order(self) -> Iterator[tuple[Phrase, Phrase]]:
        """Each line that continues a cell, with the line before it.

        A cell's lines are drawn one after the other, before the cell on its right.
        """
        chains = self._chains()
        apart = self._rows_drawn_by_column(chains)
        breaks = Counter(id(self._line[b.phrase]) for chain in chains for a, b in pairwise(chain) if _is_break(a, b))
        for before, chain, after in zip([[], *chains], chains, [*chains[1:], []], strict=False):
            sure = len(chain) > 1 and _is_one_cell(chain, before, after)
            for above, below in pairwise(chain):
                begins_several_cells = breaks[id(self._line[below.phrase])] > 1
                if (
                    self._lines_of(above, below) in apart
                    or begins_several_cells
                    or _are_two_labels(above, below, after)
                ):
                    continue
                title = above.phrase.is_value and not below.phrase.is_value and below.columns != above.columns
                if (sure and not title) or self._runs_on(above, below):
                    yield below.phrase, above.phrase

    def _chains(self) -> list[list[Placed]]:
        """The runs of phrases that are drawn one under the other."""
        chains: list[list[Placed]] = []
        for placed in self._drawn:
            if chains and self._is_under(chains[-1][-1], placed):
                chains[-1].append(placed)
            else:
                chains.append([placed])
        return chains

    def _rows_drawn_by_column(self, chains: list[list[Placed]]) -> set[tuple[int, int]]:
        """The pairs of printed lines that are two rows, whatever the order of drawing suggests."""
        pairs = [
            (a, b)
            for chain in chains
            for a, b in pairwise(chain)
            if a.phrase.is_value and b.phrase.is_value and not _is_spread(b.phrase) and len(self._line[b.phrase]) > 1
        ]
        for left, right in pairwise(chains):
            if self._are_parallel_lists(left, right):
                pairs += pairwise(left)
        return {self._lines_of(a, b) for a, b in pairs}

    def _lines_of(self, above: Placed, below: Placed) -> tuple[int, int]:
        return id(self._line[above.phrase]), id(self._line[below.phrase])

    def _are_parallel_lists(self, left: list[Placed], right: list[Placed]) -> bool:
        """Two cells that list short items, line by line beside each other, are so many rows."""
        if not len(left) == len(right) >= _FEWEST_ITEMS:
            return False
        if any(self._line[a.phrase] is not self._line[b.phrase] for a, b in zip(left, right, strict=True)):
            return False
        items = [placed.phrase for placed in left + right]
        return all(len(item.words) < _FEW_WORDS and not item.text[0].islower() for item in items)

    def _is_boxed(self, phrase: Phrase) -> bool:
        """Whether the table has rules between its columns and between most of its rows."""
        return len(self._ruling.walls(phrase.y)) >= len(self._columns) - 1 > 0 and self._ruled_rows

    def _is_under(self, above: Placed, below: Placed) -> bool:
        a, b = above.phrase, below.phrase
        return above.columns.start == below.columns.start and b.y > a.y and not self._ruling.divides(a.y, b.y, b.box.x)

    def _runs_on(self, above: Placed, below: Placed) -> bool:
        """Whether the wording or the lengths of the two lines show that they are one text."""
        a, b = above.phrase, below.phrase
        if a.is_value or b.is_value or b.y - a.y > _WIDEST_LEADING * a.size:
            return False
        (left, right), *others = self._columns.extents
        if not others and right - left < _WIDEST_LIST * a.size:
            return False
        heads = len(above.columns) > len(below.columns) or a.text.endswith(":")
        if heads and len(self._line[b]) > 1 == len(self._line[a]):
            return False  # a title, and the name of the first row under it
        if _UNFINISHED.search(a.text):
            return True
        if a.words[-1].bold != b.words[0].bold and len(a.words) < 8:
            return False
        return self._is_full(above, b) and (_is_mid_sentence(b) or b.text[0] == "(" or self._is_prose(above, below))

    def _is_full(self, above: Placed, below: Phrase) -> bool:
        """Whether the next word would not have fitted on the line."""
        extents = self._columns.extents
        left, right = extents[above.columns[0]].x0, extents[above.columns[-1]].x1
        indent = min(above.phrase.box.x0 - left, 2 * below.size)
        return indent + above.phrase.box.width + below.size + below.words[0].box.width > right - left

    def _is_prose(self, above: Placed, below: Placed) -> bool:
        names_values = holds_values([placed.phrase for placed in self._line[above.phrase]])
        alone = (len(self._line[below.phrase]) == 1 and not names_values) or below.columns.start > 0
        words = sum(not word.math and any(map(str.isalnum, word.text)) for word in above.phrase.words)
        return alone and words >= _FEW_WORDS and above.phrase.box.width > _NARROWEST_PARAGRAPH * above.phrase.size

    def continues(self, line: list[Placed], above: list[Placed | None], start: list[Placed]) -> bool:
        """Whether the whole line only finishes cells of the row above, where a table is drawn line by line."""
        pairs = [(over, placed) for over, placed in zip(above, line, strict=True) if over]
        if len(pairs) < len(line) or not all(self._is_under(*pair) for pair in pairs):
            return False
        if all(_is_spread(placed.phrase) and over.phrase.is_number for over, placed in pairs):
            return True
        if all(over.phrase.text.endswith(",") for over, _ in pairs):
            return True
        if any(placed.phrase.is_value for placed in line):
            return False
        first, over = line[0].phrase, pairs[0][0].phrase
        closes_row = self._ruling.divides(first.y, first.y + _WIDEST_LEADING * first.size, first.box.x)
        closes_row &= line[0].columns == pairs[0][0].columns and not first.text[0].isupper()
        if closes_row and 2 * len(line) <= len(self._line[over]) and not _is_break(*pairs[0]) and not over.is_value:
            return True
        mid_sentence = any(len(a.phrase.words) > 1 and _is_mid_sentence(b.phrase) for a, b in pairs)
        if mid_sentence and self._is_boxed(first) and not any(a.phrase.is_value for a, _ in pairs):
            return True
        if all(_UNFINISHED.search(pair[0].phrase.text) and self._runs_on(*pair) for pair in pairs):
            return True
        named = line[0].columns.start == 0
        if len(line) > 1 and (named or len(line) >= len(start)):
            return all(len(over.phrase.words) > 1 and self._runs_on(over, placed) for over, placed in pairs)
        runs_on = [self._runs_on(*pair) and len(pair[0].phrase.words) > 1 for pair in pairs]
        return any(runs_on) and (named or len(self._line[pairs[0][0].phrase]) >= len(line))


def _is_one_cell(chain: list[Placed], before: list[Placed], after: list[Placed]) -> bool:
    """A row's name is also drawn straight after a title that has a line to itself, and the two are not one."""
    first, last = chain[0].phrase, chain[-1].phrase
    slack = _LEVEL * first.size
    if before and before[0].columns.stop <= chain[0].columns.start and before[-1].phrase.y > first.y - 3 * slack:
        return True
    if not after or after[0].columns.start < chain[0].columns.stop:
        return False
    top, bottom = after[0].phrase.y, after[-1].phrase.y
    goes_back_up = top < last.y - slack and not (len(after) > 1 and after[0].phrase.is_value)
    return top < first.y + slack or goes_back_up or abs((top + bottom) - (first.y + last.y)) / 2 < slack


def _are_two_labels(above: Placed, below: Placed, after: list[Placed]) -> bool:
    """Short names with a blank between them label two groups, unless the next cell stands in that blank."""
    if not _is_break(above, below) or above.columns.start or len(above.phrase.words) >= _FEW_WORDS:
        return False
    middle = (above.phrase.y + below.phrase.y) / 2
    return not (len(after) == 1 and abs(after[0].phrase.y - middle) < _LEVEL * above.phrase.size)


def reads_on(above: Phrase, below: Phrase) -> bool:
    """Whether their wording alone shows that they are lines of one cell."""
    is_sentence = len(above.words) >= _FEW_WORDS and _is_mid_sentence(below)
    return is_sentence or bool(_UNFINISHED.search(above.text)) or below.text[0] in "([±"


def _is_mid_sentence(phrase: Phrase) -> bool:
    return phrase.text[0].islower() and not phrase.words[0].math


def _is_break(above: Placed, below: Placed) -> bool:
    return below.phrase.y - above.phrase.y > _BLANK_LINE * above.phrase.size


def _is_spread(phrase: Phrase) -> bool:
    """A deviation or an interval, set under its value."""
    return phrase.is_number and phrase.text[0] in "(±["
