"""Normalised exact match of numbers, names and multi-part answers."""

import re
import unicodedata
from decimal import Decimal

from paperscope.text import without_latex

_SUPERSCRIPT = re.compile("[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_DASHES = str.maketrans(dict.fromkeys("‐‑‒–—−", "-") | {"⁄": "/"})
_POWER_OF_TEN = re.compile(r"(?:(\d) ?[×x*·] ?|(?<![\d.]))10\^[{(]?([-+]?\d{1,3})(?![\d.]\d|\d)[})]?")
_OPERATORS = frozenset("+*/^=<>")
_TOKEN = r"""(?x)
    (?P<number>
        (?: (?<![\w)%+]) [-+] )?       # a sign, unless it joins the parts of a name or a range
        (?: {whole} (?:\.\d+)? | (?<![\w.]) \.\d+ )
        (?: e[-+]?\d{{1,3}} (?!\d) )?
    )
    | [^\W\d_]+
    | (?<![\w)%+]) - (?=[^\W\d_]|\()    # the minus of "-x"
    | [^\w\s-]
"""
_GROUPED = re.compile(_TOKEN.format(whole=r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)"))
_UNGROUPED = re.compile(_TOKEN.format(whole=r"(?:\d+(?:,0\d\d)+|\d+)"))

Token = str | Decimal


def exact_match(answer: str, gold: str) -> bool:
    """Whether both say the same tokens in the same order, whatever their case, separators and trailing zeros."""
    expected = _tokens(gold, _GROUPED)
    if not expected:
        return bool(gold.strip()) and answer.strip() == gold.strip()
    # "28,110" is one number or two, and the gold decides.
    return expected in (_tokens(answer, _GROUPED), _tokens(answer, _UNGROUPED))


def _tokens(text: str, pattern: re.Pattern[str]) -> list[Token]:
    text = _SUPERSCRIPT.sub(r"^\g<0>", without_latex(text))  # or 10² would become 102
    text = re.sub(r"−\s+", "−", re.sub(r"(?<=[\w)])\s*−\s+", " - ", text))  # a true minus is never a bullet
    text = unicodedata.normalize("NFKD", text).casefold().translate(_DASHES)
    text = "".join(c for c in text if not "\u0300" <= c <= "\u0331").replace("**", "")
    text = _POWER_OF_TEN.sub(lambda m: f"{m[1] or 1}e{m[2]}", unicodedata.normalize("NFC", text))
    text = re.sub(r"(?<=\d) ?×", "x", text)
    is_formula = not _OPERATORS.isdisjoint(re.sub(r"(?<![\w)])\+(?=\d)", "", text))
    tokens: list[Token] = []
    for match in pattern.finditer(text):
        token = match[0]
        if match["number"]:
            tokens.append(Decimal(token.replace(",", "")))
        elif token.isalpha() or _is_symbol(token) or (is_formula and token in "()"):
            tokens.append(token)
    return [token for token in tokens if token != "and"] or tokens


def _is_symbol(character: str) -> bool:
    """Marks that change the meaning, as in `C++`, `A*` or `>5`."""
    return character in "-*/#^" or unicodedata.category(character[0]) in ("Sm", "So")
