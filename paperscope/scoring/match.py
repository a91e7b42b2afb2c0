"""Normalised exact match of numbers, names, formulas and multi-part answers."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise

from paperscope.scoring.brackets import Token, same_enclosures, without_idle_brackets
from paperscope.scoring.notation import FUNCTIONS, LONE_LETTER, plain
from paperscope.scoring.units import differ_in_units

_FUNCTION = rf"(?<![a-z])(?:{FUNCTIONS})(?![a-z])"
_POWER_OF_TEN = re.compile(
    r"(?:(?P<factor>\d)\ ?[×x*·]\ ?|(?<![\d.^]))10\^(?P<open>\()?(?P<power>[-+]?\d{1,3})(?(open)\)|(?![\d.]\d|\d))"
)
_FORMULA = re.compile(
    rf"""[*/^=<>≤≥√∑∏∫|] | (?<=[\w)])\+ | \+(?!\d) | \)[(!] | _\( | {_FUNCTION}\(
      | {LONE_LETTER}\( | \d\((?=[\d.]*{LONE_LETTER}|[\d.]+-) | (?:\d|{LONE_LETTER})\)(?:\d|{LONE_LETTER})""",
    re.VERBOSE,
)
# In a formula, a hyphen subtracts unless it joins a word to the rest of a name, as in ViT-B/16.
_MINUS = re.compile(
    rf"""(?<=[\w)\]!'|]) \ -\  | (?: (?<=[\d)\]!'|]) | (?<={LONE_LETTER}) ) (?<!\de) \ ?-\ ?
    (?= [\d(\[√|] | {LONE_LETTER} | {_FUNCTION} )""",
    re.VERBOSE,
)
_ARTICLE = re.compile(
    rf"""(?<![\w'-]) the\s+ (?=[\w"“'‘])
      | (?: ^ | (?<=[;,]) ) \s{{0,9}} an?\ (?! (?:and|or|to|vs)\b | {_FUNCTION} ) (?=[^\W\d_]{{3}})""",
    re.VERBOSE,
)
_TOKEN = rf"""(?x)
    (?P<number>
        (?: (?<![\w)%+]) [-+] )?       # a sign, unless it joins the parts of a name or a range
        (?: WHOLE (?:\.\d+)? | (?<![\w.]) \.\d+ )
        (?: e[-+]?\d{{1,3}} (?!\d) )?
    )
    | [^\W\d_]+
    | (?P<mark>
        (?<![\w)%+]) - (?=[^\W\d_]|[(√])    # the minus of "-x"
        | (?: (?<=[\d)]) | (?<={LONE_LETTER}) ) !+    # a factorial
        | (?<={LONE_LETTER}) '+ (?![^\W\d_])    # a prime
        | (?<=\d) : (?=\d)    # a ratio
        | (?<=[^\W_]) _ (?=[\w(])    # a subscript
    )
    | [^\w\s-]
"""
_GROUPED = re.compile(_TOKEN.replace("WHOLE", r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)"))
_UNGROUPED = re.compile(_TOKEN.replace("WHOLE", r"(?:\d+(?:,0\d\d)+|\d+)"))
_BRACKETS = {"(": "(", "[": "(", "{": "(", ")": ")", "]": ")", "}": ")"}
_RECENT_TEXTS = 64
"""So many are kept in their normal form, since one answer is held against each choice or gold in turn."""


def exact_match(answer: str, gold: str) -> bool:
    """Whether both say the same tokens in the same order, whatever their case, separators and trailing zeros."""
    if answer.strip() == gold.strip():
        return bool(gold.strip())
    given, wanted = _spelled(answer), _spelled(gold)
    is_formula = any(map(_FORMULA.search, (given, wanted)))
    if not _tokens(wanted, _GROUPED, is_formula) or not same_enclosures(given, wanted):
        return False
    # The gold decides whether "28,110" is one number or two, and whether the "A" of "A Adam" is an article.
    has_same_tokens = any(
        _tokens(second, _GROUPED, is_formula) == _tokens(first, pattern, is_formula)
        for first, second in dict.fromkeys([(given, wanted), (_ARTICLE.sub(" ", given), _ARTICLE.sub(" ", wanted))])
        for pattern in (_GROUPED, _UNGROUPED)
    )
    return has_same_tokens and not differ_in_units(answer, gold)


@lru_cache(_RECENT_TEXTS)
def _spelled(text: str) -> str:
    text = _POWER_OF_TEN.sub(lambda match: f"{match['factor'] or 1}e{match['power']} ", plain(text))
    text = re.sub(r"(?<=\d) ?×", "x", text).replace(" : ", ":")
    text = re.sub(r"(?<![\w)'’])['‘]([^'‘’]{1,200})['’](?!\w)", r"\1", text)
    text = re.sub(r"(?<![a-z])log(?: _|(?=\d+ ?[(a-z]))", "log_", re.sub("[’′]", "'", text))
    # The comma of [1,100] divides no thousands.
    return re.sub(r"(\[-?\d{1,3},(?=\d{3}[\])])|\(-?\d{1,3},(?=\d{3}\]))", r"\1 ", text)


@lru_cache(_RECENT_TEXTS)
def _tokens(text: str, pattern: re.Pattern[str], is_formula: bool) -> list[Token]:
    if is_formula:
        text = re.sub(r"(?<=[\w)]) ?\+ ?", " + ", _MINUS.sub(" − ", text))
        text = re.sub(r"-\((?=\d[\w.]*\)/)", "(-", text)  # the sign of a fraction is its numerator's
    tokens: list[Token] = []
    for match in pattern.finditer(text):
        token = match[0]
        if match["number"]:
            tokens.append(Decimal(token.replace(",", "")))
        elif match["mark"] or token.isalpha() or _is_symbol(token):
            tokens.append(token)
        elif is_formula and token in _BRACKETS:
            tokens.append(_BRACKETS[token])
    # The mark of a subscript is often left out, as in β1. A logarithm's base needs it: log_2 n is not log 2n.
    pairs = pairwise(["", *without_idle_brackets(tokens)])
    tokens = [token for before, token in pairs if token != "_" or before == "log"]
    return [token for token in tokens if token != "and"] or tokens


def _is_symbol(character: str) -> bool:
    """Marks that change the meaning, as in `C++`, `A*` or `>5`."""
    return character in "*/#^⌊⌋⌈⌉⟨⟩" or unicodedata.category(character[0]) in ("Sm", "So")
