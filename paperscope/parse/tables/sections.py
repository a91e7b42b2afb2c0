"""Tables that are set one under the other inside one set of rules."""

from itertools import pairwise

from paperscope.parse.tables.columns import find_columns
from paperscope.parse.tables.header import header_depth
from paperscope.parse.tables.phrases import PrintedLine, box_of, holds_values
from paperscope.parse.tables.ruling import FULL_RULE, Ruling

_CLASHING = 0.1
"""Columns differ if this share of the values of each table lie across those of the other."""
_MOST_SECTIONS = 12


def sections(lines: list[PrintedLine], ruling: Ruling) -> list[list[PrintedLine]]:
    """A new table begins with headings under a rule, and has other columns or headings of several levels."""
    box = box_of(lines)
    starts = [
        at
        for at, (above, line) in enumerate(pairwise(lines[:-1]), 1)
        if at > 1 and holds_values(above) and not holds_values(line) and not _are_alike(above, line)
        if ruling.coverage(above[0].y, line[0].y, box) > FULL_RULE
    ]
    found = [lines[: starts[0]] if starts else lines]
    if len(starts) > _MOST_SECTIONS:
        return [lines]
    for start, end in pairwise([*starts, len(lines)]):
        if _is_new_table(found[-1], lines[start:end], ruling):
            found.append(lines[start:end])
        else:
            found[-1] += lines[start:end]
    return found


def _are_alike(a: PrintedLine, b: PrintedLine) -> bool:
    """Whether they have values in the same places, as two rows that are mostly words do."""
    return [phrase.is_value for phrase in a] == [phrase.is_value for phrase in b]


def _is_new_table(upper: list[PrintedLine], lower: list[PrintedLine], ruling: Ruling) -> bool:
    depth = header_depth(lower, ruling)
    if all(len(line) == 1 for line in lower[:depth]):
        return False
    bodies = [
        [line for line in part if holds_values(line)] for part in (upper[header_depth(upper, ruling) :], lower[depth:])
    ]
    if not all(bodies):
        return False
    columns = [find_columns(body, [], ruling) for body in bodies]
    if len(columns[0]) == len(columns[1]) > 2 and sum(len(line) > 1 for line in lower[:depth]) > 1:
        return True
    for body, other in zip(bodies, reversed(columns), strict=True):
        values = [phrase for line in body for phrase in line if phrase.is_value]
        if sum(len(other.under(value)) > 1 for value in values) <= _CLASHING * len(values):
            return False
    return True
