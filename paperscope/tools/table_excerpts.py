"""The part of a large table that bears on a query."""

import re
from collections import Counter

from paperscope.tools.excerpts import Relevance, excerpt
from paperscope.tools.results import best_of, own_method
from paperscope.tools.tables import Table

_SHORTEST_CAPTION = 120
_ROWS_ALWAYS_GIVEN = 2
"""Of those that match best, and again of those of the paper's own method."""
_MOST_BEST_ROWS = 3
_ROOM_FOR_A_GROUP = 2
"""To keep the group of the row that matches best whole, a table may be this many times as long as was asked."""
_AVERAGE = re.compile(r"\b(?:avg|ave|average|mean|overall|total)\b", re.IGNORECASE)


def table_excerpt(table: Table, title: str, relevance: Relevance, length: int) -> str:
    """The rows and columns that match best, in about `length` characters. `title` is the paper's."""
    for_caption = max(length // 4, _SHORTEST_CAPTION)
    above = [excerpt(line, relevance, for_caption, from_start=True) for line in table.above[:1]] + table.above[1:]
    notes = [excerpt(" ".join(table.notes), relevance, _SHORTEST_CAPTION)] if table.notes else []
    room = length - sum(map(len, above + notes))
    lines = table.lines(table.body, ())
    if sum(map(len, lines)) > room:
        columns = _matching_columns(table, title, relevance)
        lines = table.lines(_rows(table, title, relevance, columns, room), columns)
    return "\n".join([*above, *lines, *notes])


def _matching_columns(table: Table, title: str, relevance: Relevance) -> list[int]:
    """Those whose headings match better than the worst, if any do.

    With them come those that have a matching cell, and those of the paper's own method.
    """
    headings = {at: table.heading(at) for at in table.optional_columns}
    scores = relevance(list(headings.values()))
    matching = [at for at, score in zip(headings, scores, strict=True) if score > min(scores)]
    if not matching:
        return []
    of_cells = relevance([" | ".join(table.plain[row][at] for row in table.body) for at in headings])
    with_a_match = [at for at, score in zip(headings, of_cells, strict=True) if score]
    own = [at for at, heading in headings.items() if own_method(title).search(heading)]
    return sorted({*matching, *with_a_match, *own})


def _rows(table: Table, title: str, relevance: Relevance, columns: list[int], room: int) -> set[int]:
    """The best matches, the paper's own method and the best values. Then whole groups, as far as there is room."""
    scores = relevance([f"{table.label(at)} {' | '.join(table.plain[at])}" for at in table.body])
    score_of = dict(zip(table.body, scores, strict=True))
    ranked = sorted(table.body, key=lambda at: -score_of[at])
    wanted = ranked if columns or not any(scores) else [at for at in ranked if score_of[at]]
    best = _best_rows(table, columns)
    own = sorted(_own_rows(table, title), key=lambda at: (-score_of[at], at not in best, -at))
    chosen = {*wanted[:_ROWS_ALWAYS_GIVEN], *own[:_ROWS_ALWAYS_GIVEN], *best}

    group_of = {at: group for group in table.groups() for at in group}
    sizes = {at: len(table.line(at, columns)) + 1 for at in table.body}
    room -= sum(map(len, table.lines((), columns)))

    def add_if_room(rows: list[int], limit: int) -> None:
        if sum(sizes[at] for at in chosen.union(rows)) <= limit:
            chosen.update(rows)

    for at in wanted:  # every row that the query names comes before any group
        if score_of[at] == max(scores) > 0:
            add_if_room([at], room)
    add_if_room(group_of[wanted[0]], _ROOM_FOR_A_GROUP * room)
    for at in [*own, *wanted]:
        is_too_large = sum(map(sizes.__getitem__, group_of[at])) > _ROOM_FOR_A_GROUP * room
        add_if_room([at] if is_too_large else group_of[at], room)
    return chosen


def _own_rows(table: Table, title: str) -> list[int]:
    """If no label shows which they are, the row with the most bold cells is taken, the last of equals."""
    if named := [at for at in table.body if own_method(title).search(table.label(at))]:
        return named
    bold = {at: sum("**" in cell for cell in table.rows[at][1:]) for at in table.body}
    return [max(reversed(table.body), key=bold.__getitem__)] if any(bold.values()) else []


def _best_rows(table: Table, columns: list[int]) -> list[int]:
    """Those that are best in the most of these columns. With no columns, in the average or else in all."""
    averages = [at for at in range(1, table.width) if _AVERAGE.search(table.heading(at))]
    wins = Counter[int]()
    for headers, rows in table.sections():
        for column in columns or averages or range(1, table.width):
            cells = {at: table.rows[at][column] for at in rows if column < len(table.rows[at])}
            heading = " ".join(row[column] for row in headers if column < len(row))
            if best := best_of(cells, heading, " ".join(table.above[:1])):
                wins[best.at] += 1
    return [at for at, _ in wins.most_common(_MOST_BEST_ROWS if columns else 1)]
