"""Putting another parser's items together as a document: its sections, labels and table rows."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from paperscope.parse.document import Document
from paperscope.parse.importers.floats import (
    Item,
    doubt_joined_tables,
    is_caption,
    is_mention,
    label_in,
    with_right_captions,
)
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.sections import in_sections
from paperscope.records import Box, Kind

MOST_CELLS = 100_000
_EQUATION_NUMBER = re.compile(r"(?:\\tag\s*\{|(?:^|\s)\()\s*((?:[A-Z]\.?)?\d{1,3}(?:\.\d+)?)\s*[})][\s$]*$")
_LONGEST_ENDING = 40


class PdfPages(NamedTuple):
    """What the paper's PDF adds to its parse."""

    sizes: Sequence[tuple[float, float]] = ()
    """The width and height of each page, in points. There are none if there is no PDF."""
    text_in: Callable[[int, Box], str] = lambda page, box: ""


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
        self._items: list[Item] = []
        self._title = ""

    def heading(self, text: str, page: int, box: Box | None) -> None:
        """A heading that opens the paper is its title."""
        is_title = not self._items and page == 1
        if is_title:
            self._title = text.strip()
        self._add(Item("text", page, box and Rect(*box), text.strip(), is_heading=not is_title))

    def text(self, text: str, page: int, box: Box | None, *, is_reference: bool = False) -> None:
        self._add(Item("reference" if is_reference else "text", page, box and Rect(*box), text.strip()))

    def formula(self, text: str, page: int, box: Box | None) -> None:
        number = _EQUATION_NUMBER.search(text[-_LONGEST_ENDING:])
        self._add(Item("formula", page, box and Rect(*box), text.strip(), label=number and f"Equation {number[1]}"))

    def captioned(
        self,
        kind: Kind,
        captions: Iterable[str],
        inner: Iterable[str],
        page: int,
        box: Box | None,
        rows: list[list[str]] | None = None,
        header_rows: list[int] | None = None,
    ) -> None:
        """A figure, table or algorithm. `inner` is what it holds and its notes, among which a caption may be."""
        item = Item(kind, page, box and Rect(*box), "", rows=rows or None, header_rows=header_rows or None)
        for caption in filter(str.strip, captions):
            (item.captions if label_in(caption) and not is_mention(caption) else item.subcaptions).append(caption)
        lines = [line for line in inner if line.strip()]
        if kind != "algorithm":
            item.captions += filter(is_caption, lines)
        item.text = "\n".join(line for line in lines if line not in item.captions)
        opening = rows[0][0] if rows and rows[0] else item.text
        if not item.captions and (is_caption(opening) or opening.startswith("Algorithm")):
            item.label = label_in(opening)
        self._add(item)

    def document(self, pages: int, *, with_boxes: bool = True) -> Document:
        on_pages = (list(items) for _, items in groupby(self._items, key=lambda item: item.page))
        items = [item for on_page in on_pages for item in with_right_captions(on_page)]
        items = [item for item in items if item.kind == "figure" or not item.is_empty]
        doubt_joined_tables(items)
        headings = {at for at, item in enumerate(items) if item.is_heading}
        elements = in_sections([item.element(with_boxes) for item in items], headings)
        last = max((element.page for element in elements), default=0)
        return Document(title=self._title, pages=max(pages, last), elements=elements)

    def _add(self, item: Item) -> None:
        if not item.is_empty or item.kind in ("figure", "table"):  # these may yet get a caption
            self._items.append(item)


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
