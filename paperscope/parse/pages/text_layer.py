"""Reading a page from the text and drawings that the PDF holds."""

import re
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

import numpy as np
from pymupdf import mupdf

from paperscope.parse.pages.content import SPACE, UPRIGHT, Content, Glyphs, Shapes, read_content, run_starts
from paperscope.parse.pages.drawing import Drawing
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.ink import Ink
from paperscope.parse.pages.marks import restore_minus_signs, restore_underscores, with_marks_in_place
from paperscope.parse.pages.overprints import printed_once
from paperscope.parse.pages.page import Page
from paperscope.parse.pages.strokes import drawn_boxes
from paperscope.parse.pages.typefaces import Typefaces
from paperscope.parse.pages.visibility import text_of_scan, unseen_glyphs
from paperscope.parse.pages.words import read_lines

_CAPTION = re.compile(r"(?i:figure|table) [A-Z.]*\d+")
_THICKEST_RULE = 3.5
_SHORTEST_RULE = 2.0
"""In points. The bar of a fraction in a superscript is hardly longer."""
_SHORTEST_VERTICAL = 4.0
_RULE_STEP, _RULE_GAP = 0.6, 0.5
"""In points: how far apart the pieces of one rule may be, in height and in length."""
_SIDEWAYS_RATIO, _SIDEWAYS_LETTERS = 10, 500
"""A page with no sideways caption is turned if so much more of its text is sideways than upright."""
_CAPTIONED_RATIO = 3
_WHITE = 0xFFFFFF
_LATEX_SOURCE = "\\{}_^"


def read_pages(sources: Iterable[Any]) -> list[Page]:
    """Of one PDF, whose fonts are then studied only once."""
    typefaces = Typefaces()
    return [read_page(source, typefaces) for source in sources]


def read_page(source: Any, typefaces: Typefaces | None = None, rotation: int = 0) -> Page:
    """Turned by `rotation` degrees, or else as its text asks."""
    typefaces = typefaces or Typefaces()
    if source.rotation:
        source.remove_rotation()
    drawing, content = _read(source, typefaces)
    if rotation := rotation or _rotation(content.glyphs):
        source.set_rotation(rotation)
        source.remove_rotation()
        drawing, content = _read(source, typefaces)
    glyphs = with_marks_in_place(content.glyphs, typefaces.font, drawing)
    unseen = unseen_glyphs(glyphs, content.shapes, drawing)
    scanned = text_of_scan(glyphs, content.shapes, unseen, drawing)
    hidden_text, dropped = bool(scanned.any()), unseen & ~scanned
    glyphs.code[dropped], glyphs.flags[dropped] = SPACE, mupdf.FZ_STEXT_SYNTHETIC
    typefaces.identify(glyphs, drawing)
    lines = read_lines(printed_once(glyphs), typefaces.font)
    page = Page(source.number + 1, drawing.box, lines, [], [], source, rotation=rotation, hidden_text=hidden_text)
    if source.first_annot:  # a reader's notes and highlights are no part of a figure or table
        drawing = Drawing(source, annotations=False)
        content = read_content(drawing.display_list)
    page.drawn = Ink(drawing, glyphs, content.shapes)
    _add_shapes(page, content.shapes)
    return page


def _read(source: Any, typefaces: Typefaces) -> tuple[Drawing, Content]:
    drawing = Drawing(source)
    content = read_content(drawing.display_list, known=typefaces)
    typefaces.add(content.fonts)
    if _has_source_as_text(content, typefaces):
        content = read_content(drawing.display_list, actual_text=False)
        typefaces.add(content.fonts)
    return drawing, content


def _has_source_as_text(content: Content, typefaces: Typefaces) -> bool:
    """For screen readers, some papers give a formula's source as its text, which MuPDF spreads over the glyphs."""
    is_source = np.logical_or.reduce([content.glyphs.code == ord(sign) for sign in _LATEX_SOURCE])
    addresses = set(content.glyphs.font[is_source].tolist())
    return any(typefaces.font(address).name.startswith("CMMI") for address in addresses)


def _add_shapes(page: Page, shapes: Shapes) -> None:
    """Its rules, bars, boxes and images."""
    page.images = shapes.rects(shapes.is_image)
    shapes = shapes[shapes.is_image | (shapes.argb & _WHITE != _WHITE)]
    shapes.box = drawn_boxes(page.source, shapes)
    width, height = shapes.width, shapes.height
    signs = restore_minus_signs(page.lines, shapes)
    # dvips draws its rules as images.
    flat = shapes.rects((height <= _THICKEST_RULE) & (width > np.maximum(_SHORTEST_RULE, height)))
    signs |= restore_underscores(page.lines, flat)
    flat = [box for box in flat if box not in signs]
    page.verticals = shapes.rects((width <= _THICKEST_RULE) & (height > _SHORTEST_VERTICAL))
    page.rules = _joined([box for box in flat if box.x1 - box.x0 > _THICKEST_RULE])
    page.bars = sorted(flat, key=attrgetter("y0"))
    is_thick = np.minimum(width, height) > _THICKEST_RULE
    page.boxes = shapes.rects(shapes.is_rectangle & is_thick)
    page.curves = shapes.box[is_thick & ~shapes.is_rectangle & ~shapes.is_image]


def _rotation(glyphs: Glyphs) -> int:
    """By how many degrees to turn a page that holds little but a sideways table or figure."""
    if (glyphs.dx > UPRIGHT).all():
        return 0
    directions = glyphs.dy.round()
    upright = glyphs[directions == 0]
    for direction, degrees in ((-1, 90), (1, 270)):
        if (directions == direction).sum() > _CAPTIONED_RATIO * len(upright) and not _has_caption(upright):
            sideways = glyphs[directions == direction]
            if _has_caption(sideways) or len(sideways) > _SIDEWAYS_RATIO * len(upright) + _SIDEWAYS_LETTERS:
                return degrees
    return 0


def _has_caption(glyphs: Glyphs) -> bool:
    text, starts = glyphs.text, np.flatnonzero(run_starts(glyphs.line)).tolist()
    return any(_CAPTION.match(text, start) for start in starts)


def _joined(pieces: list[Rect]) -> list[Rect]:
    rules: list[Rect] = []
    for piece in sorted(pieces, key=lambda box: (round(box.y), box.x0)):
        if rules and abs(rules[-1].y - piece.y) < _RULE_STEP and rules[-1].x_gap(piece) < _RULE_GAP:
            rules[-1] = union((rules[-1], piece))
        else:
            rules.append(piece)
    return rules
