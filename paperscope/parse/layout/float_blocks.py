"""A paper's figures, tables and algorithms, with what they hold."""

import re
from typing import Any

from paperscope.parse.document import warning
from paperscope.parse.layout.blocks import Block
from paperscope.parse.layout.captions import Caption, find_captions
from paperscope.parse.layout.floats import Float, find_floats
from paperscope.parse.layout.frames import find_prose
from paperscope.parse.layout.sideways import clear, has_sideways_caption, on_turned, read_turned
from paperscope.parse.layout.style import Style
from paperscope.parse.math.inline import lines_text, rows_of, words_text
from paperscope.parse.pages.cleaning import TextCleaner
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Page
from paperscope.parse.tables.grid import Entry, Grid
from paperscope.parse.tables.reader import Table, TableReader
from paperscope.parse.tables.soundness import is_tabular

_UNCAPTIONED = "A table with no caption."
_INDENT_STEP, _DEEPEST_INDENT = 0.6, 24
"""An algorithm's step gets a space for every so many font sizes of its indent, up to this many spaces."""
_TITLE_RULE = 1.2
"""How far above an algorithm's title its top rule may be, in font sizes."""


class FloatReader:
    def __init__(self, pages: list[Page], captions: dict[int, list[Caption]], cleaner: TextCleaner) -> None:
        self._captions = captions
        self._cleaner = cleaner
        self._titles = {one: self._words(one.lines, page) for page in pages for one in self._captions[page.number]}
        self._tables, self._sideways_tables = TableReader(cleaner), TableReader(cleaner)

    def take(self, page: Page, style: Style) -> list[Block]:
        """The page's floats, whose lines are removed from it. Pages are given in order."""
        blocks = self._take_sideways(page, style) if not page.rotation and has_sideways_caption(page) else []
        return blocks + self._take(page, self._captions[page.number], style)

    def _take_sideways(self, page: Page, style: Style) -> list[Block]:
        turned = read_turned(page, page.lines)
        text = find_prose([line for line in page.lines if line.upright], page, style).body
        upright = [*page.furniture, *(line.box for line in text), *(one.box for one in self._captions[page.number])]
        clear(turned, [on_turned(box, turned) for box in upright])
        captions = find_captions([turned], style)[turned.number]
        self._titles |= {caption: self._words(caption.lines, turned) for caption in captions}
        blocks = [
            block._replace(place=turned.unrotated(block.place), box=turned.unrotated(block.box))
            for block in self._take(turned, captions, style.on(turned))
        ]
        clear(page, [block.place for block in blocks])
        return blocks

    def _take(self, page: Page, captions: list[Caption], style: Style) -> list[Block]:
        floats = find_floats(page, captions, style)
        blocks = [self._float(found, page) for found in floats if found.caption.kind != "table"]
        for table in (self._sideways_tables if page.rotation else self._tables).take(page, floats, style):
            if (caption := table.caption) and caption.is_exhibit and not is_tabular(table.grid):
                caption.kind = "figure"
                blocks.append(self._float(Float(caption, table.box, lines=table.lines), page))
            else:
                blocks.append(self._table(table, page))
        return blocks

    def _float(self, found: Float, page: Page) -> Block:
        caption = found.caption
        is_algorithm = caption.kind == "algorithm"
        inner = _as_rows(found.lines, page) if is_algorithm else self._words(found.lines, page)
        fields = {"kind": caption.kind, "label": caption.label, "text": f"{self._titles[caption]}\n{inner}".strip()}
        place = union((found.box, caption.box))
        return Block(place, _with_top_rule(place, caption, page) if is_algorithm else found.box, fields)

    def _table(self, table: Table, page: Page) -> Block:
        grid, caption = table.grid, table.first_caption
        title = self._titles[caption] if caption else _UNCAPTIONED
        if table.continues and not table.caption:
            title += " (Continued from the page before.)"
        reason = table.doubt(page)
        warnings = [warning("table", reason)] if reason else []
        body = [_body_cells(row) for row in grid.rows[grid.depth :]]
        rows = [" | ".join(row) for row in grid.texts[: grid.depth] + body]
        fields: dict[str, Any] = {"kind": "table", "label": caption and caption.label, "rows": grid.texts or None}
        fields |= {"text": "\n".join([title, *warnings, *rows, *grid.notes]), "doubt": reason}
        fields["header_rows"] = grid.header_rows if grid.rows else None
        fields |= {style: _places(grid, style) for style in ("bold", "underlined")}
        return Block(union((table.box, table.caption.box)) if table.caption else table.box, table.box, fields)

    def _words(self, lines: list[Line], page: Page) -> str:
        return lines_text(lines, page.bars, self._cleaner)


def _with_top_rule(box: Rect, caption: Caption, page: Page) -> Rect:
    """An algorithm's title stands inside its rules, so its image would look cut off without it."""
    reach = _TITLE_RULE * caption.lines[0].size
    above = [rule for rule in page.rules if 0 <= box.y0 - rule.y < reach and rule.x_gap(box) < -box.width / 2]
    return box._replace(y0=min([box.y0, *(rule.y0 for rule in above)]))


def _body_cells(row: list[Entry]) -> list[str]:
    """A title that spans its whole row is written once."""
    is_title = all(entry is row[0] for entry in row)
    return [_marked(entry) if at == 0 or not is_title else "" for at, entry in enumerate(row)]


def _marked(entry: Entry) -> str:
    text = f"<u>{entry.text}</u>" if entry.underlined else entry.text
    return f"**{text}**" if entry.bold else text


def _places(grid: Grid, style: str) -> list[tuple[int, int]] | None:
    return [(r, c) for r, row in enumerate(grid.rows) for c, entry in enumerate(row) if getattr(entry, style)] or None


def _as_rows(lines: list[Line], page: Page) -> str:
    """An algorithm's steps, one a row, indented as they are on the page."""
    left = min((line.box.x0 for line in lines), default=0)
    texts = []
    for first, *rest in rows_of([word for line in lines for word in line.words], page.bars):
        if rest and re.fullmatch(r"\d+[:.]?", first.text):
            number, indent, words = f"{first.text} ", rest[0].box.x0 - first.box.x1, rest
        else:
            number, indent, words = "", first.box.x0 - left, [first, *rest]
        texts.append(
            number
            + " " * min(_DEEPEST_INDENT, int(indent / (_INDENT_STEP * max(first.size, 1))))
            + words_text(words, page.bars)
        )
    return "\n".join(texts)
