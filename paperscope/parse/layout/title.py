"""A paper's title."""

import re
from dataclasses import dataclass
from itertools import pairwise

from paperscope.parse.headings import USUAL
from paperscope.parse.labels import mentioned_labels
from paperscope.parse.layout.style import SAME_ROW, Style, word_count
from paperscope.parse.pages.geometry import union
from paperscope.parse.pages.page import Line, Page

_KIND_OF_ARTICLE = re.compile(
    r"((original|research|review|regular|brief|short|rapid|full|case|clinical|technical) ){1,2}"
    r"(article|paper|research|report|communication|investigation|study|note)|article|review|letter|editorial",
    re.IGNORECASE,
)
_VALUE = re.compile(r"\W?\d+\.\d+[\W\d_]*")
_LETTERS = re.compile(r"[^\W\d_]{2,}")
_MOST_ROWS, _FEWEST_LETTERS = 6, 4
_SHARE_OF_LETTERS = 0.4
"""A formula has fewer that stand in words."""
_FEWEST_WORDS = 4
"""Fewer may be the name of a journal, or of the kind of article."""
_LINES_ABOVE = 3
"""The most that stand above a manuscript's title, such as a running head."""
# In points.
_SAME_TYPE, _LARGER = 0.6, 0.5
"""The most that a title's rows differ in size, and the least by which they exceed the text."""
# In font sizes.
_PITCH, _PITCH_SLACK = 2.0, 0.4
"""The most from one baseline of a title to the next, and by how much that may exceed the paper's usual pitch."""
_CELL_GAP, _FIRST_ROW = 0.9, 3
"""The least between the cells of a table, and the most from its headings down to its values."""
_DISPLAY_SIZE = 1.3
"""In sizes of the text. The authors' names are smaller than this."""


@dataclass
class _Candidate:
    """Lines in one type, one under the other."""

    lines: list[Line]
    size: float

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @property
    def words(self) -> int:
        return sum(map(word_count, self.lines))


def find_title(pages: list[Page], style: Style, declared: str) -> tuple[Page, list[Line]]:
    """The title's page and lines. It is on the second page after a cover sheet. `declared` is the PDF's own title."""
    for page in pages[:2]:
        candidates = _candidates(page, style)
        named = [one for one in candidates if one.words >= _FEWEST_WORDS and _letters(one.text) == _letters(declared)]
        if (
            title := _largest(named, page, style)
            or _largest(candidates, page, style)
            or _first_in_bold(candidates, page)
        ):
            return page, title.lines
    return pages[0], []


def _candidates(page: Page, style: Style) -> list[_Candidate]:
    upper = [line for line in page.lines if line.upright and line.box.y < page.box.y]
    found: list[_Candidate] = []
    for line in sorted(upper, key=lambda line: (round(line.baseline / SAME_ROW), line.box.x0)):
        size = max((word.size for word in line.words if not word.math), default=0)
        if size < style.size - _LARGER or _KIND_OF_ARTICLE.fullmatch(line.text):
            continue
        if above := next((one for one in reversed(found) if _goes_on(one, line, size, style)), None):
            above.lines.append(line)
        else:
            found.append(_Candidate([line], size))
    return [one for one in found if _may_be_title(one) and not _is_in_float(one, upper, style)]


def _is_cell(line: Line, others: list[Line]) -> bool:
    """Whether the words of its size on its row have a gap between them, as those of a table do."""
    level = (other for other in others if abs(other.baseline - line.baseline) < SAME_ROW and other.size == line.size)
    boxes = sorted(word.box for other in level for word in other.words)
    return any(left.x_gap(right) > _CELL_GAP * line.size for left, right in pairwise(boxes))


def _goes_on(title: _Candidate, line: Line, size: float, style: Style) -> bool:
    last = title.lines[-1]
    is_near = line.baseline - last.baseline < max(_PITCH, style.pitch + _PITCH_SLACK) * size
    if not is_near or abs(size - title.size) >= _SAME_TYPE:
        return False
    if size > style.size + _LARGER and abs(line.baseline - last.baseline) < SAME_ROW:
        return True
    same_weight = line.bold == title.lines[0].bold or size >= _DISPLAY_SIZE * style.size
    return same_weight and any(line.box.x_gap(other.box) < 0 for other in title.lines[-_MOST_ROWS:])


def _may_be_title(candidate: _Candidate) -> bool:
    rows = {round(line.baseline / SAME_ROW) for line in candidate.lines}
    words = (word for line in candidate.lines for word in line.words if not word.math)
    letters = sum(map(len, _LETTERS.findall(" ".join(word.text for word in words))))
    is_worded = letters >= max(_FEWEST_LETTERS, _SHARE_OF_LETTERS * len(candidate.text))
    return len(rows) <= _MOST_ROWS and is_worded and not USUAL.fullmatch(candidate.text)


def _is_in_float(candidate: _Candidate, others: list[Line], style: Style) -> bool:
    """Captions and the headings of tables are bold too, and may be larger than the text."""
    box = union(line.box for line in candidate.lines)
    near = (line for line in others if box.y0 < line.box.y < box.y1 + _FIRST_ROW * line.size)
    if mentioned_labels(" ".join(candidate.text.split()[:2])) or any(_VALUE.fullmatch(line.text) for line in near):
        return True
    # A title in display type may be justified, with spaces as wide as those between cells.
    return candidate.size < _DISPLAY_SIZE * style.size and any(_is_cell(line, others) for line in candidate.lines)


def _largest(candidates: list[_Candidate], page: Page, style: Style) -> _Candidate | None:
    """The largest type, unless that is the journal's name and another in display type is not."""
    large = [one for one in candidates if one.size > style.size + _LARGER]
    titles = [one for one in large if one.size >= _DISPLAY_SIZE * style.size and not _is_masthead(one, page)]
    return max(titles or large, key=lambda one: round(one.size / _SAME_TYPE), default=None)


def _is_masthead(candidate: _Candidate, page: Page) -> bool:
    """A journal's name is short, or stands elsewhere on the page before the number of its volume."""
    if candidate.words < _FEWEST_WORDS:
        return True
    cited = re.compile(rf"{re.escape(candidate.text)},? \(?\d", re.IGNORECASE)
    return any(cited.match(line.text) for line in page.lines)


def _first_in_bold(candidates: list[_Candidate], page: Page) -> _Candidate | None:
    """A manuscript's title may be no larger than its text. Then it opens the page."""
    for candidate in candidates:
        first = candidate.lines[0]
        if sum(line.baseline < first.baseline - SAME_ROW for line in page.lines) > _LINES_ABOVE:
            return None
        if first.bold and candidate.words >= _FEWEST_WORDS and not first.text[0].isdigit():
            return candidate
    return None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()
