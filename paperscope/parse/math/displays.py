"""Which lines of a page belong to display formulas. Distances are in font sizes."""

import re
from dataclasses import dataclass

from paperscope.parse.layout.style import LONG_LINE, SAME_SIZE, Style
from paperscope.parse.math import symbols
from paperscope.parse.math.inline import bars_in
from paperscope.parse.math.tall_rows import has_math, ink, whole_rows
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import SCRIPT_SIZE, Line, Page, Word

_NUMBER = re.compile(r"\((?:[A-Z]{1,2}[.-]?)?\d{1,3}(?:[.-]\d+)*[a-z]?\)")
_TEXT_WORD = re.compile(r"\W?[a-zA-Z][a-zA-Z’'-]+\W{0,2}")
_SYMBOL = re.compile("[=+^\u0391-\u03c9\u2190-\u22ff]|^.{1,2}[_(]")
_RELATION = re.compile(f"[{''.join(symbols.RELATIONS)}∑∏∫]|\\b(?:arg)?m(?:in|ax)")
_LIST_MARK = re.compile(r"[•◦▪–∗-]|\(?(\d{1,2}|[a-z]|[ivx]+)[.)]|(\d+|[A-Z])(\.\d+)+\.")
_CONSTRAINT = re.compile(r"s\. ?t\.|subject to")
_CONNECTIVE = re.compile(r"(where|with|and|or|for|then|thus|hence|so|here|let|if|since)\b", re.I)
_OPERATORS = {*symbols.RELATIONS, *symbols.BINARY}
_FIXED_WIDTH = re.compile("Mon|TT|Courier|Consol")
_AT_EDGE = 0.3
_NUMBER_AT_EDGE, _NUMBER_FLUSH = 1.5, 0.45
"""From the column's edge to an equation number that stands alone, and to one that ends a line."""
_NUMBER_GAP, _NUMBER_FAR = 0.7, 1.5
"""From a formula to its number at the edge, and anywhere."""
_INDENT, _DEEPEST_INDENT = 2.6, 4.5
"""Of a paragraph, and of a list."""
_LINE_PITCH, _TIGHT_PITCH = 1.6, 1.3
"""The next line of a paragraph is closer than this after a full line, and after a short one. A display is further."""
_FORMULA_PITCH = 2.0
"""After a line that breaks off inside a formula."""
_ROW_GAP = 1.2
"""The widest gap between the rows of one display, and twice that before a row that cannot begin one."""
_LABEL_GAP = 0.7
"""Between a brace or a bar and the words that belong to it."""
_WIDEST_BAR = 0.9
"""As a share of the column."""
_OPEN_CLUSTERS = 4
_SMALLEST_DISPLAY = 0.75
_MOSTLY_WORDS, _SOME_SYMBOLS = 0.55, 0.3
"""Shares of a line's characters, and of a display's words."""


@dataclass
class Display:
    words: list[Word]
    numbers: list[Word]
    """Its equation numbers, which are not among the words."""


def take_displays(page: Page, style: Style) -> list[Display]:
    """Their lines are taken off the page, and the rows of the remaining text are made whole."""
    page.lines = whole_rows(page, style)
    lines = [line for line in page.lines if line.upright]
    numbers = {line: number for line in lines if (number := _number(line, style))}
    if not (numbers or page.bars or any(_RELATION.search(line.text) for line in lines)):
        return []
    prose, loose = _prose_and_others(lines, numbers, style)
    displays, taken = [], set()
    for cluster in _clusters(loose, prose, style):
        its_numbers = sorted((numbers[line] for line in cluster if line in numbers), key=lambda word: word.baseline)
        cluster += [line for line in _labels(cluster, prose, page.bars, style) if line not in taken]
        words = [word for line in cluster for word in line.words if not any(word is one for one in its_numbers)]
        if words and _is_formula(words, bool(its_numbers), page.bars, style):
            displays.append(Display(words, its_numbers))
            taken.update(cluster)
    page.lines = [line for line in page.lines if line not in taken]
    return displays


def _prose_and_others(lines: list[Line], numbers: dict[Line, Word], style: Style) -> tuple[list[Line], list[Line]]:
    prose: list[Line] = []
    others: list[Line] = []
    for line in lines:
        beside_number = any(_level(line, number, style) for number in numbers.values())
        is_prose = line not in numbers and _is_prose(line, prose[-1] if prose else None, style, beside_number)
        (prose if is_prose else others).append(line)
    return prose, others


def _number(line: Line, style: Style) -> Word | None:
    if not _NUMBER.search(line.text):
        return None
    words = sorted(line.words, key=lambda word: word.box.x0)
    first, last, size = words[0], words[-1], style.size
    if _NUMBER.fullmatch(last.text):
        gap = last.box.x0 - max((word.box.x1 for word in words[:-1]), default=0)
        off_edge = min(abs(last.box.x1 - right) for _, right in style.columns)
        if len(words) == 1:  # it may stand at the edge of a box, or of text that runs around a figure
            return last if off_edge < _NUMBER_AT_EDGE * size or abs(last.size - size) < SAME_SIZE else None
        if gap > _NUMBER_FAR * size and has_math(line):
            return last
        if off_edge < _NUMBER_FLUSH * size and (gap > _NUMBER_GAP * size or _word_share(line) < _SOME_SYMBOLS):
            return last
    on_left = len(words) > 1 and words[1].box.x0 - first.box.x1 > _NUMBER_FAR * size and has_math(line)
    return first if on_left and _NUMBER.fullmatch(first.text) else None


def _level(line: Line, number: Word, style: Style) -> bool:
    if abs(number.baseline - line.baseline) > _AT_EDGE * style.size:
        return False
    left, right = style.column(line.box)
    return left - style.size < number.box.x < right + style.size


def _text_words(line: Line) -> list[Word]:
    """Not the names of functions, nor the words of scripts."""
    least = SCRIPT_SIZE * max(word.size for word in line.words)
    return [
        word
        for word in line.words
        if not word.math and word.size > least and (not word.glyphs or _TEXT_WORD.fullmatch(word.text))
        if word.text not in symbols.FUNCTIONS
    ]


def _word_share(line: Line) -> float:
    return sum(len(word.text) for word in _text_words(line)) / sum(len(word.text) for word in line.words)


def _is_prose(line: Line, before: Line | None, style: Style, beside_number: bool) -> bool:
    """`before` is the last line of prose that was drawn."""
    if beside_number:
        return len(_text_words(line)) >= LONG_LINE and not _is_mathematical(line)
    if before and _continues_paragraph(before, line, style):
        return True
    words, indent = _text_words(line), (line.box.x0 - style.column(line.box)[0]) / style.size
    if indent >= _AT_EDGE:
        return _is_indented_prose(line, words, indent, style)
    at_top = before is None or before.baseline > line.baseline
    if len(words) > (0 if at_top else 2) or _opens_as_prose(line, words):
        return True
    return not (_is_mathematical(line) or _SYMBOL.search(line.text))


def _continues_paragraph(above: Line, line: Line, style: Style) -> bool:
    is_indented = line.box.x0 - above.box.x0 >= _AT_EDGE * style.size
    return _runs_into(above, line, style) and (not is_indented or bool(_text_words(line)))


def _is_mathematical(line: Line) -> bool:
    return "=" in line.text or has_math(line)


def _first_word(line: Line) -> Word:
    return min(line.words, key=lambda word: word.box.x0)


def _opens_as_prose(line: Line, text_words: list[Word]) -> bool:
    """With the mark of a list, or with a word that is not the name of what the line defines."""
    first = _first_word(line)
    defines = len(line.words) > 1 and line.words[1].text[0] in "=(:←≈" and _is_mathematical(line)
    return (bool(text_words) and text_words[0] is first and not defines) or bool(_LIST_MARK.fullmatch(first.text))


def _is_indented_prose(line: Line, text_words: list[Word], indent: float, style: Style) -> bool:
    if _CONSTRAINT.match(line.text) and _is_mathematical(line):
        return False
    opens, count, first = _opens_as_prose(line, text_words), len(text_words), _first_word(line).text
    is_full = abs(line.box.x1 - style.column(line.box)[1]) < _AT_EDGE * style.size
    if indent < _DEEPEST_INDENT and is_full and count > (0 if opens else 2):
        return True
    is_related = bool(_RELATION.search(line.text))
    is_set_apart = is_related and _is_centred(line, style) and not (opens and count >= LONG_LINE)
    if indent < _INDENT and opens and (count > 2 or _LIST_MARK.fullmatch(first) or first.istitle()):
        return not is_set_apart
    is_far_in = is_related and indent > _DEEPEST_INDENT and not is_full
    if (is_far_in and has_math(line)) or (is_set_apart and _is_mathematical(line)):
        return False
    return len(line.words) >= (LONG_LINE if indent > _INDENT else 2) and _word_share(line) > _MOSTLY_WORDS


def _is_centred(line: Line, style: Style) -> bool:
    left, right = style.column(line.box)
    return abs(line.box.x - (left + right) / 2) < _AT_EDGE * style.size


def _runs_into(above: Line, line: Line, style: Style) -> bool:
    """Whether the line follows the one above as the lines of a paragraph do."""
    full = abs(above.box.x1 - style.column(above.box)[1]) < _AT_EDGE * style.size
    pitch = (line.baseline - above.baseline) / style.size
    flush = abs(line.box.x0 - above.box.x0) < _AT_EDGE * style.size
    broken_off = above.text[-1] in _OPERATORS and line.box.x0 - style.column(line.box)[0] < _AT_EDGE * style.size
    close = 0 < pitch < (_FORMULA_PITCH if broken_off else _LINE_PITCH if full else _TIGHT_PITCH if flush else 0)
    aligned = -_INDENT < (line.box.x0 - above.box.x0) / style.size < _INDENT
    return close and aligned and line.size > SCRIPT_SIZE * above.size


def _clusters(loose: list[Line], prose: list[Line], style: Style) -> list[list[Line]]:
    """Lines that are close, with no paragraph between them."""
    boxes = [line.box for line in prose] if len(loose) > 1 else []
    walls = [(box.x, box.y) for box in boxes if box.x0 - style.column(box)[0] < _DEEPEST_INDENT * style.size]

    def are_one(a: Rect, b: Rect, continues: bool) -> bool:
        if a.y_gap(b) > (2 if continues else 1) * _ROW_GAP * style.size:
            return False
        both = union((a, b))
        left, right = style.column(both)
        if (left, right) not in (style.column(a), style.column(b)):
            return False
        if style.column(a) != style.column(b) and a.x_gap(b) < 0:  # one may only stick out of its column
            left, right = both.x0, both.x1
        top, bottom = sorted((a.y, b.y))
        return not any(top < y < bottom and left < x < right for x, y in walls)

    clusters: list[tuple[list[Line], Rect]] = []
    for line, box in sorted(((line, ink(line.words)) for line in loose), key=lambda pair: pair[1].y0):
        members = [line]
        for at in reversed(range(len(clusters))[-_OPEN_CLUSTERS:]):
            if are_one(clusters[at][1], box, line.text[0] in symbols.RELATIONS or bool(_CONSTRAINT.match(line.text))):
                earlier, extent = clusters.pop(at)
                earlier += members
                members, box = earlier, union((extent, box))
        clusters.append((members, box))
    return [members for members, _ in clusters]


def _labels(cluster: list[Line], prose: list[Line], bars: list[Rect], style: Style) -> list[Line]:
    """Words in a display that read like prose: a condition, the label of a brace, or a fraction of words."""
    if not any(_RELATION.search(line.text) for line in cluster):
        return []
    box = ink([word for line in cluster for word in line.words])
    left, right = style.column(box)
    reach = _LABEL_GAP * style.size
    near = [line for line in prose if line.box.y_gap(box) < reach and left < line.box.x < right]
    strokes = [
        bar for bar in bars if box.y0 - reach < bar.y < box.y1 + reach and bar.width < _WIDEST_BAR * (right - left)
    ]

    is_braced = any("⏟" in line.text for line in cluster)

    def belongs(line: Line) -> bool:
        is_level = box.y0 < line.box.y < box.y1
        is_inside = is_level and (line.box.x0 - left > _DEEPEST_INDENT * style.size or not _CONNECTIVE.match(line.text))
        return (
            is_inside
            or _is_on_bar(line.box, strokes, reach / 2)
            or (is_braced and line.size < SCRIPT_SIZE * style.size)
        )

    return [line for line in near if line.box.x0 - style.column(line.box)[0] >= _AT_EDGE * style.size and belongs(line)]


def _is_on_bar(box: Rect, bars: list[Rect], reach: float) -> bool:
    return any(bar.y_gap(box) < reach and bar.x0 - 1 < box.x0 < box.x1 < bar.x1 + 1 for bar in bars)


def _is_formula(words: list[Word], numbered: bool, bars: list[Rect], style: Style) -> bool:
    related = bool(_RELATION.search(" ".join([word.text for word in words])))
    share = sum([word.math or bool(_SYMBOL.search(word.text)) for word in words]) / len(words)
    if numbered:
        return related or share > 0
    if share <= _SOME_SYMBOLS or max(word.size for word in words) <= _SMALLEST_DISPLAY * style.size:
        return False
    of_text = [word for word in words if not word.math]
    is_code = bool(of_text) and all(_FIXED_WIDTH.search(word.font) for word in of_text)
    return not is_code and len(words) > 2 and (related or _is_centred_fraction(words, bars, style))


def _is_centred_fraction(words: list[Word], bars: list[Rect], style: Style) -> bool:
    """An expression needs no relation to be a display."""
    box = ink(words)
    left, right = style.column(box)
    has_bar = any(box.y0 + style.size / 2 < bar.y < box.y1 for bar in bars_in(box, bars, style.size / 2))
    return has_bar and abs(box.x - (left + right) / 2) < style.size
