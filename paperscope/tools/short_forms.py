"""The shorter ways in which a narrow column is headed: `R-L` for ROUGE-L, `NQ` for Natural Questions, or `Hella.`."""

import re
from functools import lru_cache

_PART = re.compile(r"[A-Z]?[a-z]{3,}|(?:[A-Z](?![a-z]{3})|[a-z])+|\d+")
"""A word of a name. A capital starts one in `DailyMail`, but not in `LoRA`."""
_BETWEEN = r"\.?[-‐–/_ ]{0,3}"
_CLIPPED = r"[A-Z][a-z]{2,}(?:\.|[A-Z]\.?)"
"""A word that shows by its end that it was cut short: `Hella.` or `WinoG`."""
_CUSTOMARY = {"accuracy": "Acc|ACC|acc", "perplexity": "PPL|ppl|Ppl", "average": "Avg|AVG|avg"}


@lru_cache(256)
def short_forms(name: str) -> re.Pattern[str]:
    """Each word of the name may be cut down to its initial, which must be a capital. A number stays whole."""
    parts, forms = _PART.findall(name), [_CUSTOMARY.get(name.lower())]
    if len(parts) > 1 and not _PART.sub("", name).strip("-/_ "):
        forms.append(_BETWEEN.join(map(_any_start_of, parts)))
    if starts := [re.escape(name[:length]) for length in range(3, len(name))]:
        forms.append(rf"(?={_CLIPPED}(?!\w))(?i:{'|'.join(starts)})")
    return re.compile(rf"(?<![\w-])(?:{'|'.join(filter(None, forms)) or '(?!)'})(?![\w-]|\.\d)")


def _any_start_of(part: str) -> str:
    if part.isdigit():
        return part
    return f"{part[0].upper()}(?i:{'|'.join(part[1:end] for end in range(len(part), 0, -1))})"
