"""Putting another parser's items together as a document: its sections, labels and table rows."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from paperscope.parse.document import Document
from paperscope.parse.headings import BIBLIOGRAPHY
from paperscope.parse.labels import NUMBER, PREFIX, label_of
from paperscope.records import Box, Element, Kind

MOST_CELLS = 100_000
_LABEL = re.compile(rf"\W*(?i:({PREFIX}) )?(?i:(fig|tab|alg|exhibit)[a-z]*)\.? ?({NUMBER})")
_EQUATION_NUMBER = re.compile(r"(?:\\tag\s*\{|(?:^|\s)\()\s*((?:[A-Z]\.?)?\d{1,3}(?:\.\d+)?)\s*[})][\s$]*$")
_LONGEST_ENDING = 40
PageSizes = Sequence[tuple[float, float]]
"""The width and height of each page of the PDF, in points."""


class Foreign(BaseModel):
    """A part of another program's file, of which only some fields are needed."""

    model_config = ConfigDict(allow_inf_nan=False)


class Malformed(Exception):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"`{field}`: {problem}")


class Cell(NamedTuple):
    text: str
    rows: range
    columns: range


class Converter:
    """Takes a paper's items in reading order."""

    def __init__(self) -> None:
        self._elements: list[Element] = []
        self._title = ""
        self._section: str | None = None

    def heading(self, text: str, page: int, box: Box | None) -> None:
        """A heading that opens the paper is its title."""
        if self._elements or page > 1:
            self._section = text.strip() or self._section
        else:
            self._title = text.strip()
        self.text(text, page, box)

    def text(self, text: str, page: int, box: Box | None, *, is_reference: bool = False) -> None:
        in_references = is_reference or BIBLIOGRAPHY.fullmatch(self._section or "")
        self._add("reference" if in_references else "text", text, page, box)

    def formula(self, text: str, page: int, box: Box | None) -> None:
        number = _EQUATION_NUMBER.search(text[-_LONGEST_ENDING:])
        self._add("formula", text, page, box, label=number and f"Equation {number[1]}")

    def captioned(
        self,
        kind: Kind,
        captions: Iterable[str],
        inner: Iterable[str],
        page: int,
        box: Box | None,
        rows: list[list[str]] | None = None,
    ) -> None:
        """A figure, table or algorithm. Its text is the caption on one line, and then what it holds."""
        lines = [*(" | ".join(row) for row in rows or ()), *filter(str.strip, inner)]
        captions = sorted(captions, key=lambda caption: not _LABEL.match(caption))  # "(a) …" may come first
        caption = " ".join(" ".join(captions).split())
        named = _LABEL.match(caption or "".join(lines[:1]))
        label = named and label_of(*named.groups())
        if label and label.startswith("Algorithm"):
            kind = "algorithm"
        self._add(kind, "\n".join([caption, *lines]), page, box, label=label, rows=rows or None)

    def document(self, pages: int) -> Document:
        last = max((element.page for element in self._elements), default=0)
        return Document(title=self._title, pages=max(pages, last), elements=self._elements)

    def _add(self, kind: Kind, text: str, page: int, box: Box | None, **fields: Any) -> None:
        if text.strip() or kind == "figure":
            box = box and (round(box[0], 1), round(box[1], 1), round(box[2], 1), round(box[3], 1))
            element = Element(kind=kind, page=page, text=text.strip(), bbox=box, section=self._section, **fields)
            self._elements.append(element)


def grid_of(cells: Sequence[Cell], field: str) -> list[list[str]]:
    """A cell that spans several rows or columns is repeated in each."""
    height = max((cell.rows.stop for cell in cells), default=0)
    width = max((cell.columns.stop for cell in cells), default=0)
    check_size(max(height * width, sum(len(cell.rows) * len(cell.columns) for cell in cells)), field)
    rows = [[""] * width for _ in range(height)]
    for cell in cells:
        for row in cell.rows:
            for column in cell.columns:
                rows[row][column] = " ".join(cell.text.split())
    return rows


def check_size(cells: int, field: str) -> None:
    if cells > MOST_CELLS:
        raise Malformed(field, f"the table has more than the limit of {MOST_CELLS:,} cells")
