"""A table's rows and columns, from the positions of its words."""

import re
from dataclasses import dataclass
from itertools import pairwise

from paperscope.parse.cleaning import TextCleaner
from paperscope.parse.geometry import Rect, union
from paperscope.parse.page import Line, Page, Word

_NUMBER = re.compile(r"[(\[<>~≈+−–-]?\$?\d*[.,]?\d")
Span = tuple[float, float]


@dataclass(eq=False)
class _Cell:
    words: list[Word]
    box: Rect

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


@dataclass(eq=False)
class _Row:
    y: float
    size: float
    cells: list[_Cell]

    @property
    def numbers(self) -> int:
        return sum(bool(_NUMBER.match(cell.text)) and len(cell.words) < 5 for cell in self.cells)


def grid(box: Rect, lines: list[Line], page: Page, cleaner: TextCleaner) -> list[list[str]]:
    rules = [rule for rule in page.rules if rule.width > 8 and box.holds(rule)]
    verticals = [rule for rule in page.verticals if box.holds(rule)]
    rows = _rows([word for line in lines if line.upright for word in line.words], verticals)
    if not rows:
        return []
    rotated = [_Cell(line.words, line.box) for line in lines if not line.upright]
    dividers = [rule.y for rule in rules if rule.width > 0.6 * box.width and rows[0].y < rule.y < rows[-1].y]
    depth = _header_depth(rows, [rule.y for rule in rules if rule.width > 0.9 * box.width], dividers)
    for cell in rotated:
        min(rows, key=lambda row: abs(row.y - cell.box.y)).cells.append(cell)
    columns = _columns(rows[depth:], rows[:depth])
    table = [_header_row(row, rows[at + 1 : depth], columns, rules) for at, row in enumerate(rows[:depth])]
    table = _merge_header(table, rows[:depth])
    for top, bottom in pairwise([box.y0 - 9, *dividers, box.y1 + 9]):
        band = [row for row in rows[depth:] if top <= row.y < bottom]
        table += _band(band, [_body_row(row, columns) for row in band], cleaner)
    used = [at for at in range(len(columns)) if any(row[at] for row in table)]
    return [[row[at] for at in used] for row in table]


def _rows(words: list[Word], verticals: list[Rect]) -> list[_Row]:
    groups: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.baseline):
        anchor = max(groups[-1], key=lambda w: w.size) if groups else word
        small = min(word.size, anchor.size) < 0.8 * max(word.size, anchor.size) or word.math
        if groups and word.baseline - anchor.baseline < (0.5 if small else 0.3) * max(word.size, anchor.size):
            groups[-1].append(word)
        else:
            groups.append([word])
    rows = []
    for group in groups:
        cells: list[_Cell] = []
        near = [rule.x for rule in verticals if rule.y0 < group[0].box.y < rule.y1]
        for word in sorted(group, key=lambda word: word.box.x0):
            if cells and _same_cell(cells[-1], word, near):
                cells[-1].words.append(word)
                cells[-1].box = union((cells[-1].box, word.box))
            else:
                cells.append(_Cell([word], word.box))
        main = max(group, key=lambda word: word.size)
        rows.append(_Row(main.box.y, main.size, cells))
    return rows


def _same_cell(cell: _Cell, word: Word, verticals: list[float]) -> bool:
    last = cell.words[-1]
    gap = (word.box.x0 - cell.box.x1) / max(word.size, last.size, 1)
    if any(cell.box.x1 - 1 < x < word.box.x0 + 1 for x in verticals):
        return False
    if word.text[0] == "±" or last.text[-1] == "±":
        return gap < 1.2
    if _NUMBER.match(word.text) and word.text[0] != "(" and _NUMBER.match(last.text) and last.text[-1] != ",":
        return gap < 0.36
    # Typewriter faces and justified text have wide spaces.
    return gap < (0.8 if word.text[0].islower() and not _NUMBER.match(last.text) else 0.63)


def _header_depth(rows: list[_Row], full: list[float], dividers: list[float]) -> int:
    for rules in (full, dividers):
        for y in rules:
            above = [row for row in rows if row.y < y]
            if 0 < len(above) <= 5 and len(above) < len(rows) and max(len(row.cells) for row in above) > 1:
                below = rows[len(above)]
                second_level = not below.numbers and len(below.cells) > 1.4 * max(len(row.cells) for row in above)
                return len(above) + 1 if second_level and len(rows) > len(above) + 1 else len(above)
    first = next((at for at, row in enumerate(rows) if row.numbers >= 0.5 * len(row.cells)), 1)
    return min(first if 0 < first <= 3 else 1, len(rows) - 1)


def _touched(box: Rect, columns: list[Span]) -> list[int]:
    return [at for at, (x0, x1) in enumerate(columns) if min(x1, box.x1) - max(x0, box.x0) > 0.3]


def _columns(body: list[_Row], header: list[_Row]) -> list[Span]:
    """The fullest rows set the columns. A cell that lies over two of them spans, and moves neither."""
    columns: list[Span] = []
    most = max(len(row.cells) for row in body)
    fuller_header = [row for row in header[-1:] if len(row.cells) > most]
    for row in sorted(body + fuller_header, key=lambda row: -len(row.cells)):
        for cell in row.cells:
            touched = _touched(cell.box, columns)
            at_left = not columns or cell.box.x1 < columns[0][1] + 0.4 * (columns[-1][1] - columns[0][1])
            if not touched and (len(row.cells) > 1 or at_left):
                columns = sorted([*columns, (cell.box.x0, cell.box.x1)])
            elif len(touched) == 1 and (len(row.cells) > 1 or most == 1):
                x0, x1 = columns[touched[0]]
                columns[touched[0]] = min(x0, cell.box.x0), max(x1, cell.box.x1)
    for cell in (cell for row in header for cell in row.cells):
        if cell.box.x1 < columns[0][0] or cell.box.x0 > columns[-1][1]:
            columns = sorted([*columns, (cell.box.x0, cell.box.x1)])
    columns = _without_false_gaps(columns, body + header[-1:])
    for cell in (cell for row in header[-1:] for cell in row.cells):
        if len(touched := _touched(cell.box, columns)) == 1:
            x0, x1 = columns[touched[0]]
            columns[touched[0]] = min(x0, cell.box.x0), max(x1, cell.box.x1)
    return columns


def _without_false_gaps(columns: list[Span], rows: list[_Row]) -> list[Span]:
    """Wide spaces in a cell of prose look like gaps between columns, but more rows run across them than stop there."""
    spans = [[touched for cell in row.cells if (touched := _touched(cell.box, columns))] for row in rows]
    kept = columns[:1]
    for at, column in enumerate(columns[1:], 1):
        across = sum(any(span[0] < at <= span[-1] for span in row) for row in spans)
        parted = sum(any(span[0] == at for span in row) and any(span[-1] < at for span in row) for row in spans)
        both = any(any(span[0] == at for span in row) and any(span[-1] == at - 1 for span in row) for row in spans)
        if across > parted or (column[0] - kept[-1][1] < 4 and not both):
            kept[-1] = kept[-1][0], column[1]
        else:
            kept.append(column)
    return kept


def _nearest(box: Rect, columns: list[Span]) -> int:
    return min(range(len(columns)), key=lambda at: max(columns[at][0], box.x0) - min(columns[at][1], box.x1))


def _body_row(row: _Row, columns: list[Span]) -> list[str]:
    texts = [""] * len(columns)
    for cell in sorted(row.cells, key=lambda cell: cell.box.x0):
        touched = _touched(cell.box, columns)
        # In a row of numbers, cells that stand close together may have been read as one.
        merged = len(touched) > 1 and len(row.cells) > 1 and row.numbers > 0
        split = merged and all(len(_touched(word.box, columns)) < 2 for word in cell.words)
        column = touched[0] if touched else _nearest(cell.box, columns)
        for word in cell.words:
            at = _nearest(word.box, columns) if split else column
            texts[at] = f"{texts[at]} {word.text}".strip()
    return texts


def _header_row(row: _Row, lower: list[_Row], columns: list[Span], rules: list[Rect]) -> list[str]:
    """A heading is repeated over the columns that its rule underlines, or else over those that it is centred on."""
    if not lower and len(row.cells) > 0.7 * len(columns):
        texts = _body_row(row, columns)
        for cell in row.cells:
            touched = _touched(cell.box, columns)
            if len(touched) > 1 and texts[touched[0]] == cell.text:
                for at in touched:
                    texts[at] = texts[at] or cell.text
        return texts
    texts = [""] * len(columns)
    cells = sorted(row.cells, key=lambda cell: cell.box.x0)
    positions = [_touched(cell.box, columns) or [_nearest(cell.box, columns)] for cell in cells]
    subheaded = {at for under in lower for cell in under.cells for at in _touched(cell.box, columns)}
    subheaded = subheaded or set(range(len(columns)))
    free = 0
    for place, (cell, position) in enumerate(zip(cells, positions, strict=True)):
        below = [rule for rule in rules if 0 < rule.y - row.y < 1.6 * row.size]
        under = [rule for rule in below if rule.x0 - 3 < cell.box.x0 and cell.box.x1 < rule.x1 + 3]
        own = [rule for rule in under if sum(rule.x0 < other.box.x < rule.x1 for other in cells) == 1]
        limit = positions[place + 1][0] if place + 1 < len(cells) else len(columns)
        if own and own[0].width < 0.95 * (columns[-1][1] - columns[0][0]):
            span = [at for at, (x0, x1) in enumerate(columns) if own[0].x0 < (x0 + x1) / 2 < own[0].x1] or position
        else:
            span = _centred(cell.box, position, range(free, limit), columns, subheaded)
        for at in span:
            texts[at] = f"{texts[at]} {cell.text}".strip()
        free = span[-1] + 1
    return texts


def _centred(box: Rect, position: list[int], room: range, columns: list[Span], subheaded: set[int]) -> list[int]:
    """The run of columns, around those that it stands over, that best has the heading at its centre."""
    if position == [0]:
        return position
    runs = [
        range(first, last + 1)
        for first in range(max(room.start, min(1, position[0])), position[0] + 1)
        for last in range(position[-1], room.stop)
    ]
    errors = {run: abs((columns[run[0]][0] + columns[run[-1]][1]) / 2 - box.x) for run in runs}
    fitting = [run for run in runs if errors[run] < 4 + len(run) and subheaded.issuperset(set(run) - set(position))]
    return list(min(fitting, key=lambda run: errors[run] - 1.5 * len(run), default=position))


def _merge_header(table: list[list[str]], rows: list[_Row]) -> list[list[str]]:
    """Put a heading that is set halfway between two header rows into the lower one."""
    kept = table[:1]
    for texts, (above, row) in zip(table[1:], pairwise(rows), strict=True):
        clash = any(a and b for a, b in zip(kept[-1], texts, strict=True))
        if row.y - above.y < 0.95 * row.size and not clash:
            kept[-1] = [a or b for a, b in zip(kept[-1], texts, strict=True)]
        else:
            kept.append(texts)
    return kept


def _band(rows: list[_Row], table: list[list[str]], cleaner: TextCleaner) -> list[list[str]]:
    """The rows between two rules, with labels that span them repeated and wrapped cells joined."""
    data = [at for at, row in enumerate(rows) if row.numbers and sum(map(bool, table[at])) > 1]
    if len(data) > 1 and len(data) >= 0.5 * len(rows):
        for column in range(min(3, len(table[0]) - 2)):
            _spread_labels(column, data, rows, table, cleaner)
    kept: list[list[str]] = []
    for at, texts in enumerate(table):
        if not any(texts):
            continue
        cells_above = [above for above, text in zip(kept[-1], texts, strict=True) if text] if kept else []
        unfinished = cells_above and all(len(above) > 25 or above.endswith("-") for above in cells_above)
        if unfinished and not rows[at].numbers and (not texts[0] or texts[0][0].islower()):
            kept[-1] = [cleaner.join(filter(None, pair)) for pair in zip(kept[-1], texts, strict=True)]
        else:
            kept.append(texts)
    return kept


def _spread_labels(
    column: int, data: list[int], rows: list[_Row], table: list[list[str]], cleaner: TextCleaner
) -> None:
    """Repeat multirow labels in each of their rows, if every label is centred on its group of rows."""
    groups: list[list[int]] = []
    for at in (at for at, texts in enumerate(table) if texts[column]):
        if groups and rows[at].y - rows[groups[-1][-1]].y < 1.35 * rows[at].size:
            groups[-1].append(at)
        else:
            groups.append([at])
    if not groups or all(table[at][column] for at in data) or max(map(len, groups)) > 3:
        return
    pitch = (rows[data[-1]].y - rows[data[0]].y) / (len(data) - 1)
    spans, start = [], 0
    for group in groups:
        if start >= len(data):
            return
        middle, top = (rows[group[0]].y + rows[group[-1]].y) / 2, rows[data[start]].y
        ends = range(start, len(data))
        end = min(ends, key=lambda end: abs((top + rows[data[end]].y) / 2 - middle))
        if group is groups[-1]:
            end = len(data) - 1
        if abs((top + rows[data[end]].y) / 2 - middle) > 0.45 * pitch:
            return
        if len(group) > 1 and any(_NUMBER.fullmatch(table[at][column]) for at in group):
            return
        spans.append(data[start : end + 1])
        start = end + 1
    for group, span in zip(groups, spans, strict=True):
        label = cleaner.join(table[at][column] for at in group)
        for at in group:
            table[at][column] = ""
        for at in span:
            table[at][column] = label
