"""The character that each glyph shows, which is not always the one that the PDF gives for it.

A symbol font draws μ at the code of `m`, and other fonts give no character at all. Fonts that we know by name have
tables. Any other glyph that is in doubt is drawn, and compared with specimens. It keeps its character unless it clearly
looks like another, and becomes unknown if it looks like none.
"""

import re
import unicodedata
from dataclasses import dataclass, field
from string import ascii_letters
from typing import Any

import numpy as np
from pymupdf import mupdf

from paperscope.parse.pages.content import SPACE, UPRIGHT, Glyphs, Mask, run_starts
from paperscope.parse.pages.drawing import Drawing
from paperscope.parse.pages.fonts import Font, font_named
from paperscope.parse.pages.geometry import union
from paperscope.parse.pages.outlines import LIGATURES, Outline, distance_to, likenesses, outline_of

UNKNOWN = "\ufffd"
_SUBSET = re.compile(r"^.{6}\+")
_RELIABLE = re.compile(
    r"Times|Arial|Helvetica|Nimbus|DejaVu|Calibri|Courier|Liberation|^(CM|SF|LM)[A-Z]|STIX|XITS|Termes|LatinModern|"
    r"Math(MI|RM|BMI)|^r?n?[tp]x|New[TP]X|EU[RFS][MB]|rsfs"
)
"""Fonts whose letters and digits are what the PDF says."""
_OF_SYMBOLS = re.compile(r"Greek|Math|Pi\b|Pi\d|Sym|^AdvP", re.I)
_WORD = re.compile("[A-Za-z][a-z]{3}|[A-Z]{5}")
_BLANK = re.compile("[ \t\r\n\xa0\u2000-\u200b\u202f\u205f\u3000\ufeff]")
_UNMAPPED = re.compile("[\x00-\x20\x7f-\x9f\ud800-\uf8ff\ufffd]")
_OTHER_SCRIPTS = re.compile("[\u0180-\u02af\u0400-\u1cff]")
"""Word numbers the glyphs of its formulas so that they read as Syriac, Tamil, Malayalam and the like."""
_BITMAP_PUNCTUATION = '"<>\\{|}'
"""Where TeX's oldest text fonts have quotation marks and dashes."""
_HOOK = ","
"""The code of the hook of TeX's ↪, which is later joined to its arrow."""
_LOOK_ALIKE = (
    "vνυ∨",
    "c⊂",
    "⋃∪",
    "⋂∩",
    "l|I1/′",
    "l⌊",
    "1⌉",
    "-–−—",
    "Oo0○◦",
    ",’'′",
    "•·●",
    "φϕ",
    "εϵ",
    "*∗",
    "~∼˜",
    "≤⩽",
    "≥⩾",
    "Δ△",
    "Σ∑",
    "Π∏",
)
_MOST_DRAWN = 1500
"""Glyphs of one PDF. A paper has more only if its Chinese or Japanese text has no characters."""
_SAME_PLACE = 0.02
_LEAST_INK = 1
"""In points. A space that is as high has ink, and so is a glyph with the code of a space."""
# Distances between outlines.
_CLOSE, _FAIR, _FAR = 0.36, 0.46, 0.52
_SLIGHTLY, _CLEARLY, _BY_FAR = 0.03, 0.08, 0.25


@dataclass
class _Typeface:
    """A font of one PDF, and what its pages have shown of it so far."""

    source: Any
    font: Font
    is_type3: bool
    is_reliable: bool
    sets_words: bool = False
    has_lied: bool = False
    """One of its glyphs is surely not what the PDF says."""
    readings: dict[int, int] = field(default_factory=dict)


class Typefaces:
    """Those of one PDF, by the addresses of their fonts."""

    def __init__(self) -> None:
        self._faces: dict[int, _Typeface] = {}
        self._drawn = 0

    def __contains__(self, address: object) -> bool:
        return address in self._faces

    def font(self, address: int) -> Font:
        return self._faces[address].font

    def add(self, fonts: dict[int, Any]) -> None:
        for address in fonts.keys() - self._faces.keys():
            self._faces[address] = _typeface(fonts[address])

    def identify(self, glyphs: Glyphs, drawing: Drawing) -> None:
        """Correct their codes. Every kind of space becomes the plain one."""
        addresses = sorted(set(glyphs.font[run_starts(glyphs.font)].tolist()))
        text = glyphs.text
        self._note_words(addresses, glyphs, text)
        blank = _blanks(glyphs, text)
        rows = np.flatnonzero(~blank & self._may_differ(addresses, glyphs))
        _, firsts, kinds = np.unique(
            np.searchsorted(addresses, glyphs.font[rows]) << 32 | glyphs.code[rows],
            return_index=True,
            return_inverse=True,
        )
        samples = [(self._faces[glyphs.font[at]], at) for at in rows[firsts].tolist()]
        self._learn([(face, at) for face, at in samples if ord(text[at]) not in face.readings], glyphs, text, drawing)
        glyphs.code[rows] = np.array([face.readings[ord(text[at])] for face, at in samples], np.int64)[kinds]
        glyphs.code[blank] = SPACE

    def _note_words(self, addresses: list[int], glyphs: Glyphs, text: str) -> None:
        for address in addresses:
            face = self._faces[address]
            if not (face.sets_words or face.font.math):
                rows = np.flatnonzero(glyphs.font == address)
                edges = np.flatnonzero(run_starts(rows - np.arange(len(rows)), glyphs.line[rows]))
                runs = zip(rows[edges].tolist(), rows[np.append(edges[1:], 0) - 1].tolist(), strict=True)
                face.sets_words = any(_WORD.search(text, first, last + 1) for first, last in runs)

    def _may_differ(self, addresses: list[int], glyphs: Glyphs) -> Mask:
        differs = (glyphs.code <= SPACE) | (glyphs.code > ord("~")) | glyphs.has(mupdf.FZ_STEXT_UNICODE_IS_CID)
        for address in addresses:
            face = self._faces[address]
            if face.font.encoding or face.is_type3 or face.has_lied or not (face.is_reliable or face.sets_words):
                differs |= glyphs.font == address
        return differs

    def _learn(self, samples: list[tuple[_Typeface, int]], glyphs: Glyphs, text: str, drawing: Drawing) -> None:
        """Each sample is the first use of a code in a font."""
        in_doubt = []
        for face, at in samples:
            claim = text[at].translate(face.font.encoding)
            face.readings[ord(text[at])] = ord(claim)
            if self._drawn < _MOST_DRAWN and _is_doubtful(face, claim, glyphs, text, at):
                self._drawn += 1
                in_doubt.append((face, at))
        numbers = _glyph_numbers([at for _, at in in_doubt], glyphs, drawing)
        doubtful = [
            (face, ord(text[at]), _Evidence(face, text[at], _is_guess(glyphs, at), outline))
            for face, at in in_doubt
            if at in numbers and (outline := outline_of(face.source, numbers[at]))
        ]
        for face, _, evidence in doubtful:
            face.has_lied |= evidence.refutes_claim()
        for face, code, evidence in doubtful:
            face.readings[code] = ord(evidence.reading())


def _typeface(source: Any) -> _Typeface:
    name = _SUBSET.sub("", source.fz_font_name())
    font = font_named(name, bool(source.fz_font_is_bold()), bool(source.fz_font_is_italic()))
    is_reliable = bool(font.encoding or font.alphabet or _RELIABLE.search(name))
    return _Typeface(source, font, bool(source.m_internal.t3procs) and not is_reliable, is_reliable)


def _blanks(glyphs: Glyphs, text: str) -> Mask:
    """Spaces, and control codes with no ink: spaces that the PDF does not name, and the marks of tabs and indents."""
    blank: Mask = glyphs.code == SPACE
    for at in np.flatnonzero((glyphs.code < SPACE) | (glyphs.code > ord("~"))).tolist():
        is_marker = text[at] < " " and glyphs.y0[at] == glyphs.y1[at]
        blank[at] = is_marker or bool(_BLANK.match(text, at))
    has_ink = (glyphs.y1 - glyphs.y0 >= _LEAST_INK) & (glyphs.code <= SPACE) & (glyphs.dx > UPRIGHT)
    return blank & (glyphs.has(mupdf.FZ_STEXT_SYNTHETIC) | ~has_ink)


def _is_guess(glyphs: Glyphs, at: int) -> bool:
    """The PDF gives no character for the glyph, so MuPDF has taken its code for one."""
    return bool(glyphs.flags[at] & mupdf.FZ_STEXT_UNICODE_IS_CID)


def _is_doubtful(face: _Typeface, claim: str, glyphs: Glyphs, text: str, at: int) -> bool:
    """`claim` is the character after the font's table, if it has one."""
    if claim != text[at] or claim == "\xad":
        return False
    if _UNMAPPED.match(claim):
        return True
    if _OTHER_SCRIPTS.match(claim):
        is_alone = len(_OTHER_SCRIPTS.findall(text, max(at - 1, 0), at + 2)) == 1
        return is_alone or face.font.math or _is_guess(glyphs, at)
    if face.font.encoding or face.font.alphabet:  # a table may lack a font's rarer symbols
        is_known = claim == _HOOK or bool(face.font.alphabet and claim.isalnum())
        return _is_guess(glyphs, at) and not is_known
    if face.is_type3 and (claim in _BITMAP_PUNCTUATION or "~" < claim <= "\xff"):
        return True
    return _is_guess(glyphs, at) or (claim <= "\xff" and not (face.is_reliable or face.sets_words))


def _glyph_numbers(rows: list[int], glyphs: Glyphs, drawing: Drawing) -> dict[int, int]:
    """Each glyph's number in its font. A ligature has none, since the PDF rightly gives it as several characters."""
    if not rows:
        return {}
    drawn = [glyph for _, run in drawing.glyphs_near(union(map(glyphs.box, rows)).padded(1)) for glyph in run]
    x, y = (np.array([glyph.origin[axis] for glyph in drawn]) for axis in (0, 1))
    numbers = {}
    for at in rows:
        for found in np.flatnonzero(np.maximum(abs(x - glyphs.x[at]), abs(y - glyphs.y[at])) < _SAME_PLACE):
            glyph, *following = drawn[found : found + 2]
            if glyph.code in (glyphs.code[at], ord(UNKNOWN)) and all(one.number >= 0 for one in (glyph, *following)):
                numbers[at] = glyph.number
    return numbers


def _look_alike(a: str, b: str) -> bool:
    return a.lower() == b.lower() or any(a in group and b in group for group in _LOOK_ALIKE)


class _Evidence:
    """What a glyph looks like, beside the character that the PDF claims it to be."""

    def __init__(self, face: _Typeface, claim: str, is_guess: bool, outline: Outline) -> None:
        self._face, self._claim, self._is_guess = face, claim, is_guess
        self._in_greek = claim.translate(font_named("Symbol").encoding) if claim in ascii_letters else None
        """The letter that most Greek fonts have at this code. It wins a close call."""
        self._best, *others = sorted(
            likenesses(outline), key=lambda one: one.distance - _CLEARLY * (one.character == self._in_greek)
        )
        rivals = (other for other in others if not _look_alike(other.character, self._best.character))
        self._lead = next(rivals, others[-1]).distance - self._best.distance
        self._is_in_formula = bool(_OTHER_SCRIPTS.match(claim)) and (face.font.math or is_guess)
        self._is_unmapped = self._is_in_formula or bool(_UNMAPPED.match(claim))
        self._misfit = (None if self._is_unmapped else distance_to(claim, outline)) or 0.0
        """How far the glyph is from the claim."""

    def refutes_claim(self) -> bool:
        best, gain = self._best, self._misfit - self._best.distance
        if self._is_unmapped or best.distance > _CLOSE or _look_alike(best.character, self._claim):
            return False
        if best.character == self._in_greek:
            return gain > _CLEARLY
        return gain > _BY_FAR and self._misfit > _FAR

    def reading(self) -> str:
        face = self._face
        if self._is_unmapped:
            # A control code stays, since the words that it is in may still show it to be a ligature.
            is_code = _UNMAPPED.match(self._claim) and not _BLANK.match(self._claim)
            return self._recognised() or (self._claim if is_code else UNKNOWN)
        if _look_alike(self._best.character, self._claim):
            return self._claim
        if self.refutes_claim():
            return self._styled()
        is_suspect = face.has_lied or self._is_guess or bool(_OF_SYMBOLS.search(face.font.name))
        if self._misfit > _FAR and is_suspect:
            return self._recognised() or UNKNOWN
        fits_better = self._misfit - self._best.distance > _CLEARLY
        return (face.has_lied and fits_better and self._recognised()) or self._claim

    def _recognised(self) -> str | None:
        distance = self._best.distance
        if self._best.character in LIGATURES:  # the specimens lack those of `ti` and `ft`, which look much the same
            return self._styled() if distance < _CLOSE - _CLEARLY else None
        if self._best.character == self._in_greek:
            return self._in_greek if distance < _FAIR else None
        is_clear = (distance < _CLOSE and self._lead > _SLIGHTLY) or (distance < _FAIR and self._lead > _CLEARLY)
        return self._styled() if is_clear else None

    def _styled(self) -> str:
        """Only its font tells a dash from a minus sign, and only its slant tells a variable from a letter."""
        character, font = self._best.character, self._face.font
        if character in "–−":
            return "–" if self._face.sets_words and not self._is_in_formula else "−"
        if character == "◦" and not font.math:
            return "°"
        is_variable = self._best.italic and (font.math or self._is_in_formula) and not font.italic
        if is_variable and character in ascii_letters:
            case = "CAPITAL" if character.isupper() else "SMALL"
            return "ℎ" if character == "h" else unicodedata.lookup(f"MATHEMATICAL ITALIC {case} {character.upper()}")
        return character
