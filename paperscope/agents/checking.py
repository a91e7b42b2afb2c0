"""Holding an agent's findings against the pages that they cite."""

import re
from decimal import Decimal

from paperscope.scoring.citations import citations, without_citations
from paperscope.tools.toolbox import Toolbox

_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?")
_BULLET = re.compile(r"^\W*\d{1,2}[.)]\s")


def is_supported(finding: str, toolbox: Toolbox) -> bool:
    """Whether it cites pages that were really shown, and every number in it stands on one of them."""
    shown = toolbox._desk.shown
    cited = citations(finding, {paper for paper, _ in shown})
    texts = [
        [text for (paper, page), text in shown.items() if paper == c.paper and (not c.pages or page in c.pages)]
        for c in cited
    ]
    source = _numbers(" ".join(text for group in texts for text in group))
    return bool(texts) and all(texts) and _numbers(without_citations(_BULLET.sub("", finding))) <= source


def _numbers(text: str) -> set[Decimal]:
    return {Decimal(number.replace(",", "")) for number in _NUMBER.findall(text)}
