"""Part of a table: some rows and columns, with every heading that their cells stand under."""

import re
from collections.abc import Collection
from itertools import groupby

from paperscope.parse.header_rows import guess_header_rows, has_values, header_rows, is_mostly_values, is_title
from paperscope.records import Element
from paperscope.text import counted
from paperscope.tools.excerpts import with_gaps
from paperscope.tools.headings import has_words, nearest

_BAR = re.compile(r"(?<!\S)\|(?!\S)")
_MARKS = re.compile(r"\*\*|</?u>")
_MOST_HEADING_ROWS = 5
_MOST_KEY_COLUMNS = 4


class Table:
    """A table read from an element's text. Unlike `rows`, the text has the bold marks, and is always given."""

    def __init__(self, element: Element) -> None:
        lines = element.text.split("\n")
        has_caption = not element.rows or _cells(_MARKS.sub("", lines[0])) != element.rows[0]
        barred = [at for at, line in enumerate(lines) if _BAR.search(line) and (at or not has_caption)]
        start, end = (barred[0], barred[-1] + 1) if barred else (len(lines), len(lines))
        self.above, self.notes = lines[:start], lines[end:]
        """The caption and any warning, and the lines below the cells."""
        self.rows = [_cells(line) for line in lines[start:end]]
        self.plain = [_cells(_MARKS.sub("", line)) for line in lines[start:end]]
        """The cells without the marks of bold and underlined text."""
        self.width = max(map(len, self.rows), default=0)
        has_its_rows = len(element.rows or ()) == len(self.rows)
        self._headers = set(header_rows(element) if has_its_rows else guess_header_rows(self.plain))
        self._depth = self._heading_depth()
        self._over = self._headings_over_rows()
        self.body = list(self._over)
        """The places of the rows that are no headings."""
        self._keys = self._key_columns()
        is_regular = all(len(row) == self.width for row in self.rows)  # a cell may itself hold a bar
        self.optional_columns = range(self._keys, self.width) if is_regular and not element.doubt else range(0)
        """The columns that may be left out. In a misread table, a value may stand in the wrong one."""

    def rows_named(self, name: str) -> list[int]:
        """Those that have all the words of the name, in their labels if any row does."""
        labelled = [at for at in self.body if has_words(self.label(at), name)]
        return labelled or [at for at in self.body if has_words(" ".join(self.plain[at]), name)]

    def columns_named(self, name: str) -> list[int]:
        return [at for at in range(self.width) if has_words(self.heading(at), name)]

    def rows_like(self, name: str) -> list[int]:
        return nearest(name, {at: self.label(at) for at in self.body})

    def columns_like(self, name: str) -> list[int]:
        return nearest(name, {at: self.heading(at) for at in range(self.width)})

    def part(self, rows: Collection[int], columns: Collection[int] = ()) -> str:
        """These rows, in these columns or else in all."""
        return "\n".join([*self.above, *self.lines(rows, columns), *self.notes])

    def lines(self, rows: Collection[int], columns: Collection[int]) -> list[str]:
        """The lines of these rows and columns, and a last line that counts what is left out."""
        shown = {*range(self._depth), *rows, *(over for at in rows for over in self._over[at])}
        lines = [self.line(at, columns) if at in shown else "" for at in range(len(self.rows))]
        left_out = {"row": len(set(self.body) - shown), "column": self.width - len(self._kept(columns))}
        counts = [counted(count, noun) for noun, count in left_out.items() if count]
        return [*with_gaps(lines, shown), *([f"({' and '.join(counts)} left out)"] if counts else [])]

    def label(self, at: int) -> str:
        """All that names a row: its group's title, and its first cells."""
        return " ".join([*self.names_over(at), *self.plain[at][: self._keys]])

    def names_over(self, at: int) -> list[str]:
        """The titles over a row, and the label of the row above if its own is blank."""
        rows = (self.plain[over] for over in self._over[at] if over not in self._headers or is_title(self.plain[over]))
        return [next(filter(None, row)) if is_title(row) else row[0] for row in rows]

    def heading(self, column: int) -> str:
        """All that stands over a column, in the tables that are set under the first too."""
        rows = (row for at, row in enumerate(self.plain) if at not in self._over and not is_title(row))
        return " ".join(row[column] for row in rows if column < len(row))

    def sections(self) -> list[tuple[list[list[str]], list[int]]]:
        """Each table of those that are set one under the other: its header rows, and the places of its other rows."""
        by_headers: dict[tuple[int, ...], list[int]] = {}
        for at in self.body:
            later = tuple(over for over in self._over[at] if over in self._headers and not is_title(self.plain[over]))
            by_headers.setdefault(later or tuple(range(self._depth)), []).append(at)
        return [([self.plain[at] for at in headers], rows) for headers, rows in by_headers.items()]

    def groups(self) -> list[list[int]]:
        """The rows, in runs that share a first cell, or else a title. A row that shares neither is alone."""
        groups = []
        for titles, run in groupby(self.body, key=lambda at: [o for o in self._over[at] if o not in self._over]):
            rows = list(run)
            by_first_cell = [list(same) for _, same in groupby(rows, key=self._first_cell)]
            has_inner_groups = 2 * len(by_first_cell) <= len(rows)
            groups += [rows] if titles and not has_inner_groups else by_first_cell
        return groups

    def _first_cell(self, at: int) -> str:
        return self.plain[at][0] or "".join(self.names_over(at)[-1:]) or str(at)

    def _kept(self, columns: Collection[int]) -> list[int]:
        return [at for at in range(self.width) if not columns or at in columns or at not in self.optional_columns]

    def line(self, at: int, columns: Collection[int]) -> str:
        row = self.rows[at]
        if at not in self._over and is_title(row):
            return next(filter(None, row))
        return " | ".join(row[column] for column in self._kept(columns) if column < len(row))

    def _heading_depth(self) -> int:
        """How many rows at the top are always given: the first, and the headings that follow it."""
        depth = 1
        while depth in self._headers:
            depth += 1
        return min(depth, max(len(self.rows) - 1, 0))

    def _headings_over_rows(self) -> dict[int, list[int]]:
        """For each row, those within the body that it needs: later headings, its group's title and its label."""
        over: dict[int, list[int]] = {}
        headings, titles, label = list[int](), list[int](), list[int]()
        last_values = max((at for at, row in enumerate(self.plain) if has_values(row)), default=0)
        last_title = last_values if is_mostly_values(self.plain) else 0
        for at in range(self._depth, len(self.rows)):
            row = self.plain[at]
            titles_group, is_header = at < last_title and is_title(row), at in self._headers
            if at - 1 in over and (titles_group or is_header):
                headings, titles, label = headings if titles_group else [], [], []
            if titles_group:
                titles = [*titles[-_MOST_HEADING_ROWS:], at]
            elif is_header:
                headings = [*headings[-_MOST_HEADING_ROWS:], at]
            else:
                label = [at] if row[0] else label
                over[at] = headings + titles + ([] if row[0] else label)
        return over

    def _key_columns(self) -> int:
        """How many columns, from the left, it takes to tell the rows apart. A running number does not name a row."""
        is_numbered = [self.plain[at][0] for at in self.body[:3]] == ["1", "2", "3"]
        for count in range(1 + is_numbered, _MOST_KEY_COLUMNS):
            keys = {(*self._over[at], *self.plain[at][:count]) for at in self.body}
            if len(keys) == len(self.body):
                return count
        return _MOST_KEY_COLUMNS


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in _BAR.split(line)]
