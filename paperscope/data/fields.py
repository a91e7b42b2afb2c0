"""Reading the fields of a row. A `ValueError` from here is reported with the row's file and line."""

import ast
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from paperscope.data.jsonl import Ambiguous, fold_keys
from paperscope.records import Gold
from paperscope.syntax import parse_expression
from paperscope.text import tidy, valid_unicode

Row = Mapping[str, Any]


def as_text(value: object) -> str:
    """A value as text: numbers as written, lists as `a; b`, and null or NaN as nothing."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, Ambiguous):
        raise value.error()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return "; ".join(filter(None, map(as_text, value)))
    return str(value).strip()


def as_id(value: object) -> str:
    """Spreadsheets and data frames turn the id 46715 into 46715.0."""
    if isinstance(value, list | dict):
        raise ValueError("an `id` must be a string or a number.")
    return tidy(as_text(int(value) if isinstance(value, float) and value.is_integer() else value))


def unpacked(value: object) -> object:
    """The list or object that an export wrote into a string, as JSON or as Python. Anything else stays."""
    if isinstance(value, Ambiguous):
        raise value.error()
    if isinstance(value, str) and len(value) < 1_000_000 and re.match(r"\s*[\[{]", value):
        with suppress(ValueError, RecursionError):
            return valid_unicode(fold_keys(json.loads(value)))
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return valid_unicode(ast.literal_eval(parse_expression(value.strip())))
    return value


def as_list(value: object) -> list[Any]:
    if value is None:
        return []
    value = unpacked(value)
    if isinstance(value, list):
        return value
    return [value] if isinstance(value, dict) or as_text(value) else []


def question_and_gold(row: Row) -> tuple[str, Gold | None]:
    """The usual row: `question`, and `answer` unless it is blind."""
    if "question" not in row:
        raise ValueError(f"the row has no `question`. Add one; its keys are: {', '.join(row) or 'none'}.")
    return as_text(row["question"]), Gold(answer=as_text(row["answer"])) if "answer" in row else None
