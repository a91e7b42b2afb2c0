"""The ink of a page that is not running text, cut into pieces along its blank rows and columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from paperscope.parse.layout.style import Style
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import Line, Page
from paperscope.parse.tables.notes import SUBCAPTION

# In points, which are the pixels of the ink.
_ROW_GAP, _COLUMN_GAP = 2, 6
_SPECK = 3
_SIDE_MARGIN = 2
_TEXT_MARGIN, _FURNITURE_MARGIN, _FRAME_MARGIN = 1.6, 1, 0.5
"""Above and below a box, its ink may reach this far."""

_TALLEST_TEXT = 3
"""In font sizes."""
_DEEPEST_CUT = 6
_MOST_PIECES = 1500


@dataclass(eq=False)
class Piece:
    box: Rect
    ruled: bool = False
    """It lies between rules of one width, as a table or an algorithm does."""
    is_text: bool = False
    """It is only text in the body's size, and so may be a list item or a formula of the running text."""
    is_subcaption: bool = False


def find_pieces(
    page: Page, obstacles: list[Rect], captions: list[Rect], frames: list[Rect], lines: list[Line], style: Style
) -> list[Piece]:
    """Each frame is one piece."""
    ink = page.ink([*obstacles, *_gutters(captions, page, style)])
    for boxes, margin in ((obstacles, _TEXT_MARGIN), (page.furniture, _FURNITURE_MARGIN), (frames, _FRAME_MARGIN)):
        for box in boxes:
            edges = box.x0 - _SIDE_MARGIN, box.y0 - margin, box.x1 + _SIDE_MARGIN + 1, box.y1 + margin + 1
            x0, y0, x1, y1 = (max(0, int(edge)) for edge in edges)
            ink[y0:y1, x0:x1] = False
    pieces = [Piece(frame, ruled=True) for frame in frames]
    text = [line.box for line in lines if style.is_body_size(line) or line.words[0].math]
    subcaptions = [line.box for line in lines if SUBCAPTION.match(line.text)]
    for box in _xy_cut(ink, 0, 0):
        if len(pieces) < _MOST_PIECES and max(box.width, box.height) > _SPECK:
            is_text = box.height < _TALLEST_TEXT * style.size and any(line.overlaps(box) for line in text)
            pieces.append(Piece(box, is_text=is_text, is_subcaption=any(map(box.holds, subcaptions))))
    return pieces


def _gutters(captions: list[Rect], page: Page, style: Style) -> list[Rect]:
    """The strips of the page in which floats that stand side by side may meet."""
    gutters = []
    for left, right in permutations(captions, 2):
        if left.x1 < right.x0:
            in_one_column = style.column(left) == style.column(right)
            x0, x1 = (left.x1, right.x0) if in_one_column else (style.middle, style.middle)
            gutters.append(Rect(x0, 0, x1, page.box.y1))
    return gutters


def _xy_cut(ink: NDArray[np.bool_], x: int, y: int, depth: int = 0) -> Iterator[Rect]:
    """Split at blank rows and columns, for as long as there are any."""
    rows, columns = _runs(ink.any(axis=1), _ROW_GAP), _runs(ink.any(axis=0), _COLUMN_GAP)
    if not rows:
        return
    if (len(rows) == 1 and len(columns) == 1) or depth == _DEEPEST_CUT:
        yield Rect(x + columns[0][0], y + rows[0][0], x + columns[-1][1], y + rows[-1][1])
    elif len(columns) > 1:
        for start, end in columns:
            yield from _xy_cut(ink[:, start:end], x + start, y, depth + 1)
    else:
        for start, end in rows:
            yield from _xy_cut(ink[start:end], x, y + start, depth + 1)


def _runs(filled: NDArray[np.bool_] | np.bool_, gap: int) -> list[tuple[int, int]]:
    places = np.flatnonzero(filled)
    if not len(places):
        return []
    is_break = places[1:] - places[:-1] > gap
    starts, lasts = [int(places[0]), *places[1:][is_break].tolist()], [*places[:-1][is_break].tolist(), int(places[-1])]
    return [(start, last + 1) for start, last in zip(starts, lasts, strict=True)]
