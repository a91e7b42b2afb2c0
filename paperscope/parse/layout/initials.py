"""Drop capitals, and the ornaments that some journals set before a heading."""

from collections import Counter
from dataclasses import replace
from itertools import groupby

from paperscope.parse.layout.style import is_long
from paperscope.parse.pages.geometry import Rect
from paperscope.parse.pages.page import ASCENT, DESCENT, Glyph, Line, Page, Word

# In sizes of the text that follows.
_LEAST_SIZE = 1.9
_WIDEST_GAP = 1.2
_NEXT_ROW = 0.7
_WORDS_OF_ONE_LETTER = "AIO"
_PUNCTUATION = ".,;:"


def join_initials(pages: list[Page], body_size: float) -> None:
    """Make each drop capital the first letter of its word, in the size of the text. Ornaments are dropped."""
    found = [(page, line) for page in pages for line in page.lines if _has_large_initial(line, body_size)]
    words: Counter[str] = Counter()
    if any(line.text[0] in _WORDS_OF_ONE_LETTER for _, line in found):
        # A line may begin with the rest of a broken word, or with an initial and its rest.
        texts = (word.text.lower() for page in pages for line in page.lines for word in line.words[2:])
        words.update(text.strip(_PUNCTUATION) for text in texts)
    for page, line in found:
        initial, rest = _split(line)
        beside = [other for other in [*rest, *page.lines] if other is not line and _is_beside(initial, other)]
        first = min(beside, key=lambda other: other.baseline, default=None)
        is_capital = initial.text.isalpha()
        if not first or line not in page.lines or (is_capital and not any(map(is_long, beside))):
            continue
        at = page.lines.index(line)
        page.lines[at : at + 1] = rest
        if is_capital:
            page.lines[page.lines.index(first)] = _with_initial(initial, first, words)


def _has_large_initial(line: Line, body_size: float) -> bool:
    word = line.words[0]
    if word.size < _LEAST_SIZE * body_size or not line.upright:
        return False
    first, *others = (glyph for word in line.words for glyph in word.spelled())
    is_initial = len(first.text) == 1 and (first.text.isupper() or first.text in "■▪□●◆▶")
    return is_initial and all(_LEAST_SIZE * glyph.size < first.size for glyph in others)


def _split(line: Line) -> tuple[Glyph, list[Line]]:
    """The initial, and the rows that were read as one line with it because it is as high as several."""
    initial, *glyphs = line.words[0].spelled()
    words = line.words[1:]
    if glyphs:
        first = glyphs[0]
        box = _box(first.x0, glyphs[-1].x1, first.baseline, first.size)
        text = "".join(glyph.text for glyph in glyphs)
        words = [Word(text, box, first.size, first.baseline, first.font.name, first.font.bold, math=False), *words]
    rows = groupby(words, lambda word: round((word.baseline - words[0].baseline) / word.size / (2 * _NEXT_ROW)))
    return initial, [Line(list(row)) for _, row in rows]


def _is_beside(initial: Glyph, line: Line) -> bool:
    is_next = -line.size < line.box.x0 - initial.x1 < _WIDEST_GAP * line.size
    is_level = initial.baseline - initial.size < line.baseline < initial.baseline + line.size / 2
    return line.upright and is_next and is_level and _LEAST_SIZE * line.size < initial.size


def _with_initial(initial: Glyph, line: Line, words: Counter[str]) -> Line:
    word, *rest = line.words
    text = initial.text + (" " if _is_a_word(initial.text, word.text, words) else "") + word.text
    box = _box(initial.x0, word.box.x1, word.baseline, word.size)
    return Line([replace(word, text=text, box=box, glyphs=()), *rest])


def _is_a_word(letter: str, rest: str, words: Counter[str]) -> bool:
    """A drop capital has no space after it, so the paper's other words must tell "A major" from "Animals"."""
    rest = rest.lower().strip(_PUNCTUATION)
    return letter in _WORDS_OF_ONE_LETTER and not words[letter.lower() + rest] and words[rest] > 0


def _box(x0: float, x1: float, baseline: float, size: float) -> Rect:
    return Rect(x0, baseline - ASCENT * size, x1, baseline + DESCENT * size)
