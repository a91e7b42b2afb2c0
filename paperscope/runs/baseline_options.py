"""A baseline's keyword arguments: from `--option` to the call."""

import inspect
from typing import Any

from paperscope.errors import PaperScopeError
from paperscope.key_values import HIDDEN, typed_value
from paperscope.runs.baseline import Baseline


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
        value = typed_value(given[name], as_text=isinstance(default, str))
        if HIDDEN in str(value):
            raise PaperScopeError(f"The option {name} holds a secret, which no run records. Give it with --option.")
        if isinstance(default, float) and type(value) is int:
            value = float(value)
        if isinstance(default, int | float) and type(value) is not type(default):
            raise PaperScopeError(f"--option {name} takes a value like {str(default).lower()}, not {value!r}.")
        if value != default:
            own[name] = value
    return own
