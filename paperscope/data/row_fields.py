"""The further fields of a question's row and of its papers, by which results can be sliced."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from paperscope.data.fields import Row
from paperscope.text import tidy

Scalar = str | float | bool
PAPER = "paper."
"""Starts the name of a field that comes from the corpus list."""
_LONGEST = 80
_NO_SLICE = re.compile(
    r"|id|question|title|abstract|answers?|answer_\d+|alternatives|ideal|distractors|choices|choice_.|derivation"
)
_OF_A_SHEET: dict[str, Scalar] = {"true": True, "false": False}


def row_fields(row: Row) -> tuple[tuple[str, Scalar], ...]:
    return tuple([(key, value) for key in _slicing(tuple(row)) if (value := _scalar(row[key])) is not None])


@lru_cache(maxsize=64)
def _slicing(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if not _NO_SLICE.fullmatch(key)]


def paper_fields(papers: Sequence[Mapping[str, Scalar]]) -> dict[str, Scalar]:
    """The fields that all the papers have. Where they differ, the values are listed, as in "2023, 2024"."""
    fields: dict[str, Scalar] = {}
    for key in (key for key in (papers[0] if papers else ()) if all(key in paper for paper in papers)):
        values = sorted({paper[key] for paper in papers}, key=str)
        fields[PAPER + key] = values[0] if len(values) == 1 else ", ".join(map(str, values))
    return fields


def _scalar(value: object) -> Scalar | None:
    if isinstance(value, str) and len(value) <= _LONGEST:
        return _OF_A_SHEET.get(value.strip().casefold(), tidy(value) or None)
    if isinstance(value, float):
        return None if not math.isfinite(value) else int(value) if value.is_integer() else value
    return value if isinstance(value, int) else None
