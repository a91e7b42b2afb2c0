"""Where a table's header ends, and its levels."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

from paperscope.parse.pages.geometry import Rect
from paperscope.parse.tables.cells import Cell, Row
from paperscope.parse.tables.columns import GRAZE, Columns, Span
from paperscope.parse.tables.phrases import Phrase, PrintedLine, box_of, by_baseline, holds_values
from paperscope.parse.tables.ruling import FULL_RULE, Ruling
from paperscope.parse.tables.spans import Beneath, Placed, place

_MOST_LINES = 14
"""In a header. Headings that are centred on different numbers of lines each add baselines of their own."""
_MOST_LINES_UNRULED = 6
_PART_RULE = 0.5
"""A share of the table's width."""
_FINER = 1.4
"""A line with this many times the phrases of those above it is a further level of headings."""
_LONGEST_HEADING = 25
"""In words."""
_SENTENCE = 45
"""In characters."""
_STRAY_VALUES = 0.1
"""The share of the lines of a table of texts that may look like rows of values."""
_HALF_LINE, _FARTHEST_ARROW = 0.85, 1.5
"""In font sizes."""
_LONGEST_SUBHEADING = 6
"""In words, where no values show that the line is not a row of text."""
_WIDEST_LEADING = 2.2
"""Between the lines of one heading, in font sizes."""


def header_depth(lines: list[PrintedLine], ruling: Ruling) -> int:
    """How many of the printed lines are headings."""
    data = next((at for at, line in enumerate(lines) if at and holds_values(line)), None)
    depth = _ruled_depth(lines, box_of(lines), ruling)
    if depth is None:
        if data is None or data > _MOST_LINES_UNRULED:
            return int(len(lines) > 1 and len(lines[0]) > 1 and _is_all_bold(lines[0]) and not _is_all_bold(lines[1]))
        is_name_and_value = len(lines[0]) == 2 and holds_values(lines[0])
        if (is_name_and_value or any(phrase.is_decimal for phrase in lines[0])) and len(lines[0]) >= len(lines[data]):
            return 0
        depth = data
        while depth > 1 and not _stands_over_values(lines[depth - 1], lines[data]):
            depth -= 1
        if all(len(line) == len(lines[data]) for line in lines[:depth]):
            depth = 1  # with no rule to say otherwise, full lines under full headings are rows of words
    least = depth
    while depth < min(len(lines) - 1, _MOST_LINES) and _is_next_level(lines, depth, ruling):
        depth += 1
    return _next_rule(lines, depth, ruling) if depth > least else depth


def _next_rule(lines: list[PrintedLine], depth: int, ruling: Ruling) -> int:
    """A further level of headings goes on down to its own rule."""
    box = box_of(lines)
    for at in range(depth, min(depth + _MOST_LINES_UNRULED, len(lines))):
        if ruling.coverage(lines[at - 1][0].y, lines[at][0].y, box) >= FULL_RULE:
            return at
        if holds_values(lines[at]) or not any(map(holds_values, lines[at:])):
            break
    return depth


def _ruled_depth(lines: list[PrintedLine], box: Rect, ruling: Ruling) -> int | None:
    covered = [_coverage(a, b, box, ruling) for a, b in pairwise(lines[: _MOST_LINES + 1])]
    for share in (FULL_RULE, _PART_RULE):
        for depth in (at for at, coverage in enumerate(covered, 1) if coverage >= share):
            above, below = lines[:depth], lines[depth:]
            if _is_body(above, below):
                return None
            if _could_be_header(above) or _heads_last_column(above, below):
                return depth
    return None


def _coverage(above: PrintedLine, below: PrintedLine, box: Rect, ruling: Ruling) -> float:
    """Short rules that reach from end to end, with one under each heading, do for a full one."""
    top, bottom, margin = above[0].y, below[0].y, above[0].size
    places = [box.x0 + margin, *(phrase.box.x for phrase in above), box.x1 - margin]
    is_full = len(above) > 1 and all(ruling.divides(top, bottom, x) for x in places)
    return 1 if is_full else ruling.coverage(top, bottom, box)


def _is_body(above: list[PrintedLine], below: list[PrintedLine]) -> bool:
    """Whether the lines above a rule are rows like those below it, in a table that has no headings."""
    if len(above) > 1 and [line[0].text for line in above] == [line[0].text for line in below[: len(above)]]:
        return True
    if sum(map(holds_values, below)) > _STRAY_VALUES * len(below):
        return False
    # A table of texts may have its only rule near its foot, or a rule under each example.
    half = box_of(above + below).width / 2
    texts = [line[-1] for at, line in enumerate(above) if (at or len(line) > 1) and not line[-1].words[0].bold]
    has_sentence = any(len(text.text) > _SENTENCE and text.box.width > half for text in texts)
    return has_sentence or len(above) > 2 * len(below) + 1


def _could_be_header(lines: list[PrintedLine]) -> bool:
    """Headings may be numbers, but rows of data repeat the columns of the line above them."""
    if all(len(line) == 1 for line in lines) and (len(lines) > 1 or len(lines[0][0].words) < 3):
        return False
    if sum(len(phrase.words) for line in lines for phrase in line) > _LONGEST_HEADING * max(map(len, lines)):
        return False
    for at, line in enumerate(lines[1:], 1):
        named = not line[0].is_value and line[0].box.x0 <= min(above[0].box.x1 for above in lines[:at])
        if named and _is_measured(line) and len(line) <= 1 + max(map(len, lines[:at])):
            return False
    lengths = Counter(len(line) for line in lines if holds_values(line) and not line[0].is_value)
    return sum(map(_is_measured, lines)) < 2 and max(lengths.values(), default=0) < 2


def _heads_last_column(lines: list[PrintedLine], body: list[PrintedLine]) -> bool:
    """A table of names and one column of values may have only that column's heading."""
    rows = [line for line in body if len(line) > 1]
    is_alone = len(lines) == len(lines[0]) == 1
    return is_alone and bool(rows) and all(len(row) == 2 and row[0].box.x1 < lines[0][0].box.x0 for row in rows)


def _is_measured(line: PrintedLine) -> bool:
    return holds_values(line) and any(phrase.is_decimal or phrase.is_mark for phrase in line[1:])


def _is_all_bold(line: PrintedLine) -> bool:
    return all(phrase.words[0].bold for phrase in line)


def _stands_over_values(line: PrintedLine, data: PrintedLine) -> bool:
    first_value = next(phrase for phrase in data[1:] if phrase.is_value)
    return line[-1].box.x1 > first_value.box.x0


def _over_values(line: PrintedLine, data: PrintedLine) -> int:
    """How many of its phrases stand to the right of the rows' names."""
    return sum(phrase.box.x0 > data[0].box.x1 for phrase in line)


def _is_next_level(lines: list[PrintedLine], depth: int, ruling: Ruling) -> bool:
    """Whether the line under the header so far divides its headings further."""
    line, widest = lines[depth], max(map(len, lines[:depth]))
    data = next((later for later in lines[depth + 1 : depth + 5] if holds_values(later)), None)
    if not data:
        return _is_next_level_over_words(lines[:depth], line, lines[depth + 1], ruling)
    if not _stands_over_values(line, data) or _is_measured(line):
        return False
    words = Counter(word.text for phrase in line for word in phrase.words)
    repeats = sum(count for count in words.values() if count > 1) > max(2, words.total() / 2)
    if holds_values(line):
        return repeats and len(line) > _FINER * widest and len(words) > 1 and _is_measured(data)
    unnamed = len(line) > 1 and line[0].box.x0 > data[0].box.x1 and not data[0].is_decimal
    # Under headings for every column, it is rather the first row of a group whose label stands lower.
    unnamed &= len(line) >= widest
    finer = _over_values(line, data) > max(_over_values(above, data) for above in lines[:depth])
    return unnamed or (repeats and widest < len(data) - 1) or finer


def _is_next_level_over_words(header: list[PrintedLine], line: PrintedLine, below: PrintedLine, ruling: Ruling) -> bool:
    """A first row also has more cells than the header, if its name has no heading. But it has no rule under it."""
    is_named = line[0].box.x1 < box_of(header).x0 and not ruling.between(line[0].y, below[0].y)
    is_finer = len(line) - is_named > _FINER * max(_side_by_side(header), *map(len, header))
    is_short = all(len(phrase.words) <= _LONGEST_SUBHEADING for phrase in line)
    return is_finer and is_short and not holds_values(line) and len(below) >= len(line) - 1


def _side_by_side(header: list[PrintedLine]) -> int:
    """How many stacks its phrases form. Headings of one line and of two share no baseline."""
    boxes = sorted(phrase.box for line in header for phrase in line)
    return sum(all(other.x1 < box.x0 for other in boxes[:at]) for at, box in enumerate(boxes))


def header_rows(lines: list[PrintedLine], rotated: list[Phrase], columns: Columns, ruling: Ruling) -> list[Row]:
    """One row for each level. A heading is repeated in every column and level that it spans."""
    phrases = [part for line in lines for phrase in _with_arrows(line) for part in _as_drawn(phrase, columns)]
    cells = _headings(by_baseline(phrases + rotated), columns, ruling)
    levels: dict[Cell, int] = {}
    for cell in sorted(cells, key=lambda cell: cell.top):
        levels[cell] = 1 + max((level for above, level in levels.items() if above.shares_column(cell)), default=-1)
    rows: list[Row] = [[None] * len(columns) for _ in range(1 + max(levels.values(), default=-1))]
    lowest = max((cell.lines[-1].y for cell in cells), default=0)
    for cell, level in levels.items():
        # A heading on the header's last line is not a tall cell, unless it has a ruled box to itself.
        stays_low = cell.lines[0].y > lowest - 1 and (level or not ruling.verticals)
        for row in rows[-1 if stays_low else level :]:
            for at in cell.columns:
                row[at] = cell
    return [row for row in rows if any(row)]


def _with_arrows(line: PrintedLine) -> PrintedLine:
    """An arrow that says which way is better belongs to the heading before it."""
    joined = line[:1]
    for phrase in line[1:]:
        is_arrow = phrase.text in "↑↓" and phrase.box.x_gap(joined[-1].box) < _FARTHEST_ARROW * phrase.size
        joined.append(joined.pop() + phrase if is_arrow else phrase)
    return joined


def _as_drawn(phrase: Phrase, columns: Columns) -> list[Phrase]:
    """Close words over different columns are two headings, if other lines were drawn between them."""
    places = [columns.under(phrase.part(at, at + 1)) for at in range(len(phrase.words))]
    cuts = [
        at
        for at in range(1, len(places))
        if phrase.orders[at] > phrase.orders[at - 1] + 1 and places[at - 1] != places[at] and not phrase.bar
    ]
    return [phrase.part(start, end) for start, end in pairwise([0, *cuts, len(places)])]


def _headings(lines: list[PrintedLine], columns: Columns, ruling: Ruling) -> list[Cell]:
    """From the bottom up, since a heading spans the columns that need it to tell them apart."""
    columns = replace(columns, extents=list(columns.extents))
    cells: list[Cell] = []
    stacks: list[list[Cell]] = [[] for _ in range(len(columns))]
    for line in reversed(lines):
        tops = {at: stack[0].lines[0].y for at, stack in enumerate(stacks) if stack}
        texts = [tuple(cell.plain for cell in stack) for stack in stacks]
        near = (p for other in lines if other is not line for p in other if abs(p.y - line[0].y) < _HALF_LINE * p.size)
        beside = {at for phrase in near for at in columns.covered(phrase) or columns.under(phrase)}
        beneath = Beneath(texts, tops, [cell.columns for cell in cells], beside)
        wrapped = {phrase: cell for phrase in line if (cell := _wraps_into(phrase, line, cells, ruling))}
        for phrase, cell in wrapped.items():
            cell.lines.insert(0, phrase)
        rest = [phrase for phrase in line if phrase not in wrapped]
        placed = place(rest, columns, ruling, beneath) if rest else []
        if line is lines[0] and not beside:  # nothing higher can tell the columns apart
            placed = _with_bare_columns(placed, line, columns, texts)
        spanning = any(len(run) > len(stacks[run[0]][0].columns) for _, run in placed if stacks[run[0]])
        for phrase, run in placed:
            below = stacks[run[0]][0] if stacks[run[0]] else None
            if below and below.columns == run and _may_join(phrase, below, ruling, spanning):
                below.lines.insert(0, phrase)
            else:
                cells.append(Cell([phrase], run))
                for at in run:
                    stacks[at].insert(0, cells[-1])
            if len(run) == 1:
                x0, x1 = columns.extents[run[0]]
                columns.extents[run[0]] = Span(min(x0, phrase.box.x0), max(x1, phrase.box.x1))
    return cells


def _with_bare_columns(
    placed: list[Placed], line: PrintedLine, columns: Columns, below: list[tuple[str, ...]]
) -> list[Placed]:
    """A heading that is set flush left goes on over the columns after it, if their own headings recur."""
    taken = {at for phrase in line for at in columns.covered(phrase)} | {at for _, run in placed for at in run}
    shared = {at for at, headings in enumerate(below) if headings and below.count(headings) > 1}
    widened = []
    for phrase, run in placed:
        is_flush = abs(phrase.box.x0 - columns.with_headings[run.start].x0) < GRAZE * phrase.size
        while is_flush and run.start and {run.start, run.stop} <= shared and run.stop not in taken:
            if below[run.stop] in below[run.start : run.stop]:
                break
            run = range(run.start, run.stop + 1)
        widened.append(Placed(phrase, run))
    return widened


def _wraps_into(phrase: Phrase, line: PrintedLine, cells: list[Cell], ruling: Ruling) -> Cell | None:
    """The heading whose earlier line this is, going by the order of drawing."""
    for cell in cells:
        below = cell.lines[0]
        if below.drawn_after(phrase) and below.box.x_gap(phrase.box) < 0 and _may_join(phrase, cell, ruling, False):
            # The last heading of one line is also followed by the first of the next.
            beside = (other for other in cells if other is not cell and abs(other.lines[0].y - below.y) < 1)
            if phrase is not line[-1] or not any(other.lines[0].drawn_after(cell.lines[-1]) for other in beside):
                return cell
    return None


def _may_join(phrase: Phrase, below: Cell, ruling: Ruling, spanning: bool) -> bool:
    """Beside headings that span columns, one that does not is on their level, unless its sentence runs on."""
    first = below.lines[0]
    if first.y - phrase.y > _WIDEST_LEADING * phrase.size or ruling.divides(phrase.y, first.y, phrase.box.x):
        return False
    return not spanning or first.text[0].islower() or first.text[0] == "(" or phrase.text.endswith("-")
