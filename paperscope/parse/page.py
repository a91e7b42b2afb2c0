"""What is on a page: lines of words, rules, and ink."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pymupdf
from numpy.typing import NDArray

from paperscope.parse.geometry import Rect, union

_MATH_FONT = re.compile(r"CM(MI|SY|EX|BSY)|MS[AB]M|Math|Symbol|[tp]x(mi|sy|ex)|EU[FS]M|rsfs|MT(MI|SY|EX)|dsrom", re.I)
_BOLD_FONT = re.compile(r"bold|medi|black|demi|CMBX|SFBX|[a-z]TB$", re.I)
# These fonts of TeX's often have no Unicode map, and their glyphs then read as the characters on the left.
_MISREAD = {
    "CMEX": str.maketrans(
        'PXQYRZpqrs\x00\x01\x02\x03\x08\t\x0c\r\x10\x11\x12\x13\x14\x15\x1a\x1b!"#hino',
        "∑∑∏∏∫∫√√√√()[]{}|‖()()[]{})[][]{}",
    ),
    "CMSY": str.maketrans("\x00\x01\x02\x03\x06\x0c\x12\x14\x15\x18\x19\x1e\x1f", "−·×∗±⊙⊆≤≥∼≈≺≻"),
    "TeX-matha": str.maketrans("“pqrstu`´ˆ¨{}ďěăą„«ÑÐPd8˚˘", "=()[]{}+−×·/‖≤≥<>∼≈→←∈⊙∞∗±"),
    "TeX-mathx": str.maketrans("řÿśź`˘ˆ˙“‰„", "∑∑∏∏()()[]["),
}
_SIDEWAYS_CAPTION = re.compile(r"(Figure|Table) [A-Z.]*\d+[:.]")
_FLAGS = (
    pymupdf.TEXT_MEDIABOX_CLIP | pymupdf.TEXT_CLIP | pymupdf.TEXT_COLLECT_VECTORS | pymupdf.TEXT_CID_FOR_UNKNOWN_UNICODE
)
_LARGEST_SIDE = 4000
_WATERMARK_SIZE = 24
"""Diagonal text that is larger than this is a watermark."""


@dataclass(slots=True)
class Word:
    text: str
    box: Rect
    size: float
    baseline: float
    font: str
    bold: bool
    math: bool


@dataclass(eq=False)
class Line:
    words: list[Word]
    upright: bool = True

    @cached_property
    def box(self) -> Rect:
        box = union(word.box for word in self.words)
        if not self.upright:
            return box
        return Rect(box.x0, self.baseline - 0.75 * self.size, box.x1, self.baseline + 0.22 * self.size)

    @cached_property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @cached_property
    def _typical(self) -> Word:
        weights: Counter[float] = Counter()
        for word in self.words:
            weights[word.size] += len(word.text)
        size = weights.most_common(1)[0][0]
        return max((word for word in self.words if word.size == size), key=lambda w: (not w.math, len(w.text)))

    @property
    def size(self) -> float:
        return self._typical.size

    @property
    def baseline(self) -> float:
        return self._typical.baseline

    @property
    def font(self) -> str:
        return self._typical.font

    @property
    def bold(self) -> bool:
        return all(word.bold or word.math or not word.text[0].isalpha() for word in self.words) and self._typical.bold

    @cached_property
    def widest_gap(self) -> float:
        return max((b.box.x0 - a.box.x1 for a, b in pairwise(self.words)), default=0)


@dataclass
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

    def unrotated(self, box: Rect) -> Rect:
        if self.rotation == 90:
            return Rect(box.y0, self.box.x1 - box.x1, box.y1, self.box.x1 - box.x0)
        return Rect(self.box.y1 - box.y1, box.x0, self.box.y1 - box.y0, box.x1) if self.rotation else box

    def ink(self) -> NDArray[np.bool_]:
        """Which points are not blank. Unlike the list of drawings, it knows what is clipped, covered or white."""
        clip = (0, 0, min(self.box.x1, _LARGEST_SIDE), min(self.box.y1, _LARGEST_SIDE))
        image = self.source.get_pixmap(colorspace=pymupdf.csGRAY, clip=clip, annots=False)
        return np.frombuffer(image.samples, np.uint8).reshape(image.height, image.width) < 243


def read_page(source: Any) -> Page:
    if source.rotation:
        source.remove_rotation()
    blocks = source.get_text("rawdict", flags=_FLAGS)["blocks"]
    rotation = _rotation([line for block in blocks for line in block.get("lines", ())])
    if rotation:
        source.set_rotation(rotation)
        source.remove_rotation()
        blocks = source.get_text("rawdict", flags=_FLAGS)["blocks"]
    drawn = [Rect(*b["bbox"]) for b in blocks if b["type"] == 3 and b["color"] != 0xFFFFFF]
    if not drawn:  # dvips draws its rules as images
        drawn = [Rect(*image["bbox"]) for image in source.get_image_info()]
    verticals = [box for box in drawn if box.width <= 3.5 and box.height > 4]
    rules = _joined([box for box in drawn if box.height <= 3.5 and box.width > 3.5])
    lines = _lines([line for block in blocks for line in block.get("lines", ())])
    return Page(source.number + 1, Rect(*source.rect), lines, rules, verticals, source, rotation=rotation)


def _rotation(raw_lines: list[dict[str, Any]]) -> int:
    """By how many degrees to turn a page that holds a sideways table or figure."""
    texts: dict[int, list[str]] = {-1: [], 0: [], 1: []}
    if all(line["dir"][0] > 0.99 for line in raw_lines):
        return 0
    for line in raw_lines:
        texts[round(line["dir"][1])].append("".join([char["c"] for span in line["spans"] for char in span["chars"]]))
    upright = sum(map(len, texts[0]))
    for direction, degrees in ((-1, 90), (1, 270)):
        captioned = any(map(_SIDEWAYS_CAPTION.match, texts[direction]))
        least = 0.5 * upright if captioned else 10 * upright + 500
        if sum(map(len, texts[direction])) > least:
            return degrees
    return 0


def _joined(pieces: list[Rect]) -> list[Rect]:
    rules: list[Rect] = []
    for piece in sorted(pieces, key=lambda box: (round(box.y), box.x0)):
        if rules and abs(rules[-1].y - piece.y) < 0.6 and rules[-1].x_gap(piece) < 0.5:
            rules[-1] = union((rules[-1], piece))
        else:
            rules.append(piece)
    return rules


def _lines(raw_lines: list[dict[str, Any]]) -> list[Line]:
    """MuPDF ends a line at every wide space and stacked symbol, so pieces that run on are joined again."""
    runs: list[tuple[list[Word], bool]] = []
    for raw in raw_lines:
        upright = raw["dir"][0] > 0.99
        words = _words(raw["spans"], upright)
        if not words or (words[0].size > _WATERMARK_SIZE and min(map(abs, raw["dir"])) > 0.2):
            continue
        if runs and upright and runs[-1][1] and _runs_on(runs[-1][0], words[0]):
            if _touches(last := runs[-1][0][-1], words[0]):  # highlighted text is drawn a syllable at a time
                rest = words.pop(0)
                last.text, last.box = last.text + rest.text, last.box._replace(x1=rest.box.x1)
            runs[-1][0].extend(words)
        else:
            runs.append((words, upright))
    return [Line(_with_scripts(words) if upright else words, upright) for words, upright in runs]


def _with_scripts(words: list[Word]) -> list[Word]:
    """Rejoin the sub- and superscripts that MuPDF splits off: after a slanted letter, or stacked on another."""
    joined = words[:1]
    for word in words[1:]:
        base = joined[-1]
        shift = (word.baseline - base.baseline) / max(base.size, 1)
        close = base.math and word.size < 0.85 * base.size and word.box.x0 - base.box.x1 < 0.25 * base.size
        if close and 0.08 < abs(shift) < 0.6 and word.box.x0 > base.box.x0:
            base.text += ("_" if shift > 0 else "^") + word.text
            base.box = base.box._replace(x1=max(base.box.x1, word.box.x1))
        else:
            joined.append(word)
    return joined


def _touches(left: Word, right: Word) -> bool:
    level = left.size == right.size and abs(left.baseline - right.baseline) < 0.1
    return level and not (left.math or right.math) and abs(right.box.x0 - left.box.x1) < 0.05 * left.size


def _runs_on(words: list[Word], following: Word) -> bool:
    first, last = words[0], words[-1]
    size = max(first.size, last.size, following.size)
    drop = min(abs(following.baseline - first.baseline), abs(following.baseline - last.baseline))
    level = drop < (0.95 if following.math or last.math else 0.5) * size
    return level and -2.5 * size < following.box.x0 - last.box.x1 < 1.6 * size and following.box.x0 > first.box.x0 + 1


@cache
def _font_traits(font: str) -> tuple[bool, bool, dict[int, int] | None]:
    misread = next((table for name, table in _MISREAD.items() if name in font), None)
    return bool(_BOLD_FONT.search(font)), bool(_MATH_FONT.search(font)), misread


def _script(word: Word, size: float, baseline: float) -> str:
    """`^` if text of this size and baseline is the word's superscript, and `_` if it is its subscript."""
    shift = baseline - word.baseline if size < 0.9 * word.size else 0
    if shift < -0.15 * word.size:
        return "^"
    return "_" if shift > 0.08 * word.size else ""


def _words(spans: list[dict[str, Any]], upright: bool) -> list[Word]:
    words: list[Word] = []
    joins, previous_script = False, ""
    for span in spans:
        if not span["chars"]:
            continue
        bold, math, misread = _font_traits(span["font"])
        size, baseline, chars = round(span["size"], 1), span["origin"][1], span["chars"]
        text = "".join([char["c"] for char in chars])
        for match in re.finditer("[^ \xa0]+", text):
            first, last = chars[match.start()]["bbox"], chars[min(match.end(), len(chars)) - 1]["bbox"]
            piece = match[0].translate(misread) if misread else match[0]
            if upright:
                box = Rect(first[0], baseline - 0.75 * size, last[2], baseline + 0.22 * size)
            else:
                box = union((Rect(*first), Rect(*last)))
            word = words[-1] if joins and match.start() == 0 else None
            stacked = word and upright and size >= 0.9 * word.size and abs(baseline - word.baseline) > 0.4 * size
            if word and not stacked:
                script = _script(word, size, baseline) if upright else ""
                if script and script != previous_script and (piece[0].isalnum() or piece[0] in "−-("):
                    piece = script + piece
                elif previous_script and not script and piece[0].isalnum():
                    piece = " " + piece
                previous_script = script
                word.text += piece
                word.box = Rect(word.box.x0, word.box.y0, box.x1, word.box.y1) if upright else union((word.box, box))
                word.math |= math
                if size > 1.1 * word.size:
                    word.size, word.baseline = size, baseline
            else:
                previous_script = ""
                words.append(Word(piece, box, size, baseline, span["font"], bold or bool(span["flags"] & 16), math))
        joins = bool(words) and text[-1] not in " \xa0"
    return words
