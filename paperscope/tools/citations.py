"""Citations in an answer, as in `[paper-id, p. 3]`."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import NamedTuple

_BRACKET = re.compile(r"\[([^\[\]\n]{1,600})\]")
_ENTRY = re.compile(
    r"\s*([^\s,]+?)(?:[,\s]\s*(?:pp?\.?|pages?)\s*(\d{1,4})(?:\s*[-–]\s*(\d{1,4}))?\b.*)?\s*", re.IGNORECASE
)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?")
_LIST_NUMBER = re.compile(r"^\W*\d{1,2}[.)]\s")


class Cited(NamedTuple):
    paper: str
    pages: range


def citations(text: str, papers: Collection[str]) -> list[Cited]:
    """Each bracket that gives a page, a web address or one of these ids. Other brackets are not citations."""
    entries = (_ENTRY.fullmatch(entry) for bracket in _BRACKET.findall(text) for entry in bracket.split(";"))
    return [
        Cited(match[1], range(int(match[2]), int(match[3] or match[2]) + 1) if match[2] else range(0))
        for match in entries
        if match and (match[2] or match[1].startswith("http") or (match[1] in papers and not match[1].isdigit()))
    ]


def without_citations(text: str) -> str:
    return _BRACKET.sub(lambda bracket: "" if citations(bracket[0], ()) else bracket[0], text).strip()


def was_seen(cited: Cited, seen: Mapping[str, Collection[int | None]]) -> bool:
    """`seen` has the pages that were shown of each paper, with None for the whole of it."""
    pages = seen.get(cited.paper)
    return pages is not None and (None in pages or all(page in pages for page in cited.pages))


def is_supported(claim: str, shown: Mapping[tuple[str, int], str]) -> bool:
    """Whether it cites pages that were shown, and every number in it stands on one of them."""
    texts = [
        [text for (paper, page), text in shown.items() if paper == c.paper and (not c.pages or page in c.pages)]
        for c in citations(claim, {paper for paper, _ in shown})
    ]
    source = _numbers(" ".join(text for group in texts for text in group))
    return bool(texts) and all(texts) and _numbers(without_citations(_LIST_NUMBER.sub("", claim))) <= source


def _numbers(text: str) -> set[Decimal]:
    return {Decimal(number.replace(",", "")) for number in _NUMBER.findall(text)}
