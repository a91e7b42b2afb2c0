"""Flags of the form KEY=VALUE: reading them, and recording them without their secrets."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator

from paperscope.environment import keep_secret, redact

HIDDEN = "<hidden>"
SECRET_OPTION = re.compile(
    r"(^|(api|access|auth|bearer|secret|private|hf)[_-]?)(key|token)$|secret|password|authorization", re.I
)
SECRET_PARAMETER = re.compile(
    rf"{SECRET_OPTION.pattern}|-(key|token|auth|signature)\b|^auth$|cookie|credential|(session|ad)_token|key_id", re.I
)
"""Also headers, and the cloud providers' logins."""


class RawValue(str):
    """An option's value as it was typed. What it means depends on the parameter that takes it."""


def _pairs(value: object) -> object:
    if isinstance(value, dict):
        return value
    keywords = {}
    for pair in map(str, value if isinstance(value, list | tuple) else [value] if value else []):
        name, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"write {name.partition(':')[0][:40]!r} as key=value")
        first, dot, rest = name.strip().partition(".")  # a header's name after the dot keeps its hyphens
        keywords[first.replace("-", "_") + dot + rest] = RawValue(text)
    return keywords


KeyValues = Annotated[dict[str, Any], BeforeValidator(_pairs)]


def typed_value(value: Any, *, as_text: bool = False) -> Any:
    """`k=5` gives a number, `think=true` a truth value, and whatever is not JSON a string."""
    if not isinstance(value, RawValue):
        return value
    with suppress(ValueError, RecursionError):
        parsed = json.loads(value.lower() if value in ("True", "False") else value)
        if isinstance(parsed, str) or not as_text:
            return parsed
    return str(value)


def recorded(value: Any, secret: re.Pattern[str] = SECRET_OPTION, name: str = "") -> Any:
    """The values as a file may hold them. A secret among them is kept out of later messages too."""
    if isinstance(value, dict):
        return {str(key): recorded(item, secret, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [recorded(item, secret, name) for item in value]
    if isinstance(value, str) and secret.search(name):
        keep_secret(value.removeprefix("Bearer "))
        return HIDDEN
    if isinstance(value, int | float | None):
        return value
    text = value if isinstance(value, str) else repr(value)
    return text if redact(text) == text else f"{redact(text)} {HIDDEN}"
