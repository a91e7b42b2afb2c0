"""Words and lines, from the glyphs of a page. Distances are in font sizes."""

from collections.abc import Callable
from functools import partial
from itertools import islice, pairwise, repeat
from operator import attrgetter
from string import ascii_letters

import numpy as np
from numpy.typing import NDArray
from pymupdf import mupdf

from paperscope.parse.pages.content import SPACE, UPRIGHT, Floats, Glyphs, Integers, Mask, run_starts
from paperscope.parse.pages.fonts import Font, font_named
from paperscope.parse.pages.geometry import Rect, make_rect, union
from paperscope.parse.pages.page import ASCENT, AXIS, DESCENT, SCRIPT_SIZE, Glyph, Line, Word

_LETTER, _HYPHEN, _STOP, _OTHER = range(4)
_KIND_OF = dict.fromkeys(ascii_letters, _LETTER) | dict.fromkeys(",.;:", _STOP) | {"-": _HYPHEN}
_KINDS = np.array([_KIND_OF.get(chr(code), _OTHER) for code in range(128)], np.uint8)
_SMALLEST_SIZE = 0.1
"""In points."""
_LIFTED = 0.1
"""Text that is so far above the start of its line is a piece of its own, even in the same type."""
_RAISED, _LOWERED = 0.15, 0.08
"""The least shifts of a superscript and a subscript."""
_SCRIPT_SHIFT = 0.6
"""The greatest shift of either."""
_STACKED = 0.4
"""Text of one size whose baselines differ by more is not one word."""
_TOUCHING, _LEVEL = 0.05, 0.01
_SCRIPT_GAP = 0.25
_WIDEST_SPACE, _LONGEST_RETURN = 1.6, 2.5
"""How far a line may jump forward, and back to set one symbol under another."""
_TEXT_DROP, _MATH_DROP = 0.5, 0.95
"""How far the baseline may move within a line."""
_FILLED_AND_STROKED = mupdf.FZ_STEXT_FILLED | mupdf.FZ_STEXT_STROKED
_make_glyph = partial(tuple.__new__, Glyph)


def read_lines(glyphs: Glyphs, font_at: Callable[[int], Font]) -> list[Line]:
    """MuPDF ends a line at every wide space and stacked symbol, so pieces that run on are joined again."""
    runs: list[tuple[list[Word], bool]] = []
    for words, upright in _drawn_lines(glyphs, font_at):
        if runs and upright and runs[-1][1] and _runs_on(runs[-1][0], words[0]):
            if _touches(last := runs[-1][0][-1], words[0]):  # highlighted text is drawn a syllable at a time
                rest = words.pop(0)
                _extend(last, rest.text, rest)
            runs[-1][0].extend(words)
        else:
            runs.append((words, upright))
    return [Line(_with_scripts(words) if upright else words, upright) for words, upright in runs]


def _drawn_lines(glyphs: Glyphs, font_at: Callable[[int], Font]) -> list[tuple[list[Word], bool]]:
    """MuPDF's lines, and whether each is upright. A word is made of pieces, each in one font, size and colour."""
    is_letter = glyphs.code != SPACE
    if not is_letter.any():
        return []
    starts_line = run_starts(glyphs.line)
    first_baseline = glyphs.y[starts_line][starts_line.cumsum() - 1]
    lifted = (glyphs.y < first_baseline - _LIFTED * glyphs.size) & (glyphs.dx == 1)
    painting = glyphs.flags & _FILLED_AND_STROKED
    edges = np.flatnonzero(run_starts(is_letter, glyphs.line, glyphs.font, glyphs.size, glyphs.argb, painting, lifted))
    starts, ends = edges[is_letter[edges]], np.append(edges[1:], len(glyphs))[is_letter[edges]]
    pieces = _pieces(glyphs, starts, ends, font_at)
    follows = (is_letter[starts - 1] & ~starts_line[starts]).tolist()
    firsts = np.flatnonzero(run_starts(glyphs.line[starts]))
    uprights = (glyphs.dx[starts[firsts]] > UPRIGHT).tolist()
    return [
        (_words(pieces[first:end], follows[first:end], upright), upright)
        for (first, end), upright in zip(pairwise([*firsts.tolist(), len(pieces)]), uprights, strict=True)
    ]


def _pieces(glyphs: Glyphs, starts: Integers, ends: Integers, font_at: Callable[[int], Font]) -> list[Word]:
    page_text, lasts = glyphs.text, ends - 1
    texts = [page_text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
    fonts, font_of = _fonts(glyphs, starts, font_at)
    sizes = np.maximum(glyphs.size[starts].round(1), _SMALLEST_SIZE)
    is_math = np.array([font.math for font in fonts])[font_of] | _is_math_letter(glyphs.code[starts])
    is_bold = np.array([font.bold for font in fonts])[font_of] | glyphs.overprinted[starts]
    names = np.array([font.name for font in fonts], object)[font_of]
    upright = glyphs.dx[starts] > UPRIGHT
    is_plain = _is_plain(glyphs.code, starts, lasts)
    is_spelled = upright & (is_math | ~is_plain | (glyphs.y[starts] != glyphs.y[lasts]))
    baselines = _baselines(glyphs, starts, sizes, is_math & upright)
    sides = glyphs.x0[starts], baselines - ASCENT * sizes, glyphs.x1[lasts], baselines + DESCENT * sizes
    boxes = list(map(make_rect, zip(*(side.tolist() for side in sides), strict=True)))
    for at in np.flatnonzero(~upright).tolist():
        boxes[at] = _turned_box(glyphs, int(starts[at]), int(lasts[at]), float(sizes[at]))
    pieces = list(map(Word, texts, boxes, *(column.tolist() for column in (sizes, baselines, names, is_bold, is_math))))
    spelled = [pieces[at] for at in np.flatnonzero(is_spelled).tolist()]
    _spell(spelled, np.array(fonts, object)[font_of[is_spelled]], glyphs, starts[is_spelled], ends[is_spelled])
    return pieces


def _is_plain(codes: Integers, starts: Integers, lasts: Integers) -> Mask:
    """Two letters, then only letters and hyphens, and perhaps a stop at the end."""
    kinds = _KINDS[np.minimum(codes, len(_KINDS) - 1)]
    others = (kinds > _HYPHEN).cumsum()
    begins_as_word = (lasts > starts) & (kinds[starts] == _LETTER) & (kinds[np.minimum(starts + 1, lasts)] == _LETTER)
    return np.asarray(begins_as_word & (others[lasts] - others[starts] == (kinds[lasts] == _STOP)))


def _is_math_letter(codes: Integers) -> Mask:
    """Such as 𝑥, which is mathematics in any font."""
    return (codes >= ord("𝐀")) & (codes < ord("𝟎"))


def _fonts(glyphs: Glyphs, starts: Integers, font_at: Callable[[int], Font]) -> tuple[list[Font], Integers]:
    """The fonts, and the number of each piece's. Text that is both filled and stroked looks bold."""
    is_stroked = glyphs.flags[starts] & _FILLED_AND_STROKED == _FILLED_AND_STROKED
    kinds, font_of = np.unique(2 * glyphs.font[starts] + is_stroked, return_inverse=True)
    fonts = []
    for address, stroked in (divmod(kind, 2) for kind in kinds.tolist()):
        font = font_at(address)
        fonts.append(font_named(font.name, True, font.italic) if stroked else font)
    return fonts, font_of


def _baselines(glyphs: Glyphs, starts: Integers, sizes: Floats, is_math: Mask) -> Floats:
    """TeX's large symbols hang from their own baselines, and are raised to be centred on the row."""
    code, y, y0, y1 = glyphs.code[starts], glyphs.y[starts], glyphs.y0[starts], glyphs.y1[starts]
    centred = is_math & ((y1 - y > sizes / 2) | (code == ord("∑")) | (code == ord("∏")))
    return np.where(centred, (y0 + y1) / 2 + AXIS * sizes, y)


def _spell(pieces: list[Word], fonts: NDArray[np.object_], glyphs: Glyphs, starts: Integers, ends: Integers) -> None:
    """Give each of these pieces its glyphs."""
    counts = ends - starts
    rows = np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
    places = (column[rows].tolist() for column in (glyphs.x0, glyphs.y0, glyphs.x1, glyphs.y1, glyphs.y))
    sizes = np.repeat([piece.size for piece in pieces], counts).tolist()
    text = "".join([piece.text for piece in pieces])
    made = map(_make_glyph, zip(text, *places, sizes, fonts.repeat(counts).tolist(), strict=True))
    for piece, spelling in zip(pieces, map(tuple, map(islice, repeat(made), counts.tolist())), strict=True):
        piece.glyphs = spelling


def _extend(word: Word, text: str, rest: Word) -> None:
    word.glyphs = word.spelled() + rest.spelled()
    word.text += text
    x0, y0, x1, y1 = word.box
    word.box = make_rect((x0, y0, max(x1, rest.box.x1), y1))


def _with_scripts(words: list[Word]) -> list[Word]:
    """Rejoin the sub- and superscripts that MuPDF splits off: after a slanted letter, or stacked on another."""
    joined = words[:1]
    for word in words[1:]:
        base = joined[-1]
        if base.math and word.size < SCRIPT_SIZE * base.size and word.box.x0 - base.box.x1 < _SCRIPT_GAP * base.size:
            shift = (word.baseline - base.baseline) / max(base.size, 1)
            if _LOWERED < abs(shift) < _SCRIPT_SHIFT and word.box.x0 > base.box.x0:
                _extend(base, ("_" if shift > 0 else "^") + word.text, word)
                continue
        joined.append(word)
    return joined


def _touches(left: Word, right: Word) -> bool:
    level = left.size == right.size and abs(left.baseline - right.baseline) < _LEVEL * left.size
    return level and not (left.math or right.math) and abs(right.box.x0 - left.box.x1) < _TOUCHING * left.size


def _runs_on(words: list[Word], following: Word) -> bool:
    first, last = words[0], words[-1]
    if following.box.x0 < first.box.x0 + 1:
        return False
    main = max(words, key=attrgetter("size"))
    size, jump = max(main.size, following.size), following.box.x0 - last.box.x1
    drop = min(abs(following.baseline - word.baseline) for word in (first, main, last))
    if following.size < SCRIPT_SIZE * size and abs(following.baseline - main.baseline) < _SCRIPT_SHIFT * size:
        # A denominator or a subscript starts back under the numerator or superscript, however long that is.
        over = (glyph for word in words for glyph in word.glyphs if glyph.x1 > following.box.x0)
        if jump < 0 and any(glyph.size < SCRIPT_SIZE * size and glyph.baseline < main.baseline for glyph in over):
            return True
    level = drop < (_MATH_DROP if following.math or last.math else _TEXT_DROP) * size
    gap = following.box.x0 - max([word.box.x1 for word in words[-2:]])  # a superscript may end before the subscript
    return level and jump > -_LONGEST_RETURN * size and gap < _WIDEST_SPACE * size


def _script(word: Word, size: float, baseline: float) -> str:
    """`^` if text of this size and baseline is the word's superscript, and `_` if it is its subscript."""
    shift = baseline - word.baseline if size < SCRIPT_SIZE * word.size else 0
    if shift < -_RAISED * word.size:
        return "^"
    return "_" if shift > _LOWERED * word.size else ""


def _turned_box(glyphs: Glyphs, first: int, last: int, size: float) -> Rect:
    x, y, dx, dy = (float(column[first]) for column in (glyphs.x, glyphs.y, glyphs.dx, glyphs.dy))
    top, bottom = ((x + dy * height * size, y - dx * height * size) for height in (ASCENT, -DESCENT))
    return union([top + top, bottom + bottom, glyphs.box(first), glyphs.box(last)])


def _words(pieces: list[Word], follows: list[bool], upright: bool) -> list[Word]:
    """`follows` says of each piece that no space comes before it."""
    if not any(follows):
        return pieces
    words: list[Word] = []
    previous_script = ""
    for piece, is_attached in zip(pieces, follows, strict=True):
        if is_attached and not (upright and _is_stacked(words[-1], piece)):
            previous_script = _attach(words[-1], piece, previous_script, upright)
        else:
            words.append(piece)
            previous_script = ""
    return words


def _is_stacked(word: Word, piece: Word) -> bool:
    return piece.size >= SCRIPT_SIZE * word.size and abs(piece.baseline - word.baseline) > _STACKED * piece.size


def _attach(word: Word, piece: Word, previous_script: str, upright: bool) -> str:
    """Add a piece in another font, size or colour to its word. Returns the kind of script that the piece is."""
    text, script = piece.text, _script(word, piece.size, piece.baseline) if upright else ""
    if script and script != previous_script and (text[0].isalnum() or text[0] in "−-("):
        text = script + text
    elif previous_script and not script and text[0].isalnum():
        text = " " + text
    if word.bold != piece.bold and not any(map(str.isalnum, word.text)):
        word.bold = piece.bold
    if upright:
        _extend(word, text, piece)
    else:
        word.text, word.box = word.text + text, union((word.box, piece.box))
    word.math |= piece.math
    if word.size < SCRIPT_SIZE * piece.size:
        word.size, word.baseline = piece.size, piece.baseline
    return script
