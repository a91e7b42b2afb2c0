"""Which rows of a table hold the headings of its columns.

The parser sees rules and fonts, and stores what it found in the element. Where nothing is stored, as in an older or an
imported parse, the texts of the cells have to tell.
"""

import re
from collections.abc import Collection, Sequence
from itertools import groupby, pairwise

from paperscope.records import Element

_VALUE = re.compile(r"[^\w\\]*\d[\d.,]*(?![\d.,]*-?[^\W\d_]{3})")
"""It starts with a number, which may have a short unit. `4-bit` and `2WikiMQA` are names."""
_DECIMAL = re.compile(r"\d+\.\d+")
_HEADING = re.compile(r"(?!(?i:n/?a|oom|yes|no|none|true|false)$|\$).*[^\W\d_]")
"""It has a letter, and is neither a formula nor a word that stands for a value."""
_MOST_LEVELS, _MOST_LATER_LEVELS = 5, 2

Rows = Sequence[Sequence[str]]


def header_rows(table: Element) -> list[int]:
    """The places in `table.rows` of the headings: those at the top, and those of any table set under the first."""
    rows = table.rows or []
    if table.header_rows is None:
        return guess_header_rows(rows)
    return sorted(set(table.header_rows).intersection(range(len(rows))))


def guess_header_rows(rows: Rows) -> list[int]:
    """The same, from the texts alone."""
    rows = [row or [""] for row in rows]
    top = [at for at in range(_depth(rows)) if at or not _is_title_over_headings(rows)]
    return with_later_headers(rows, top)


def with_later_headers(rows: Rows, known: Collection[int]) -> list[int]:
    """These header rows, and each row below the first of them that heads another table with the same columns."""
    if not known or not is_mostly_values(rows):
        return sorted(known)
    first = min(known)
    last_values = max(at for at, row in enumerate(rows) if has_values(row))
    values = [row for row in rows if has_values(row)]
    numeric = [at for at, column in enumerate(zip(*values, strict=False)) if at and _is_mostly(_VALUE, column)]
    places = (at for at in range(first + 1, last_values) if at not in known)
    runs = groupby(places, key=lambda at: _is_later_header(rows[at], rows[first][0], numeric))
    later = [list(run) for is_header, run in runs if is_header]
    # More worded rows than that, one after the other, give settings.
    return sorted({*known, *(at for run in later if len(run) <= _MOST_LATER_LEVELS for at in run)})


def has_values(row: Sequence[str]) -> bool:
    return any(_VALUE.match(cell) for cell in row[1:])


def is_mostly_values(rows: Rows) -> bool:
    return bool(rows) and 2 * sum(map(has_values, rows)) >= len(rows)


def is_title(row: Sequence[str]) -> bool:
    """Whether the row has only one text, which may be repeated in every column that it spans."""
    texts = set(filter(None, row))
    return len(texts) == 1 and (bool(row[0]) or not _VALUE.match(texts.pop()))


def _depth(rows: Rows) -> int:
    """How many rows at the top are headings. A doubtful row counts as one, since one too many costs little."""
    depth, of_values = 1, is_mostly_values(rows)
    for above, row in pairwise(rows[:_MOST_LEVELS]):
        is_below_title = is_title(above) and not has_values(row)
        is_below_heading = is_below_title or _spans(above) or (bool(row[0]) and above[0] == row[0])
        is_worded = of_values and not has_values(row) and _tells_columns_apart(row)
        if is_title(row) or _is_of_scores(row, above) or not (is_below_heading or is_worded):
            break
        depth += 1
    return min(depth, max(len(rows) - 1, 0))


def _is_of_scores(row: Sequence[str], above: Sequence[str]) -> bool:
    """A name of its own and decimals in no order. As headings, decimals are settings, which rise, fall or repeat."""
    scores = [float(found[0]) for cell in row[1:] if (found := _DECIMAL.match(cell))]
    is_unordered = len(set(scores)) == len(scores) and scores not in (sorted(scores), sorted(scores, reverse=True))
    return is_unordered and row[0] not in ("", above[0])


def _is_title_over_headings(rows: Rows) -> bool:
    return len(rows[0]) > 1 and bool(rows[0][0]) and not any(rows[0][1:]) and _depth(rows) > 1


def _is_later_header(row: Sequence[str], corner: str, numeric: list[int]) -> bool:
    """Whether it repeats the table's first cell, or has words in the columns of numbers."""
    if is_title(row):
        return False
    if corner and row[0] == corner:
        return not _is_of_scores(row, [""])
    cells = [row[at] for at in numeric if at < len(row)]
    return len(cells) > 1 and _is_mostly(_HEADING, cells) and not has_values(row) and _tells_columns_apart(row)


def _is_mostly(kind: re.Pattern[str], cells: Sequence[str]) -> bool:
    return 2 * sum(bool(kind.match(cell)) for cell in cells) > len(cells)


def _tells_columns_apart(row: Sequence[str]) -> bool:
    """Whether its cells differ, as headings do. A row of settings, such as optimisers, mostly repeats one word."""
    return len(set(row[2:])) > 1


def _spans(row: Sequence[str]) -> bool:
    """Whether a heading in it stands over several columns, which the row below then names."""
    return any(left == right and any(map(str.isalpha, left)) for left, right in pairwise(row))
