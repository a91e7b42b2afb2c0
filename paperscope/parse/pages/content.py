"""A page's glyphs and shapes as arrays, copied from MuPDF's structured text.

PyMuPDF makes a dictionary for each glyph, which takes longer than reading the page does. So this module follows
MuPDF's linked lists itself. The structs are those of its public header `structured-text.h`, and `pyproject.toml`
holds PyMuPDF to the releases that have them. No other module reads MuPDF's memory.
"""

import ctypes
import sys
from collections.abc import Container
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pymupdf import mupdf

from paperscope.parse.pages.geometry import Rect, make_rect

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

UPRIGHT = 0.99
"""The least cosine of the slope of upright text."""
SPACE = ord(" ")
_OPTIONS = (
    mupdf.FZ_STEXT_CLIP
    | mupdf.FZ_STEXT_COLLECT_VECTORS
    | mupdf.FZ_STEXT_PRESERVE_IMAGES
    | mupdf.FZ_STEXT_USE_CID_FOR_UNKNOWN_UNICODE
    | mupdf.FZ_STEXT_ACCURATE_BBOXES
    | mupdf.FZ_STEXT_PRESERVE_WHITESPACE  # in TeX's fonts, the codes of a tab and a space are brackets
)
_WORD, _WORD_SHIFT = 8, 3
"""The size of a pointer in bytes, and the shift that divides by it."""
_ADDRESSES = 2**57
"""No processor gives a process more."""
_BLOCK = np.dtype(
    [("type", "i4"), ("id", "i4"), ("bbox", "4f4"), ("flags", "u4"), ("argb", "u4"), ("rest", "3u8"), ("prev", "u8"),
     ("next", "u8")], align=True
)  # fmt: skip
"""A block of text has the pointer to its first line in place of `flags` and `argb`."""
_LINE = np.dtype(
    [("wmode", "u1"), ("flags", "u1"), ("dir", "2f4"), ("bbox", "4f4"), ("first_char", "u8"), ("last_char", "u8"),
     ("prev", "u8"), ("next", "u8")], align=True
)  # fmt: skip
_CHAR = np.dtype(
    [("c", "i4"), ("bidi", "u2"), ("flags", "u2"), ("argb", "u4"), ("origin", "2f4"), ("quad", "8f4"), ("size", "f4"),
     ("font", "u8"), ("next", "u8")], align=True
)  # fmt: skip


@dataclass
class _Table:
    """Columns of one length."""

    def __getitem__(self, rows: Mask | Integers) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})


@dataclass
class Glyphs(_Table):
    """In the order of drawing. A box is as wide as the glyph's advance and as high as its ink."""

    code: Integers
    x: Floats
    y: Floats
    """With `x`, its origin on the baseline."""
    x0: Floats
    y0: Floats
    x1: Floats
    y1: Floats
    size: Floats
    font: Integers
    """The address of its font."""
    argb: Integers
    flags: Integers
    """MuPDF's `FZ_STEXT_FILLED` and the like."""
    line: Integers
    """MuPDF starts a new one at every wide space and stacked symbol."""
    dx: Floats
    dy: Floats
    """With `dx`, the direction of its line."""
    order: Integers
    """A shape with a higher one was drawn later."""
    overprinted: Mask
    """Whether it is printed twice, to look bold."""

    def __len__(self) -> int:
        return len(self.code)

    def has(self, flags: int) -> Mask:
        return (self.flags & flags).astype(np.bool_)

    @property
    def centres(self) -> tuple[Floats, Floats]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    def box(self, at: int) -> Rect:
        return Rect(float(self.x0[at]), float(self.y0[at]), float(self.x1[at]), float(self.y1[at]))

    @property
    def text(self) -> str:
        """A character for each. A font may map a glyph to half of a surrogate pair."""
        return self.code.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


@dataclass
class Shapes(_Table):
    """The boxes of paths and images, in the order of drawing."""

    box: Floats
    """A row for each: left, top, right and bottom."""
    is_image: Mask
    is_stroked: Mask
    is_rectangle: Mask
    argb: Integers
    order: Integers

    def __len__(self) -> int:
        return len(self.order)

    @property
    def width(self) -> Floats:
        return self.box[:, 2] - self.box[:, 0]

    @property
    def height(self) -> Floats:
        return self.box[:, 3] - self.box[:, 1]

    def rects(self, rows: Mask) -> list[Rect]:
        return list(map(make_rect, self.box[rows].tolist()))


@dataclass
class Content:
    glyphs: Glyphs
    shapes: Shapes
    fonts: dict[int, Any]
    """MuPDF's fonts that were not yet known, by their addresses."""


def read_content(display_list: Any, actual_text: bool = True, known: Container[int] = ()) -> Content:
    """`actual_text` is what a PDF gives screen readers in place of some glyphs. `known` holds addresses of fonts."""
    _check_layout()
    options = mupdf.FzStextOptions(_OPTIONS | (0 if actual_text else mupdf.FZ_STEXT_IGNORE_ACTUALTEXT))
    text_page = mupdf.FzStextPage(display_list, options)  # it owns the memory that is read below
    first = text_page.m_internal.first_block
    block_addresses, _ = _follow([int(first.this)] if first else [], _BLOCK)
    blocks = _copy(block_addresses, _BLOCK)
    of_text = np.flatnonzero(blocks["type"] == mupdf.FZ_STEXT_BLOCK_TEXT)
    first_lines = blocks["flags"][of_text].astype(np.uint64) | blocks["argb"][of_text].astype(np.uint64) << 32
    line_addresses, block_of_line = _follow(first_lines.tolist(), _LINE)
    lines = _copy(line_addresses, _LINE)
    char_addresses, line_of_char = _follow(lines["first_char"].tolist(), _CHAR)
    chars = _copy(char_addresses, _CHAR)
    glyphs = _glyphs(chars, line_of_char, lines, of_text[block_of_line])
    starts = np.flatnonzero(run_starts(chars["font"]))
    samples = dict(zip(chars["font"][starts].tolist(), starts.tolist(), strict=True))
    fonts = {font: _font_of(char_addresses[at]) for font, at in samples.items() if font not in known}
    return Content(glyphs, _shapes(blocks), fonts)


def _offset(struct: np.dtype[Any], field: str) -> int:
    assert struct.fields
    return struct.fields[field][1]


@cache
def _check_layout() -> None:
    """Following a pointer from the wrong place would crash the process."""
    for make, struct in ((mupdf.fz_stext_block, _BLOCK), (mupdf.fz_stext_line, _LINE), (mupdf.fz_stext_char, _CHAR)):
        node = make()
        node.next = node
        if ctypes.c_uint64.from_address(int(node.this) + _offset(struct, "next")).value != int(node.this):
            raise RuntimeError("this release of PyMuPDF is not supported; install the one that PaperScope requires")


def _memory() -> memoryview:
    """The process's memory as pointers, from the address `_WORD` on. Nothing is read until it is indexed."""
    return memoryview((ctypes.c_uint64 * (_ADDRESSES // _WORD)).from_address(_WORD)).cast("B").cast("Q")


def _follow(heads: list[int], struct: np.dtype[Any]) -> tuple[list[int], Integers]:
    """The addresses of the nodes of these lists, and for each node the number of its list."""
    following = _memory()[_offset(struct, "next") // _WORD - 1 :]
    addresses: list[int] = []
    ends = [0]
    for address in heads:
        while address:
            addresses.append(address)
            address = following[address >> _WORD_SHIFT]
        ends.append(len(addresses))
    return addresses, np.repeat(np.arange(len(heads)), np.diff(ends))


def _copy(addresses: list[int], struct: np.dtype[Any]) -> NDArray[Any]:
    memory = _memory()
    count = len(memory) - struct.itemsize
    places = np.fromiter(addresses, np.int64, len(addresses)) // _WORD - 1
    return np.ndarray((count,), f"V{struct.itemsize}", memory, strides=(_WORD,))[places].view(struct)  # fmt: skip


def _font_of(char_address: int) -> Any:
    char = mupdf.fz_stext_char()
    ctypes.memmove(int(char.this), char_address, _CHAR.itemsize)
    return mupdf.FzFont(mupdf.ll_fz_keep_font(char.font))


def _glyphs(chars: NDArray[Any], line: Integers, lines: NDArray[Any], order_of_line: Integers) -> Glyphs:
    corners = np.ascontiguousarray(chars["quad"].T)
    x, y = (chars["origin"][:, axis].astype(np.float64) for axis in (0, 1))
    dx, dy = lines["dir"].T.astype(np.float64, order="C")
    code = chars["c"].astype(np.int64)
    code[(code < 0) | (code > sys.maxunicode)] = 0xFFFD
    glyphs = Glyphs(
        code=code,
        x=x,
        y=y,
        x0=corners[::2].min(axis=0).astype(np.float64),
        y0=corners[1::2].min(axis=0).astype(np.float64),
        x1=corners[::2].max(axis=0).astype(np.float64),
        y1=corners[1::2].max(axis=0).astype(np.float64),
        size=chars["size"].astype(np.float64),
        font=chars["font"].astype(np.int64),
        argb=chars["argb"].astype(np.int64),
        flags=chars["flags"].astype(np.int64),
        line=line,
        dx=dx[line],
        dy=dy[line],
        order=order_of_line[line],
        overprinted=np.zeros(len(chars), np.bool_),
    )
    finite = np.isfinite(corners.sum(axis=0) + x + y + glyphs.size + glyphs.dx + glyphs.dy)
    return glyphs if finite.all() else glyphs[finite]


def _shapes(blocks: NDArray[Any]) -> Shapes:
    is_image, is_path = blocks["type"] == mupdf.FZ_STEXT_BLOCK_IMAGE, blocks["type"] == mupdf.FZ_STEXT_BLOCK_VECTOR
    box = blocks["bbox"].astype(np.float64)
    shapes = Shapes(
        box=box,
        is_image=is_image,
        is_stroked=is_path & (blocks["flags"] & mupdf.FZ_STEXT_VECTOR_IS_STROKED != 0),
        is_rectangle=is_path & (blocks["flags"] & mupdf.FZ_STEXT_VECTOR_IS_RECTANGLE != 0),
        argb=np.where(is_path, blocks["argb"], 0).astype(np.int64),
        order=np.arange(len(blocks)),
    )
    return shapes[(is_image | is_path) & np.isfinite(box).all(axis=1) & (shapes.width >= 0) & (shapes.height >= 0)]


def run_starts(*columns: NDArray[Any]) -> Mask:
    """The rows in which any of the columns differs from the row before."""
    starts = np.zeros(len(columns[0]), np.bool_)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts
