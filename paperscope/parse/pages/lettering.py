"""Letters that are drawn as shapes, with unseen text laid over them so that they can be searched.

Such text is what a reader sees only if the shapes spell it. So the ink in each glyph's box is compared with specimens
of its character.
"""

from math import ceil, floor

import numpy as np

from paperscope.parse.pages.content import Floats, Glyphs, Integers
from paperscope.parse.pages.drawing import Drawing
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.outlines import distance_of_ink

_PIXELS = 32
"""To a font size."""
_MARGIN = 0.2
"""In font sizes. With so much around a line, most of the pixels are its background."""
_LEAST_CONTRAST = 60
"""Of 255. Fainter ink is not made as dark as other ink is."""
_LINE_DISTANCE, _WORD_DISTANCE = 0.45, 0.55
"""The greatest median distance. Ink is about 0.15 from its own letter, and 0.7 from another."""


def spelled_by_shapes(glyphs: Glyphs, line: Integers, drawing: Drawing) -> Integers:
    """Those of the rows of one line whose words are drawn there, even with the page's text left out."""
    distances = _distances(glyphs, line, drawing)
    if np.median(distances) > _LINE_DISTANCE:
        return line[:0]
    words = np.split(np.arange(len(line)), np.flatnonzero(np.diff(line) > 1) + 1)
    return np.concatenate([line[:0], *(line[word] for word in words if np.median(distances[word]) < _WORD_DISTANCE)])


def _distances(glyphs: Glyphs, line: Integers, drawing: Drawing) -> Floats:
    boxes, size = [glyphs.box(row) for row in line.tolist()], max(float(glyphs.size[line].max()), 1)
    area, zoom = union(boxes).padded(_MARGIN * size), _PIXELS / size
    grey = drawing.pixels(area, zoom, grey=True, with_text=False)[:, :, 0]
    contrast = abs(grey - np.median(grey))
    ink = (contrast * 255 / max(contrast.max(), _LEAST_CONTRAST)).astype(np.uint8)
    left, top = floor(area.x0 * zoom), floor(area.y0 * zoom)
    quarter_turns = round(np.arctan2(glyphs.dy[line[0]], glyphs.dx[line[0]]) / (np.pi / 2))

    def distance(code: int, box: Rect) -> float:
        rows = slice(floor(box.y0 * zoom) - top, ceil(box.y1 * zoom) - top)
        columns = slice(round(box.x0 * zoom) - left, round(box.x1 * zoom) - left)
        return distance_of_ink(chr(code), np.rot90(ink[rows, columns], quarter_turns))

    return np.array(list(map(distance, glyphs.code[line].tolist(), boxes)))
