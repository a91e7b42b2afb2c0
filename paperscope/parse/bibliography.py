"""Where a paper's bibliographies begin and end, told from their wording.

Each paragraph gets a score, which is positive for what entries have (years, initials, volumes and pages) and negative
for what sentences have. A bibliography is a run of paragraphs up to where the sum of their scores peaks. So it needs no
heading at its start, and whatever follows it needs none either.
"""

import re
from collections.abc import Collection, Sequence

from paperscope.parse.abstract import is_paragraph
from paperscope.parse.headings import BIBLIOGRAPHY, USUAL

_YEAR = re.compile(r"(?<![\d/=-])(?:19|20)\d\d(?![\d%]|\.\d)")
_YEAR_IN_A_SENTENCE = re.compile(
    r"(?:[a-z]|al\.),? [(\[]?(?:19|20)\d\d[a-z]?(?:;(?! ?\d)|\]|\)(?!\.? [A-Z\d])|, [A-Z])"
)
_INITIALS = re.compile(r"\b[A-Z]\.[ ,;]|[a-z] [A-Z]{1,3}[,.:] ")
_SOURCE = re.compile(
    r"\d[:,)] ?[A-Za-z]?\d+ ?[-–−] ?\d|\d{4}; ?\d+[:(]|\b(?:pp|[Vv]ol)\. ?\d|pages \d|doi|DOI|arXiv|"
    r"PMID|PubMed|https?:|\[[JMCD]\]|"
    r"\b(?:Proc|Journal|Conference|Press|Advances in|Transactions|Association|Workshop|Symposium)"
)
_SENTENCE_WORD = re.compile(
    "[Ww]e|[Oo]ur|is|are|was|were|be|been|has|have|had|that|[Tt]his|[Tt]hese|which|its?|then|thus|where|if|can|[Ll]et|"
    "each|all|also|not|than|there|show[sn]"
)
_ENTRY_OPENING = re.compile(
    r"(?:\[\d{1,3}\]|\(?\d{1,3}[.)]?) ?[^\W\d]|(?:[a-z]+ )?[^\W\d][^\s,]+,? [A-Z]{1,3}\b[.,]?|(?:[A-Z]\. ?)+[A-Z]"
)
_NOTICE = re.compile(r"^(?:Copyright )?© ?|^Received:? |originally published online")
"""What a publisher prints after the last entry. It has years and addresses too."""
# What each adds to a paragraph's score.
_FOR_YEAR, _FOR_SOURCE, _FOR_INITIALS = 3, 1.5, 0.5
_FOR_SENTENCE_WORD, _FOR_SMALL_WORD, _FOR_FORMULA = -1.5, -0.15, -1
_INITIALS_OF_AN_ENTRY = 4
"""More than these count for nothing, since a paper's own authors have initials too."""
_SMALL_WORDS_OF_AN_ENTRY = 10
_GIVE_UP = 25
"""A run is over once its sum has fallen this far below its peak."""
_LONGEST_ENTRY = 6
"""In lines."""
_FEWEST_ENTRIES, _LEAST_SCORE_OF_AN_ENTRY = 3, 3
"""Of a bibliography that has no heading."""


def find_bibliographies(texts: Sequence[str], headings: Collection[int]) -> list[range]:
    """The places of each among the paragraphs, with its heading. `headings` are the places that look like one."""
    found: list[range] = []
    # A paper's authors, and how to cite it, come before its first paragraph.
    opening = next((at for at, text in enumerate(texts) if is_paragraph(text)), 0)
    start = 0
    while start < len(texts):
        if BIBLIOGRAPHY.fullmatch(texts[start]):
            run = range(start, _end_of_run(texts, start + 1, headings))
            is_bibliography = len(run) > 1
        elif start > opening and _opens_an_entry(texts[start : start + 3]):
            run = range(start, _end_of_run(texts, start, headings))
            is_bibliography = _needs_no_heading(texts[run.start : run.stop])
        else:
            run, is_bibliography = range(start, start), False
        if is_bibliography:
            found.append(run)
        start = max(run.stop, start + 1)
    return found


def _end_of_run(texts: Sequence[str], start: int, headings: Collection[int]) -> int:
    total = peak = 0.0
    end = start
    for at in range(start, len(texts)):
        if _begins_a_section(texts, at, headings, start) or _begins_notices(texts[at : at + _LONGEST_ENTRY]):
            break
        total += _score(texts[at])
        if total > peak:
            peak, end = total, at + 1
        elif total < peak - _GIVE_UP:
            break
    return end


def _begins_a_section(texts: Sequence[str], at: int, headings: Collection[int], start: int) -> bool:
    """Some styles print the titles or authors of entries in bold or italics, so that they look like headings."""
    if USUAL.fullmatch(texts[at]):
        return True
    if at not in headings or (at > start and at - 1 in headings):
        return False
    plain = next((after for after in range(at, min(at + _LONGEST_ENTRY, len(texts))) if after not in headings), at)
    text = " ".join(texts[at : plain + 2])
    has_names = _INITIALS.search(text) or texts[at].count(",") > 1
    return not (has_names and _years(text) and _score(text) > _FOR_YEAR)


def _begins_notices(texts: Sequence[str]) -> bool:
    """One at the foot of a page is followed by more entries."""
    return bool(_NOTICE.search(texts[0])) and not any(map(_INITIALS.search, texts[1:]))


def _years(text: str) -> int:
    years = len(_YEAR.findall(text))
    return years and max(0, years - len(_YEAR_IN_A_SENTENCE.findall(text)))


def _score(text: str) -> float:
    words, years = text.split(), _years(text)
    initials = min(len(_INITIALS.findall(text)), _INITIALS_OF_AN_ENTRY * max(1, years))
    # The title of an entry has small words too, however many.
    small_words = sum(map(str.islower, words))
    if years and _has_authors(text):
        small_words = min(small_words, _SMALL_WORDS_OF_AN_ENTRY * years)
    return (
        _FOR_YEAR * years
        + _FOR_SOURCE * len(_SOURCE.findall(text))
        + _FOR_INITIALS * initials
        + _FOR_SENTENCE_WORD * sum(map(bool, map(_SENTENCE_WORD.fullmatch, words)))
        + _FOR_SMALL_WORD * small_words
        + _FOR_FORMULA * (text.count("$") // 2 + text.count("\\"))
    )


def _has_authors(text: str) -> bool:
    """Whether it begins with a number or a name, and soon has initials."""
    return bool(_ENTRY_OPENING.match(text) and _INITIALS.search(text, 0, 60))


def _opens_an_entry(texts: Sequence[str]) -> bool:
    """Whether the first does. Its year may be in the next two."""
    return _has_authors(texts[0]) and any(map(_years, texts)) and _score(texts[0]) > 0


def _needs_no_heading(texts: Sequence[str]) -> bool:
    text = " ".join(texts)
    entries = min(_years(text), len(_INITIALS.findall(text)))
    has_sources = len(_SOURCE.findall(text)) >= _FEWEST_ENTRIES
    return entries >= _FEWEST_ENTRIES and has_sources and _score(text) >= _LEAST_SCORE_OF_AN_ENTRY * entries
