"""Where the mathematics in a row of text starts and ends. Distances are in font sizes."""

import re
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from paperscope.parse.math import symbols
from paperscope.parse.math.atoms import WORD_SPACE, Atom, Kind
from paperscope.parse.math.rows import TEXT_SPACE, Term
from paperscope.parse.pages.fonts import Font

_SLANT_GAP = 0.25
"""The most that follows a slanted letter or a script within a formula."""
_BRACKET_GAP = 0.36
"""The most between a function and the bracket of its argument."""
_WIDE_GAP, _STRETCHED_GAP = 1.0, 6
"""The widest gap within a formula, and the widest beside a relation."""
_TEX_ROMAN = re.compile(r"CM(R|BX|SS)\d")
_TEX_TEXT = re.compile(r"CM|SF|LM")
_EXPONENT = re.compile(r"[−+-]?\d+\W*$")
_PUNCTUATION = set(".,;:?")
_MARKS = set("∗*†‡§¶⋆♣♠♢♡◦↑↓")
_OPERATORS = symbols.RELATIONS.keys() | symbols.BINARY.keys() - {"•", "\\"}
_STRETCHING = {":", *symbols.RELATIONS}
_ENCLOSING = {*_OPERATORS, *"([{,}])|"}
_SYMBOLS_OF_TEXT = set("•’–$&▷✓")
_ABBREVIATION = re.compile(r"i\.e\.|e\.g\.|w\.r\.|r\.t\.")
_LINKS = {*_OPERATORS, *symbols.BARS, *symbols.BIG_OPERATORS, *symbols.FUNCTIONS, *":…⋯"}


class _Role(Enum):
    MATH = auto()
    EITHER = auto()
    """Mathematics only beside mathematics: a number, an operator, a bracket or a name."""
    TEXT = auto()


def math_spans(row: list[Term], prose: Font, continued: bool) -> list[tuple[int, int]]:
    """`prose` is the font of the row's words. `continued` says that the row before broke off inside a formula."""
    roles = [_role(row, at, prose) for at in range(len(row))]
    if continued and roles[0] is _Role.EITHER:
        roles[0] = _Role.MATH
    runs: list[list[int]] = []
    depth = 0
    for at, role in enumerate(roles):
        if role is _Role.TEXT:
            continue
        both_math = role is roles[at - 1] is _Role.MATH
        if runs and runs[-1][-1] == at - 1 and _binds(row[at - 1], row[at], both_math, depth, prose):
            runs[-1].append(at)
        else:
            runs.append([at])
            depth = 0
        depth = max(0, depth + (row[at].base.text in symbols.OPENING) - (row[at].base.text in symbols.CLOSING))
    return [_trimmed(row, run[0], run[-1] + 1) for run in runs if any(roles[at] is _Role.MATH for at in run)]


@cache
def is_math_roman(font: str, prose: str) -> bool:
    """Many papers set their text in Times, and only the upright type of their formulas in Computer Modern."""
    return bool(prose and _TEX_ROMAN.match(font) and not _TEX_TEXT.match(prose))


def _is_variable(atom: Atom, prose: Font) -> bool:
    if atom.kind is Kind.VARIABLE:
        return atom.font.math or atom.text not in symbols.GREEK
    if atom.kind is Kind.LETTERS and len(atom.text) == 1:
        return is_math_roman(atom.font.name, prose.name)
    return atom.kind is Kind.STRUCTURE or atom.text in symbols.BIG_OPERATORS


def _is_letter(atom: Atom) -> bool:
    """Of a text font, but set as variables are."""
    styled = atom.kind is Kind.LETTERS and (atom.font.italic or atom.font.bold) and len(atom.text) == 1
    return styled or atom.kind is Kind.VARIABLE


def _is_abbreviation(row: list[Term]) -> bool:
    return bool(_ABBREVIATION.search("".join([term.base.text for term in row])))


class _Neighbours(NamedTuple):
    """The text of the terms on either side of one. It is empty at the end of the row."""

    before: str
    after: str

    @property
    def has_relation(self) -> bool:
        return self.before in symbols.RELATIONS or self.after in symbols.RELATIONS


def _role(row: list[Term], at: int, prose: Font) -> _Role:
    term, base = row[at], row[at].base
    if base.text in ("e", "E") and _is_power_of_ten(row, at):
        return _Role.EITHER
    for atom in (base, *term.above, *term.below):
        if _is_variable(atom, prose):
            return _Role.MATH
    if base.kind is Kind.SYMBOL:
        return _Role.EITHER if _is_symbol_of_formulas(base) else _Role.TEXT
    beside = _Neighbours(row[at - 1].base.text if at else "", row[at + 1].base.text if at + 1 < len(row) else "")
    if base.kind is Kind.NUMBER:
        return _Role.MATH if _is_power(term, beside) else _Role.EITHER
    if base.kind is Kind.LETTERS and beside.after and _is_abbreviation(row[max(at - 2, 0) : at + 4]):
        return _Role.TEXT
    if _is_letter(base) or _is_indexed(term):
        return _Role.MATH if _is_set_as_variable(term, beside, prose) else _Role.EITHER
    is_applied = beside.after in ("(", "[") and row[at + 1].gap < WORD_SPACE
    return _Role.EITHER if _may_be_name(term, beside, is_applied, prose) else _Role.TEXT


def _is_symbol_of_formulas(atom: Atom) -> bool:
    is_known = atom.text in symbols.SYMBOLS or atom.font.math or atom.text in _PUNCTUATION or atom.text in ("!", "")
    return is_known and atom.text not in _SYMBOLS_OF_TEXT


def _is_power_of_ten(row: list[Term], at: int) -> bool:
    """Whether this is the `e` of a number such as 2.5e-3."""
    term = row[at]
    if not (at and row[at - 1].base.text.isdecimal() and term.gap < WORD_SPACE):
        return False
    exponent = term.above + term.below or [following.base for following in row[at + 1 : at + 3]]
    return bool(_EXPONENT.match("".join(atom.text for atom in exponent)))


def _is_power(number: Term, beside: _Neighbours) -> bool:
    """Most numbers with a superscript only have a footnote or a citation."""
    if beside.before[-1:].isalpha() or not any(atom.kind is Kind.NUMBER for atom in number.above):
        return False
    is_decimals = beside.before in (".", "-") and number.gap < WORD_SPACE
    return not is_decimals and (number.base.text in ("2", "10") or any(atom.text in "−-" for atom in number.above))


def _is_indexed(term: Term) -> bool:
    return _is_one_letter(term.base) and any(map(_is_one_letter, term.below))


def _is_one_letter(atom: Atom) -> bool:
    return len(atom.text) == 1 and atom.text.isalpha()


def _is_set_as_variable(letter: Term, beside: _Neighbours, prose: Font) -> bool:
    font = letter.base.font
    if font.italic and not (prose.italic or font.bold) and beside.before not in (".", "-", "’"):
        return True
    if any(atom.text not in _MARKS for atom in letter.above + letter.below):
        return True
    return beside.has_relation and (font.italic or letter.base.text in symbols.GREEK)


def _may_be_name(word: Term, beside: _Neighbours, is_applied: bool, prose: Font) -> bool:
    """Of a function or a quantity, if mathematics is next to it."""
    text, font, has_scripts = word.base.text, word.base.font, bool(word.above or word.below)
    if text in symbols.FUNCTIONS or is_math_roman(font.name, prose.name):
        return True
    if not text.endswith("-") and (is_applied or _ENCLOSING.issuperset(beside)):
        return True
    if font.italic and len(text) == 2 and (has_scripts or beside.has_relation or beside.before in _OPERATORS):
        return True
    return beside.has_relation and (has_scripts or len(text) == 1)


def _binds(left: Term, right: Term, both_math: bool, depth: int, prose: Font) -> bool:
    """Whether neighbours belong to one formula. `depth` counts the brackets that are open."""
    a, b, gap = left.base, right.base, right.gap
    if gap < WORD_SPACE:
        return True
    if gap > (_STRETCHED_GAP if a.text in _STRETCHING or b.text in _STRETCHING else _WIDE_GAP):
        return False
    if a.text in _PUNCTUATION and a.text != ":":
        return depth > 0 or a.font.math or b.text in "…⋯" or (a.font.name != prose.name and gap < TEXT_SPACE)
    if a.text in _LINKS or b.text in _LINKS:
        return not (a.text == ":" and left.gap < WORD_SPACE and not depth)
    return both_math or (depth > 0 and b.kind is not Kind.LETTERS) or _is_thin_space(left, right, prose)


def _is_thin_space(left: Term, right: Term, prose: Font) -> bool:
    """Whether the gap is one of a formula, rather than a space between words."""
    a, b = left.base, right.base
    if b.font.name == prose.name and not _TEX_TEXT.match(prose.name):
        return False  # a tight line has word spaces as narrow as a formula's
    is_bare_variable = a.kind is Kind.VARIABLE and not (left.below or left.above)
    if b.text in symbols.OPENING and a.font.name != prose.name and (b.centred or a.centred or is_bare_variable):
        return right.gap < _BRACKET_GAP
    slanted = (a.kind is Kind.VARIABLE or left.below or left.above) and b.kind is not Kind.LETTERS
    return right.gap < (_SLANT_GAP if slanted else TEXT_SPACE)


def _trimmed(row: list[Term], start: int, end: int) -> tuple[int, int]:
    """Without the sentence's own punctuation and parentheses."""
    while start < end:
        texts = [term.base.text for term in row[start:end]]
        opened = sum(map(symbols.OPENING.__contains__, texts)) - sum(map(symbols.CLOSING.__contains__, texts))
        if _ends_sentence(row[end - 1], opened):
            end -= 1
        elif _starts_sentence(texts, opened):
            start += 1
        else:
            break
    return start, end


def _ends_sentence(last: Term, opened: int) -> bool:
    scripts = last.above + last.below
    if last.base.text == ")":
        return opened < 0 and not scripts
    return last.base.text in (*_PUNCTUATION, "(") and not any(atom.kind is Kind.VARIABLE for atom in scripts)


def _starts_sentence(texts: list[str], opened: int) -> bool:
    if texts[0] == "(":
        return opened > 0 and texts[-1] not in _OPERATORS
    return texts[0] in (*_PUNCTUATION, "/") and texts[:2] != [":", "="]
