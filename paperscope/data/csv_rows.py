"""Rows from CSV, as spreadsheets and data frames save it."""

import csv
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from paperscope.data.jsonl import fold_key, folded
from paperscope.data.reading import bad_row, long_row

_DELIMITERS = ",;\t|"
MOST_TITLE_LINES = 20
_LONGEST_HEADER = 10_000


class Header(NamedTuple):
    line: int
    delimiter: str


def find_header(opening: str, is_header: Callable[[list[str]], bool]) -> Header | None:
    """The first line that is a header with one of the delimiters. A title may stand above it."""
    for number, line in enumerate(opening.split("\n", MOST_TITLE_LINES)[:MOST_TITLE_LINES], 1):
        for delimiter in _DELIMITERS:
            names = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
            if len(names) > 1 and is_header([fold_key(name) for name in names]):
                return Header(number, delimiter)
    return None


def csv_rows(path: Path, pieces: Iterable[str], header: Header, longest: int) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row that is not blank, with the line that it starts on, and its keys folded."""
    csv.field_size_limit(max(longest, csv.field_size_limit()))
    lines = islice(_lines(path, pieces, longest), header.line - 1, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    line = header.line
    try:
        names = next(reader)
        width = max(place for place, name in enumerate(names, 1) if name.strip())
        keys = [fold_key(name) for name in names[:width]]
        row_of = dict if len(set(keys)) == width else folded
        line = header.line + reader.line_num
        for cells in reader:
            if any(map(str.strip, cells[width:])):
                problem = f"the row has {len(cells)} cells, and the header has {width}"
                raise bad_row(path, line, f"{problem}. Put any cell with {header.delimiter!r} in it in double quotes.")
            if any(map(str.strip, cells)) and cells != names:  # files that were joined repeat their header
                yield line, row_of(zip_longest(keys, cells[:width], fillvalue=""))
            line = header.line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            raise long_row(path, line, longest) from None
        remedy = "Close each quoted cell, and double any quotation mark inside one."
        raise bad_row(path, line, f"this is not valid CSV ({error}). {remedy}") from None


def _lines(path: Path, pieces: Iterable[str], longest: int) -> Iterator[str]:
    unfinished, number = "", 1
    for piece in chain(pieces, ["\n"]):
        first, *others = piece.split("\n")
        *lines, unfinished = unfinished + first, *others
        yield from (line.removeprefix("\ufeff") + "\n" for line in lines)
        number += len(lines)
        if len(unfinished) > longest:
            raise long_row(path, number, longest)
