"""Headings and running text."""

import re
from dataclasses import dataclass

from paperscope.parse.headings import NUMBERED
from paperscope.parse.layout.style import FLUSH, LARGER, LONG_LINE, NO_SMALLER, SAME_SIZE, Style, word_count
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Page

_NAMED = re.compile(
    r"abstract|references?|bibliography|acknowledge?ments?|appendi(x|ces)|(?-i:APPENDIX [A-Z]{1,3})|limitations?|"
    r"introduction|conclusions?|(ethics|impact|reproducibility) statement|broader impacts?|supplementary materials?",
    re.I,
)
"""Headings that hardly occur as anything else, such as a heading in a table."""
_ENDS_A_PHRASE = re.compile(r"\.$|[a-z)]{3}\. [A-Z]")
"""A heading that ends in a full stop runs on into its paragraph."""
_SENTENCE_ENDS = (".", ":", "?", "。")
# In font sizes.
_CLOSEST_PITCH, _PITCH, _STRETCHED_PITCH = 0.7, 1.42, 2.0
"""From one baseline of a paragraph to the next: the least, the most, and the most around mathematics."""
_PITCH_SLACK = 0.2
"""By how much it may exceed the paper's usual pitch."""
_INDENT, _DEEPEST_INDENT, _DEEPEST_HANG = 0.5, 2.2, 3.5
_WIDEST_SPACE, _WIDEST_RAGGED_SPACE = 1.6, 1.1
_OFF_CENTRE, _BESIDE = 0.6, 0.3
"""How far a heading may be from the middle of its column, and how far it may overlap other text in height."""
_WRAPPING_HEADING = 18
"""A heading that is wider may go on in the next line."""
_RULE_DISTANCE, _MARK_RISE = 2.0, 0.2
"""From a footnote's rule to its first line, and how far its mark is raised."""
# In points, as type sizes step and as column edges are rounded.
_SAME_TYPE, _SMALLEST_HEADING, _SMALLEST_TEXT = 0.6, 1.1, 2.1
"""The most that a paragraph's lines differ in size, and that a heading and running text fall below the body's."""
_EXACTLY_FLUSH = 2
# Counts and shares.
HEADING_LINES, _HEADING_WORDS = 3, 18
_CAPITALS = 3
"""Text in capitals has this many of them to each small letter."""
_FOOTNOTE_RULE = 0.7
"""The most of a column's width that it takes."""
_FULL_LINES, _WORDY_LINES, _JUSTIFIED_LINES = 0.4, 0.5, 0.6
"""The least shares of a paragraph's lines that show it to be running text."""
_SEVERAL_LINES = 3


@dataclass(eq=False)
class Paragraph:
    lines: list[Line]
    heading: bool = False

    @property
    def box(self) -> Rect:
        return union(line.box for line in self.lines)


def follows(above: Line, line: Line, pitch: float = _PITCH) -> bool:
    """Whether the line is the next one down, in the same type."""
    same_type = above.upright and line.upright and abs(above.size - line.size) < _SAME_TYPE
    drop = line.baseline - above.baseline
    return same_type and _CLOSEST_PITCH * line.size < drop < pitch * line.size and above.box.x_gap(line.box) < 0


def front_matter_ends(page: Page) -> float:
    """Where the title and the authors give way to the abstract, which is 0 on later pages."""
    starts = (line.box.y0 for line in page.lines if page.number == 1 and re.fullmatch(r"(?i)abstract\W?", line.text))
    return next(starts, 0)


def paragraphs(lines: list[Line], style: Style) -> list[Paragraph]:
    found: list[Paragraph] = []
    for line in lines:
        if found and _continues(found[-1], line, style):
            found[-1].lines.append(line)
        else:
            found.append(Paragraph([line], _is_heading(line, lines, style)))
    for paragraph in found:
        paragraph.heading &= len(paragraph.lines) <= HEADING_LINES
    return found


def _continues(paragraph: Paragraph, line: Line, style: Style) -> bool:
    above = paragraph.lines[-1]
    if paragraph.heading:
        return _continues_heading(paragraph.lines[0], above, line, style)
    if not follows(above, line, max(_PITCH, style.pitch + _PITCH_SLACK)) and not _is_stretched(above, line):
        return False
    if line.bold and not above.bold and _is_heading(line, [line], style):
        return False
    if line.text[0].islower():
        return True
    if not above.text.endswith(_SENTENCE_ENDS):
        return not _opens_next_entry(paragraph.lines, line)
    # A first line is indented, and a list or a reference hangs: either way the line before it ends a sentence.
    moved = len(paragraph.lines) > 1 and abs(line.box.x0 - above.box.x0) > _INDENT * style.size
    # Double-spaced text has no more room before a heading or a paragraph than anywhere else.
    return not moved and (follows(above, line) or not _ends_early(above, line, style))


def _opens_next_entry(lines: list[Line], line: Line) -> bool:
    """Whether the line is back at the margin from which the lines before it hang."""
    margin = lines[0].box.x0
    hangs = len(lines) > 1 and _INDENT * line.size < lines[1].box.x0 - margin < _DEEPEST_HANG * line.size
    is_list = hangs and abs(lines[-1].box.x0 - lines[1].box.x0) < 1
    return is_list and line.box.x0 - margin < _INDENT * line.size / 2


def _is_stretched(above: Line, line: Line) -> bool:
    """Whether tall mathematics has pushed two lines of a sentence apart."""
    is_near = follows(above, line, _STRETCHED_PITCH) and not above.text.endswith((".", ":"))
    return is_near and any(word.math for word in above.words + line.words)


def _ends_early(above: Line, line: Line, style: Style) -> bool:
    """Whether the next line's first word would have had room."""
    room = style.column(above.box)[1] - above.box.x1
    return room > line.words[0].box.width + _DEEPEST_INDENT * style.size or (line.bold and not above.bold)


def _continues_heading(first: Line, above: Line, line: Line, style: Style) -> bool:
    same = line.bold == first.bold and (line.bold or line.text.isupper())
    hangs = line.box.x0 > first.box.x0 + _INDENT * style.size or above.text.endswith("-")
    hangs |= above.box.width > _WRAPPING_HEADING * style.size
    return follows(above, line) and same and hangs and not re.match(r"\w\.\d", line.text)


def _is_heading(line: Line, others: list[Line], style: Style) -> bool:
    if line.size < style.size + LARGER and not line.bold and line.text[0].islower():  # as most lines are
        return False
    if not (is_short_phrase(line) and _reads_as_heading(line, style) and is_placed_as_heading(line, style)):
        return False
    left, right = style.column(line.box)
    beside = (other for other in others if other is not line and other.box.y_gap(line.box) < -_BESIDE * style.size)
    return not any(left < other.box.x < right for other in beside)


def is_short_phrase(line: Line) -> bool:
    return line.upright and len(line.words) <= _HEADING_WORDS and bool(re.search(r"[^\W\d_]{2}", line.text))


def is_placed_as_heading(line: Line, style: Style) -> bool:
    """Whether it stands at the edge or in the middle of its column."""
    left, right = style.column(line.box)
    return abs(line.box.x0 - left) < FLUSH or abs(line.box.x - (left + right) / 2) <= _OFF_CENTRE * style.size


def is_in_capitals(line: Line) -> bool:
    return sum(map(str.isupper, line.text)) > _CAPITALS * sum(map(str.islower, line.text))


def _reads_as_heading(line: Line, style: Style) -> bool:
    size = max([word.size for word in line.words])
    large = size > style.size + LARGER
    if _NAMED.fullmatch(line.text.rstrip(".:")):
        return size >= style.size - _SMALLEST_HEADING and (line.bold or large or is_in_capitals(line))
    number = NUMBERED.match(line.text)
    if not number:
        return large and (line.bold or is_in_capitals(line))
    if size <= style.size - NO_SMALLER:
        return False
    if is_in_capitals(line):
        return True
    if abs(line.box.x0 - style.column(line.box)[0]) >= FLUSH:
        return large and line.bold
    return _is_numbered_heading(line, style, is_subsection=bool(number[2]), large=large)


def _is_numbered_heading(line: Line, style: Style, is_subsection: bool, large: bool) -> bool:
    """The items of a list have numbers too, and a sentence may begin with one."""
    if is_subsection:
        return line.bold or (line.font != style.font and not _ENDS_A_PHRASE.search(line.text))
    is_item = line.text.endswith((".", ":")) or line.words[0].text.endswith(".")
    return line.bold and (large or not is_item)


def footnotes(found: list[Paragraph], page: Page, style: Style) -> set[Paragraph]:
    """Small type at the foot of a column, from a short rule or a mark on."""
    boxes = {one: one.box for one in found if one.lines[-1].box.y1 > page.box.y and one.lines[0].upright}
    small = {one for one in boxes if all(line.size < style.size - SAME_SIZE for line in one.lines)}
    notes: set[Paragraph] = set()
    for first in small:
        top, (left, right) = boxes[first].y0, style.column(boxes[first])
        if top > page.box.y and _opens_footnotes(first.lines[0], page, left, right):
            below = {one for one, box in boxes.items() if box.y1 > top + 1 and left < box.x < right}
            if below <= small:
                notes |= below
    return notes


def _opens_footnotes(line: Line, page: Page, left: float, right: float) -> bool:
    opening = line.words[0].spelled()[0]
    if opening.text in "∗*†‡§" or opening.baseline < line.baseline - _MARK_RISE * line.size:
        return True
    above = (rule for rule in page.rules if 0 < line.box.y - rule.y < _RULE_DISTANCE * line.size)
    return any(abs(rule.x0 - left) < line.size and rule.width < _FOOTNOTE_RULE * (right - left) for rule in above)


def body_lines(found: list[Paragraph], style: Style) -> list[Line]:
    """The lines that are surely running text, and so no part of a figure or table."""
    body: list[Line] = []
    for at, paragraph in enumerate(found):
        is_abstract = at > 0 and found[at - 1].lines[0].text.lower() == "abstract"
        if paragraph.heading or is_abstract or _is_running_text(paragraph.lines, style):
            body += paragraph.lines
    return body


def _is_running_text(lines: list[Line], style: Style) -> bool:
    if re.match(r"\([a-z]\) ", lines[0].text) and not style.is_body_size(lines[0]):
        return False  # a panel's own caption
    full = sum(_fills_column(line, style) for line in lines)
    return full >= min(_FULL_LINES * len(lines), _SEVERAL_LINES) or _is_narrow_text(lines, style)


def _fills_column(line: Line, style: Style) -> bool:
    left, right = style.column(line.box)
    sized = style.is_body_size(line) or (line.font == style.font and 0 < style.size - line.size < _SMALLEST_TEXT)
    indent = _DEEPEST_INDENT * style.size if style.is_body_size(line) else FLUSH / 2
    justified = -_EXACTLY_FLUSH < line.box.x0 - left < indent and abs(line.box.x1 - right) < FLUSH
    return sized and justified and word_count(line) >= LONG_LINE - 1 and line.widest_gap < _WIDEST_SPACE * line.size


def _is_narrow_text(lines: list[Line], style: Style) -> bool:
    """Text that is ragged, or a single line, or wrapped around a float."""
    if not all(style.is_body_size(line) for line in lines) or not any(line.font == style.font for line in lines):
        return False
    box = union(line.box for line in lines)
    left, right = style.column(box)
    wordy = sum(word_count(line) >= LONG_LINE and line.widest_gap < _WIDEST_RAGGED_SPACE * line.size for line in lines)
    if abs(box.x0 - left) < _EXACTLY_FLUSH:
        return wordy >= _WORDY_LINES * len(lines) or (len(lines) == 1 and lines[0].text.endswith((".", ":")))
    justified = sum(abs(line.box.x1 - right) < _EXACTLY_FLUSH for line in lines)
    return wordy >= _SEVERAL_LINES and justified >= _JUSTIFIED_LINES * len(lines)
