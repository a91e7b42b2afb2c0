"""Figures that fill a page, and whose captions stand on another."""

import numpy as np

from paperscope.parse.layout.blocks import Block
from paperscope.parse.layout.captions import Caption, bare_label
from paperscope.parse.layout.style import Style, is_long
from paperscope.parse.math.inline import lines_text
from paperscope.parse.pages.cleaning import TextCleaner
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import Line, Page

_MOST_LINES = 2
"""Of running text, on a page that a figure fills."""
# Shares of the page's height.
_TOP, _FOOT, _LOWEST_PLATE = 0.15, 0.8, 0.2
_TEXT_ABOVE = 5
"""In font sizes: running text this close above a caption leaves no room for its figure."""


def take_plates(
    pages: list[Page], captions: dict[int, list[Caption]], style: Style, cleaner: TextCleaner
) -> dict[Page, Block]:
    """The figure of each such page. Its caption is taken off its page, and out of `captions`."""
    plates = {}
    for page in pages[1:]:
        if captions[page.number] or page.is_scan or len(_running_text(page, style)) > _MOST_LINES:
            continue
        found = _named_on(page, pages, captions, style) or _next_to(page, pages, captions, style)
        if not found or not (box := _ink_box(page)):
            continue
        other, caption = found
        captions[other.number].remove(caption)
        other.lines = [line for line in other.lines if line not in caption.lines]
        other.furniture.append(caption.box)
        text = f"{lines_text(caption.lines, other.bars, cleaner)}\n{lines_text(page.lines, page.bars, cleaner)}"
        plates[page] = Block(box, box, {"kind": "figure", "label": caption.label, "text": text.strip()})
    return plates


def _running_text(page: Page, style: Style) -> list[Line]:
    return [line for line in page.lines if line.font == style.font and is_long(line)]


def _figures(page: Page, captions: dict[int, list[Caption]]) -> list[Caption]:
    return [caption for caption in captions[page.number] if caption.kind == "figure" and caption.mark != "continued"]


def _named_on(
    plate: Page, pages: list[Page], captions: dict[int, list[Caption]], style: Style
) -> tuple[Page, Caption] | None:
    """The caption whose label is printed on the plate."""
    labels = set(filter(None, map(bare_label, plate.lines)))
    named = ((page, one) for page in pages if labels for one in _figures(page, captions) if one.label in labels)
    return next(((page, one) for page, one in named if _has_no_room_above(one, page, captions, style)), None)


def _next_to(
    plate: Page, pages: list[Page], captions: dict[int, list[Caption]], style: Style
) -> tuple[Page, Caption] | None:
    """The caption that opens the next page, or else the one that closes the page before."""
    for page in pages[plate.number : plate.number + 1]:
        for caption in _figures(page, captions):
            if caption.box.y0 < _TOP * page.box.y1 and caption.box.width > caption.box.height / 2:
                return page, caption
    for page in pages[: plate.number - 1][-1:]:
        for caption in _figures(page, captions):
            if caption.box.y1 > _FOOT * page.box.y1 and _has_no_room_above(caption, page, captions, style):
                return page, caption
    return None


def _has_no_room_above(caption: Caption, page: Page, captions: dict[int, list[Caption]], style: Style) -> bool:
    box = caption.box
    text = [line.box for line in page.lines if line.font == style.font or line.size >= style.size]
    text += [other.box for other in captions[page.number]]
    is_under = any(0 < box.y0 - other.y1 < _TEXT_ABOVE * style.size and other.x_gap(box) < 0 for other in text)
    return is_under or box.y0 < _TOP * page.box.y1


def _ink_box(page: Page) -> Rect | None:
    """None if the page is nearly blank."""
    ink = page.ink()
    for x0, y0, x1, y1 in (map(int, np.maximum(box.padded(1), 0)) for box in page.furniture):
        ink[y0 : y1 + 1, x0 : x1 + 1] = False
    rows, columns = np.flatnonzero(ink.any(axis=1)).tolist(), np.flatnonzero(ink.any(axis=0)).tolist()
    if not rows or rows[-1] - rows[0] < _LOWEST_PLATE * page.box.y1:
        return None
    return Rect(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)
