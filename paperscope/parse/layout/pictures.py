"""Finding the picture of a figure whose caption has none next to it.

Journals print a long legend on the facing page, and manuscripts list all legends before the figures. So such a caption
takes artwork that no other caption has claimed: on a page that bears its label, on its own page, or on a neighbour.
A caption that stands beside its figure likewise takes all the panels that are left.
"""

from collections.abc import Iterator

import numpy as np

from paperscope.parse.layout.blocks import Block
from paperscope.parse.layout.captions import Caption, bare_label
from paperscope.parse.layout.frames import find_prose
from paperscope.parse.layout.pieces import Piece, find_pieces
from paperscope.parse.layout.style import Style, is_long
from paperscope.parse.math.inline import lines_text
from paperscope.parse.pages.cleaning import TextCleaner
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Page

# In font sizes.
_LOWEST_PICTURE, _LOWEST_ARTWORK = 3, 7
"""A lower region may be only a rule or the label of an axis. Artwork must be higher still to be taken in its place."""
_OVERLAP = 0.3
# Counts and shares.
_ENLARGED = 1.2
"""A figure's area must grow this much for its panels to count as missing."""
_SHADING = 3
"""A region is only its caption if its area is less than so many times that of the caption's lines in it."""
_STRAY_LINES = 2
"""So many lines of a figure that fills a page may look like running text."""


class PictureFinder:
    def __init__(
        self,
        floats: dict[Page, list[Block]],
        captions: dict[int, list[Caption]],
        styles: dict[Page, Style],
        cleaner: TextCleaner,
    ) -> None:
        """`floats` has every page, in order. Their lines have been taken off the pages."""
        self._floats, self._captions, self._styles, self._cleaner = floats, captions, styles, cleaner
        self._pages = list(floats)
        self._label_lines = {
            label: (page, line.box) for page in floats for line in page.lines if (label := bare_label(line.text))
        }

    def complete_figures(self) -> None:
        """Changes the floats in place."""
        figures = [(page, block) for page in self._pages for block in self._floats[page] if _is_figure(block)]
        pictured = {block.fields["label"]: (page, block) for page, block in figures if self._has_picture(page, block)}
        for page, figure in figures:
            label = figure.fields["label"]
            if page.is_scan or figure not in self._floats[page]:
                continue
            if self._has_picture(page, figure):
                self._add_panels(page, figure)
            elif label in pictured:
                self._give_bare_figure(page, figure, *pictured[label])
            else:
                self._give_artwork(page, figure)

    def _caption_lines(self, page: Page, label: str | None = None) -> list[Rect]:
        return [line.box for one in self._captions[page.number] if label in (None, one.label) for line in one.lines]

    def _has_picture(self, page: Page, figure: Block) -> bool:
        """A prompt in a frame is a picture, but the shading behind a caption is not."""
        box, lines = figure.box, self._caption_lines(page, figure.fields["label"])
        is_caption = _area(box) < _SHADING * sum(_area(line) for line in lines if box.holds(line))
        if is_caption or box.height < _LOWEST_PICTURE * self._styles[page].size:
            return False
        return _has_artwork(box, page) or any(map(box.holds, [*page.boxes, *page.verticals]))

    def _add_panels(self, page: Page, figure: Block) -> None:
        lines = self._caption_lines(page, figure.fields["label"])
        is_beside = sum(figure.box.y0 < line.y < figure.box.y1 for line in lines) > 1
        box = self._artwork_for(figure, page, figure.box) if is_beside else None
        if box and _area(box) > _ENLARGED * _area(figure.box):
            self._move(page, figure, page, box, self._take_words(page, box))

    def _give_bare_figure(self, page: Page, figure: Block, other_page: Page, other: Block) -> None:
        """The other figure has the same label. They are one if that is all its caption says."""
        caption, _, words = other.fields["text"].partition("\n")
        if bare_label(caption) and other in self._floats[other_page]:
            self._floats[other_page].remove(other)
            self._move(page, figure, other_page, other.box, words)

    def _give_artwork(self, page: Page, figure: Block) -> None:
        for other, near in self._places_to_look(page, figure):
            if box := self._artwork_for(figure, other, near):
                self._move(page, figure, other, box, self._take_words(other, box))
                return

    def _places_to_look(self, page: Page, figure: Block) -> Iterator[tuple[Page, Rect]]:
        """Each page with the place that the picture would be nearest to. A first page has logos, and is left out."""
        if named := self._label_lines.get(figure.fields["label"]):
            yield named
        yield page, figure.place
        before, after = self._pages[1 : page.number - 1][-1:], self._pages[page.number : page.number + 1]
        for other in before + after if figure.place.y < page.box.y else after + before:
            yield other, other.box

    def _artwork_for(self, figure: Block, page: Page, near: Rect) -> Rect | None:
        claimed = [block.place for block in self._floats[page] if block.fields.get("label") and block != figure]
        box = _unclaimed_artwork(page, near, claimed + self._caption_lines(page), self._styles[page])
        is_cut_off = box and near != page.box and any(map(union((box, near)).overlaps, claimed))
        return None if is_cut_off else box

    def _take_words(self, page: Page, box: Rect) -> str:
        """Those inside the box, with any that were taken for a table with no caption."""
        tables = [block for block in self._floats[page] if not block.fields.get("label") and box.holds(block.box)]
        lines = [line for line in page.lines if box.holds(line.box)]
        self._floats[page] = [block for block in self._floats[page] if block not in tables]
        page.lines = [line for line in page.lines if not box.holds(line.box)]
        cells = [cell for table in tables for row in table.fields.get("rows") or () for cell in row if cell]
        return " ".join([lines_text(lines, page.bars, self._cleaner), *cells])

    def _move(self, page: Page, figure: Block, to: Page, box: Rect, words: str) -> None:
        """Any text elsewhere that the caption had been given for a picture is the page's own again."""
        caption, _, text = figure.fields["text"].partition("\n")
        self._floats[page].remove(figure)
        if to is page and box.holds(figure.box):
            words = f"{text} {words}".strip()
        elif text:
            self._floats[page].append(Block(figure.box, figure.box, {"kind": "text", "text": text}))
        self._floats[to].append(Block(box, box, figure.fields | {"text": f"{caption}\n{words}".strip()}))


def _is_figure(block: Block) -> bool:
    return bool(block.fields["kind"] == "figure")


def _has_artwork(box: Rect, page: Page) -> bool:
    """Whether an image or a curve lies in the box, as none does in text or a table."""
    centres = (page.curves[:, :2] + page.curves[:, 2:]) / 2
    has_curve = np.logical_and(box[:2] < centres, centres < box[2:]).all(axis=1).any()
    return bool(has_curve) or any(map(box.overlaps, page.images))


def _unclaimed_artwork(page: Page, near: Rect, claimed: list[Rect], style: Style) -> Rect | None:
    """The nearest, with all that can be added to it without covering running text or another float."""
    if page.is_scan or not _has_artwork(page.box, page):
        return None
    running = sum(line.font == style.font and is_long(line) for line in page.lines)
    body = find_prose(page.lines, page, style).body if running > _STRAY_LINES else []
    obstacles = claimed + [line.box for line in body]
    pieces = find_pieces(page, obstacles, [], [], page.lines, style)
    high = (piece.box for piece in pieces if piece.box.height > _LOWEST_PICTURE * style.size)
    seed = min((box for box in high if _has_artwork(box, page)), key=lambda box: _gap(box, near), default=None)
    box = seed and _grown(seed, [piece for piece in pieces if not (body and piece.is_text)], obstacles, style.size)
    return box if box and min(box.width, box.height) > _LOWEST_ARTWORK * style.size else None


def _grown(seed: Rect, pieces: list[Piece], obstacles: list[Rect], size: float) -> Rect:
    box = seed
    for piece in sorted(pieces, key=lambda piece: _gap(piece.box, seed)):
        larger = union((box, piece.box))
        if not any(larger.overlaps(obstacle, _OVERLAP * size) for obstacle in obstacles):
            box = larger
    return box


def _gap(first: Rect, second: Rect) -> float:
    return max(first.x_gap(second), first.y_gap(second))


def _area(box: Rect) -> float:
    return box.width * box.height
