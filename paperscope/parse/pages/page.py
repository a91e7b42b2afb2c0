"""What is on a page: lines of words, rules, and ink."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from paperscope.parse.pages.fonts import Font, font_named
from paperscope.parse.pages.geometry import Rect, make_rect, union
from paperscope.parse.pages.ink import Ink

ASCENT, DESCENT = 0.75, 0.22
"""How far the box of a word or line reaches above and below its baseline, in font sizes."""
AXIS = 0.25
"""The height of a minus sign and of a fraction's bar above the baseline, in font sizes."""
SCRIPT_SIZE = 0.87
"""Type that is smaller than this, relative to its row, is a script."""
OCR_FONT = "OCR"
"""The font of words that were read from an image."""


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


@dataclass(slots=True, eq=False)
class Line:
    """At least one word. Its size, baseline and font are those of its typical word."""

    words: list[Word]
    upright: bool = True
    text: str = field(init=False)
    box: Rect = field(init=False)
    size: float = field(init=False)
    baseline: float = field(init=False)
    font: str = field(init=False)
    bold: bool = field(init=False)
    widest_gap: float = field(init=False)

    def __post_init__(self) -> None:
        self.measure()

    def measure(self) -> None:
        """Whoever changes its words calls this again."""
        words = self.words
        if len(words) == 1:
            typical = words[0]
            self.text, left, right, self.widest_gap = typical.text, typical.box.x0, typical.box.x1, 0
        else:
            typical = _typical(words)
            self.text = " ".join([word.text for word in words])
            left, right, self.widest_gap = _spread(words)
        self.size, self.baseline, self.font = typical.size, typical.baseline, typical.font
        self.bold = typical.bold and all(word.bold or word.math or not word.text[0].isalpha() for word in words)
        if self.upright:
            self.box = make_rect((left, self.baseline - ASCENT * self.size, right, self.baseline + DESCENT * self.size))
        else:
            self.box = union([word.box for word in words])


def _spread(words: list[Word]) -> tuple[float, float, float]:
    """Their left and right edges, and the widest gap between two that follow each other."""
    left, right = words[0].box.x0, words[0].box.x1
    previous_end, widest = right, -inf
    for word in words[1:]:
        start, end = word.box.x0, word.box.x1
        if start - previous_end > widest:
            widest = start - previous_end
        if start < left:
            left = start
        if end > right:
            right = end
        previous_end = end
    return left, right, widest


def _typical(words: list[Word]) -> Word:
    """The first of the longest words in the row's own type. Mathematics counts only if there is nothing else."""
    sized = words
    if len({word.size for word in words}) > 1:
        size = _main_size(words)
        sized = [word for word in words if word.size == size]
    typical, longest = None, 0
    for word in sized:
        if len(word.text) > longest and not word.math:
            typical, longest = word, len(word.text)
    return typical or max(sized, key=lambda word: len(word.text))


def _main_size(words: list[Word]) -> float:
    weights: dict[float, int] = {}
    for word in words:
        weights[word.size] = weights.get(word.size, 0) + len(word.text)
    size = max(weights, key=weights.__getitem__)
    if size > SCRIPT_SIZE * max(weights) or not any(word.math for word in words):
        return size
    # Scripts may outnumber the row's own type.
    largest = max((word.size for word in words if not _is_enlarged(word, words)), default=size)
    return size if size > SCRIPT_SIZE * largest else largest


def _is_enlarged(word: Word, row: list[Word]) -> bool:
    """Fonts that have no large sum or product set their small one in larger type than the row's."""
    if word.text not in ("∑", "∏"):
        return False
    return any(other.size < word.size and abs(other.baseline - word.baseline) < DESCENT * other.size for other in row)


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
