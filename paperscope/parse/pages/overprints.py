"""Glyphs that are printed on one spot. Distances are in font sizes."""

import numpy as np
from pymupdf import mupdf

from paperscope.parse.pages.content import SPACE, UPRIGHT, Glyphs, Integers, run_starts

_OVERPRINT = 0.12
"""The most by which a glyph moves when it is printed again to look bold."""
_KERNING = (-0.3, 0.04)
"""From a space that is printed over to the next letter."""
_ROW_STEP = 1.5
"""In points. Glyphs are sorted into rows, whose baselines are further apart, to find those on one spot."""
_WIDEST_PAGE = 16384
_SOFT_HYPHEN = 0xAD


def printed_once(glyphs: Glyphs) -> Glyphs:
    """The first printing of a glyph that is printed again to look bold is kept, and marked as `overprinted`."""
    kept = np.ones(len(glyphs), np.bool_)
    kept[_spaces_with_no_gap(glyphs)] = False
    kept[_soft_hyphens_with_no_gap(glyphs)] = False
    printed = (glyphs.code != SPACE) & (glyphs.x1 > glyphs.x0) & (glyphs.dx > UPRIGHT)
    firsts, later = _printings(glyphs, np.flatnonzero(printed & kept))
    glyphs.overprinted[firsts], kept[later] = True, False
    return glyphs if kept.all() else glyphs[kept]


def _printings(glyphs: Glyphs, rows: Integers) -> tuple[Integers, Integers]:
    """Of the glyphs that are printed several times: the first printings, and the later ones."""
    y = glyphs.y[rows]
    baselines = np.sort(y[run_starts(y)])
    tops = baselines[np.diff(baselines, prepend=-np.inf) > _ROW_STEP]
    places = (glyphs.code[rows] * len(tops) + np.searchsorted(tops, y, "right")) * _WIDEST_PAGE + glyphs.x[rows]
    if not (np.diff(np.sort(places)) < _OVERPRINT * glyphs.size.max(initial=0)).any():
        return rows[:0], rows[:0]
    order = np.argsort(places)
    rows = rows[order]
    repeats = np.diff(places[order]) < _OVERPRINT * glyphs.size[rows[1:]]
    size = glyphs.size[rows]
    repeats &= (np.diff(size) == 0) & (abs(np.diff(glyphs.y[rows])) < _OVERPRINT * size[1:])
    starts = np.append(True, ~repeats)
    first = np.minimum.reduceat(rows, np.flatnonzero(starts))[starts.cumsum() - 1]
    return first[rows != first], rows[rows != first]


def _spaces_with_no_gap(glyphs: Glyphs) -> Integers:
    """Some writers draw a space inside a word, and the next letter over it."""
    drawn = (glyphs.code == SPACE) & ~glyphs.has(mupdf.FZ_STEXT_SYNTHETIC) & (glyphs.dx > UPRIGHT)
    spaces = np.flatnonzero(drawn[1:-1]) + 1
    before, after = spaces - 1, spaces + 1
    size, start = glyphs.size[after], np.minimum(glyphs.x[spaces], glyphs.x1[before])
    step = glyphs.x[after] - start
    between_letters = (glyphs.code[before] != SPACE) & (glyphs.code[after] != SPACE)
    level = glyphs.y[before] == glyphs.y[after]
    found: Integers = spaces[between_letters & level & (_KERNING[0] * size < step) & (step < _KERNING[1] * size)]
    return found


def _soft_hyphens_with_no_gap(glyphs: Glyphs) -> Integers:
    """These only mark where a line may be broken. One that takes room is a hyphen that was printed."""
    hyphens = np.flatnonzero(glyphs.code[:-1] == _SOFT_HYPHEN)
    step = np.hypot(glyphs.x[hyphens + 1] - glyphs.x[hyphens], glyphs.y[hyphens + 1] - glyphs.y[hyphens])
    found: Integers = hyphens[step < _OVERPRINT * glyphs.size[hyphens]]
    return found
