"""Rules that MuPDF reports as boxes.

It pads a stroked line by as much as a mitred corner could stick out, which for some writers is ten times its width.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from paperscope.parse.pages.content import Floats, Shapes
from paperscope.parse.pages.geometry import Rect

# In points.
_THINNEST, _THICKEST = 3.5, 31
_FEWEST = 2
_MOST_DRAWINGS = 3000
"""A page with more has a plot, whose paths take long to list."""


def drawn_boxes(source: Any, shapes: Shapes) -> Floats:
    """The box of each of the page's shapes, without that padding."""
    thickness = np.minimum(shapes.width, shapes.height)
    doubtful = shapes.is_stroked & shapes.is_rectangle & (thickness > _THINNEST) & (thickness < _THICKEST)
    boxes = shapes.box.copy()
    if doubtful.sum() < _FEWEST or len(shapes) > _MOST_DRAWINGS:
        return boxes
    lines = {_key(line): line.padded(width / 2) for line, width in _straight_strokes(source)}
    boxes[doubtful] = [lines.get(_key(box), box) for box in shapes.rects(doubtful)]
    return boxes


def _straight_strokes(source: Any) -> Iterator[tuple[Rect, float]]:
    """The lines that are level or upright, each with its width."""
    for path in source.get_cdrawings():
        for item in path["items"] if "s" in path["type"] else ():
            if item[0] == "l":
                _, (x0, y0), (x1, y1) = item
                if x0 == x1 or y0 == y1:
                    yield Rect(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)), path.get("width") or 0


def _key(box: Rect) -> tuple[int, int, int]:
    """What stays the same when a box is padded."""
    return round(box.x), round(box.y), round(box.width - box.height)
