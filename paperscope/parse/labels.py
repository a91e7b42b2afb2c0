"""The labels of floats and formulas, as captions, sentences and tool calls spell them."""

import re

NUMBER = r"(?:[A-Z]{1,3}[.-]?)?\d+(?:[.-]\d+)*|[IVX]+\b"
PREFIX = r"extended data|supplementa(?:ry|l)|suppl?\.|appendix|annex"
"""Words that set a float apart from the main one of the same number."""
EAST_ASIAN_NAME = "[图圖図表]|그림|표|算法|アルゴリズム"

_NAMES = {"fi": "Figure", "ta": "Table", "al": "Algorithm", "ex": "Exhibit", "eq": "Equation", "fo": "Equation"}
_NAMES |= dict.fromkeys(["图", "圖", "図", "그림"], "Figure") | dict.fromkeys("表표", "Table")
_NAMES |= dict.fromkeys(["算法", "アル"], "Algorithm")
_MENTION = re.compile(
    rf"(?P<name>Fig|Tab|Alg|Eq|Exhibit|{EAST_ASIAN_NAME})(?P<ending>[a-z]*)\.? ?\(?(?P<number>{NUMBER})"
)
_PREFIX_BEFORE = re.compile(rf"\b({PREFIX}) $", re.IGNORECASE)
_LONGEST_PREFIX = 15
_NEXT_NUMBER = re.compile(rf"[A-Za-z]?\)?(?:,? and |, | & )\(?({NUMBER})")


def label_of(prefix: str | None, name: str, number: str) -> str:
    """`Supplementary Figure 2` for "Suppl. Fig. 2"."""
    prefix = (prefix or "").strip().title()
    prefix = "Supplementary" if prefix.startswith("Supp") else prefix
    return f"{prefix} {_NAMES[name.replace(' ', '')[:2].lower()]} {number}".strip()


def mentioned_labels(text: str) -> list[str]:
    """Each label once, in order. "Tables 2 and 3" mentions two."""
    labels = []
    for mention in _MENTION.finditer(text):
        prefix = _PREFIX_BEFORE.search(text, max(0, mention.start() - _LONGEST_PREFIX), mention.start())
        numbers, end = [mention["number"]], mention.end()
        while mention["ending"].endswith("s") and (following := _NEXT_NUMBER.match(text, end)):
            numbers.append(following[1])
            end = following.end()
        labels += [label_of(prefix and prefix[1], mention["name"], number) for number in numbers]
    return list(dict.fromkeys(labels))
