"""The glyphs that a reader does not see, and watermarks. Hidden text is how a paper gives orders to a model.

Colours and the order of drawing pick the few glyphs that may be hidden. For these the page is drawn with its text and
without, and a glyph is seen only if it makes a difference.
"""

from math import ceil, floor

import numpy as np
from numpy.typing import NDArray
from pymupdf import mupdf

from paperscope.parse.pages.content import SPACE, Floats, Glyphs, Integers, Mask, Shapes, run_starts
from paperscope.parse.pages.drawing import Drawing, Pixels
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.lettering import spelled_by_shapes

_WHITE, _BLACK = 0xFFFFFFFF, 0xFF000000
_PAINTED = mupdf.FZ_STEXT_FILLED | mupdf.FZ_STEXT_STROKED | mupdf.FZ_STEXT_CLIPPED
_OPAQUE = 0.9
# Of 255, in the channel that differs most.
_FAINT, _PALE, _DARK = 12, 90, 128
"""Text that differs less from its background is unseen, pale, and not surely seen on an image."""
_FAINTEST_PRINT = 30
"""In a scan."""
# In points.
_SMALLEST_SIZE, _SMALLEST_PRINT = 0.75, 2.0
_THINNEST_COVER = 2.0
_WATERMARK_SIZE = 24
_CELLS = 400
"""Along the longer side of the page, in the map of what lies on top."""
_ZOOM, _MOST_PIXELS = 2, 1600
_DIAGONAL = 0.2
"""The least sine and cosine of the slope of diagonal text."""
_WATERMARK_RATIO = 2
"""To the size of most of the page's text."""
_CROSSED_LINES = 2
_STAMP_LETTERS = 400
"""A scan may have this much typed on it."""
_TALLEST_OUTLINE = 1.6
"""In font sizes: of a shape that may be a line of letters."""


def unseen_glyphs(glyphs: Glyphs, shapes: Shapes, drawing: Drawing) -> Mask:
    """Those that are unpainted, tiny, covered, of their background's colour, or part of a watermark."""
    letters = glyphs.code != SPACE
    painted = glyphs.has(_PAINTED) & (glyphs.argb >> 24 > 0)
    unseen: Mask = letters & ~painted
    for line in _lines_on_outlines(glyphs, unseen, shapes, drawing.box):
        unseen[spelled_by_shapes(glyphs, line, drawing)] = False
    unseen |= (glyphs.size < _SMALLEST_SIZE) & (np.maximum(glyphs.y1 - glyphs.y0, glyphs.x1 - glyphs.x0) < 1)
    fills = shapes[_may_cover(shapes)]
    top = _on_top(glyphs, fills, drawing.box)
    # The last entry, which -1 picks, is the paper.
    top_order, on_image = np.append(fills.order, -1)[top], np.append(fills.is_image, False)[top]
    contrast = _contrast(glyphs.argb, np.append(np.where(fills.is_image, _WHITE, fills.argb), _WHITE)[top])
    is_diagonal = np.minimum(abs(glyphs.dx), abs(glyphs.dy)) > _DIAGONAL
    unseen |= _watermarks(glyphs, is_diagonal | (painted & (contrast < _PALE) & ~on_image))
    doubtful = (top_order > glyphs.order) | (contrast < np.where(on_image, _DARK, _FAINT))
    rows = np.flatnonzero(doubtful & letters & painted & ~unseen)
    if len(rows):
        on_outline = np.append(~fills.is_image & ~fills.is_rectangle, False)[top]
        difference = _Difference(drawing, _box(glyphs, rows))
        for run in _runs(rows, glyphs.line, top, glyphs.argb):
            box, first = _box(glyphs, run), run[0]
            colour, is_under = int(glyphs.argb[first]), top_order[first] > glyphs.order[first]
            if is_under and not is_diagonal[first] and _is_written_over(glyphs, box, top_order[first]):
                unseen[run] = True
            elif not difference.shows(box, colour):
                unseen[run] = True
                if on_outline[first] and not is_under:
                    unseen[spelled_by_shapes(glyphs, run, drawing)] = False
    unseen[~letters] = False
    return unseen


def text_of_scan(glyphs: Glyphs, shapes: Shapes, unseen: Mask, drawing: Drawing) -> Mask:
    """The unseen words that another program's OCR laid over the print in an image, on a page with little other text."""
    found, page = np.zeros(len(glyphs), np.bool_), drawing.box
    seen = ((glyphs.code != SPACE) & ~unseen).sum()
    if seen > _STAMP_LETTERS or unseen.sum() <= seen:
        return found
    rows = np.flatnonzero(
        unseen & (glyphs.size > _SMALLEST_PRINT) & (_on_top(glyphs, shapes[shapes.is_image], page) >= 0)
    )
    if len(rows) <= unseen.sum() / 2:
        return found
    zoom = min(_ZOOM, _MOST_PIXELS / max(page.width, page.height))
    grey = drawing.pixels(page, zoom, grey=True, with_text=False)
    for word in _runs(rows, glyphs.line, np.cumsum(~unseen)):
        x0, y0, x1, y1 = (max(round(edge * zoom), 0) for edge in _box(glyphs, word))
        under = grey[y0:y1, x0:x1]
        found[word] = under.size and np.ptp(under) > _FAINTEST_PRINT
    return found


def _runs(rows: Integers, *columns: Integers) -> list[Integers]:
    """The rows, cut wherever one of the columns changes."""
    return np.split(rows, np.flatnonzero(run_starts(*(column[rows] for column in columns)))[1:])


def _lines_on_outlines(glyphs: Glyphs, unpainted: Mask, shapes: Shapes, page: Rect) -> list[Integers]:
    """The lines of unpainted text that lie on shapes which are small enough to be their letters."""
    rows = np.flatnonzero(unpainted)
    if not len(rows):
        return []
    outlines = shapes[~(shapes.is_image | shapes.is_stroked | shapes.is_rectangle | (shapes.argb >> 24 == 0))]
    thickness = np.minimum(outlines.width, outlines.height)
    outlines = outlines[thickness < _TALLEST_OUTLINE * glyphs.size[rows].max()]
    on_outline = _on_top(glyphs, outlines, page) >= 0
    return [run for run in _runs(rows, glyphs.line) if on_outline[run].mean() > 1 / 2]


def _channels(argb: Integers) -> Floats:
    """A row each for red, green and blue."""
    return np.array([argb >> shift & 0xFF for shift in (16, 8, 0)], np.float64)


def _opacity(argb: Integers) -> Floats:
    return (argb >> 24) / 0xFF


def _contrast(ink: Integers, background: Integers) -> Floats:
    starts = run_starts(ink, background)
    ink, background = ink[starts], background[starts]
    contrast = abs(_channels(ink) - _channels(background)).max(axis=0) * _opacity(ink)
    return np.asarray(contrast[starts.cumsum() - 1])


def _may_cover(shapes: Shapes) -> Mask:
    solid: Mask = shapes.is_image | (~shapes.is_stroked & (_opacity(shapes.argb) > _OPAQUE))
    solid[np.minimum(shapes.width, shapes.height) <= _THINNEST_COVER] = False
    return solid


def _on_top(glyphs: Glyphs, fills: Shapes, page: Rect) -> Integers:
    """For each glyph, the last of the fills whose box holds its centre, or -1."""
    if not len(fills):
        return np.full(len(glyphs), -1)
    scale = _CELLS / max(page.x1, page.y1)
    top = np.full((_CELLS + 1, _CELLS + 1), -1, np.int32)
    cells = (fills.box * scale).clip(0, _CELLS).round().astype(np.int64)
    for at, (x0, y0, x1, y1) in enumerate(cells.tolist()):
        top[y0:y1, x0:x1] = at
    x, y = ((centre * scale).clip(0, _CELLS).astype(np.int64) for centre in glyphs.centres)
    return top[y, x].astype(np.int64)


def _box(glyphs: Glyphs, rows: Integers) -> Rect:
    edges = glyphs.x0[rows].min(), glyphs.y0[rows].min(), glyphs.x1[rows].max(), glyphs.y1[rows].max()
    return Rect(*map(float, edges))


def _within(glyphs: Glyphs, box: Rect) -> Mask:
    x, y = glyphs.centres
    return np.asarray((box.x0 < x) & (x < box.x1) & (box.y0 < y) & (y < box.y1) & (glyphs.code != SPACE))


def _is_written_over(glyphs: Glyphs, box: Rect, cover: int) -> bool:
    """As a correction is, on a patch. The page then has text there, but not this text."""
    return bool((_within(glyphs, box) & (glyphs.order > cover)).any())


class _Difference:
    """What the text changes in a part of the page."""

    def __init__(self, drawing: Drawing, box: Rect) -> None:
        page = drawing.box
        area = Rect(max(box.x0 - 1, 0), max(box.y0 - 1, 0), min(box.x1 + 1, page.x1), min(box.y1 + 1, page.y1))
        area = area._replace(x1=max(area.x1, area.x0 + 1), y1=max(area.y1, area.y0 + 1))
        self._zoom = min(_ZOOM, _MOST_PIXELS / max(area.width, area.height))
        self._left, self._top = floor(area.x0 * self._zoom), floor(area.y0 * self._zoom)
        self._after, self._before = (drawing.pixels(area, self._zoom, with_text=text) for text in (True, False))

    def shows(self, box: Rect, argb: int) -> bool:
        """Whether text moves some pixel of the box towards this colour. Other text may lie there too."""
        before, after = (self._distances(pixels, box, argb) for pixels in (self._before, self._after))
        return bool((before - after > _FAINT / 2).any())

    def _distances(self, pixels: Pixels, box: Rect, argb: int) -> NDArray[np.int16]:
        """From this colour, for each pixel of the box."""
        x0, y0, x1, y1 = (edge * self._zoom for edge in box)
        rows = slice(max(floor(y0) - self._top, 0), max(ceil(y1) - self._top, 0))
        columns = slice(max(floor(x0) - self._left, 0), max(ceil(x1) - self._left, 0))
        colour: NDArray[np.int16] = _channels(np.array([argb])).ravel().astype(np.int16)
        return np.asarray(abs(pixels[rows, columns] - colour).max(axis=2))


def _watermarks(glyphs: Glyphs, is_diagonal_or_pale: Mask) -> Mask:
    """Very large text that is diagonal or pale, and large text in a colour that lies across other lines."""
    if glyphs.size.max(initial=0) <= _WATERMARK_SIZE / 2:
        return np.zeros(len(glyphs), np.bool_)
    found = (glyphs.size > _WATERMARK_SIZE) & is_diagonal_or_pale
    large = glyphs.size > max(_WATERMARK_SIZE / 2, _WATERMARK_RATIO * float(np.median(glyphs.size)))
    coloured = large & ~found & (glyphs.argb != _BLACK)
    for line in np.unique(glyphs.line[coloured]):
        rows = np.flatnonzero(coloured & (glyphs.line == line))
        crossed = _within(glyphs, _box(glyphs, rows)) & ~large
        found[rows] = len(rows) > 1 and len(np.unique(glyphs.line[crossed])) >= _CROSSED_LINES
    return found
