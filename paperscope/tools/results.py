"""What a reader looks for in a table of results: the best value, and the paper's own method."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

_NUMBER = r"[-−]?(?:\d{1,12}(?:,\d{3}){0,4}(?:\.\d+)?|\.\d+)"
_SCORE = re.compile(rf"(?:<u>|[^\w\\.−-])*({_NUMBER})(?![\d.,]*(?:-?[^\W\d_]|\\times))")
"""A cell's first number, unless it has a unit, as a model's size has, or is part of a name."""
_LOWER_METRIC = (
    r"↓|\\downarrow|lower is better|\b(?:ppl|perplexit(?:y|ies)|error rates?|[wc]er|f[iav]d|nll|mae|r?mse)\b"
)
_LOWER_IN_A_CAPTION = re.compile(_LOWER_METRIC, re.IGNORECASE)
_LOWER_IN_A_HEADING = re.compile(rf"{_LOWER_METRIC}|\b(?:errors?|err|loss|ece|regret|latency|time)\b", re.IGNORECASE)
_SCORED_BY_PERPLEXITY = re.compile(r"\b(?:wiki|ptb|c4)", re.IGNORECASE)
_HIGHER = re.compile(r"↑|\\uparrow|higher is better|\b(?:acc|accurac(?:y|ies)|f1|bleu|rouge|success)\b", re.IGNORECASE)
_OURS = r"\b(?:ours?|proposed|this (?:work|paper))\b"
_COINED = re.compile(r"\b(?!(?:LLM|PLM|LM|NLP|AI)s?\b)[A-Za-z]\w*[A-Z]\w*(?:-\w+)*")
_LONGEST_NAME = 30


class Best(NamedTuple):
    at: int
    is_lowest: bool


def score_in(cell: str) -> float | None:
    found = _SCORE.match(cell)
    return float(found[1].replace(",", "").replace("−", "-")) if found else None


def best_of(cells: Mapping[int, str], heading: str, caption: str) -> Best | None:
    """Among cells that stand under one heading. Whole numbers among decimals are mostly counts, and are passed over."""
    scores = {at: score for at, cell in cells.items() if (score := score_in(cell)) is not None}
    if any("." in cells[at] for at in scores):
        scores = {at: score for at, score in scores.items() if "." in cells[at] or 0 < score <= 100}
    if not scores:
        return None
    lowest, highest = min(scores, key=scores.__getitem__), max(scores, key=scores.__getitem__)
    is_lowest = _is_lower_better(heading, caption, bold=("**" in cells[lowest], "**" in cells[highest]))
    return Best(lowest if is_lowest else highest, is_lowest)


def _is_lower_better(heading: str, caption: str, bold: tuple[bool, bool]) -> bool:
    """`bold` says whether the lowest and the highest value are. A caption may speak of several metrics."""
    if _LOWER_IN_A_HEADING.search(heading) or _HIGHER.search(heading):
        return not _HIGHER.search(heading)
    says_lower, says_higher = bool(_LOWER_IN_A_CAPTION.search(caption)), bool(_HIGHER.search(caption))
    if says_higher and not says_lower:
        return False
    if bold[0] != bold[1]:
        return bold[0]
    return says_lower and (not says_higher or bool(_SCORED_BY_PERPLEXITY.search(heading)))


@lru_cache(4096)
def own_method(title: str) -> re.Pattern[str]:
    """It matches what a paper with this title calls its method: "ours", or a name that the title gives."""
    name, colon, _ = title.partition(":")
    if not (colon and 1 < len(name) <= _LONGEST_NAME):
        coined = None if title.isupper() else _COINED.search(title)
        name = coined[0] if coined else ""
    named = rf"|(?<![^\W_]){re.escape(name.strip())}(?![^\W_])" if name.strip() else ""
    return re.compile(_OURS + named, re.IGNORECASE)
