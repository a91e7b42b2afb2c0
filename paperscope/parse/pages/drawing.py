"""A page's display list, which is made once and then gives its text, its pixels and its glyphs."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pymupdf
from numpy.typing import NDArray
from pymupdf import mupdf

from paperscope.parse.pages.geometry import Rect

Pixels = NDArray[np.uint8]


class DrawnGlyph(NamedTuple):
    code: int
    """U+FFFD if the PDF gives it no character."""
    number: int
    """In its font. It is negative for the further letters of a ligature."""
    origin: tuple[float, float]
    box: tuple[float, float, float, float]


_make_glyph = partial(tuple.__new__, DrawnGlyph)


class Drawing:
    def __init__(self, source: Any, annotations: bool = True) -> None:
        self.box = Rect(*source.rect)
        self.display_list = source.get_displaylist(annots=annotations).this

    def pixels(self, box: Rect, zoom: float = 1, grey: bool = False, with_text: bool = True) -> Pixels:
        """By row, column and channel. The first pixel is the one that holds the box's top left corner."""
        matrix, area = mupdf.FzMatrix(zoom, 0, 0, zoom, 0, 0), mupdf.FzRect(*box)
        colours = mupdf.fz_device_gray() if grey else mupdf.fz_device_rgb()
        edges = mupdf.fz_round_rect(mupdf.fz_transform_rect(area, matrix))
        image = mupdf.fz_new_pixmap_with_bbox(colours, edges, mupdf.FzSeparations(), 0)
        mupdf.fz_clear_pixmap_with_value(image, 255)
        device = mupdf.fz_new_draw_device(matrix, image)
        if not with_text:
            everywhere = mupdf.FzRect(*self.box.padded(self.box.height))
            device = mupdf.fz_new_culling_device_with_rects(device, 1, everywhere)
        self._run(device, area)
        samples = np.frombuffer(mupdf.fz_pixmap_samples_memoryview(image), np.uint8)
        return samples.reshape(image.h(), image.w(), image.n()).copy()

    def glyphs_near(self, box: Rect) -> list[tuple[str, Iterator[DrawnGlyph]]]:
        """As the PDF draws them, in runs, each with the name of its font. Some may lie outside the box."""
        spans: list[dict[str, Any]] = []
        self._run(pymupdf.extra.JM_new_texttrace_device(spans), mupdf.FzRect(*box))
        return [(span["font"], map(_make_glyph, span["chars"])) for span in spans]

    def _run(self, device: Any, area: Any) -> None:
        mupdf.fz_run_display_list(self.display_list, device, mupdf.FzMatrix(), area, mupdf.FzCookie())
        mupdf.fz_close_device(device)
