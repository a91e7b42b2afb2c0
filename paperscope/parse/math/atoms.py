"""Glyphs gathered into the atoms of a formula: letters with their accents, numbers, names and whole symbols.

Distances are in font sizes.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise
from math import inf
from operator import attrgetter

from paperscope.parse.math import symbols
from paperscope.parse.pages.fonts import Font
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import AXIS, SCRIPT_SIZE, Glyph

WORD_SPACE = 0.14
"""The narrowest gap that is a space."""
_TALL = 1.15
"""A bracket that is higher than this has been enlarged."""
_LEVEL = 0.04
"""Baselines that differ by less are the same."""
_OVERLAID = 0.08
"""Glyphs that overlap by more make one symbol."""
_OVERLAY_RISE = 0.65
_ACCENT_RISE, _ACCENT_SKEW = 0.45, 0.2
"""How far an accent may stand above its letter, and beside it."""
_ENLARGED_CROSS = 1.5
_ASCENDER = 0.56
_WIDE_ACCENT = 0.8
_DOTS_GAP, _DOTS_PITCH = 0.4, 0.5
_BRACKET_PIECES = {
    piece: bracket
    for bracket, pieces in {
        "(": "(⎛⎝⎜", ")": ")⎞⎠⎟", "[": "[⎡⎣⎢", "]": "]⎤⎦⎥", "{": "{⎧⎩⎨", "}": "}⎫⎭⎬",
        "√": "⎷√", "∫": "⌠⌡", "|": "|∣⎪⎮", "‖": "‖",
    }.items()
    for piece in pieces
}  # fmt: skip
_WHOLE = {*"()[]{}√", *symbols.BARS}
"""Some fonts name each piece after its whole bracket."""
_PIECES, _ACCENTS, _OPENING = set(_BRACKET_PIECES), set(symbols.ACCENTS), set(symbols.OPENING)
_ONLY_PIECES = _PIECES - set("()[]{}")
_BRACKETS = {*symbols.OPENING, *symbols.CLOSING, *symbols.BARS}
_ENLARGEABLE = {*_BRACKETS, *"/\\"}
_HALF_BRACKETS = {"⎢⎣": "⌊", "⎥⎦": "⌋", "⎡⎢": "⌈", "⎤⎥": "⌉"}
_OVERLAYS = {
    "\u0338=": "≠", "\u0338∈": "∉", "/∈": "∉", "/=": "≠", "→↦": "↦", "−↦": "↦", "→−": "→", "←−": "←",
    "=⇒": "⇒", "=⇐": "⇐", "⇐⇒": "⟺", "←→": "↔", "=∼": "≅", "=.": "≐", "=|": "⊨", ",→": "↪", "−−": "−",
    "ħh": "ℏ",
}  # fmt: skip
_OVERLAYS |= {pair[::-1]: symbol for pair, symbol in _OVERLAYS.items()}
_OVERLAID_SYMBOLS = set("".join(_OVERLAYS))
_DOTS = set(".·⋅")
_UNKNOWN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\uf8ff]")


class Kind(Enum):
    VARIABLE = auto()
    """A letter of a mathematical font or alphabet."""
    LETTERS = auto()
    """Letters of a text font, which may be a word, a function's name or a variable."""
    NUMBER = auto()
    SYMBOL = auto()
    STRUCTURE = auto()
    """A fraction, root, matrix or the like."""


_OF_WORDS = (Kind.LETTERS, Kind.NUMBER)


@dataclass(slots=True, eq=False)
class Atom:
    text: str
    latex: str
    kind: Kind
    x0: float
    y0: float
    x1: float
    y1: float
    axis: float
    """The height at which a minus sign or a fraction's bar would stand beside it."""
    size: float
    font: Font
    centred: bool = False
    """Whether it is centred on the axis, whatever its size: a fraction, a large operator or a tall bracket."""

    @property
    def x(self) -> float:
        return (self.x0 + self.x1) / 2

    @property
    def y(self) -> float:
        return (self.y0 + self.y1) / 2

    @property
    def baseline(self) -> float:
        return self.axis + AXIS * self.size

    def copy(self) -> "Atom":
        place = self.x0, self.y0, self.x1, self.y1, self.axis
        return Atom(self.text, self.latex, self.kind, *place, self.size, self.font, self.centred)

    def cover(self, others: Iterable["Atom"]) -> None:
        for other in others:
            if other.x0 < self.x0:
                self.x0 = other.x0
            if other.y0 < self.y0:
                self.y0 = other.y0
            if other.x1 > self.x1:
                self.x1 = other.x1
            if other.y1 > self.y1:
                self.y1 = other.y1


left_edge = attrgetter("x0")


def extent(atoms: list[Atom]) -> Rect:
    whole = atoms[0].copy()
    whole.cover(atoms)
    return Rect(whole.x0, whole.y0, whole.x1, whole.y1)


def read_atoms(glyphs: Iterable[Glyph]) -> list[Atom]:
    """From left to right."""
    atoms: list[Atom] = []
    previous = ""
    for glyph in glyphs:
        text = glyph.text
        if len(text) != 1:
            atoms += map(_atom, _letters(glyph))
        # A glyph may be mapped to two copies of its character, of which the second has no width.
        elif text != previous or glyph.x0 != glyph.x1 or text in _ACCENTS:
            atoms.append(_atom(glyph))
        previous = text
    if len(atoms) < 2:
        return atoms
    atoms.sort(key=left_edge)
    texts = {atom.text for atom in atoms}
    for step, needs in (
        (_with_tall_brackets, _PIECES),
        (_with_large_crosses, "×"),
        (_with_overlays, _OVERLAID_SYMBOLS),
        (_with_accents, _ACCENTS),
        (_with_dots, _DOTS),
        (_with_brackets_of_scripts, _OPENING),
    ):
        if not texts.isdisjoint(needs):
            atoms = step(atoms)
    return _with_words(atoms)


def _letters(glyph: Glyph) -> list[Glyph]:
    """A plain word's letters are taken to be equally wide."""
    bottom = glyph.y1 if set(glyph.text) & set("gjpqyQ,;") else glyph.baseline
    step = (glyph.x1 - glyph.x0) / len(glyph.text)
    return [
        Glyph(letter, glyph.x0 + at * step, glyph.y0, glyph.x0 + (at + 1) * step, bottom, *glyph[5:])
        for at, letter in enumerate(glyph.text)
    ]


def _atom(glyph: Glyph) -> Atom:
    text, x0, y0, x1, y1, baseline, size, font = glyph
    if text in "φϕ":  # PDFs disagree on which is which
        text = "ϕ" if baseline - y0 > _ASCENDER * size else "φ"
    text, latex, kind = _reading(text, font)
    is_enlarged = text in _ENLARGEABLE and (y1 - y0 > _TALL * size or glyph.hangs)
    centred = is_enlarged or text in symbols.BIG_OPERATORS
    axis = (y0 + y1) / 2 if centred or text == "√" else baseline - AXIS * size
    return Atom(text, latex, kind, x0, y0, x1, y1, axis, size, font, centred)


@lru_cache(maxsize=4096)
def _reading(character: str, font: Font) -> tuple[str, str, Kind]:
    styled = symbols.unstyled(character)
    text, alphabet = styled or (_UNKNOWN.sub("\ufffd", character), "")
    latex, alphabet = symbols.SYMBOLS.get(text, text), _alphabet_of_font(text, font) or alphabet
    if text.isdecimal() and alphabet != "mathbb":
        return text, text, Kind.NUMBER
    if text in symbols.ACCENTS or not (text.isalnum() or text in symbols.GREEK):
        return text, latex, Kind.SYMBOL
    upright = font.math and not font.italic and text.isascii()  # a font for both, such as Cambria Math
    if not (styled or alphabet or text in symbols.GREEK) and (upright or not font.math):
        return text, text, Kind.LETTERS
    if (font.bold and not alphabet) or alphabet == "mathbf":
        alphabet = "boldsymbol" if text in symbols.GREEK else "mathbf"
    return text, f"\\{alphabet}{{{latex}}}" if alphabet else latex, Kind.VARIABLE


def _alphabet_of_font(text: str, font: Font) -> str | None:
    """TeX's calligraphic font has capitals only, and other symbols in place of the rest."""
    is_styled = text.isupper() if font.alphabet == "mathcal" else text.isalnum()
    return font.alphabet if is_styled and text.isascii() else None


def _with_tall_brackets(atoms: list[Atom]) -> list[Atom]:
    """The tallest brackets are stacks of pieces."""
    places = {(atom.x0, atom.x1) for atom in atoms if atom.text in _PIECES}
    in_place = [atom for atom in atoms if (atom.x0, atom.x1) in places]
    if all(atom.text in _WHOLE for atom in in_place) and all(a.x1 <= b.x for a, b in pairwise(in_place)):
        return atoms
    gone: set[Atom] = set()
    for first, *rest in _stacks(in_place):
        if rest or first.text not in _WHOLE:
            _make_whole(first, rest)
            gone.update(rest)
    return [atom for atom in atoms if atom not in gone]


def _stacks(pieces: list[Atom]) -> list[list[Atom]]:
    stacks: list[list[Atom]] = []
    for piece in sorted(pieces, key=lambda atom: atom.y0):
        over = (stack for stack in stacks if -piece.size < stack[-1].x0 - piece.x0 < piece.size)
        if stack := next((stack for stack in over if _is_stacked(stack[-1], piece)), None):
            stack.append(piece)
        else:
            stacks.append([piece])
    return stacks


def _make_whole(first: Atom, rest: list[Atom]) -> None:
    """The top piece becomes the bracket, if any of the pieces has a name."""
    if names := "".join(sorted(_PIECES.intersection(piece.text for piece in (first, *rest)))):
        telling = "⎷" if {"⎷", "√"} & set(names) else min(names, key="|∣⎪⎮".count)
        first.cover(rest)
        first.text = _HALF_BRACKETS.get(names) or _BRACKET_PIECES[telling]
        first.latex, first.axis, first.centred = symbols.SYMBOLS[first.text], first.y, True


def _is_stacked(upper: Atom, piece: Atom) -> bool:
    """The whole brackets of two rows may nearly touch, but only pieces overlap. Some pieces have no name."""
    reach = _OVERLAID * piece.size
    if upper.text in _ONLY_PIECES and piece.text in _ONLY_PIECES:
        return piece.y0 - upper.y1 < reach and upper.x0 - reach < piece.x < upper.x1 + reach
    return (piece.x0, piece.x1) == (upper.x0, upper.x1) and upper.y0 + reach < piece.y0 < upper.y1 < piece.y1


def _with_large_crosses(atoms: list[Atom]) -> list[Atom]:
    """Most fonts have no sign for a Cartesian product, so that of multiplication is enlarged."""
    size = max([atom.size for atom in atoms if atom.text != "×"], default=inf)
    for cross in atoms:
        if cross.text == "×" and _ENLARGED_CROSS * size < cross.size:
            cross.text, cross.latex, cross.centred = "⨉", symbols.SYMBOLS["⨉"], True
            cross.axis, cross.size = cross.y, size
    return atoms


def _with_overlays(atoms: list[Atom]) -> list[Atom]:
    """TeX makes ≠, ↦ and long arrows from several glyphs."""
    kept: list[Atom] = []
    for atom in atoms:
        for other in kept[-4:] if atom.text in _OVERLAID_SYMBOLS or (kept and kept[-1].text == "\u0338") else ():
            pair, reach = other.text + atom.text, _OVERLAID * atom.size
            if pair not in _OVERLAYS and not ("\u0338" in pair and other.kind is atom.kind is Kind.SYMBOL):
                continue
            is_tip = other.x0 == other.x1 or other.text == "↦"
            overlaid = atom.x0 < other.x1 - reach or (is_tip and atom.x0 < other.x1 + reach)
            if overlaid and abs(atom.axis - other.axis) < _OVERLAY_RISE * atom.size:
                other.text = _OVERLAYS.get(pair) or pair.replace("\u0338", "") + "\u0338"
                other.latex = symbols.SYMBOLS.get(other.text) or "\\not" + symbols.SYMBOLS.get(other.text[0], "")
                other.axis = max(other.axis, atom.axis)
                other.cover([atom])
                break
        else:
            kept.append(atom)
    return kept


def _with_accents(atoms: list[Atom]) -> list[Atom]:
    """The lowest accent first, since accents may be stacked."""
    for accent in sorted((atom for atom in atoms if atom.text in _ACCENTS), key=lambda atom: -atom.y1):
        if covered := _covered_by(accent, atoms):
            _put_accent(accent, covered)
            atoms = [atom for atom in atoms if atom is not accent and atom not in covered[1:]]
        else:
            accent.latex = "\\text{\\^{}}" if accent.text in "^ˆ" else "\\" + symbols.ACCENTS[accent.text][0] + "{}"
    return atoms


def _covered_by(accent: Atom, atoms: list[Atom]) -> list[Atom]:
    """Several only if the accent is wide."""
    # One that has a width, and only touches its neighbours, is a caret in typed text.
    skew = (_ACCENT_SKEW if accent.x0 == accent.x1 else -_OVERLAID) * accent.size
    across = [a for a in atoms if a.x0 - skew < accent.x1 and accent.x0 < a.x1 + skew and a.text not in _ACCENTS]
    under = [atom for atom in across if atom.y > accent.y1 > atom.y0 - _ACCENT_RISE * accent.size]
    if not under:
        return []
    largest = max(atom.size for atom in under)
    bases = [atom for atom in under if atom.size > SCRIPT_SIZE * largest]
    covered = [atom for atom in bases if accent.x0 < atom.x < accent.x1]
    if len(covered) > 1 and accent.x1 - accent.x0 >= _WIDE_ACCENT * accent.size:
        return covered
    return [min(bases, key=lambda atom: (atom.kind is Kind.SYMBOL, abs(atom.x - accent.x)))]


def _put_accent(accent: Atom, covered: list[Atom]) -> None:
    """The first of those that it covers becomes the whole."""
    base, (command, combining) = covered[0], symbols.ACCENTS[accent.text]
    if command == "bar" and base.text == "h" and accent.y0 > base.y0:  # it crosses the stem
        base.text, base.latex = "ℏ", symbols.SYMBOLS["ℏ"]
        return
    base.latex = f"\\{'wide' if covered[1:] else ''}{command}{{{symbols.joined([a.latex for a in covered])}}}"
    base.latex = base.latex.replace("\\widebar", "\\overline").replace("ı", "\\imath")
    base.text = unicodedata.normalize("NFC", "".join(atom.text for atom in covered) + combining)
    base.cover(covered)
    base.y0 = accent.y0
    if base.kind is not Kind.LETTERS or command in ("hat", "tilde", "bar", "vec", "dot"):
        base.kind = Kind.VARIABLE
        if base.font.bold and not base.font.math:
            base.latex = f"\\{command}{{\\mathbf{{{base.latex.partition('{')[2]}}}"


def _with_dots(atoms: list[Atom]) -> list[Atom]:
    dots = [atom for atom in atoms if atom.text in _DOTS]
    if len(dots) < 3:
        return atoms
    gone: set[Atom] = set()
    for at, first in enumerate(dots):
        run = [first]
        for dot in dots[at + 1 : at + 12]:
            last, reach = run[-1], _DOTS_GAP * first.size
            near = dot.x0 - last.x1 < reach and abs(dot.y - last.y) < _DOTS_PITCH * first.size
            if near and dot.text == first.text and dot not in gone and len(run) < 3:
                run.append(dot)
        if len(run) == 3 and first not in gone:
            first.cover(run)
            if first.y1 - first.y0 > _DOTS_GAP * first.size:
                first.text = "⋮" if first.x1 - first.x0 < _DOTS_GAP * first.size else "⋱"
                first.axis = max(dot.axis for dot in run)
            else:
                first.text = "…" if first.text == "." else "⋯"
            first.latex = symbols.SYMBOLS[first.text]
            gone.update(run[1:])
    return [atom for atom in atoms if atom not in gone]


def _with_brackets_of_scripts(atoms: list[Atom]) -> list[Atom]:
    """TeX's `\\left(` may set a bracket of the text's size in a script or a small fraction, on whose axis it stands."""
    opened: list[Atom] = []
    for bracket, following in zip(atoms, [*atoms[1:], atoms[-1]], strict=True):
        if bracket.text in symbols.OPENING:
            is_level = abs(following.axis - bracket.axis) < _LEVEL / 2 * bracket.size
            if is_level and following.size < SCRIPT_SIZE * bracket.size:
                bracket.size = following.size
            opened.append(bracket)
        elif bracket.text in symbols.CLOSING and opened and abs(opened[-1].axis - bracket.axis) < _LEVEL * bracket.size:
            bracket.size = min(bracket.size, opened.pop().size)
    return atoms


def _with_words(atoms: list[Atom]) -> list[Atom]:
    """Letters of a text font that touch are a word, and digits a number."""
    kept: list[Atom] = []
    open_words: dict[int, Atom] = {}
    for atom in atoms:
        row = round(atom.axis + AXIS * atom.size)
        word = open_words.get(row)
        if word and word.kind in _OF_WORDS and _continues(word, atom):
            word.text += atom.text
            word.latex = word.text
            word.cover([atom])
        else:
            kept.append(atom)
            open_words[row] = atom
    return kept


def _continues(word: Atom, atom: Atom) -> bool:
    if atom.kind is not word.kind and atom.text not in "-_":
        return False
    if atom.x0 - word.x1 > WORD_SPACE * atom.size or abs(atom.baseline - word.baseline) > _LEVEL * atom.size:
        return False
    if word.size != atom.size and not (word.text + atom.text).isupper():  # small capitals
        return False
    return atom.kind is Kind.NUMBER if word.kind is Kind.NUMBER else word.font is atom.font
