"""A PDF's elements in reading order, from the geometry of its text, rules and ink."""

from pathlib import Path

from paperscope.parse.document import Document, UnreadablePdf
from paperscope.parse.layout.blocks import Block
from paperscope.parse.layout.captions import find_captions
from paperscope.parse.layout.float_blocks import FloatReader
from paperscope.parse.layout.furniture import remove_furniture
from paperscope.parse.layout.initials import join_initials
from paperscope.parse.layout.order import in_reading_order, rows_by_column
from paperscope.parse.layout.outline import find_headings, with_typefaces
from paperscope.parse.layout.pictures import PictureFinder
from paperscope.parse.layout.prose import footnotes, paragraphs
from paperscope.parse.layout.style import Style, find_style
from paperscope.parse.layout.title import find_title
from paperscope.parse.math.formulas import find_formulas
from paperscope.parse.math.inline import lines_text
from paperscope.parse.ocr.scans import read_images
from paperscope.parse.pages.cleaning import TextCleaner
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Page
from paperscope.parse.pages.text_layer import read_pages
from paperscope.parse.pdf import open_pdf, pages_of, without_colour_profiles
from paperscope.parse.sections import in_sections
from paperscope.records import Element
from paperscope.text import valid_unicode

_NO_TEXT = "it has no text, not even for OCR; check that it is the right file"


def parse_pdf(path: Path) -> Document:
    with open_pdf(path) as pdf, without_colour_profiles():
        pages = read_pages(pages_of(pdf))
        needs_ocr = read_images(pages)
        if not any(page.lines for page in pages):
            raise UnreadablePdf(_NO_TEXT)
        title, blocks = _read_layout(pages, (pdf.metadata or {}).get("title") or "")
    if not blocks:
        raise UnreadablePdf(_NO_TEXT)
    headings = find_headings([block for _, block in blocks])
    elements = in_sections([_element(block, page) for page, block in blocks], headings)
    return Document(title=valid_unicode(title), pages=len(pages), elements=elements, needs_ocr=needs_ocr)


def _read_layout(pages: list[Page], declared_title: str) -> tuple[str, list[tuple[Page, Block]]]:
    """The title, and every block in reading order. Each step takes its lines off the page."""
    cleaner = TextCleaner(line for page in pages for line in page.lines)
    usual = find_style(pages)
    join_initials(pages, usual.size)
    remove_furniture(pages, usual)
    title_page, title_lines = find_title(pages, usual, declared_title)
    title = cleaner.join(line.text for line in title_lines)
    styles = {page: usual.on(page) for page in pages}
    captions = find_captions(pages, usual)
    reader = FloatReader(pages, captions, cleaner)
    titles = {title_page: [_take_title(title, title_lines, title_page)]} if title else {}
    floats = {page: reader.take(page, styles[page]) for page in pages}
    PictureFinder(floats, captions, styles, cleaner).complete_figures()
    found = []
    for page in pages:
        style = styles[page].of_text(page)
        blocks = titles.get(page, []) + floats[page]
        blocks += _formulas(page, style)
        blocks += _paragraphs(page, style, cleaner)
        found += [(page, block) for block in in_reading_order(blocks, style)]
    return title, found


def _take_title(title: str, lines: list[Line], page: Page) -> Block:
    page.lines = [line for line in page.lines if line not in lines]
    box = union(line.box for line in lines)
    page.furniture.append(Rect(0, 0, page.box.x1, box.y1 + 2))
    return Block(box, box, {"kind": "text", "text": title})


def _formulas(page: Page, style: Style) -> list[Block]:
    return [
        Block(one.place, one.box, {"kind": "formula", "label": one.label, "text": one.latex, "doubt": one.doubt})
        for one in find_formulas(page, style)
    ]


def _paragraphs(page: Page, style: Style, cleaner: TextCleaner) -> list[Block]:
    found = with_typefaces(paragraphs(rows_by_column(page.lines, style), style), style)
    notes = footnotes([paragraph for paragraph, _ in found], page, style)
    blocks = []
    for paragraph, typeface in found:
        box, fields = paragraph.box, {"kind": "text", "text": lines_text(paragraph.lines, page.bars, cleaner)}
        blocks.append(Block(box, box, fields, paragraph.heading, typeface, paragraph in notes))
    return blocks


def _element(block: Block, page: Page) -> Element:
    x0, y0, x1, y1 = page.unrotated(block.box)
    bbox = round(x0, 1), round(y0, 1), round(x1, 1), round(y1, 1)
    # A font may map a glyph to half of a surrogate pair.
    return Element(page=page.number, bbox=bbox, **valid_unicode(block.fields))
