"""Undoing what MinerU does to a paper's text: its markup, its spaced numbers, and paragraphs joined across pages."""

import re
import unicodedata
from itertools import takewhile

_MATH = re.compile(r"((?<!\\)\$[^$]+\$)")
_SCRIPT = re.compile(r"<(sup|sub)>")
_TAG = re.compile(r"</?(?:su[pb]|[biu]|em|strong)>")
_ESCAPE = re.compile(r"\\([_*#~`$%&<>\[\]])")
_GAP_IN_A_NUMBER = re.compile(r"(?<=\d) (?=\d|\. \d)|(?<=\d \.) (?=\d)")
_THOUSANDS = re.compile(r"(?<=\d) , (?=\d{3}(?!\d))")
_SPELLED_WORD = re.compile(r"(\\(?:mathrm|text[a-z]{0,2}|operatorname\*?|mathbf|mathit) ?)\{ ((?:[A-Za-z] )+)\}")
_PLAIN_VALUE = re.compile(r"\$((?:[\d.,+() -]|\\pm|\\%)+)\$")
_SAMPLE, _SAMPLES = 20, 8
"""A paragraph's second part is looked for by so many letters, at so many places from its start."""


def plain_text(text: str) -> str:
    """Scripts are marked as the built-in parser marks them. A formula that is only a value becomes text."""
    parts = _MATH.split(text)
    return "".join(_inline(part) if at % 2 else _without_markup(part) for at, part in enumerate(parts))


def closed_up(latex: str) -> str:
    """MinerU writes a space after every digit and letter of a formula."""
    latex = _THOUSANDS.sub(",", _GAP_IN_A_NUMBER.sub("", latex))
    return _SPELLED_WORD.sub(lambda match: f"{match[1].strip()}{{{match[2].replace(' ', '')}}}", latex)


def _inline(formula: str) -> str:
    formula = closed_up(formula)
    value = _PLAIN_VALUE.fullmatch(formula)
    return value[1].replace(r"\pm", "±").replace(r" \%", "%").replace(r"\%", "%").strip() if value else formula


def _without_markup(text: str) -> str:
    text = _SCRIPT.sub(lambda tag: "^" if tag[1] == "sup" else "_", text)
    return _ESCAPE.sub(r"\1", _TAG.sub("", text))


def start_of(printed: str, paragraph: str) -> int | None:
    """Where in the paragraph the part begins that the PDF prints so. Only letters are compared."""
    places = [at for at, character in enumerate(paragraph) if character.isalpha()]
    letters = "".join(paragraph[at] for at in places)
    wanted = "".join(filter(str.isalpha, unicodedata.normalize("NFKC", printed)))
    for skipped in range(0, min(len(wanted), _SAMPLE * _SAMPLES), _SAMPLE):
        found = letters.rfind(wanted[skipped : skipped + _SAMPLE])
        if found > skipped:
            place = places[found - skipped]
            # A word that is broken between the parts stays with the second, and so does a number before it.
            word_start = paragraph.rfind(" ", 0, place) + 1 or place
            lead = "".join(takewhile(lambda character: not character.isalpha(), printed.lstrip()))
            return word_start - len(lead) if lead and paragraph.endswith(lead, 0, word_start) else word_start
    return None
