"""Mending what MuPDF does not report as it is printed: combining marks, and signs that are drawn as shapes."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable

import numpy as np
from pymupdf import mupdf

from paperscope.parse.pages.content import SPACE, Glyphs, Integers, Shapes
from paperscope.parse.pages.drawing import Drawing, DrawnGlyph
from paperscope.parse.pages.fonts import Font
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Word

_FIRST_MARK, _LAST_MARK, _UNNAMED = 0x300, 0x20F0, 0xFFFD
_SAME_PLACE, _MARK_REACH = 0.05, 20
"""In points."""
_THICKEST_MINUS = 2.0
"""In points."""
_MINUS_SHAPES = (4, 16)
"""Its width over its thickness."""
_MINUS_HEIGHT, _MINUS_GAP, _MINUS_WIDTHS = 0.3, 0.2, (0.4, 0.8)
"""In font sizes. A tick on an axis is further from its number."""
_UNDERSCORE_WIDTHS, _UNDERSCORE_SLACK = (0.25, 0.6), 0.15
"""In font sizes. The slack is how far it may be from the baseline, and from the words on either side."""


def with_marks_in_place(glyphs: Glyphs, font_at: Callable[[int], Font], drawing: Drawing) -> Glyphs:
    """MuPDF moves a combining mark to the end of the glyph drawn before it. TeX draws it before its own symbol."""
    marks = _moved_marks(glyphs, font_at)
    if not marks:
        return glyphs
    waiting = {code: [at for at in reversed(marks) if glyphs.code[at] == code] for code in glyphs.code[marks].tolist()}
    fonts = tuple({font_at(int(glyphs.font[at])).name for at in marks})
    area = union(glyphs.box(min(at + step, len(glyphs) - 1)) for at in marks for step in (0, 1, 2))
    order = np.arange(len(glyphs), dtype=np.float64)
    unplaced: list[int] = []
    for font, run in drawing.glyphs_near(area.padded(_MARK_REACH)):
        has_marks = font.endswith(fonts)
        for drawn in run if has_marks or unplaced else ():
            if has_marks and (rows := waiting.get(drawn.number if drawn.code == _UNNAMED else drawn.code)):
                unplaced.append(rows.pop())
                _move(glyphs, unplaced[-1], drawn)
            elif unplaced and drawn.number >= 0 and drawn.code != SPACE:
                for following in _glyphs_at(glyphs, drawn.origin, unplaced[-1])[:1]:
                    order[unplaced], glyphs.line[unplaced] = following - 0.5, glyphs.line[following]
                unplaced = []
    return glyphs[np.argsort(order, kind="stable")]


def _moved_marks(glyphs: Glyphs, font_at: Callable[[int], Font]) -> list[int]:
    """Those of formulas. Some only seem to be marks: the number of Word's minus sign is that of an Oriya vowel."""
    return [
        at
        for at in np.flatnonzero((glyphs.code >= _FIRST_MARK) & (glyphs.code <= _LAST_MARK)).tolist()
        if unicodedata.category(chr(glyphs.code[at])) in ("Mn", "Me")
        if font_at(int(glyphs.font[at])).math or glyphs.flags[at] & mupdf.FZ_STEXT_UNICODE_IS_CID
    ]


def _move(glyphs: Glyphs, at: int, drawn: DrawnGlyph) -> None:
    rise = glyphs.y[at] - drawn.origin[1]
    glyphs.y0[at], glyphs.y1[at] = glyphs.y0[at] - rise, glyphs.y1[at] - rise
    (glyphs.x[at], glyphs.y[at]), glyphs.x0[at], glyphs.x1[at] = drawn.origin, drawn.box[0], drawn.box[2]


def _glyphs_at(glyphs: Glyphs, origin: tuple[float, float], after: int) -> Integers:
    near = slice(after + 1, after + 8)
    there = abs(glyphs.x[near] - origin[0]) + abs(glyphs.y[near] - origin[1]) < _SAME_PLACE
    return np.flatnonzero(there & (glyphs.code[near] != SPACE)) + near.start


def restore_minus_signs(lines: list[Line], shapes: Shapes) -> set[Rect]:
    """Matplotlib draws the minus sign of a number as a shape. Returns the shapes that were such signs."""
    width, height = shapes.width, shapes.height
    like_minus = (height < _THICKEST_MINUS) & (_MINUS_SHAPES[0] * height < width) & (width < _MINUS_SHAPES[1] * height)
    rows = _by_row(shapes.rects(like_minus & ~shapes.is_stroked & ~shapes.is_image))
    signs = set()
    for line in [line for line in lines if line.upright] if rows else ():
        found = [sign for word in line.words if word.text[0].isdecimal() and (sign := _take_minus(word, rows))]
        if found:
            line.measure()
            signs.update(found)
    return signs


def _take_minus(word: Word, rows: dict[int, list[Rect]]) -> Rect | None:
    """The shape that is the word's sign, if there is one. It is added to the word."""
    for box in _near(rows, word.baseline - _MINUS_HEIGHT * word.size):
        if _is_minus(box, word):
            glyphs = word.spelled()
            word.glyphs = (glyphs[0]._replace(text="−", **box._asdict()), *glyphs)
            word.text, word.box = "−" + word.text, word.box._replace(x0=box.x0)
            return box
    return None


def _is_minus(box: Rect, word: Word) -> bool:
    level = abs((word.baseline - box.y) / word.size - _MINUS_HEIGHT) < _MINUS_GAP / 2
    narrowest, widest = _MINUS_WIDTHS
    return level and 0 <= word.box.x0 - box.x1 < _MINUS_GAP * word.size and narrowest < box.width / word.size < widest


def restore_underscores(lines: list[Line], bars: list[Rect]) -> set[Rect]:
    """TeX's oldest fonts have no underscore, so it is drawn. Returns the bars that joined two words as one."""
    rows = _by_row(bars)
    signs = set()
    for line in lines:
        near = _near(rows, line.baseline) if line.upright else []
        for at in range(len(line.words) - 1, 0, -1) if near else ():
            left, right = line.words[at - 1 : at + 1]
            if bar := next((bar for bar in near if _is_underscore(bar, left, right)), None):
                glyphs = left.spelled()
                left.glyphs = (*glyphs, glyphs[-1]._replace(text="_", **bar._asdict()), *right.spelled())
                left.text, left.box = f"{left.text}_{right.text}", left.box._replace(x1=right.box.x1)
                del line.words[at]
                line.measure()
                signs.add(bar)
    return signs


def _is_underscore(bar: Rect, left: Word, right: Word) -> bool:
    """One between mathematical symbols is left to the reading of formulas."""
    narrowest, widest = _UNDERSCORE_WIDTHS
    if not narrowest < bar.width / left.size < widest or left.math or right.math:
        return False
    misses = bar.x0 - left.box.x1, right.box.x0 - bar.x1, bar.y - left.baseline, bar.y - right.baseline
    return max(map(abs, misses)) < _UNDERSCORE_SLACK * left.size


def _by_row(boxes: list[Rect]) -> dict[int, list[Rect]]:
    rows: defaultdict[int, list[Rect]] = defaultdict(list)
    for box in boxes:
        rows[round(box.y)].append(box)
    return rows


def _near(rows: dict[int, list[Rect]], y: float) -> list[Rect]:
    row = round(y)
    return rows.get(row - 1, []) + rows.get(row, []) + rows.get(row + 1, [])
