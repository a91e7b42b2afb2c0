"""Giving a cell that labels a group of rows to each of those rows."""

from collections.abc import Iterator
from itertools import pairwise

from paperscope.parse.tables.cells import Cell
from paperscope.parse.tables.columns import Columns
from paperscope.parse.tables.rows import Band
from paperscope.parse.tables.ruling import Ruling

_OFF_CENTRE = 0.45
"""By how many rows a label may miss the middle of its group."""
_OFF_BASELINE = 0.2
"""In font sizes."""
_LABEL_COLUMNS = 3
"""At most this many columns, from the left, name the rows."""

_LABEL_LINES = 3

_REPEATS = 1.5
"""How often the names of rows recur on average, where each group has the same ones."""

_UNCLEAR = "it is unclear which rows a label belongs to"

Groups = dict[Cell, list[Band]]


def spread_labels(bands: list[Band], columns: Columns, ruling: Ruling) -> None:
    starts: set[Band] = set()  # of the groups in the columns further left
    titles = _titles(bands)
    for column, extent in enumerate(columns.extents):
        if all(band.at(column) for band in bands):
            continue
        segments = list(_segments(bands, titles, extent.x, ruling, starts))
        names_rows = _names_rows(bands, column, len(columns))
        if names_rows and len(segments) == len(bands) and _repeats(bands, column + 1):
            segments = [bands]  # every row is ruled off, so the rules show no groups
        if names_rows:
            _join_wrapped_labels(segments, column, len(columns))
        sizes = [len(_labels(segment, column)) for segment in segments if len(segment) > 1]
        one_each = names_rows and (column == 0 or sizes.count(1) > max(1, len(sizes) / 2))
        one_each = one_each or _is_at_every_middle(segments, column)
        found = [_groups(segment, column, ruling, names_rows, one_each) for segment in segments]
        _doubt_only_group(found, column)
        for segment, groups in zip(segments, found, strict=True):
            for label, group in groups.items():
                _give(label, group)
            if names_rows:
                _doubt_unplaced(segment, column)
            starts.update(group[0] for group in groups.values() if len(group) > 1 and names_rows)


def _is_at_every_middle(segments: list[list[Band]], column: int) -> bool:
    """Whether each of several runs of rows has one cell in the column, on its middle row."""
    middles = ([at == (len(one) - 1) / 2 for at, band in enumerate(one) if band.at(column)] for one in segments)
    return len(segments) > 1 and all(middle == [True] for middle in middles)


def _give(label: Cell, group: list[Band]) -> None:
    for band in group:
        if not any(label.shares_column(cell) for cell in band.cells):
            band.cells.append(label)


def _doubt_only_group(found: list[Groups], column: int) -> None:
    """If only one of a column's texts has blanks under it, they may mean that those rows have none."""
    wide = [(label, group, groups) for groups in found for label, group in groups.items() if len(group) > 1]
    if len(wide) == 1:
        label, group, groups = wide[0]
        if len(groups) > 1 and group[0].at(column) is label and not _floats(label, group):
            label.doubt = _UNCLEAR


def _doubt_unplaced(segment: list[Band], column: int) -> None:
    """A label between two rows is meant for several, so rows beside it that got none may have missed it."""
    labels = _labels(segment, column)
    if not all(band.at(column) for band in segment):
        for label in labels:
            if _is_between_rows(label, segment) and (len(labels) > 1 or not _inner_group(label, segment)):
                label.doubt = _UNCLEAR


def _join_wrapped_labels(segments: list[list[Band]], column: int, width: int) -> None:
    """Groups that have the same rows have a label each, though its lines may be typed on rows of their own."""
    kinds = [(_row_names(one, column, width), [label.plain for label in _labels(one, column)]) for one in segments]
    for segment, (rows, texts) in zip(segments, kinds, strict=True):
        labels = _labels(segment, column)
        if not rows or not 1 < len(labels) <= _LABEL_LINES or any(label.lines[0].is_value for label in labels):
            continue
        has_twin_with_one_label = any(names == rows and len(others) == 1 for names, others in kinds)
        alike = [others for names, others in kinds if 2 * len(rows & names) > len(rows)]
        # Texts that recur from group to group label subgroups.
        is_unique = len(alike) > 1 and alike.count(texts) == 1
        if has_twin_with_one_label or (is_unique and _leave_rows_over(labels, segment, column)):
            _as_one_label(labels, segment)


def _leave_rows_over(labels: list[Cell], segment: list[Band], column: int) -> bool:
    """Whether they stand together, and so cannot share the rows out among themselves."""
    if segment[-1].at(column) or _centred(labels, segment, column):
        return False
    return not segment[0].at(column) or labels[1].top - labels[0].bottom < _pitch(segment)


def _row_names(segment: list[Band], column: int, width: int) -> set[str]:
    """The texts of the next column that tells its rows apart."""
    for at in range(column + 1, min(column + _LABEL_COLUMNS, width)):
        names = _names(segment, at)
        if len(names) == len(segment):
            return names
    return set()


def _as_one_label(labels: list[Cell], segment: list[Band]) -> None:
    labels[0].lines += [line for label in labels[1:] for line in label.lines]
    for band in segment:
        band.cells = [labels[0], *(cell for cell in band.cells if cell not in labels)]


def is_title(band: Band) -> bool:
    """A row with one cell heads the rows below it."""
    return len(band.cells) == 1 and not band.cells[0].lines[0].is_value


def _titles(bands: list[Band]) -> set[Band]:
    """The rows that head those below them. A lone text in a later column of words only ends a cell."""
    lone = {band: band.cells[0].columns for band in bands if is_title(band)}
    return {band for band, at in lone.items() if len(at) > 1 or at.start == 0 or holds_numbers(bands, at.start)}


def holds_numbers(bands: list[Band], column: int) -> bool:
    firsts = [cell.lines[0] for cell in _labels(bands, column)]
    return 2 * sum(first.is_number for first in firsts) > len(firsts)


def _segments(
    bands: list[Band], titles: set[Band], x: float, ruling: Ruling, starts: set[Band]
) -> Iterator[list[Band]]:
    """The runs of rows that no label at `x` can reach out of."""
    segment: list[Band] = []
    for band in bands:
        titled = band in titles
        if segment and (titled or band in starts or ruling.divides(segment[-1].y, band.y, x)):
            yield segment
            segment = []
        if not titled:
            segment.append(band)
    if segment:
        yield segment


def _labels(segment: list[Band], column: int) -> list[Cell]:
    return list(dict.fromkeys(cell for band in segment if (cell := band.at(column))))


def _repeats(bands: list[Band], column: int) -> bool:
    names = [cell.plain for cell in _labels(bands, column) if not cell.lines[0].is_mark]
    return len(names) > _REPEATS * len(set(names))


def _names_rows(bands: list[Band], column: int, width: int) -> bool:
    def is_data(at: int) -> bool:
        firsts = [cell.lines[0] for cell in _labels(bands, at)]
        return 2 * sum(first.is_decimal or first.is_mark for first in firsts) > len(firsts)

    return column < min(_LABEL_COLUMNS, width - 1) and not any(map(is_data, range(1 if column else 0, column + 1)))


def _groups(segment: list[Band], column: int, ruling: Ruling, names_rows: bool, one_each: bool) -> Groups:
    """The rows of each label, by the first of these readings that fits."""
    labels = _labels(segment, column)
    if not labels or all(band.at(column) for band in segment):
        return {}
    if len(labels) == 1 and (group := _lone_group(labels[0], segment, ruling, one_each)):
        return {labels[0]: group}
    if names_rows and len(labels) > 1 and (groups := _marked_out(labels, segment, ruling)):
        return groups
    floating = [label for label in labels if _floats(label, segment)]
    if floating and (groups := _centred(labels, segment, column)):
        return {label: group for label, group in groups.items() if names_rows or label in floating}
    if names_rows and not floating and (groups := _centred_on_baselines(labels, segment, column)):
        return groups
    if names_rows and _is_one_label(labels, segment):
        _as_one_label(labels, segment)
        return {labels[0]: segment}
    if names_rows and not floating:
        return _from_either_end(segment, column)
    return {label: _inner_group(label, segment) or _around(label, segment, column) for label in floating}


def _lone_group(label: Cell, segment: list[Band], ruling: Ruling, one_each: bool) -> list[Band]:
    """Of the only label between two rules."""
    if all(ruling.between(a.y, b.y) for a, b in pairwise(segment)):
        return segment  # the rules between its rows stop short of this column
    first = label.lines[0]
    if len(label.lines) > 1 and one_each and _centred([label], segment, label.columns.start):
        return segment
    return _inner_group(label, segment) or (segment if not first.upright or (one_each and not first.is_mark) else [])


def _marked_out(labels: list[Cell], segment: list[Band], ruling: Ruling) -> Groups:
    """Where groups show without their labels: by rules that stop short of the column, or names that start anew."""
    column = labels[0].columns.start
    ruled = _runs(segment, [band for above, band in pairwise(segment) if ruling.between(above.y, band.y)])
    first = _names(segment[:1], column + 1)
    named = _runs(segment, [band for band in segment[1:] if first and _names([band], column + 1) == first])
    for runs in (ruled, named):
        if [_labels(run, column) for run in runs] == [[label] for label in labels] and min(map(len, runs)) > 1:
            return dict(zip(labels, runs, strict=True))
    slack = _OFF_CENTRE * _pitch(segment)
    middles = [((run[0].top + run[-1].bottom) / 2, run) for run in ruled if len(run) > 2]
    groups = {label: run for label in labels for y, run in middles if abs(y - label.y) < slack}
    return groups if len(groups) == len(labels) else {}


def _runs(segment: list[Band], starts: list[Band]) -> list[list[Band]]:
    return [segment[start:end] for start, end in pairwise([0, *map(segment.index, starts), len(segment)])]


def _centred_on_baselines(labels: list[Cell], segment: list[Band], column: int) -> Groups:
    """Texts that stand on rows may be at the middles of groups by chance, so the groups must make sense too."""
    if len(labels) > 1 and _has_named_rows(segment, column):
        return {}
    groups = _centred(labels, segment, column)
    repeats_a_name = any(len(_names(group, column + 1)) < len(_labels(group, column + 1)) for group in groups.values())
    return {} if repeats_a_name and len(labels) > 1 and segment[0].at(column) else groups


def _from_either_end(segment: list[Band], column: int) -> Groups:
    """Where each label is on the first row of its group, or each on the last."""
    if not _is_subdivided(segment, column):
        return {}
    sparse = 2 * len(_labels(segment, column)) <= len(segment) and _repeats(segment, column + 1)
    if segment[0].at(column) and (sparse or column == 0):
        return _filled(segment, column)
    if segment[-1].at(column) and sparse:
        return {label: group[::-1] for label, group in _filled(segment[::-1], column).items()}
    return {}


def _names(bands: list[Band], column: int) -> set[str]:
    return {cell.plain for cell in _labels(bands, column)}


def _has_named_rows(segment: list[Band], column: int) -> bool:
    """Whether the column before this one gives each row its own name. Then texts with blanks between are no labels."""
    names = [cell for cell in _labels(segment, column - 1) if not cell.lines[0].is_number]
    return len({name.plain for name in names}) == len(segment)


def _is_between_rows(label: Cell, segment: list[Band]) -> bool:
    shifts = (
        shift for band in segment for shift in (band.top - label.top, band.y - label.y, band.bottom - label.bottom)
    )
    return min(map(abs, shifts)) > _OFF_BASELINE * label.size


def _floats(label: Cell, segment: list[Band]) -> bool:
    """Whether it stands between rows, or was drawn with an earlier row than the one that it stands in."""
    rows = [band for band in segment if label in band.cells]
    first = label.lines[0]
    if len(rows) > 1 or not first.upright:
        return True
    shifts = rows[0].top - label.top, rows[0].y - label.y, rows[0].bottom - label.bottom
    if min(map(abs, shifts)) > _OFF_BASELINE * label.size:
        return True
    above = segment[: segment.index(rows[0])][-1:]
    later = [cell for band in above for cell in band.cells if cell.columns.start > label.columns.start]
    if not later:  # in the last column, it is drawn before the rest of the row that it stands in
        return bool(above) and all(cell.lines[0].orders[0] >= first.orders[0] for cell in rows[0].cells)
    return all(cell.lines[0].orders[0] > first.orders[0] for cell in later) and _by_rows(above[0], rows[0])


def _inner_group(label: Cell, segment: list[Band]) -> list[Band]:
    """The rows of a label that was drawn with one in the midst of them, and lowered to the middle of its own."""
    order = label.lines[0].orders[0]
    drawn = (
        at
        for at, band in enumerate(segment)
        if any(cell.lines[0].orders[0] > order for cell in band.cells if cell is not label)
    )
    first = next(drawn, 0)
    pitch = _pitch(segment)
    if not first or label.y - segment[first].y < _OFF_CENTRE * pitch / 2 or not _floats(label, segment):
        return []
    last = min(range(first, len(segment)), key=lambda at: abs((segment[first].y + segment[at].y) / 2 - label.y))
    return segment[first : last + 1]


def _pitch(segment: list[Band]) -> float:
    return (segment[-1].y - segment[0].y) / (len(segment) - 1)


def _by_rows(above: Band, below: Band) -> bool:
    """Whether the one row was finished before the other was."""
    last, following = (max(band.cells, key=lambda cell: cell.columns.start) for band in (above, below))
    return not following.lines[0].drawn_after(last.lines[-1])


def _centred(labels: list[Cell], segment: list[Band], column: int) -> Groups:
    """The rows shared out so that each label is at the middle of its own, if they can be."""
    pitch = _pitch(segment)
    groups: Groups = {}
    rest = segment
    for label in labels:
        room = next((at for at, band in enumerate(rest) if band.at(column) not in (None, label)), len(rest))
        sizes = range(1, room + 1) if label is not labels[-1] else [room]
        errors = {size: abs((rest[0].top + rest[size - 1].bottom) / 2 - label.y) for size in sizes if size}
        size = min(errors, key=lambda size: errors[size], default=0)
        if not size or errors[size] > _OFF_CENTRE * pitch:
            return {}
        groups[label], rest = rest[:size], rest[size:]
    return groups


def _is_one_label(labels: list[Cell], segment: list[Band]) -> bool:
    """Whether they are the lines of one label, set together at the middle of the rows."""
    pitch = _pitch(segment)
    close = all(b.top - a.bottom < pitch and not b.lines[0].is_value for a, b in pairwise(labels))
    offset = (labels[0].top + labels[-1].bottom) / 2 - (segment[0].top + segment[-1].bottom) / 2
    if len(labels) == 1 and labels[0] in segment[-1].cells and not _floats(labels[0], segment):
        return False
    return close and abs(offset) < pitch and labels[0] not in segment[0].cells and len(labels) <= _LABEL_LINES


def _is_subdivided(segment: list[Band], column: int) -> bool:
    """Whether the rows that lack a label have a name of their own in the next column."""
    names = [band.at(column + 1) for band in segment if not band.at(column)]
    return all(name and not name.lines[0].is_mark for name in names)


def _filled(segment: list[Band], column: int) -> Groups:
    """Each label with the rows after it that have none."""
    groups: Groups = {}
    group: list[Band] = []
    for band in segment:
        if label := band.at(column):
            group = groups.setdefault(label, [])
        group.append(band)
    return groups


def _around(label: Cell, segment: list[Band], column: int) -> list[Band]:
    """The longest run of free rows that has the label at its middle."""
    pitch = _pitch(segment)
    first = last = next(at for at, band in enumerate(segment) if label in band.cells)
    best = segment[first : last + 1]
    while True:
        offset = (segment[first].top + segment[last].bottom) / 2 - label.y
        if abs(offset) < _OFF_CENTRE * pitch:
            best = segment[first : last + 1]
        first, last = (first - 1, last) if offset > 0 else (first, last + 1)
        if first < 0 or last == len(segment) or {segment[first].at(column), segment[last].at(column)} - {None, label}:
            return best
