"""A baseline's keyword arguments: from `--option` to the call, and to the run's record."""

import inspect
import json
import re
from contextlib import suppress
from typing import Any

from paperscope.environment import keep_secret, redact
from paperscope.errors import PaperScopeError
from paperscope.runs.baseline import Baseline
from paperscope.runs.options import RawValue

HIDDEN = "<hidden>"
_SECRET_NAME = re.compile(
    r"(^|(api|access|auth|bearer|secret|private|hf)[_-]?)(key|token)$|secret|password|authorization", re.I
)


def parameters_of(baseline: Baseline, given: dict[str, Any]) -> dict[str, inspect.Parameter]:
    parameters = list(inspect.signature(baseline.solve).parameters.values())[2:]
    rest = {name: parameter for parameter in parameters if parameter.kind is parameter.VAR_KEYWORD for name in given}
    return rest | {p.name: p for p in parameters if p.kind in (p.KEYWORD_ONLY, p.POSITIONAL_OR_KEYWORD)}


def own_options(baseline: Baseline, given: dict[str, Any]) -> dict[str, Any]:
    """The options that this baseline takes and that differ from its defaults, each of its default's type."""
    own = {}
    for name, parameter in parameters_of(baseline, given).items():
        default = parameter.default
        if name not in given:
            if default is parameter.empty:
                raise PaperScopeError(f"The {baseline.name} baseline needs --option {name}=VALUE.")
            continue
        value = _parsed(given[name], as_text=isinstance(default, str))
        if HIDDEN in str(value):
            raise PaperScopeError(f"The option {name} holds a secret, which no run records. Give it with --option.")
        if isinstance(default, float) and type(value) is int:
            value = float(value)
        if isinstance(default, int | float) and type(value) is not type(default):
            raise PaperScopeError(f"--option {name} takes a value like {str(default).lower()}, not {value!r}.")
        if value != default:
            own[name] = value
    return own


def recorded(value: Any, name: str = "") -> Any:
    """The options as a file may hold them. A secret among them is kept out of later messages too."""
    if isinstance(value, dict):
        return {str(key): recorded(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [recorded(item, name) for item in value]
    if isinstance(value, str) and _SECRET_NAME.search(name):
        keep_secret(value)
        return HIDDEN
    if isinstance(value, int | float | None):
        return value
    text = value if isinstance(value, str) else repr(value)
    return text if redact(text) == text else f"{redact(text)} {HIDDEN}"


def _parsed(value: Any, *, as_text: bool) -> Any:
    """`k=5` gives a number, `think=true` a truth value, and whatever is not JSON a string."""
    if not isinstance(value, RawValue):
        return value
    with suppress(ValueError, RecursionError):
        parsed = json.loads(value.lower() if value in ("True", "False") else value)
        if isinstance(parsed, str) or not as_text:
            return parsed
    return str(value)
