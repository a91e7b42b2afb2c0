"""Which character a glyph looks like, by comparison with the fonts that come with MuPDF and Matplotlib.

A glyph is described by the directions of its edges, in a grid over its ink, and by where that ink lies. Directions
change little with a typeface's weight and serifs. Distances are in font sizes.
"""

import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from string import ascii_letters, ascii_uppercase, digits
from typing import Any, NamedTuple

import numpy as np
import pymupdf
from numpy.typing import NDArray
from pymupdf import mupdf

from paperscope.parse.pages.fonts import font_named

_GREEK = "αβγδεϵζηθϑκλμνξπρσςτυφϕχψωΓΔΘΛΞΠΣΦΨΩ"
_PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]_{|}‘’“”„«»–—†‡§¶•°©®™£€¥´¨ˆˇ˜¯˚…"
LIGATURES = "ﬁﬂﬀﬃﬄ"
_SYMBOLS = "−±∓×÷·∗◦≤≥⩽⩾≠≈∼≃≅≡∝≪≫≺≻⪯⪰∈∉⊂⊃⊆⊇∪∩∧∨¬∀∃∅∞∂∇√∑∏∫⊕⊗⊙⊤⊥′″→←↔↑↓⇒⇐⇔↦⟨⟩⌊⌋⌈⌉⟦⟧‖ℓ⋯⋮⋱"
_MARKS = "●○■□▲△▼▽◆◇★☆✓✗✉"
_EXTENSIONS = "()[]{}⟨⟩⌊⌋⌈⌉∑∏∫⋃⋂√ˆ˜⎛⎞⎝⎠⎡⎤⎣⎦⎧⎫⎩⎭⎨⎬"
_TALL_SYMBOLS = set("()[]{}⟨⟩⌊⌋⌈⌉⟦⟧|‖/√∑∏∫")
_RARE = set("⌊⌋⌈⌉∨∧∪⊂⊃△▽∝υ≺≻⪯⪰⊤∑∏⩽⩾´″")
_RARITY = 0.04
"""Added to the distance of a rare symbol, each of which looks like a common one."""
_UPRIGHT_FONTS = ("tiro", "tibo", "helv", "hebo", "STIXGeneral.ttf", "DejaVuSans.ttf")
_ITALIC_FONTS = ("tiit", "tibi", "heit", "STIXGeneralItalic.ttf")
_TEX_CODES = [*range(161, 171), *range(173, 196), *range(33, 127)]
"""Where Matplotlib's Computer Modern has the glyphs that TeX numbers from 0."""
_PIXELS = 64
"""To a font size."""
_LARGEST = 4
_SIDE, _MARGIN, _CELLS, _DIRECTIONS = 20, 2, 5, 8
"""The ink is scaled to a square of so many pixels, inside a margin, and that is cut into so many cells a side."""
_INKED = 64
_TALL = 1.1
_REMEMBERED = 2048
"""Glyphs. Every plot has its own copy of the same few fonts."""
_PLACE_WEIGHTS = np.array([0.9, 0.9, 0.5, 0.12], np.float32)
"""How much the top, the bottom, the width and the proportions count, beside the directions."""


@dataclass(frozen=True, eq=False)
class Outline:
    edges: NDArray[np.float32]
    """A vector of length 1."""
    place: NDArray[np.float32]
    """The ink's top and bottom over the baseline, its width, and the logarithm of its width over its height."""


class Likeness(NamedTuple):
    distance: float
    character: str
    italic: bool


def outline_of(font: Any, number: int) -> Outline | None:
    """Of a font's glyph. None if it has no ink."""
    reach, scale = _LARGEST * _PIXELS, _PIXELS / _units_in_a_size(font, number)
    matrix, limits = mupdf.FzMatrix(scale, 0, 0, -scale, 0, 0), mupdf.FzIrect(-reach, -reach, reach, reach)
    image = mupdf.fz_render_glyph_pixmap(font, number, matrix, limits, 8)
    if not image.m_internal or not image.w() * image.h():
        return None
    samples = np.frombuffer(mupdf.fz_pixmap_samples_memoryview(image), np.uint8)
    return _described(samples.reshape(image.h(), image.w(), -1)[:, :, -1].tobytes(), image.w(), -image.y())


def _units_in_a_size(font: Any, number: int) -> float:
    """One, unless a Type 3 font counts in a printer's dots. MuPDF would draw its glyphs whole, at 20 MB each."""
    if not font.m_internal.t3procs:
        return 1.0
    glyph, whole = mupdf.fz_bound_glyph(font, number, mupdf.FzMatrix()), mupdf.fz_font_bbox(font)
    extent = max(glyph.x1 - glyph.x0, glyph.y1 - glyph.y0)
    return float(max(whole.y1 - whole.y0, extent / _LARGEST)) if extent > _LARGEST else 1.0


@lru_cache(maxsize=_REMEMBERED)
def _described(pixels: bytes, row_length: int, baseline_row: int) -> Outline | None:
    ink = np.frombuffer(pixels, np.uint8).reshape(-1, row_length)
    rows, columns = np.flatnonzero(ink.max(axis=1) > _INKED), np.flatnonzero(ink.max(axis=0) > _INKED)
    if not len(rows):
        return None
    ink = ink[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    (height, width), top = ink.shape, baseline_row - rows[0]
    proportions = np.log((width + _PIXELS / 16) / (height + _PIXELS / 16))
    place = np.array([top / _PIXELS, (top - height) / _PIXELS, width / _PIXELS, proportions], np.float32)
    return Outline(_edges(ink), place)


@cache
def _resampling(before: int, after: int, margin: int, blur: float) -> NDArray[np.float32]:
    """The matrix that scales so many pixels to so many, with a blank margin around them."""
    centres = (np.arange(before) + 0.5) * after / before + margin
    spread = max(blur, after / before / 2)
    weights = np.exp(-(((np.arange(after + 2 * margin)[:, None] + 0.5 - centres) / spread) ** 2) / 2)
    matrix: NDArray[np.float32] = (weights / weights.sum(axis=1).max()).astype(np.float32)
    return matrix


def _edges(ink: NDArray[np.uint8]) -> NDArray[np.float32]:
    down, across = (_resampling(side, _SIDE, _MARGIN, 0.7) for side in ink.shape)
    square = down @ ink @ across.T
    slope = (square[1:-1, 2:] - square[1:-1, :-2]) + 1j * (square[2:, 1:-1] - square[:-2, 1:-1])
    turns = np.angle(slope) * _DIRECTIONS / (2 * np.pi) - np.arange(_DIRECTIONS, dtype=np.float32)[:, None, None]
    shares = np.maximum(0, 1 - abs((turns + _DIRECTIONS / 2) % _DIRECTIONS - _DIRECTIONS / 2))
    to_cells = _resampling(len(slope), _CELLS, 0, 0.5)
    edges: NDArray[np.float32] = np.sqrt(to_cells @ (shares * abs(slope)) @ to_cells.T).ravel().astype(np.float32)
    return edges / np.float32(np.linalg.norm(edges) or 1)


@dataclass(frozen=True)
class _Specimens:
    characters: list[str]
    italic: list[bool]
    edges: NDArray[np.float32]
    places: NDArray[np.float32]
    is_rare: NDArray[np.bool_]
    may_be_tall: NDArray[np.bool_]

    @classmethod
    def of(cls, specimens: list[tuple[str, bool, Outline]]) -> "_Specimens":
        characters, italic, outlines = zip(*specimens, strict=True)
        edges, places = [outline.edges for outline in outlines], [outline.place for outline in outlines]
        is_rare, may_be_tall = (np.isin(characters, list(group)) for group in (_RARE, _TALL_SYMBOLS))
        return cls(list(characters), list(italic), np.array(edges), np.array(places), is_rare, may_be_tall)

    def distances(self, outline: Outline) -> NDArray[np.float32]:
        of_edges = np.maximum(0, 2 - 2 * self.edges @ outline.edges)
        of_place = (((self.places - outline.place) * _PLACE_WEIGHTS) ** 2).sum(axis=1)
        if outline.place[0] - outline.place[1] > _TALL or outline.place[1] < -_TALL / 2:  # it has been enlarged
            of_place[self.may_be_tall] = 0
        distances: NDArray[np.float32] = np.sqrt(of_edges + of_place) + _RARITY * self.is_rare
        return distances


@cache
def _font(name: str) -> Any:
    if not name.endswith(".ttf"):
        return pymupdf.Font(name).this
    matplotlib = find_spec("matplotlib")  # importing it would take longer than all else here
    assert matplotlib and matplotlib.origin
    return pymupdf.Font(fontfile=str(Path(matplotlib.origin).parent / "mpl-data/fonts/ttf" / name)).this


def _specimens_of(characters: str, fonts: tuple[str, ...]) -> list[tuple[str, bool, Outline]]:
    found = []
    for name in fonts:
        for character in characters:
            number = mupdf.fz_encode_character(_font(name), ord(character))
            if number and (outline := outline_of(_font(name), number)):
                found.append((character, name in _ITALIC_FONTS, outline))
    return found


def _from_any_font(character: str) -> list[tuple[str, bool, Outline]]:
    number, font = _font("tiro").fz_encode_character_with_fallback(ord(character), 0, 0)
    outline = outline_of(font, number) if number else None
    return [(character, False, outline)] if outline else []


def _from_tex(name: str, wanted: str) -> list[tuple[str, bool, Outline]]:
    """Many publishers' symbols are copies of TeX's."""
    font, traits = _font(f"{name}.ttf"), font_named(name)
    found = []
    for tex_code, code in enumerate(_TEX_CODES):
        character = chr(tex_code).translate(traits.encoding)
        if character in wanted and (outline := outline_of(font, mupdf.fz_encode_character(font, code))):
            found.append((character, traits.italic, outline))
    return found


def _script(capital: str) -> str:
    return unicodedata.lookup(f"{'' if capital in 'BEFHILMR' else 'MATHEMATICAL '}SCRIPT CAPITAL {capital}")


@cache
def _known() -> _Specimens:
    specimens = _specimens_of(ascii_letters + digits + _GREEK + LIGATURES, _UPRIGHT_FONTS + _ITALIC_FONTS)
    specimens += _specimens_of(_PUNCTUATION + _SYMBOLS, (*_UPRIGHT_FONTS, "tiit"))
    specimens += _specimens_of(_GREEK + _SYMBOLS, ("symb",))
    specimens += _from_tex("cmmi10", ascii_letters + _GREEK + "∂ℓ/<>") + _from_tex("cmsy10", _SYMBOLS + "{}|•")
    specimens += _from_tex("cmex10", _EXTENSIONS)
    specimens += [(_script(letter), False, outline) for letter, _, outline in _from_tex("cmsy10", ascii_uppercase)]
    specimens += _specimens_of("".join(map(_script, ascii_uppercase)), ("STIXGeneralItalic.ttf", "STIXGeneral.ttf"))
    return _Specimens.of(specimens + [specimen for mark in _MARKS for specimen in _from_any_font(mark)])


@lru_cache(maxsize=_REMEMBERED)
def likenesses(outline: Outline, count: int = 40) -> tuple[Likeness, ...]:
    """The closest specimens of the characters that papers commonly use, from the closest on."""
    known = _known()
    distances = known.distances(outline)
    closest = distances.argsort()[:count].tolist()
    return tuple(Likeness(float(distances[at]), known.characters[at], known.italic[at]) for at in closest)


@cache
def _specimens_for(character: str) -> _Specimens | None:
    known = _known()
    found = [
        (character, known.italic[at], Outline(known.edges[at], known.places[at]))
        for at, other in enumerate(known.characters)
        if other == character
    ]
    found = found or _specimens_of(character, _UPRIGHT_FONTS + _ITALIC_FONTS) + _from_any_font(character)
    return _Specimens.of(found) if found else None


@lru_cache(maxsize=_REMEMBERED)
def distance_to(character: str, outline: Outline) -> float | None:
    """None if no font has that character."""
    specimens = _specimens_for(character)
    return float(specimens.distances(outline).min()) if specimens else None


def distance_of_ink(character: str, ink: NDArray[np.uint8]) -> float:
    """By the directions of the edges alone. It is 1, as for unlike letters, if there is no ink or no specimen."""
    specimens = _specimens_for(character)
    outline = _described(ink.tobytes(), ink.shape[1], 0) if ink.size else None
    if not specimens or not outline:
        return 1.0
    return float(np.sqrt(max(0, 2 - 2 * (specimens.edges @ outline.edges).max())))
