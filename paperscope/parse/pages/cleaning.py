"""Cleaning extracted text: restoring ligatures and accents."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import product

from paperscope.parse.pages.hyphens import LineJoiner
from paperscope.parse.pages.page import Line

_UNMAPPED = "\x00-\x1f\x7f-\x9f\ud800-\uf8ff\ufffd"
_UNMAPPED_GLYPH = re.compile(f"[{_UNMAPPED}]")
_LIGATURES = ("fi", "fl", "ff", "ffi", "ffl", "ti", "ft", "tt")
_WITH_LIGATURE = re.compile(
    "first|fine|find|final|figur|field|filter|fixed|efficien|uffici|difficul|specific|signific|classifi|defin|benefi|"
    "config|confiden|modifi|verifi|reflect|flow|float|flexib|influen|fluen|conflict|briefly|differ|effect|affect|"
    "effort|offer|buffer|suffer|diffus|offlin|offload|shuffl|ation|ction|activ|ative|itive|time|multi|anti|after|soft|shift|"
    "often|left|better|attent|patter|sett|letter|bottom"
)
_IN_TION = re.compile(r"on(?<=[a-z][acipu]([^\sa-z-])on)s?\b")
"""The character that stands for `ti` in a word such as `informa!on`."""
_FEWEST_WITH_TI = 3
_ACCENTS = {"´": "\u0301", "¨": "\u0308", "ˆ": "\u0302", "˜": "\u0303", "¯": "\u0304", "ˇ": "\u030c", "˙": "\u0307"}
_ACCENTED = re.compile(f"([{''.join(_ACCENTS)}])(\\w)")


class TextCleaner(LineJoiner):
    """Fixes a paper's words in place, and learns from them which hyphens are part of a word."""

    def __init__(self, lines: Iterable[Line]) -> None:
        lines = list(lines)
        _restore_ti(lines)
        odd_lines = [line for line in lines if not (line.text.isascii() and line.text.isprintable())]
        odd = [w for line in odd_lines for w in line.words if not (w.text.isascii() and w.text.isprintable())]
        ligatures = _ligatures(word.text for word in odd if not word.math)
        for word in odd:
            is_text = ligatures and not word.math and re.search("[a-zA-Z]", word.text)
            spelled = word.text.translate(ligatures) if is_text else word.text
            word.glyphs = word.glyphs if spelled == word.text else ()
            word.text = plain(spelled)
        for line in odd_lines:
            line.text = " ".join([word.text for word in line.words])
        super().__init__([line.text for line in lines])


def _restore_ti(lines: list[Line]) -> None:
    """Word gives its ligature of `ti` some other character, such as `Ɵ` or `!`, which differs from font to font."""
    examples: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for line in lines:
        for word in line.words if _IN_TION.search(line.text) else ():
            if not word.math and (found := _IN_TION.search(word.text)):
                examples[word.font, found[1]].add(word.text[: found.start()].lower())
    for font, character in (key for key, words in examples.items() if len(words) >= _FEWEST_WITH_TI):
        sign = re.escape(character)
        in_word = re.compile(rf"(?<=[A-Za-z]){sign}(?=[a-z]{{2}})|(?<=[a-z]{{2}}){sign}(?=[a-z])|{sign}(?=me)")
        for line in (line for line in lines if character in line.text):
            for word in line.words:
                if word.font == font and in_word.search(word.text):
                    word.text, word.glyphs = in_word.sub("ti", word.text), ()
            line.text = " ".join([word.text for word in line.words])


def _ligatures(words: Iterable[str]) -> dict[int, str]:
    """Glyphs that the PDF maps to no character, each read as the ligature that makes the most English words."""
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    uses: Counter[str] = Counter()
    for word in filter(_UNMAPPED_GLYPH.search, words):
        uses.update(glyphs := _UNMAPPED_GLYPH.findall(word))
        for glyph, ligature in product(set(glyphs), _LIGATURES):
            if _WITH_LIGATURE.search(word.lower().replace(glyph, ligature)):
                votes[glyph][ligature] += 0 if _WITH_LIGATURE.search(word.lower()) else 1
    # A font that is scrambled throughout makes the odd word by chance.
    return {
        ord(glyph): tally.most_common(1)[0][0] for glyph, tally in votes.items() if tally.total() > uses[glyph] / 20
    }


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", r"^\g<0>", text.replace("\xad", "-"))
    text = _ACCENTED.sub(lambda match: match[2] + _ACCENTS[match[1]], text)
    # An unknown glyph may be a minus sign, so it stays visible as unknown.
    return unicodedata.normalize("NFKC", _UNMAPPED_GLYPH.sub("\ufffd", text)).strip() or "\ufffd"
