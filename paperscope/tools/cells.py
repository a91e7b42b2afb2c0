"""The numbers that stand under some names in a table, as lines of text that give each one's row and column."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from paperscope.records import Element
from paperscope.tools.exact import Phrase
from paperscope.tools.excerpts import GAP, opening
from paperscope.tools.results import best_of, own_method, score_in
from paperscope.tools.short_forms import short_forms
from paperscope.tools.tables import Table

_LONGEST_NAME = 45
_MOST_LABEL_COLUMNS = 5
_CITATION = re.compile(r" ?(?:\([^()]*\b(?:19|20)\d\d[a-z]?\)|\[[^\[\]]*\d[a-z]?\])")
_MARKUP = re.compile(r"\\(?:text|math[a-z]{2,4})(?=\{)|[${}]")
_NO_SCORE = re.compile(r"#|\b(?:len|length|sizes?|num|number|count|tokens|param\w*|mem\w*|cost|time|std)\b", re.I)
_NO_RESULTS = re.compile(r"statistic|hyper-?param|configuration|\b(?:details|overview|summary|list|sizes?) of", re.I)


class Cell(NamedTuple):
    name: str
    """Of its row, in a series that is a column, and the other way round."""
    text: str


class Series:
    """A column or a row."""

    def __init__(self, name: str, cells: list[Cell], caption: str) -> None:
        self.name, self.cells = name, cells
        self.best = best_of({at: cell.text for at, cell in enumerate(cells)}, name, caption)

    @property
    def merit(self) -> float:
        """Its best value, negated if lower is better."""
        assert self.best
        score = score_in(self.cells[self.best.at].text) or 0
        return -score if self.best.is_lowest else score

    @property
    def is_of_scores(self) -> bool:
        """As against lengths, sizes or costs, which stand in tables of results too."""
        return self.merit <= 100 and not _NO_SCORE.search(self.name)

    def line(self, title: str, most: int) -> str:
        """The best cell, and then others: first those of the paper's own method and bold ones, and the next best."""
        assert self.best
        best, sign = self.best.at, 1 if self.best.is_lowest else -1

        def rank(at: int) -> tuple[bool, bool, bool, float]:
            name, text = self.cells[at]
            return at != best, not own_method(title).search(name), "**" not in text, sign * (score_in(text) or 0)

        kept = sorted(range(len(self.cells)), key=rank)[:most]
        parts = [f"{_shortened(self.cells[at].name)} = {self.cells[at].text}" for at in [best, *sorted(kept[1:])]]
        if len(self.cells) > 1:
            parts[0] += " (lowest)" if self.best.is_lowest else " (highest)"
        if len(kept) < len(self.cells):
            parts.append(f"{GAP} {len(self.cells) - len(kept)} more")
        return f"{_shortened(self.name)}: {'; '.join(parts)}"


class TableCells:
    """The cells of which each name stands in the column's headings, in the row's label, or else in the caption."""

    def __init__(self, element: Element, names: Sequence[Phrase], title: str) -> None:
        self.element, self.table = element, Table(element)
        self.caption = " ".join(self.table.above[:1])
        self._names, self._title = names, title
        sections = [_Section(self.table, headers, rows) for headers, rows in self.table.sections()]
        self._in_the_grid = {name for name in names if any(any(section.named(name)) for section in sections)}
        self.is_by_column = any(section.named(names[0])[1] for section in sections)
        self.series = [series for section in sections for series in self._series(section) if series.best]

    @property
    def is_by_caption(self) -> bool:
        return self._names[0] not in self._in_the_grid

    @cached_property
    def leading(self) -> list[Series]:
        """The series in the order in which they get room: the first, the one with the best score, and the rest."""
        ordered = sorted(self.series, key=lambda series: not series.is_of_scores)
        first = ordered[0]
        rivals = [one for one in ordered if one.is_of_scores and (one.merit < 0) == (first.merit < 0)]
        best = max(rivals, key=lambda series: series.merit, default=first)
        return list(dict.fromkeys([first, best, *ordered]))

    @cached_property
    def holds_results(self) -> bool:
        """As against a dataset's sizes, or settings."""
        has_scores = any("." in cell.text or "**" in cell.text for series in self.series for cell in series.cells)
        return has_scores and self.leading[0].is_of_scores and not _NO_RESULTS.search(self.caption.partition(". ")[0])

    def _series(self, section: "_Section") -> list[Series]:
        cells = {(at, column) for at in section.rows for column in section.headings if section.has_score(at, column)}
        for name in self._names:
            rows, columns = section.named(name)
            if name in self._in_the_grid:
                cells = {(at, column) for at, column in cells if at in rows or column in columns}
            elif not name.is_in(f"{self.caption} {section.corner}"):
                return []
        by_row, lines = self._runs_along_rows(section), dict[int, list[Cell]]()
        for at, column in sorted(cells):
            line, across = (at, section.headings[column]) if by_row else (column, section.labels[at])
            lines.setdefault(line, []).append(Cell(across, self.table.rows[at][column]))
        names = section.labels if by_row else section.headings
        return [Series(names[line], cells, self.caption) for line, cells in sorted(lines.items())]

    def _runs_along_rows(self, section: "_Section") -> bool:
        """A name that heads a group of rows mostly has methods below it, and those are compared down a column."""
        rows, columns = next(filter(any, map(section.named, self._names)), ((), ()))
        if columns or not rows:
            return False
        has_methods_as_columns = any(map(own_method(self._title).search, section.headings.values()))
        ends_with_it = all(any(name.is_in(section.last_names[at]) for name in self._names) for at in rows)
        return len(rows) == 1 or ends_with_it or has_methods_as_columns


class _Section:
    """Rows under the same headings. One with too few cells is left out, since their columns are not known."""

    def __init__(self, table: Table, headers: list[list[str]], rows: list[int]) -> None:
        self._table = table
        self.rows = [at for at in rows if len(table.rows[at]) == table.width]
        headers = [row for row in headers if len(row) == table.width]
        headings = [_joined([row[column] for row in headers], " / ") for column in range(table.width)]
        first = next((column for column in range(1, table.width) if self._holds_scores(column)), table.width)
        self.corner = " ".join(headings[:first])
        self.headings = {column: headings[column] or f"column {column + 1}" for column in range(first, table.width)}
        self.last_names = {at: next(filter(_has_letters, reversed(table.plain[at][:first])), "") for at in self.rows}
        self.labels = self._labels(first, headings)

    def named(self, name: Phrase) -> tuple[set[int], set[int]]:
        """The rows and the columns that have the name, or else a short form of it."""
        rows, columns = _matching(self.labels, name.is_in), _matching(self.headings, name.is_in)
        if rows or columns:
            return rows, columns
        is_short = short_forms(name.text).search
        columns = _matching(self.headings, is_short)
        return set() if columns else _matching(self.labels, is_short), columns

    def has_score(self, at: int, column: int) -> bool:
        return score_in(self._table.plain[at][column]) is not None

    def _holds_scores(self, column: int) -> bool:
        worded = sum(_has_letters(self._table.plain[at][column]) for at in self.rows if not self.has_score(at, column))
        return sum(self.has_score(at, column) for at in self.rows) > worded

    def _labels(self, first: int, headings: list[str]) -> dict[int, str]:
        """Rows with the same label also get their next cells, which then are mostly settings."""
        labels, plain = {}, self._table.plain
        for at in self.rows:
            cells = [_with_heading(plain[at][column], headings[column]) for column in range(first)]
            labels[at] = _joined([*self._table.names_over(at), *cells], " / ")
        for column in range(first, min(self._table.width - 1, _MOST_LABEL_COLUMNS, first + 2)):
            counts = Counter(labels.values())
            for at in (at for at in self.rows if counts[labels[at]] > 1 or not labels[at]):
                labels[at] = f"{labels[at]} ({headings[column]} {plain[at][column]})".strip()
        return labels


def _with_heading(cell: str, heading: str) -> str:
    """A tick or a bare number says nothing alone."""
    if not cell.strip("-–—"):
        return ""
    return cell if _has_letters(cell) or not heading else f"({heading} {cell})"


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _joined(parts: Sequence[str], between: str) -> str:
    """A cell that spans others is repeated in each, and is wanted once."""
    return between.join(dict.fromkeys(filter(None, parts)))


def _shortened(name: str) -> str:
    """Without markup or a citation, and with no part too long."""
    parts = (_MARKUP.sub("", _CITATION.sub("", part) or part) for part in name.split(" / "))
    return " / ".join(opening(part, _LONGEST_NAME) for part in parts)


def _matching(texts: Mapping[int, str], matches: Callable[[str], object]) -> set[int]:
    return {at for at, text in texts.items() if matches(text)}


def may_name(text: str, name: Phrase) -> bool:
    """A quick test of a table's text, which spares reading its grid."""
    return name.is_in(text) or bool(short_forms(name.text).search(text))
