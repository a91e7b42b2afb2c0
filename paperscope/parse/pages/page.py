"""What is on a page: lines of words, rules, and ink."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from paperscope.parse.pages.fonts import Font, font_named
from paperscope.parse.pages.geometry import Rect, make_rect, union
from paperscope.parse.pages.ink import Ink

T = TypeVar("T")
ASCENT, DESCENT = 0.75, 0.22
"""How far the box of a word or line reaches above and below its baseline, in font sizes."""
AXIS = 0.25
"""The height of a minus sign and of a fraction's bar above the baseline, in font sizes."""
SCRIPT_SIZE = 0.87
"""Type that is smaller than this, relative to its row, is a script."""
OCR_FONT = "OCR"
"""The font of words that were read from an image."""
_ANY_LENGTH = 10**6


class _cached(Generic[T]):
    """As `functools.cached_property`, without the lock that makes it slow before Python 3.12."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, instance: Any, owner: object = None) -> T:
        value = instance.__dict__[self._name] = self._compute(instance)
        return value


class Glyph(NamedTuple):
    """A character, or the letters of a plain word. Its box is as wide as its advance and as high as its ink."""

    text: str
    x0: float
    y0: float
    x1: float
    y1: float
    baseline: float
    size: float
    font: Font

    @property
    def hangs(self) -> bool:
        """TeX's large symbols hang from their baselines, and are raised to be centred on the row."""
        return self.y1 - self.baseline > self.size / 2


@dataclass(slots=True)
class Word:
    text: str
    box: Rect
    size: float
    baseline: float
    font: str
    bold: bool
    """Whether its first letter or digit is bold, by its font or by being printed twice."""
    math: bool
    glyphs: tuple[Glyph, ...] = ()
    """Empty for a plain word, whose letters share one font and baseline."""

    def spelled(self) -> tuple[Glyph, ...]:
        return self.glyphs or (Glyph(self.text, *self.box, self.baseline, self.size, font_named(self.font, self.bold)),)


@dataclass(eq=False)
class Line:
    words: list[Word]
    upright: bool = True

    @_cached
    def box(self) -> Rect:
        if not self.upright:
            return union([word.box for word in self.words])
        lefts, _, rights, _ = zip(*[word.box for word in self.words], strict=True)
        baseline, size = self.baseline, self.size
        return make_rect((min(lefts), baseline - ASCENT * size, max(rights), baseline + DESCENT * size))

    @_cached
    def text(self) -> str:
        return " ".join([word.text for word in self.words])

    @_cached
    def _typical(self) -> Word:
        """The first of the longest words in the row's own type, if possible one that is no mathematics."""
        typical = self.words[0]
        size, longest = typical.size, 0
        if len({word.size for word in self.words}) > 1:
            size = self._main_size()
        for word in self.words:
            if word.size == size and (length := len(word.text) + (0 if word.math else _ANY_LENGTH)) > longest:
                typical, longest = word, length
        return typical

    def _main_size(self) -> float:
        weights: dict[float, int] = {}
        for word in self.words:
            weights[word.size] = weights.get(word.size, 0) + len(word.text)
        size = max(weights, key=weights.__getitem__)
        if size > SCRIPT_SIZE * max(weights) or not any(word.math for word in self.words):
            return size
        # Scripts may outnumber the row's own type.
        largest = max((word.size for word in self.words if not self._is_enlarged(word)), default=size)
        return size if size > SCRIPT_SIZE * largest else largest

    def _is_enlarged(self, word: Word) -> bool:
        """Fonts that have no large sum or product set their small one in larger type than the row's."""
        if word.text not in ("∑", "∏"):
            return False
        level = (other for other in self.words if abs(other.baseline - word.baseline) < DESCENT * other.size)
        return any(other.size < word.size for other in level)

    @_cached
    def size(self) -> float:
        return self._typical.size

    @_cached
    def baseline(self) -> float:
        return self._typical.baseline

    @property
    def font(self) -> str:
        return self._typical.font

    @property
    def bold(self) -> bool:
        return self._typical.bold and all(word.bold or word.math or not word.text[0].isalpha() for word in self.words)

    @_cached
    def widest_gap(self) -> float:
        return max([b.box.x0 - a.box.x1 for a, b in pairwise(self.words)] or [0])


@dataclass(eq=False)
class Page:
    number: int
    box: Rect
    lines: list[Line]
    rules: list[Rect]
    """Horizontal rules, from the top. `verticals` has the vertical ones."""
    verticals: list[Rect]
    source: Any
    furniture: list[Rect] = field(default_factory=list)
    """Headers, footers, page numbers and the like."""
    rotation: int = 0
    """By how many degrees, clockwise, it was turned to be read."""
    bars: list[Rect] = field(default_factory=list)
    """Horizontal strokes as they were drawn, however short, from the top. Fractions and roots have them."""
    boxes: list[Rect] = field(default_factory=list)
    """Rectangles that are shaded or outlined, as the cells of some tables are."""
    images: list[Rect] = field(default_factory=list)
    curves: NDArray[np.floating] = field(default_factory=lambda: np.empty((0, 4)))
    """The boxes of its other paths, such as a plot's lines and markers, with a row for each."""
    drawn: Ink | None = None
    hidden_text: bool = False
    """Whether most of its text is invisible, as another program's OCR of a scan is."""
    scan: NDArray[np.bool_] | None = None
    """Its ink, straightened, if it was read by OCR."""

    @property
    def is_scan(self) -> bool:
        return self.hidden_text or self.scan is not None

    def unrotated(self, box: Rect) -> Rect:
        if self.rotation == 90:
            return Rect(box.y0, self.box.x1 - box.x1, box.y1, self.box.x1 - box.x0)
        return Rect(self.box.y1 - box.y1, box.x0, self.box.y1 - box.y0, box.x1) if self.rotation else box

    def ink(self, borders: Sequence[Rect] = ()) -> NDArray[np.bool_]:
        """Which points are not blank, by row and column. It is exact for what comes close to the borders."""
        if self.scan is not None:
            return self.scan.copy()
        assert self.drawn
        return self.drawn.points(borders)
