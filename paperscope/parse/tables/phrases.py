"""A table's words, joined into phrases and sorted into the lines that they are printed on."""

import re
from dataclasses import replace
from functools import cached_property
from itertools import pairwise, takewhile
from operator import attrgetter
from statistics import median_high

from paperscope.parse.pages.geometry import Rect, union
from paperscope.parse.pages.page import Line, Word
from paperscope.parse.tables.ruling import TYPED_RULE, Ruling

# In font sizes.
_WIDEST_SPACE = 0.63
_WIDEST_SPACE_IN_PROSE = 0.8
"""Before a word in lower case, since typewriter faces and justified text have wide spaces."""
_WIDEST_SPACE_BY_VALUE = 0.42
_WIDEST_SPACE_IN_NUMBER = 0.36
"""As in 10 000."""
_WIDEST_SPACE_BY_SIGN = 1.2
"""Around ±, = and the slash between two values."""
_WIDEST_SPACE_AFTER_BULLET = 3.0
_WIDEST_STRETCH = 5.0
_NARROWEST_SPACE = 0.17
_SCRIPT_SHIFT = 0.62
_STACKED = 0.7
"""Between a formula and its limit, or the script of a tall bracket."""
_SAME_BASELINE = 0.3
_MIDDLE = 0.3
_SCRIPT_SIZE = 0.85
_BEARING = 0.15
_ROTATED_LEADING = 0.65

_LONGEST_CELL = 40
"""In phrases."""

_NUMBER = r"[<>≤≥~∼≈+−–-]?[$€£]?(?:\d[\d,]*(?:\.\d+)*|\.\d+)(?:[eE][-−+]?\d+)?"
_VALUE = re.compile(
    rf"[*∗⋆†‡]*[(\[]?[±↑↓]? ?{_NUMBER} ?(?:%|[×x]|[kKMBGT]B?|m?s|h)?[)\]]?[*∗⋆†‡]*(?: ?[_^±(/↑↓→+−–-].{{0,24}})?"
)
_BARE_NUMBER = re.compile(rf"(?:{_NUMBER}%?|\d+\.\d+(?:[kKMBhm×]|m?s))[*∗⋆†‡]*(?:[_^±(]\S*)?")
_WORD = re.compile(r"[^\W\d_]{4}")
_DECIMAL = re.compile(r"\.\d")
_MARK = re.compile(r"[-–—−✓✔✗✘✕×√•●○◦†‡*#/\ufffd]{1,3}|(?i:n/?a|oom)")
_ENDS_CELL = re.compile(r"[↑↓✓✔✗✘†‡∗⋆]")
_BULLET = re.compile(r"[•▪■◦‣$€£]")
_LEADER = re.compile(r"\.{4,}$|…{2,}$")


class Phrase:
    """Words that stand too close together to be in different cells, as far as their own line shows."""

    def __init__(self, words: list[Word], orders: list[int], upright: bool = True, bar: Rect | None = None) -> None:
        self.words, self.upright, self.bar = words, upright, bar
        self.orders = orders
        """The place of each word in the order of drawing. Writers draw a table cell by cell."""
        main = words[0] if len(words) == 1 else max(words, key=lambda word: (word.size, not word.math))
        self.box = main.box if len(words) == 1 else union([word.box for word in words])
        if not upright:  # it may stand so close to the next column that only its letters leave a gap
            self.box = self.box._replace(x0=self.box.x0 + _BEARING * main.size, x1=self.box.x1 - _BEARING * main.size)
        self.text = " ".join([word.text for word in words])
        self.size = max(main.size, 1)
        self.baseline = main.baseline if upright else self.box.y1
        if main.math and upright:  # an accent or a root moves the baseline of its word
            self.baseline = median_high(word.baseline for word in words if word.size == main.size)
        if bar:  # a fraction stands on the baseline that its bar is set for
            self.box = union((self.box, bar))
            self.baseline = bar.y + _MIDDLE * self.size
        self.y = self.baseline - _MIDDLE * self.size if upright else self.box.y
        """The middle of its letters."""

    @cached_property
    def is_number(self) -> bool:
        return bool(_VALUE.fullmatch(self.text)) and not _WORD.search(self.text)

    @property
    def is_decimal(self) -> bool:
        return self.is_number and bool(_DECIMAL.search(self.text))

    @cached_property
    def is_mark(self) -> bool:
        """A tick, a cross, or a sign for a missing value."""
        return bool(_MARK.fullmatch(self.text))

    @property
    def is_value(self) -> bool:
        return self.is_number or self.is_mark

    def part(self, start: int, end: int) -> "Phrase":
        whole = end - start == len(self.words)
        return self if whole else Phrase(self.words[start:end], self.orders[start:end], self.upright)

    def __add__(self, other: "Phrase") -> "Phrase":
        bar = max(filter(None, (self.bar, other.bar)), key=attrgetter("width"), default=None)
        return Phrase(self.words + other.words, self.orders + other.orders, self.upright, bar)

    def drawn_after(self, other: "Phrase") -> bool:
        """Whether nothing was drawn between the two."""
        return min(self.orders) == max(other.orders) + 1


PrintedLine = list[Phrase]
"""The phrases on one baseline, from the left."""


def read_phrases(lines: list[Line], ruling: Ruling) -> tuple[list[PrintedLine], list[Phrase]]:
    """The printed lines from the top, and the phrases that are rotated."""
    upright: list[Phrase] = []
    rotated: list[Phrase] = []
    order = 0
    for line in lines:
        if not line.upright:
            phrase = Phrase(list(line.words), list(range(order, order + len(line.words))), upright=False)
            order += len(line.words)
            wraps = rotated and phrase.drawn_after(rotated[-1]) and _is_next_line(rotated[-1], phrase)
            rotated.append(rotated.pop() + phrase if wraps else phrase)
            continue
        walls = ruling.walls(line.box.y)
        for words in _runs([part for whole in _without_leaders(line.words) for part in _at_gaps(whole)], walls):
            phrase = Phrase(words, list(range(order, order + len(words))), bar=ruling.fractions.get(id(words[0])))
            order += len(words)
            joins = upright and phrase.drawn_after(upright[-1])
            joins = joins and (_runs_on(upright[-1], phrase, walls) or _is_one_formula(upright[-1], phrase, ruling))
            upright.append(upright.pop() + phrase if joins else phrase)
    return [_printed_line(group, ruling) for group in by_baseline(_justified(upright, ruling))], rotated


def printed_lines(lines: list[Line]) -> list[PrintedLine]:
    """Of the upright lines, where it is not yet known which rules are a table's."""
    return read_phrases(lines, Ruling([], []))[0]


def _runs(words: list[Word], walls: list[float]) -> list[list[Word]]:
    """Plain words with plain spaces between them are surely one phrase, which spares prose the finer tests."""
    runs = [[word] for word in words[:1]]
    for last, word in pairwise(words):
        plain = word.text[0].isalpha() and last.baseline == word.baseline and not _MARK.fullmatch(word.text)
        close = 0 <= word.box.x0 - last.box.x1 < _WIDEST_SPACE_BY_VALUE * word.size
        if plain and close and not any(last.box.x < x < word.box.x for x in walls):
            runs[-1].append(word)
        else:
            runs.append([word])
    return runs


def _justified(phrases: list[Phrase], ruling: Ruling) -> list[Phrase]:
    """Rejoin the stretched lines of a narrow cell. The drawing wraps back under them before it moves right."""
    joined: list[Phrase] = []
    for at, phrase in enumerate(phrases):
        start = len(joined)
        while start and _is_level(joined[start - 1], joined[-1]) and joined[start - 1].box.x0 > phrase.box.x0 - 1:
            start -= 1
        line = joined[start:]
        if len(line) > 1 and abs(line[0].box.x0 - phrase.box.x0) < 1 and 0 < phrase.y - line[0].y < 2 * phrase.size:
            stretched = all(_is_stretched(*pair) for pair in pairwise(line))
            walled = any(line[0].box.x1 < x < line[-1].box.x0 for x in ruling.walls(line[0].y))
            if stretched and not walled and _moves_on(line[-1], phrases[at : at + _LONGEST_CELL]):
                joined[start:] = [sum(line[1:], line[0])]
        joined.append(phrase)
    return joined


def _moves_on(last: Phrase, later: list[Phrase]) -> bool:
    """Whether the drawing comes back up to a cell on the right."""
    same_row = takewhile(lambda phrase: phrase.box.x0 > later[0].box.x0 - 1, later)
    return any(phrase.box.x0 > last.box.x1 and phrase.y < later[0].y - 1 for phrase in same_row)


def _is_level(a: Phrase, b: Phrase) -> bool:
    return abs(a.baseline - b.baseline) < _SAME_BASELINE * a.size


def _is_stretched(left: Phrase, right: Phrase) -> bool:
    return not right.is_number and 0 < right.box.x0 - left.box.x1 < _WIDEST_STRETCH * left.size


def by_baseline(phrases: list[Phrase]) -> list[PrintedLine]:
    groups: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.baseline):
        if groups and phrase.baseline - groups[-1][0].baseline < _SAME_BASELINE * max(phrase.size, groups[-1][0].size):
            groups[-1].append(phrase)
        else:
            groups.append([phrase])
    return [sorted(group, key=lambda phrase: phrase.box.x0) for group in groups]


def box_of(lines: list[PrintedLine]) -> Rect:
    return union(phrase.box for line in lines for phrase in line)


def holds_values(line: PrintedLine) -> bool:
    """Whether it looks like a row of data, whose first cell may be its name."""
    values = sum(phrase.is_value for phrase in line[1:])
    return values > 0 and (2 * values >= len(line) - 1 or any(phrase.is_decimal for phrase in line[1:]))


def _printed_line(phrases: list[Phrase], ruling: Ruling) -> PrintedLine:
    line, walls = phrases[:1], ruling.walls(phrases[0].y)
    for phrase in phrases[1:]:
        line.append(line.pop() + phrase if _runs_on(line[-1], phrase, walls) else phrase)
    return line


def _without_leaders(words: list[Word]) -> list[Word]:
    """Rows of dots lead the eye from a name to its values, and rows of dashes stand for rules."""
    spaced_dots = sum(word.text == "." for word in words) > 4
    kept = []
    for word in words:
        if leader := _LEADER.search(word.text):
            if leader.start():
                right = word.box.x0 + word.box.width * leader.start() / len(word.text)
                kept.append(replace(word, text=word.text[: leader.start()], box=word.box._replace(x1=right)))
        elif not TYPED_RULE.fullmatch(word.text) and not (spaced_dots and word.text == "."):
            kept.append(word)
    return kept


def _at_gaps(word: Word) -> list[Word]:
    """MuPDF leaves out the space after an arrow, a tick or a star, and so joins cells of different columns."""
    glyphs = word.glyphs
    for at, (before, glyph) in enumerate(pairwise(glyphs), 1):
        apart = glyph.x0 - before.x1 > _NARROWEST_SPACE * word.size or (before.text in "↑↓" and glyph.text[0].isalpha())
        if apart and _ENDS_CELL.match(before.text[-1]):
            count = sum(bool(_ENDS_CELL.match(earlier.text[-1])) for earlier in glyphs[:at])
            ends = [match.end() for match in _ENDS_CELL.finditer(word.text)][count - 1 : count]
            if ends and ends[0] < len(word.text):
                left = replace(word, text=word.text[: ends[0]], box=word.box._replace(x1=before.x1), glyphs=glyphs[:at])
                rest = replace(
                    word, text=word.text[ends[0] :].lstrip(), box=word.box._replace(x0=glyph.x0), glyphs=glyphs[at:]
                )
                return [left, *_at_gaps(rest)]
    return [word]


def _is_next_line(first: Phrase, second: Phrase) -> bool:
    return first.box.y_gap(second.box) < 0 and first.box.x_gap(second.box) < _ROTATED_LEADING * first.size


def _runs_on(left: Phrase, right: Phrase, walls: list[float]) -> bool:
    if left.bar and left.bar is right.bar:
        return True
    last, word = left.words[-1], right.words[0]
    size = max(left.size, right.size)
    gap = (word.box.x0 - left.box.x1) / size
    if gap > _WIDEST_SPACE_AFTER_BULLET or word.box.x0 < left.box.x0 - 1:
        return False
    is_new_word = gap > _NARROWEST_SPACE and _WORD.search(word.text)
    script = last.math or word.math or (min(last.size, word.size) < _SCRIPT_SIZE * size and not is_new_word)
    if abs(left.baseline - right.baseline) > (_SCRIPT_SHIFT if script else _SAME_BASELINE) * size:
        return False
    if any(last.box.x < x < word.box.x and left.box.x1 - 1 < x < word.box.x0 + 1 for x in walls):
        return False
    if _BULLET.fullmatch(left.text):
        return not right.is_mark and right.is_number == (left.text in "$€£")
    if word.text[0] == "±" or last.text[-1] == "±" or "=" in (last.text, word.text) or _is_pair(left, right, gap):
        return gap < _WIDEST_SPACE_BY_SIGN
    if gap > _WIDEST_SPACE_IN_PROSE or (left.is_mark and right.is_mark and gap > _NARROWEST_SPACE):
        return False
    first, second = _BARE_NUMBER.fullmatch(last.text), _BARE_NUMBER.fullmatch(word.text)
    if first and second and last.text[-1] != "," and word.size > _SCRIPT_SIZE * size:
        thousands = re.fullmatch(r"\D?\d{1,3} \d{3}(?:[.,]\d+)?(?:\(\S+\))?", f"{last.text} {word.text}")
        return bool(thousands) and "±" not in left.text and gap < _WIDEST_SPACE_IN_NUMBER
    if second and right.is_decimal and left.is_decimal and last.text[-1] == ")" and word.size > _SCRIPT_SIZE * size:
        return False  # a value with its deviation, and the next value
    if second and _DECIMAL.search(word.text) and last.text[-1].isalnum():
        return gap < _WIDEST_SPACE_BY_VALUE or _is_typewritten(word, gap)
    return gap < (_WIDEST_SPACE_IN_PROSE if word.text[0].islower() and not first else _WIDEST_SPACE)


def _is_pair(left: Phrase, right: Phrase, gap: float) -> bool:
    """As in `0.0 / 7.5`, which may be padded. A slash also stands alone for a missing value, but further off."""
    if left.text[-1] == "/":
        return left.text != "/" and right.text != "/"
    return right.text[0] == "/" and gap < _WIDEST_SPACE_IN_PROSE


def _is_one_formula(left: Phrase, right: Phrase, ruling: Ruling) -> bool:
    """Whether what was drawn next is a part of the same formula, though it stands well above or below its baseline."""
    if not (left.bar or right.bar or right.words[0].math or left.words[-1].math):
        return False
    size = max(left.size, right.size)
    is_near = left.box.x_gap(right.box) < _WIDEST_SPACE_BY_VALUE * size and left.box.y_gap(right.box) < _STACKED * size
    top, bottom = sorted((left.y, right.y))
    if not is_near or right.box.x1 < left.box.x0 or ruling.divides(top, bottom, right.box.x):
        return False
    if any(left.box.x1 - 1 < x < right.box.x0 + 1 for x in ruling.walls(left.y)):
        return False
    return bool(right.bar) or right.size < _SCRIPT_SIZE * size


def _is_typewritten(word: Word, gap: float) -> bool:
    """Whether the gap is as wide as each of the word's characters, the decimal point among them."""
    return abs(gap * word.size - word.box.width / len(word.text)) < 0.01 * word.size
