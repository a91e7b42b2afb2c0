"""A table that several calls of one turn return is given once."""

from collections.abc import Sequence

from paperscope.records import Source
from paperscope.tools.handouts import Entry, ToolResult

ELSEWHERE = "(Another result of this turn has these cells.)"
Rows = list[list[str]]


def without_repeated_tables(results: Sequence[Source]) -> list[Source]:
    """Cells that another result has too are left out, and so is the record of them. Of equals, the first stays."""
    tables = [
        (at, entry, rows)
        for at, result in enumerate(results)
        if isinstance(result, ToolResult)
        for entry in result.passages
        if entry.get("kind") == "table" and entry.get("label") and (rows := _rows_of(entry))
    ]
    kept, shortened = list(tables), list(results)
    for table in reversed(tables):
        at, entry, rows = table
        others = (theirs for other_at, other, theirs in kept if other_at != at and _place(other) == _place(entry))
        if any(_holds(theirs, rows) for theirs in others):
            kept = [other for other in kept if other is not table]
            shortened[at] = _without_cells(shortened[at], entry)
    return shortened


def _place(entry: Entry) -> tuple[object, ...]:
    return entry["paper"], entry["page"], entry["label"]


def _rows_of(entry: Entry) -> Rows:
    return [line.split(" | ") for line in entry["text"].split("\n")[1:] if " | " in line]


def _holds(whole: Rows, part: Rows) -> bool:
    """Whether each row of the part is a row of the whole, perhaps with fewer columns."""

    def is_within(row: list[str], other: list[str]) -> bool:
        cells = iter(other)
        return all(cell in cells for cell in row)

    return all(any(is_within(row, other) for other in whole) for row in part)


def _without_cells(result: Source, entry: Entry) -> Source:
    caption, _, cells = entry["text"].partition("\n")
    start = max(result.text.find(f"[{entry['paper']}, p. {entry['page']}]"), 0)
    before, found, after = result.text[start:].partition(cells)
    if not found or len(cells) <= len(ELSEWHERE):
        return result
    entry["text"] = caption
    return result.model_copy(update={"text": result.text[:start] + before + ELSEWHERE + after})
