"""Reading MinerU's content list, the file `…_content_list.json`."""

from itertools import product
from typing import Annotated

from bs4 import BeautifulSoup
from pydantic import AliasChoices, BeforeValidator, Field, NonNegativeInt, TypeAdapter

from paperscope.parse.document import Document
from paperscope.parse.importers.converting import Cell, Converter, Foreign, Malformed, PdfPages, check_size, grid_of
from paperscope.parse.importers.mineru_text import closed_up, plain_text, start_of
from paperscope.records import Box, Kind

_FURNITURE = ("header", "footer", "page_number", "aside_text", "discarded")
_FLOATS: dict[str, Kind] = {"image": "figure", "chart": "figure", "table": "table", "code": "algorithm"}
_BEFORE_TAGS = {"sup": "^", "sub": "_", "br": " ", "p": " ", "div": " "}
_SCALE = 1000
"""Boxes are in thousandths of the page's width and height."""
_LETTER = (612, 792)
Lines = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def _of_any_float(name: str) -> AliasChoices:
    return AliasChoices(*(f"{kind}_{name}" for kind in (*_FLOATS, "img")))


class _Item(Foreign):
    type: str
    page_idx: NonNegativeInt
    bbox: Box | None = None
    sub_type: str | None = None
    text: str | None = None
    text_level: int | None = None
    list_items: Lines = []
    captions: Lines = Field([], validation_alias=_of_any_float("caption"))
    footnotes: Lines = Field([], validation_alias=_of_any_float("footnote"))
    table_body: str = ""
    inner: str = Field("", validation_alias=AliasChoices("code_body", "content"))


def from_mineru(content: list[object], pdf: PdfPages) -> Document:
    """Without the PDF's page sizes, the boxes cannot be told in points, and are left out."""
    if content and isinstance(content[0], list):
        raise Malformed("0", "this looks like MinerU's content_list_v2.json; use its content_list.json")
    items = TypeAdapter(list[_Item]).validate_python(content)
    _split_joined_paragraphs(items, pdf)
    converter = Converter()
    for at, item in enumerate(items):
        if item.type == "text" and item.text is None:
            raise Malformed(f"{at}.text", "Field required")
        if item.type not in _FURNITURE:
            _convert(item, str(at), _in_points(item, pdf), converter)
    return converter.document(len(pdf.sizes), with_boxes=bool(pdf.sizes))


def _convert(item: _Item, field: str, box: Box | None, converter: Converter) -> None:
    page, text = item.page_idx + 1, item.text or ""
    if item.type in _FLOATS:
        rows = _rows(item.table_body, f"{field}.table_body")
        held = item.inner if rows else item.inner or item.table_body
        inner = [held if item.type == "code" else plain_text(held), *map(plain_text, item.footnotes)]
        converter.captioned(_FLOATS[item.type], map(plain_text, item.captions), inner, page, box, rows)
    elif item.type == "equation":
        converter.formula(closed_up(" ".join(text.split())), page, box)
    elif item.text_level:
        converter.heading(plain_text(text), page, box)
    else:
        for part in item.list_items or [text]:
            converter.text(plain_text(part), page, box, is_reference="ref_text" in (item.type, item.sub_type))


def _split_joined_paragraphs(items: list[_Item], pdf: PdfPages) -> None:
    """MinerU puts all of a paragraph where it begins, and leaves an empty item in each column where it goes on."""
    paragraph = None
    for item in (item for item in items if item.type == "text" and not item.text_level):
        if item.text:
            paragraph = item
        elif paragraph and paragraph.text and item.page_idx < len(pdf.sizes) and (box := _in_points(item, pdf)):
            whole = paragraph.text
            if start := start_of(pdf.text_in(item.page_idx + 1, box), whole):
                paragraph.text, item.text = whole[:start], whole[start:]
                paragraph = item


def _in_points(item: _Item, pdf: PdfPages) -> Box | None:
    """Without the PDF, the page is taken to be of letter size. That is near enough to tell which items adjoin."""
    if not item.bbox:
        return None
    x0, y0, x1, y1 = item.bbox
    width, height = pdf.sizes[item.page_idx] if item.page_idx < len(pdf.sizes) else _LETTER
    return x0 * width / _SCALE, y0 * height / _SCALE, x1 * width / _SCALE, y1 * height / _SCALE


def _rows(html: str, field: str) -> list[list[str]]:
    if "<tr" not in html.casefold():
        return []
    cells, taken, covered = [], set[tuple[int, int]](), 0
    table = BeautifulSoup(html, "html.parser")
    for tag in table.find_all(list(_BEFORE_TAGS)):
        tag.insert(0, _BEFORE_TAGS[tag.name])
    table_rows = table.find_all("tr")
    for row, table_row in enumerate(table_rows):
        column = 0
        for tag in table_row.find_all(["td", "th"], recursive=False):
            while (row, column) in taken:
                column += 1
            height, width = min(_span(tag.get("rowspan")), len(table_rows) - row), _span(tag.get("colspan"))
            check_size(covered := covered + height * width, field)
            cell = Cell(plain_text(tag.get_text()), range(row, row + height), range(column, column + width))
            taken.update(product(cell.rows, cell.columns))
            cells.append(cell)
    return grid_of(cells, field)


def _span(attribute: object) -> int:
    text = str(attribute).strip()
    return max(1, int(text[:9])) if text.isdecimal() else 1
