"""The titles and notes that stand above and below a table's cells."""

import re
from itertools import pairwise

from paperscope.parse.tables.phrases import PrintedLine, box_of, holds_values
from paperscope.parse.tables.ruling import FULL_RULE, Ruling

_NOTE = re.compile(r"(?i:(?:other )?(?:notes?|sources?|abbreviations?)\b ?[:.—]|exhibit reads)")
_MARKER = re.compile(r"\W{1,3}|\W?\^?\w\W?")
_FOOTNOTE_SIGNS = set("*∗†‡§¶")
_LONGEST_CELL = 6
"""In words, of a row whose name is a sign."""
_SENTENCE_PART = 3
"""In words: the phrases of a sentence have more, on average."""
_WIDEST_ICON = 2.5
"""In font sizes."""
_SAME_EDGE = 0.1
"""In points."""
SUBCAPTION = re.compile(r"\([a-z]\) \S")
CONTINUED = re.compile(r"(?i:\W*(?:table )?\(?(?:continue[ds]|cont['’]?d)\b.{0,30})")


def without_notes(lines: list[PrintedLine], ruling: Ruling) -> tuple[list[PrintedLine], ...]:
    """The lines above the table, its own, and those below it."""
    rows = [at for at, line in enumerate(lines) if len(line) > 1]
    if not rows:
        return [], lines, []
    width = box_of([lines[rows[0]]]).width
    rules = [rule.y for rule in ruling.horizontals if rule.width > FULL_RULE * width]
    start, end = _start(lines, rows, rules), _end(lines, rows, rules)
    for at in range(end - 1, max(start + 1, rows[0]), -1):
        if _begins_notes(lines[at], lines[at + 1 : end]):
            end = at
    return (lines[:start], lines[start:end], lines[end:]) if start < end else ([], lines, [])


def _start(lines: list[PrintedLine], rows: list[int], rules: list[float]) -> int:
    """Phrases and sentences above the top rule are a title, unless the last is a heading over the last column."""
    over = [line for line in lines if line[0].y < rules[0]] if len(rules) > 1 else []
    if over and all(len(line) == 1 or _is_sentence(line) for line in over) and not _is_row(over, lines[len(over) :]):
        is_heading = len(lines[rows[0]]) == 2 and over[-1][0].box.x0 > lines[rows[0]][1].box.x0 - 1
        return len(over) - is_heading
    return int(rows[0] > 0 and bool(CONTINUED.fullmatch(lines[0][0].text)))


def _is_row(over: list[PrintedLine], under: list[PrintedLine]) -> bool:
    """Whether the sentences keep to the table's columns, as they do where it runs on from the page before."""
    edges = [line[-1].box.x0 for line in under if len(line) > 1]
    return any(abs(line[-1].box.x0 - x) < _SAME_EDGE for line in over if len(line) > 1 for x in edges)


def _is_sentence(line: PrintedLine) -> bool:
    """An icon or a stretched space may break a line of the caption into phrases."""
    words = [word for phrase in line for word in phrase.words]
    is_close = all(b.box.x0 - a.box.x1 < _WIDEST_ICON * a.size for a, b in pairwise(line))
    is_long = len(words) > _SENTENCE_PART * len(line)
    return is_close and is_long and 2 * sum(word.text.islower() for word in words) > len(words)


def _end(lines: list[PrintedLine], rows: list[int], rules: list[float]) -> int:
    """Runs of words below the last rule are notes."""
    under = [line for line in lines if line[0].y > rules[-1]] if len(rules) > 1 else []
    end = len(lines) - len(under)
    # A rule under the only row so far closes the headings, and not the table.
    closes_headings = len(rows) > 1 and rows[1] >= end
    return end if all(map(_is_note, under)) and not closes_headings else len(lines)


def _begins_notes(line: PrintedLine, rest: list[PrintedLine]) -> bool:
    first = line[0].text
    if not rest and len(line) == 1 and SUBCAPTION.match(first):
        return True
    if first in _FOOTNOTE_SIGNS and sum(len(phrase.words) for phrase in line) > _LONGEST_CELL:
        return not any(map(holds_values, [line, *rest]))
    return len(line) <= 2 and bool(_NOTE.match(first) or CONTINUED.fullmatch(first)) and all(map(_is_note, rest))


def _is_note(line: PrintedLine) -> bool:
    """One run of words, perhaps after a footnote's mark."""
    return len(line) == 1 or (len(line) == 2 and bool(_MARKER.fullmatch(line[0].text)) and not line[1].is_value)
