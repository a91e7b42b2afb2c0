"""Which points of a page are not blank, worked out from the boxes of what it draws.

Drawing every page would take a quarter of the parser's time. But a box says too much of an image with a white margin,
or of a frame, so these are drawn where it matters. Distances are in points.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from paperscope.parse.pages.content import SPACE, Floats, Glyphs, Mask, Shapes, run_starts
from paperscope.parse.pages.drawing import Drawing
from paperscope.parse.pages.geometry import Rect, union

_LARGEST_SIDE = 4000
_BLANK = 243
"""The darkest grey, of 255, that counts as paper."""
_LUMINANCE = {16: 0.3, 8: 0.59, 0: 0.11}
"""By the place of each channel in a colour."""
_SLIVER = 0.08
"""A box that reaches less far into a point leaves it blank."""
_LARGE, _TOUCHING = 12, 3
_WORD_SPACE = 4
"""A narrower gap between letters counts as ink."""
_MOST_LARGE = 2000


class Ink:
    def __init__(self, drawing: Drawing, glyphs: Glyphs, shapes: Shapes) -> None:
        self._drawing, self._shapes, self._phrases = drawing, shapes, _phrase_boxes(glyphs)

    def points(self, borders: Sequence[Rect]) -> Mask:
        """By row and column. Whatever seems to touch one of the borders is drawn, to see whether it does."""
        page, shapes = self._drawing.box, self._shapes
        ink = np.zeros(np.ceil(np.minimum((page.y1, page.x1), _LARGEST_SIDE)).astype(int), np.bool_)
        is_dark = shapes.is_image | (_grey(shapes.argb) < _BLANK)
        is_solid = shapes.is_rectangle & ~shapes.is_stroked
        painted = is_dark | (is_solid & (shapes.argb >> 24 == 0xFF))
        cells, values = _cells(shapes.box[painted]), is_dark[painted]
        is_new = run_starts(*cells.T, values)
        for (x0, y0, x1, y1), value in zip(cells[is_new].tolist(), values[is_new].tolist(), strict=True):
            ink[y0:y1, x0:x1] = value
        for x0, y0, x1, y1 in _cells(self._phrases).tolist():
            ink[y0:y1, x0:x1] = True
        is_large = np.minimum(shapes.width, shapes.height) > _LARGE
        is_bent = is_dark & is_large & shapes.is_stroked & ~shapes.is_rectangle
        unframed = _sticking_out(shapes.box[is_bent], shapes.box[is_large & shapes.is_rectangle])
        if len(doubtful := np.vstack([_touching(shapes.box[is_dark & is_large], borders), unframed])):
            x0, y0, x1, y1 = np.minimum(union(_cells(doubtful).tolist()), ink.shape[::-1] * 2).tolist()
            if x0 < x1 and y0 < y1:
                ink[y0:y1, x0:x1] = self._drawing.pixels(Rect(x0, y0, x1, y1), grey=True)[:, :, 0] < _BLANK
        return ink


def _touching(boxes: Floats, borders: Sequence[Rect]) -> Floats:
    if len(boxes) > _MOST_LARGE:
        return boxes
    others = np.array(borders).reshape(-1, 4)
    starts, ends = boxes[:, None, :2] - _TOUCHING, boxes[:, None, 2:] + _TOUCHING
    meets = np.asarray(((starts < others[:, 2:]) & (others[:, :2] < ends)).all(axis=2))
    return np.asarray(boxes[meets.any(axis=1)])


def _sticking_out(lines: Floats, frames: Floats) -> Floats:
    """The box of a bent line has room for the longest point that a corner could have, so it may exceed its frame."""
    if max(len(lines), len(frames)) > _MOST_LARGE:
        return lines
    excess = np.maximum(frames[:, :2] - lines[:, None, :2], lines[:, None, 2:] - frames[:, 2:])
    is_inside = np.asarray((excess < _TOUCHING).all(axis=2))
    return np.asarray(lines[~is_inside.any(axis=1)])


def _grey(argb: NDArray[np.int64]) -> Floats:
    """On white paper."""
    darkness = sum(share * (0xFF - (argb >> shift & 0xFF)) for shift, share in _LUMINANCE.items())
    return np.asarray(0xFF - darkness * (argb >> 24) / 0xFF)


def _cells(boxes: Floats) -> NDArray[np.int64]:
    """The first column and row of each box, and those after its last."""
    starts = np.floor(boxes[:, :2] + _SLIVER)
    ends = np.maximum(np.ceil(boxes[:, 2:] - _SLIVER), starts + 1)
    return np.hstack([starts, ends]).clip(0, _LARGEST_SIDE).astype(np.int64)


def _phrase_boxes(glyphs: Glyphs) -> Floats:
    rows = np.flatnonzero(glyphs.code != SPACE)
    if not len(rows):
        return np.zeros((0, 4))
    x0, y0, x1, y1 = (side[rows] for side in (glyphs.x0, glyphs.y0, glyphs.x1, glyphs.y1))
    is_start = run_starts(glyphs.line[rows])
    is_start[1:] |= np.maximum(x0[1:] - x1[:-1], np.maximum(y0[1:] - y1[:-1], y0[:-1] - y1[1:])) > _WORD_SPACE
    starts = np.flatnonzero(is_start)
    firsts = [np.minimum.reduceat(side, starts) for side in (x0, y0)]
    return np.column_stack(firsts + [np.maximum.reduceat(side, starts) for side in (x1, y1)])
