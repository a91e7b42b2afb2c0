"""Which parts of a PDF need OCR, and what becomes of them with and without the `ocr` extra."""

import re

from paperscope.parse.document import UnreadablePdf
from paperscope.parse.layout.captions import Caption, find_captions
from paperscope.parse.layout.style import find_style
from paperscope.parse.ocr.extra import INSTALL, has_ocr
from paperscope.parse.ocr.scan_lines import even_sizes, tidy_hidden_text
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Page

MAX_PAGES = 200
"""The most pages of one PDF that are read by OCR."""
_SCAN_COVER = 0.8
"""The least share of a page that its scan covers. No figure is as large."""
_STAMP_WORDS = 50
"""A scan may have this much typed on it."""
_NO_WORDS, _FEW_WORDS, _COVERED_PAGES = 3, 20, 4
"""A PDF has no text with so few words a page, on average, or on all but one of at least so many pages."""
_HEADER = 0.08
"""The share of a page's height that may hold the rule under its header."""
_TABLE_LABEL = re.compile(r"(\w+ ){0,2}tab(le|\.)", re.I)
_SMALLEST_TABLE = (10, 2.5)
_CAPTION_GAP = 3.0
"""In font sizes of the caption: the width and height of a table's image, and its distance from the caption."""


def read_images(pages: list[Page]) -> list[int]:
    """Give scanned pages and the images of tables their words. Returns the pages that lack the extra for that."""
    textless = _has_no_text(pages)
    scanned = [page for page in pages if _is_scan(page, textless)]
    tables = _table_images([page for page in pages if page not in scanned])
    numbers = sorted({page.number for page in scanned} | {page.number for page, _ in tables})
    if not numbers:
        return []
    if has_ocr() and len(numbers) <= MAX_PAGES:
        from paperscope.parse.ocr import engine as ocr

        for page in scanned:
            ocr.read_scan(page)
        for page, box in tables:
            ocr.read_region(page, box)
    elif textless and has_ocr():
        raise UnreadablePdf(f"it has {len(numbers)} scanned pages, over OCR's limit of {MAX_PAGES}; split it")
    elif textless:
        raise UnreadablePdf(f"it has no text, only images; {INSTALL}")
    else:
        tidy_hidden_text([page for page in scanned if page.hidden_text])
    even_sizes([page.lines for page in scanned])
    return [] if has_ocr() else numbers


def _word_count(page: Page) -> int:
    return sum(len(line.words) for line in page.lines)


def _has_no_text(pages: list[Page]) -> bool:
    """A scan may have a stamp on each page, or a typed cover sheet."""
    words = sorted(map(_word_count, pages))
    return sum(words) < max(1, _NO_WORDS * (len(pages) - 1)) or (
        len(pages) >= _COVERED_PAGES and words[-2] < _FEW_WORDS
    )


def _is_scan(page: Page, textless: bool) -> bool:
    if page.hidden_text:  # however small its image is, since that text may say something else
        return True
    if _word_count(page) > _STAMP_WORDS:
        return False
    if textless:  # its letters may also be drawn as shapes
        return True
    return sum(box.width * box.height for box in page.images) > _SCAN_COVER * page.box.width * page.box.height


def _table_images(pages: list[Page]) -> list[tuple[Page, Rect]]:
    labelled = [page for page in pages if any(_TABLE_LABEL.match(line.text) for line in page.lines)]
    illustrated = [page for page in labelled if page.images]
    captions = find_captions(illustrated, find_style(illustrated)) if illustrated else {}
    found = []
    for page in illustrated:
        bare = [one for one in captions[page.number] if one.kind == "table" and not _is_ruled(one, page)]
        for image in _joined_strips(page.images) if bare else ():
            level = [caption for caption in captions[page.number] if caption.box.x_gap(image) < 0]
            nearest = min(level, key=lambda caption: caption.box.y_gap(image), default=None)
            if nearest and nearest in bare and _is_its_table(image, nearest, page):
                found.append((page, image))
    return found


def _joined_strips(images: list[Rect]) -> list[Rect]:
    """Some writers cut an image into strips."""
    joined: list[Rect] = []
    for image in sorted(images, key=lambda box: (round(box.x0), box.y0)):
        if joined and abs(joined[-1].x0 - image.x0) < 1 and joined[-1].y_gap(image) < 1:
            joined[-1] = union((joined[-1], image))
        else:
            joined.append(image)
    return joined


def _is_ruled(caption: Caption, page: Page) -> bool:
    """Its table is then set in type, and an image is at most a cell of it."""
    box, size = caption.box, caption.lines[0].size
    near = (rule for rule in page.rules if rule.x_gap(box) < 0 < rule.y_gap(box) < _CAPTION_GAP * size)
    return any(rule.width > _SMALLEST_TABLE[0] * size and rule.y > _HEADER * page.box.y1 for rule in near)


def _is_its_table(image: Rect, caption: Caption, page: Page) -> bool:
    size = caption.lines[0].size
    large = image.width > _SMALLEST_TABLE[0] * size and image.height > _SMALLEST_TABLE[1] * size
    close = -size < caption.box.y_gap(image) < _CAPTION_GAP * size
    return large and close and not any(image.holds(line.box) for line in page.lines)
