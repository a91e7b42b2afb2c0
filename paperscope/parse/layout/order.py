"""The order in which a page is read."""

import re
from bisect import bisect
from collections import defaultdict
from itertools import pairwise

from paperscope.parse.layout.blocks import Block
from paperscope.parse.layout.style import SAME_ROW, Style
from paperscope.parse.pages.page import Line

_SENTENCE_END = re.compile(r"(?<!\bal)(?<!e\.g)(?<!i\.e)[.?!。][)”\"’]?(\^\S+)?$")
_FIRST_ENTRY = re.compile(r"(\[1\]|\(?1[.)]?) ?.{0,30}\b[A-Z]{1,2}[.,] ")
_WIDEST_TAB = 3.5
"""In font sizes: the most between the pieces of one row, such as the number of an entry and its text."""


def rows_by_column(lines: list[Line], style: Style) -> list[Line]:
    """Each row of a column as one line, and each column's rows together, even if the PDF draws across the columns."""
    spans = [style.spanned(line.box) for line in lines]
    changes = sum(a != b and a[0] == a[1] and b[0] == b[1] for a, b in pairwise(spans))
    if changes > len(lines) / 2:
        lines = sorted(lines, key=lambda line: style.spanned(line.box))
    rows: list[Line] = []
    for line in lines:
        if rows and _is_rest_of_row(rows[-1], line, style):
            rows[-1] = Line(rows[-1].words + line.words)
        else:
            rows.append(line)
    return rows


def _is_rest_of_row(start: Line, line: Line, style: Style) -> bool:
    if abs(line.baseline - start.baseline) >= 1 or not (start.upright and line.upright):
        return False
    is_next = 0 < line.box.x0 - start.box.x1 < _WIDEST_TAB * line.size
    return is_next and style.spanned(start.box)[1] == style.spanned(line.box)[0]


def in_reading_order(blocks: list[Block], style: Style) -> list[Block]:
    top_down = sorted(blocks, key=lambda block: (round(block.place.y0 / SAME_ROW), block.place.x0))
    cut = _start_of_bibliography_across(top_down, style)
    above, below = (_by_columns(part, style) for part in (top_down[:cut], top_down[cut:]))
    return _with_footnotes_between_sentences(above) + below


def _start_of_bibliography_across(blocks: list[Block], style: Style) -> int:
    """Some journals end the text in columns of equal height, and begin the bibliography under all of them."""
    for at, (block, beside) in enumerate(pairwise(blocks)):
        is_level = abs(block.place.y0 - beside.place.y0) < SAME_ROW and block.place.x1 < beside.place.x0
        if at and is_level and _FIRST_ENTRY.match(block.fields["text"]):
            is_clear = all(above.place.y1 < block.place.y0 - style.size for above in blocks[:at])
            return at if is_clear and not block.footnote else len(blocks)
    return len(blocks)


def _by_columns(blocks: list[Block], style: Style) -> list[Block]:
    """Columns are read from the left. Where blocks lie over every gutter, the widest cut the page into bands."""
    spans = [style.spanned(block.place) for block in blocks]
    if len(set(spans)) <= 1:
        return blocks
    placed = list(zip(blocks, spans, strict=True))
    for gutter in range(min(first for first, _ in spans), max(last for _, last in spans)):
        if not any(first <= gutter < last for first, last in spans):
            left = [block for block, (_, last) in placed if last <= gutter]
            right = [block for block, (first, _) in placed if first > gutter]
            return _by_columns(left, style) + _by_columns(right, style)
    widest = max(last - first for first, last in spans)
    wide = [block for block, (first, last) in placed if last - first == widest]
    cuts = sorted(block.place.y0 for block in wide)
    bands: list[list[Block]] = [[] for _ in range(len(cuts) + 1)]
    for block, (first, last) in placed:
        if last - first < widest:
            bands[bisect(cuts, block.place.y0 + SAME_ROW)].append(block)
    ordered = _by_columns(bands[0], style)
    for block, band in zip(wide, bands[1:], strict=True):
        ordered += [block, *_by_columns(band, style)]
    return ordered


def _with_footnotes_between_sentences(blocks: list[Block]) -> list[Block]:
    """Where the sentence before a footnote runs on into the next column or page, the footnote moves out of it."""
    body = [block for block in blocks if not block.footnote]
    if len(body) == len(blocks):
        return blocks
    breaks = _sentence_breaks(body) or [len(body)]
    notes: defaultdict[int, list[Block]] = defaultdict(list)
    passed = 0
    for block in blocks:
        if block.footnote:
            notes[next((at for at in breaks if at >= passed), breaks[-1])].append(block)
        else:
            passed += 1
    return [block for at in range(len(body) + 1) for block in (*notes[at], *body[at : at + 1])]


def _sentence_breaks(blocks: list[Block]) -> list[int]:
    """The places before which no sentence is left unfinished."""
    running = [at for at, block in enumerate(blocks) if block.fields["kind"] in ("text", "formula")]
    texts = {at: blocks[at].fields["text"] for at in running}
    ends = [at + 1 for at in running if not blocks[at].heading and _SENTENCE_END.search(texts[at][-20:])]
    return [0, *ends] if running and texts[running[0]][:1].isupper() else ends
