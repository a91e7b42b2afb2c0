"""Running text, with the mathematics in it as `$…$`. Distances are in font sizes."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import attrgetter

from paperscope.parse.math import symbols
from paperscope.parse.math.atoms import WORD_SPACE, Atom, Kind, extent
from paperscope.parse.math.inline_ranges import is_math_roman, math_spans
from paperscope.parse.math.rows import TEXT_SPACE, Term, split_rows, terms, terms_latex
from paperscope.parse.math.stacks import stacked
from paperscope.parse.pages.cleaning import TextCleaner, plain
from paperscope.parse.pages.fonts import Font, font_named
from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import SCRIPT_SIZE, Line, Word

_BAR_REACH = 0.5
"""How far beyond its words a bar may lie."""
_TALLEST_ROW = 3
_MATH_CHARACTER = re.compile("[=\u0391-\u03f5\u2200-\u22ff\U0001d400-\U0001d7ff]|^\\W?[ˆ˜¯]\\w\\W*$")
_UNFINISHED = re.compile(r"([=<>+/(-]|\\[a-zA-Z]+)\$$")
_MARKED_SCRIPT = re.compile(r"[^\W_]|[−(-]|\+\d")
"""A script that could be misread on the baseline, as a star or the sign of a charge could not."""
_CLINGING = set(".,;:)]-’")
_top, _left_edge, _baseline = attrgetter("y0"), attrgetter("box.x0"), attrgetter("baseline")
_LONE_LETTER = re.compile(r"\b[a-zA-Z]\b")


def words_text(words: Sequence[Word], bars: Sequence[Rect]) -> str:
    """One row of words, with the numerators, denominators and scripts in it. `bars` is the page's."""
    return _row_text(words, bars, continued=False)


def lines_text(lines: Iterable[Line], bars: Sequence[Rect], cleaner: TextCleaner) -> str:
    """Lines that are read one after another. A formula that runs over the end of one stays whole."""
    texts: list[str] = []
    for line in lines:
        unfinished = _UNFINISHED.search(texts[-1][-20:]) if texts and texts[-1].endswith("$") else None
        continued = bool(unfinished and unfinished[1] not in symbols.GREEK.values())
        text = _row_text(line.words, bars, continued) if line.upright else line.text
        if continued and text.startswith("$"):
            texts[-1] = symbols.joined([texts[-1][:-1], text[1:]])
        else:
            texts.append(text)
    return cleaner.join(texts)


def rows_of(words: Sequence[Word], bars: Sequence[Rect]) -> list[list[Word]]:
    """From the top, each from left to right. A row keeps its numerators, denominators, limits and cases."""
    if not words:
        return []
    bars = bars_in(union([word.box for word in words]), bars, _BAR_REACH * max(word.size for word in words))
    rows = split_rows(stacked((glyph for word in words for glyph in word.spelled()), bars))
    extents = [extent(row) for row in rows]
    found: list[list[Word]] = [[] for _ in rows]
    for word in sorted(words, key=_left_edge):
        glyph = word.spelled()[0]
        x, y = (glyph.x0 + glyph.x1) / 2, (glyph.y0 + glyph.y1) / 2
        level = (at for at, box in enumerate(extents) if box.y0 <= y <= box.y1)
        holding = (at for at in level if any(a.x0 <= x <= a.x1 and a.y0 <= y <= a.y1 for a in rows[at]))
        nearest = min(range(len(rows)), key=lambda at: abs(extents[at].y - y), default=None)
        if nearest is not None:
            found[next(holding, nearest)].append(word)
    return [row for row in found if row]


def bars_in(box: Rect, bars: Sequence[Rect], reach: float) -> list[Rect]:
    """`bars` is sorted from the top."""
    level = bars[bisect_left(bars, box.y0 - reach, key=_top) : bisect_right(bars, box.y1, key=_top)]
    return [bar for bar in level if box.x0 - reach < bar.x0 and bar.x1 < box.x1 + reach]


def _row_text(words: Sequence[Word], bars: Sequence[Rect], continued: bool) -> str:
    spelled = [word for word in words if word.glyphs]
    if not spelled:
        return _as_printed(words)
    size = max([word.size for word in words])
    bars = _bars_of_row(words, bars, size)
    suspects = _suspects(spelled, words, bars)
    if not (suspects or continued):
        return _as_printed(words)
    prose, texts = _prose_font(words), []
    for possible, run in _runs(words, prose, size, bars):
        if possible and (continued or not suspects.isdisjoint(map(id, run))):
            atoms = stacked([glyph for word in run for glyph in word.spelled()], _bars_over(run, bars, size))
            texts += [_terms_text(terms(row), prose, continued) for row in split_rows(atoms)]
        else:
            texts.append(_as_printed(run))
        continued = False
    return " ".join(texts)


def _as_printed(words: Sequence[Word]) -> str:
    return " ".join([word.text for word in words])


def _suspects(spelled: list[Word], words: Sequence[Word], bars: list[Rect]) -> set[int]:
    """The ids of the words that show signs of mathematics. `spelled` are those of the words that are not plain."""
    suspects = {id(word) for word in spelled if word.math or _is_suspect(word, words)}
    for bar in bars:
        suspects.update([id(word) for word in words if _is_under(word, bar)])
    return suspects


def _bars_of_row(words: Sequence[Word], bars: Sequence[Rect], size: float) -> list[Rect]:
    top = bisect_left(bars, words[0].baseline - _TALLEST_ROW * size, key=_top)
    if top == len(bars) or bars[top].y0 > words[0].baseline + _TALLEST_ROW * size:
        return []
    return bars_in(union([word.box for word in words]), bars, _BAR_REACH * size)


def _prose_font(words: Sequence[Word]) -> Font:
    """The one with the most letters in plain words of the largest type. Two letters may be a name, such as Tr."""
    letters: dict[tuple[float, str], int] = {}
    for word in words:
        if not word.glyphs and word.text not in symbols.FUNCTIONS:
            letters[word.size, word.font] = letters.get((word.size, word.font), 0) + len(word.text) - 2
    _, font = max(letters, key=lambda kind: (kind[0], letters[kind]), default=(0, ""))
    return font_named(font)


def _runs(words: Sequence[Word], prose: Font, size: float, bars: list[Rect]) -> list[tuple[bool, list[Word]]]:
    """From the left: runs of words that may be mathematics, and the runs of sure prose between them."""
    runs: list[tuple[bool, list[Word]]] = []
    for word in sorted(words, key=_left_edge):
        possible = bool(word.glyphs) or word.font != prose.name or word.size < SCRIPT_SIZE * size
        possible = possible or word.text in symbols.FUNCTIONS or (bool(bars) and _is_spanned(word, bars))
        if runs and runs[-1][0] == possible:
            runs[-1][1].append(word)
        else:
            runs.append((possible, [word]))
    return runs


def _is_spanned(word: Word, bars: list[Rect]) -> bool:
    return any(bar.x0 < word.box.x < bar.x1 for bar in bars)


def _is_under(word: Word, bar: Rect) -> bool:
    return bar.x0 < word.box.x < bar.x1 and word.box.y0 - word.size / 2 < bar.y < word.box.y


def _bars_over(words: list[Word], bars: Sequence[Rect], size: float) -> list[Rect]:
    right = max([word.box.x1 for word in words]) if bars else 0
    return [bar for bar in bars if words[0].box.x0 - _BAR_REACH * size < bar.x < right]


def _is_suspect(word: Word, row: Sequence[Word]) -> bool:
    if _MATH_CHARACTER.search(word.text):
        return True
    if (
        word.font.startswith("CM")
        and _LONE_LETTER.search(word.text)
        and is_math_roman(word.font, _prose_font(row).name)
    ):
        return True
    if "(" in word.text and len({glyph.font.italic for glyph in word.glyphs}) > 1:  # as in f(x)
        return True
    return len(word.glyphs) > 1 and len(set(map(_baseline, word.glyphs))) > 1


def _terms_text(row: list[Term], prose: Font, continued: bool) -> str:
    text, done = "", 0
    for start, end in [*math_spans(row, prose, continued), (len(row), len(row))]:
        for at in range(done, start):
            text += _space(row, at) + _plain_term(row[at])
        if start < end:
            latex = terms_latex(row[start:end])
            glued_to_digit = end < len(row) and row[end].base.kind is Kind.NUMBER and not _space(row, end)
            text += f"{_space(row, start)}${latex}$" + " " * glued_to_digit
        done = end
    return text.strip()


def _space(row: list[Term], at: int) -> str:
    """A slanted letter leaves a gap before the punctuation that follows it."""
    term = row[at]
    clings = at and row[at - 1].base.kind is Kind.VARIABLE and term.base.text[:1] in _CLINGING
    if at and (row[at - 1].above or row[at - 1].below) and term.base.text[:1].isalpha():
        return " "
    return " " if at and term.gap > (2 * TEXT_SPACE if clings else WORD_SPACE) else ""


def _plain_term(term: Term) -> str:
    text = term.base.text if term.base.text.isascii() else plain(term.base.text)
    if not (term.above or term.below):
        return text
    for sign, script in (("^", term.above), ("_", term.below)):
        if written := _plain_atoms(script):
            text += sign + written if text and _MARKED_SCRIPT.match(written) else written
    return text


def _plain_atoms(atoms: list[Atom]) -> str:
    text = ""
    for before, atom in zip([None, *atoms], atoms, strict=False):
        text += " " + atom.text if before and atom.x0 - before.x1 > TEXT_SPACE * atom.size else atom.text
    return text if text.isascii() else plain(text)
