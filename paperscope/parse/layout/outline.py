"""Which of a paper's lines are its headings.

Publishers name their fonts as they like, so a heading is often known only by being set in another type than its text.
Each page offers the lines that are set off like that, and the whole paper shows which of their types are for headings.
"""

import re
from collections import Counter
from collections.abc import Sequence

from paperscope.parse.abstract import is_paragraph
from paperscope.parse.headings import BACK_MATTER, BIBLIOGRAPHY, NUMBERED, USUAL
from paperscope.parse.layout.blocks import Block, Typeface
from paperscope.parse.layout.prose import (
    HEADING_LINES,
    Paragraph,
    is_in_capitals,
    is_placed_as_heading,
    is_short_phrase,
)
from paperscope.parse.layout.style import LARGER, Style, is_long
from paperscope.parse.pages.page import Line

_NO_HEADING = re.compile(r"(theorem|lemma|proof|definition|corollary|proposition|remark|fig(ure)?|table)\b", re.I)
_SMALL_START = re.compile(r"[\W\d]*[a-z][^A-Z\s]*(\s|$)")
"""As of a sentence that goes on, or an item of a list. A heading may begin with a name such as mRNA."""
_SMALLER = 1.1
"""In points: the most by which a heading is smaller than its text."""
_FARTHEST_TEXT, _INDENT = 5, 3.5
"""In font sizes: how far under a heading its text may begin, and how far to one side."""
_STACKED_HEADINGS = 2
_FEWEST_NUMBERED, _FEWEST_OF_A_TYPE = 3, 2


_Marked = tuple[Paragraph, Typeface | None]


def with_typefaces(found: list[Paragraph], style: Style) -> list[_Marked]:
    """The paragraphs, where lines that are set off from the text under them are paragraphs with a typeface."""
    marked: list[_Marked] = []
    for paragraph in reversed(found):
        if paragraph.heading:
            marked.append((paragraph, _typeface(paragraph.lines[0])))
        else:
            marked += reversed(_split(paragraph.lines, marked[-1] if marked else None, style))
    return marked[::-1]


def _split(lines: list[Line], below: _Marked | None, style: Style, levels: int = _STACKED_HEADINGS) -> list[_Marked]:
    """The headings that these lines begin with, and then the rest. `below` is the next paragraph."""
    count = _length_of_heading(lines, style) if levels else 0
    rest = _split(lines[count:], below, style, levels - 1) if 0 < count < len(lines) else []
    if count and _heads(lines[:count], rest[0] if rest else below, style):
        return [(Paragraph(lines[:count]), _typeface(lines[0])), *rest]
    return [(Paragraph(lines), None)]


def _typeface(line: Line) -> Typeface:
    return Typeface(line.font, round(line.size), is_in_capitals(line))


def _length_of_heading(lines: list[Line], style: Style) -> int:
    """How many of the first lines are a phrase in a type of their own."""
    first = lines[0]
    if not _is_emphasised(first, style) or _SMALL_START.match(first.text):
        return 0
    if not is_short_phrase(first) or _NO_HEADING.match(first.text):
        return 0
    if USUAL.fullmatch(first.text):
        return 1
    count = 1
    while count < len(lines) and _goes_on(first, lines[count], style):
        count += 1
    is_phrase = not lines[count - 1].text.endswith((".", ",", ";", ":", "-"))
    return count if is_phrase and count <= HEADING_LINES else 0


def _is_emphasised(line: Line, style: Style) -> bool:
    if line.size > style.size + LARGER or (line.text.isupper() and USUAL.fullmatch(line.text)):
        return True
    if line.font == style.font and not line.bold:
        return False
    words = [word for word in line.words if len(word.text) > 2 and word.text.isalpha() and not word.math]
    return bool(words) and all(word.bold or word.font != style.font for word in words)


def _goes_on(first: Line, line: Line, style: Style) -> bool:
    """Whether the line is in the heading's type. A name in italics may take up most of either."""
    fonts = {word.font for word in first.words}
    is_alike = line.bold == first.bold and (line.bold or line.font in fonts)
    return is_alike and _is_emphasised(line, style) and is_in_capitals(line) <= is_in_capitals(first)


def _heads(lines: list[Line], below: _Marked | None, style: Style) -> bool:
    """Whether a lower heading, or text in a plainer type, begins under the lines."""
    heading, is_usual = lines[-1], bool(USUAL.fullmatch(lines[0].text))
    if not below:
        return is_usual and is_placed_as_heading(heading, style)
    text, is_lower_heading = below[0].lines[0], bool(below[1])
    if not _stands_over(lines, text, style):
        return False
    if is_usual:
        return is_lower_heading or is_long(text) or heading.size > style.size - _SMALLER
    if heading.size < text.size - _SMALLER:
        return False
    is_plainer = text.words[0].font != heading.font or text.size < heading.size - LARGER
    is_text = is_long(text) and (text.font == style.font or heading.bold > text.bold)
    return is_lower_heading or (is_text and is_plainer and not text.words[0].text.islower())


def _stands_over(lines: list[Line], text: Line, style: Style) -> bool:
    size = max(lines[0].size, style.size)
    is_aligned = abs(lines[0].box.x0 - text.box.x0) < _INDENT * size or is_placed_as_heading(lines[0], style)
    return text.upright and is_aligned and 0 < text.baseline - lines[-1].baseline < _FARTHEST_TEXT * size


def find_headings(blocks: Sequence[Block]) -> set[int]:
    """The places of the headings among all the blocks of a paper."""
    texts = {at: block.fields["text"] for at, block in enumerate(blocks) if block.typeface and not block.footnote}
    start = _end_of_front_matter(blocks)
    texts = {at: text for at, text in texts.items() if at >= start}
    sure = {at for at, text in texts.items() if blocks[at].heading or BACK_MATTER.fullmatch(text)}
    numbered = [at for at, text in texts.items() if _is_numbered(text) and (at in sure or USUAL.fullmatch(text))]
    if len(numbered) < _FEWEST_NUMBERED:
        counts = Counter(blocks[at].typeface for at in texts)
        repeated = {at for at in texts if counts[blocks[at].typeface] >= _FEWEST_OF_A_TYPE}
        return sure | repeated | {at for at, text in texts.items() if USUAL.fullmatch(text)}
    # Where sections have numbers, a bold line without one only names a paragraph, unless it ends a bibliography.
    typefaces = {blocks[at].typeface for at in numbered}
    alike = {at for at, text in texts.items() if blocks[at].typeface in typefaces and _is_numbered(text)}
    return sure | alike | _first_after_bibliography(texts, sure)


def _is_numbered(text: str) -> bool:
    number = NUMBERED.match(text)
    return bool(number and (number[2] or number[1].isdigit() or text[len(number[1])] == "."))


def _first_after_bibliography(texts: dict[int, str], sure: set[int]) -> set[int]:
    """The lines that are set off between a bibliography's heading and the next sure one."""
    found, is_after = set(), False
    for at, text in texts.items():
        if at in sure:
            is_after = bool(BIBLIOGRAPHY.fullmatch(text))
        elif is_after:
            found.add(at)
    return found


def _end_of_front_matter(blocks: Sequence[Block]) -> int:
    """Authors and their addresses are set off too. They come before the first paragraph or usual heading."""
    for at, block in enumerate(blocks):
        text = block.fields["text"]
        if block.typeface and (USUAL.fullmatch(text) or (block.heading and text[0].isdigit())):
            return at
        if is_paragraph(text):
            return at
    return 0
