"""Columns that stand so close together that their cells were taken for one phrase."""

from itertools import pairwise

from paperscope.parse.pages.page import Word
from paperscope.parse.tables.cells import Cell, Row
from paperscope.parse.tables.phrases import Phrase, PrintedLine

# In font sizes.
_NARROWEST_SEAM = 0.4
_NARROWEST_CHANNEL = 0.3
_WIDEST_SPACE = 0.9
_WIDEST_PADDING = 2.5


def cut_at_seams(body: list[PrintedLine], headings: list[PrintedLine]) -> tuple[list[PrintedLine], list[PrintedLine]]:
    """A seam is a wide space that runs down the whole table, with a heading on either side of it."""
    rows = [line for line in body if len(line) > 1] or body
    titles = [word for line in headings for phrase in line for word in phrase.words]
    words = titles + [word for line in rows for phrase in line for word in phrase.words]
    seams: list[float] = []
    for phrase in (phrase for line in rows for phrase in line if phrase.upright):
        for left, right in pairwise(phrase.words):
            if _is_wide(left, right) and not any(left.box.x1 < x < right.box.x0 for x in seams):
                x = _channel(left, right, words)
                if x and _is_headed(phrase.box.x0, x, titles) and _is_headed(x, phrase.box.x1, titles):
                    seams.append(x)
    return [_cut(line, seams) for line in body], [_cut(line, seams) for line in headings]


def doubt_joined_columns(rows: list[Row]) -> None:
    """A column may be two, if its heading has a very wide gap, or has a wide one over that of a cell."""
    for heading, *cells in zip(*rows, strict=True):
        if heading and len(heading.columns) == 1 and (above := _wide_gaps(heading)):
            below = (gap for cell in cells if cell and cell is not heading for gap in _wide_gaps(cell))
            is_parted = any(right - left > _WIDEST_PADDING * heading.size for left, right in above)
            if is_parted or any(x0 < right and left < x1 for x0, x1 in below for left, right in above):
                heading.doubt = "two of its columns may have run together"


def _wide_gaps(cell: Cell) -> list[tuple[float, float]]:
    pairs = pairwise(cell.lines[0].words if len(cell.lines) == 1 and cell.lines[0].upright else ())
    return [(a.box.x1, b.box.x0) for a, b in pairs if b.box.x0 - a.box.x1 > _WIDEST_SPACE * cell.size]


def _is_wide(left: Word, right: Word) -> bool:
    return right.box.x0 - left.box.x1 > _NARROWEST_SEAM * left.size and left.text[-1] != "±" != right.text[0]


def _channel(left: Word, right: Word, words: list[Word]) -> float | None:
    """The middle of what the words of all the lines leave free between these two, if that is wide enough."""
    x = (left.box.x1 + right.box.x0) / 2
    x0 = max(word.box.x1 for word in words if word.box.x <= x)
    x1 = min(word.box.x0 for word in words if word.box.x > x)
    return (x0 + x1) / 2 if x1 - x0 > _NARROWEST_CHANNEL * left.size else None


def _is_headed(x0: float, x1: float, titles: list[Word]) -> bool:
    return any(x0 < word.box.x1 and word.box.x0 < x1 for word in titles)


def _cut(line: PrintedLine, seams: list[float]) -> PrintedLine:
    if not seams:
        return line
    parts: list[Phrase] = []
    for phrase in line:
        pairs = enumerate(pairwise(phrase.words), 1)
        cuts = [
            at for at, (a, b) in pairs if len(line) > 1 or _is_wide(a, b) if any(a.box.x1 < x < b.box.x0 for x in seams)
        ]
        parts += [phrase.part(start, end) for start, end in pairwise([0, *cuts, len(phrase.words)])]
    return parts
