"""Reading Docling's JSON, a `DoclingDocument`."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AliasChoices, Field, NonNegativeInt, PositiveInt

from paperscope.parse.document import Document
from paperscope.parse.importers.converting import MOST_CELLS, Cell, Converter, Foreign, Malformed, grid_of
from paperscope.records import Box, Kind

_FURNITURE = ("page_header", "page_footer")
Offset = Annotated[int, Field(ge=0, le=MOST_CELLS)]


class _Ref(Foreign):
    target: str = Field(validation_alias=AliasChoices("$ref", "cref"))


class _Box(Foreign):
    left: float = Field(alias="l")
    top: float = Field(alias="t")
    right: float = Field(alias="r")
    bottom: float = Field(alias="b")
    coord_origin: Literal["TOPLEFT", "BOTTOMLEFT"] = "TOPLEFT"


class _Provenance(Foreign):
    page_no: PositiveInt
    bbox: _Box
    charspan: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)


class _Cell(Foreign):
    text: str
    start_row_offset_idx: Offset
    end_row_offset_idx: Offset
    start_col_offset_idx: Offset
    end_col_offset_idx: Offset
    column_header: bool = False


class _Cells(Foreign):
    table_cells: list[_Cell]


class _Node(Foreign):
    children: list[_Ref] = []
    content_layer: str = "body"


class _Item(_Node):
    label: str
    prov: list[_Provenance] = []
    captions: list[_Ref] = []
    footnotes: list[_Ref] = []


class _Text(_Item):
    text: str
    orig: str = ""
    """The text as printed. A formula has no other, unless Docling was asked to read formulas."""


class _Picture(_Item):
    pass


class _Table(_Item):
    data: _Cells


class _Size(Foreign):
    height: float


class _Page(Foreign):
    size: _Size


class _File(Foreign):
    body: _Node
    groups: list[_Node] = []
    texts: list[_Text] = []
    pictures: list[_Picture] = []
    tables: list[_Table] = []
    key_value_items: list[_Node] = []
    form_items: list[_Node] = []
    field_regions: list[_Node] = []
    field_items: list[_Node] = []
    pages: dict[int, _Page] = {}


def from_docling(content: object) -> Document:
    return _Reader(_File.model_validate(content)).read()


class _Reader:
    def __init__(self, file: _File) -> None:
        self._file = file
        lists = {name: nodes for name, nodes in file if isinstance(nodes, list)}
        self._nodes = {f"{name}.{at}": node for name, nodes in lists.items() for at, node in enumerate(nodes)}
        self._nodes["body"] = file.body
        self._done = {"body"}
        self._converter = Converter()
        self._page = 1
        """The page of the last item that had one. Items from a file with no pages, such as HTML, have none."""

    def read(self) -> Document:
        floats = {field: node for field, node in self._nodes.items() if isinstance(node, _Item)}
        notes = {note for field, node in floats.items() for note in self._fields(field, node.captions + node.footnotes)}
        self._done |= notes
        for field, node in self._below("body"):
            if isinstance(node, _Table):
                self._table(field, node)
            elif isinstance(node, _Picture):
                words = [inner.text for _, inner in self._below(field) if isinstance(inner, _Text)]
                self._float("figure", field, node, " ".join(words))
            elif isinstance(node, _Text) and node.label not in _FURNITURE:
                self._text(field, node)
        return self._converter.document(max(self._file.pages, default=0))

    def _below(self, parent: str) -> Iterator[tuple[str, _Node]]:
        """The nodes under this one that have not been read, depth first, each with its field in the file."""
        waiting = self._fields(parent, self._nodes[parent].children)[::-1]
        while waiting:
            if (field := waiting.pop()) not in self._done and (node := self._nodes[field]).content_layer == "body":
                self._done.add(field)
                yield field, node
                waiting += self._fields(field, node.children)[::-1]

    def _fields(self, owner: str, references: list[_Ref]) -> list[str]:
        fields = [reference.target.removeprefix("#/").replace("/", ".") for reference in references]
        for field, reference in zip(fields, references, strict=True):
            if field not in self._nodes:
                raise Malformed(owner, f"it refers to {reference.target[:60]!r}, which the file does not have")
        return fields

    def _text(self, field: str, item: _Text) -> None:
        if item.label in ("title", "section_header"):
            self._converter.heading(item.text, *self._place(field, item.prov))
        elif item.label == "formula":
            self._converter.formula(item.text or item.orig, *self._place(field, item.prov))
        elif item.label == "code":
            self._float("algorithm", field, item, item.text)
        else:  # a paragraph that runs on in the next column or page has a place for each part
            starts = [0, *(part.charspan[0] for part in item.prov[1:])]
            for at, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True)):
                page, box = self._place(field, item.prov[at:])
                self._converter.text(item.text[start:end], page, box, is_reference=item.label == "reference")

    def _table(self, field: str, table: _Table) -> None:
        self._done |= {inner for inner, _ in self._below(field)}  # its cells already have their text
        cells = [
            Cell(
                cell.text,
                range(cell.start_row_offset_idx, cell.end_row_offset_idx),
                range(cell.start_col_offset_idx, cell.end_col_offset_idx),
            )
            for cell in table.data.table_cells
        ]
        rows = grid_of(cells, f"{field}.data.table_cells")
        flagged = (cell for cell, given in zip(cells, table.data.table_cells, strict=True) if given.column_header)
        self._float("table", field, table, "", rows, sorted({row for cell in flagged for row in cell.rows}))

    def _float(
        self,
        kind: Kind,
        field: str,
        item: _Item,
        inner: str,
        rows: list[list[str]] | None = None,
        header_rows: list[int] | None = None,
    ) -> None:
        captions, footnotes = (self._texts(field, references) for references in (item.captions, item.footnotes))
        self._converter.captioned(
            kind, captions, [inner, *footnotes], *self._place(field, item.prov), rows, header_rows
        )

    def _texts(self, owner: str, references: list[_Ref]) -> list[str]:
        nodes = (self._nodes[field] for field in self._fields(owner, references))
        return [node.text for node in nodes if isinstance(node, _Text)]

    def _place(self, field: str, parts: list[_Provenance]) -> tuple[int, Box | None]:
        if not parts:
            return self._page, None
        self._page, box = parts[0].page_no, parts[0].bbox
        if box.coord_origin == "TOPLEFT":
            return self._page, (box.left, box.top, box.right, box.bottom)
        if self._page not in self._file.pages:
            raise Malformed(f"{field}.prov", f"`pages` does not give the size of page {self._page}")
        height = self._file.pages[self._page].size.height
        return self._page, (box.left, height - box.top, box.right, height - box.bottom)
