"""A typed function with a docstring, as a tool that a model can call."""

import inspect
import json
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from paperscope.errors import PaperScopeError
from paperscope.plugins import called
from paperscope.text import valid_unicode
from paperscope.tools.context import ToolContext
from paperscope.tools.corpus import Corpus

_PORTABLE = ("type", "description", "enum", "minimum", "maximum", "items")
"""The keywords of a JSON schema that every provider accepts."""


class SuppliedToTools:
    """The base of a baseline's `Context`, which a tool may take as a parameter though it lies in a higher layer."""


class Tool:
    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._function, self._name = function, name
        every = inspect.signature(function, eval_str=True).parameters.values()
        named = [parameter for parameter in every if parameter.kind is not parameter.VAR_KEYWORD]
        if not function.__doc__ or any(parameter.annotation is parameter.empty for parameter in named):
            raise PaperScopeError(f"The tool {name} needs a docstring, and a type on each parameter.")
        self._supplied = {p.name: p.annotation for p in named if _is_supplied(p.annotation)}
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default)
            for p in named
            if p.name not in self._supplied
        }
        config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)
        config["extra"] = "forbid" if len(named) == len(every) else "ignore"
        self._arguments = create_model(name, __config__=config, **fields)

    def schema(self) -> dict[str, Any]:
        """A new copy, which the caller may change."""
        return dict(json.loads(self._schema))

    @cached_property
    def _schema(self) -> str:
        full, properties = self._arguments.model_json_schema(), {}
        if "$defs" in full:
            raise PaperScopeError(f"The tool {self._name} takes only strings, numbers, booleans, literals and lists.")
        for name, field in full["properties"].items():
            field = field | field.get("anyOf", [{}])[0]  # an optional parameter
            properties[name] = {key: field[key] for key in _PORTABLE if key in field}
            if field.get("type") != "array":
                properties[name].pop("items", None)
        parameters = {"type": "object", "properties": properties, "required": full.get("required", [])}
        return json.dumps({"name": self._name, "description": inspect.getdoc(self._function), "parameters": parameters})

    async def run(self, arguments: object, context: ToolContext) -> object:
        usage = f"{self._name} takes a JSON object with: {', '.join(self._arguments.model_fields)}."
        try:
            arguments = valid_unicode(json.loads(arguments or "{}") if isinstance(arguments, str) else arguments)
        except (ValueError, RecursionError) as error:
            raise PaperScopeError(f"The arguments are not valid JSON ({error}). {usage}") from None
        if not isinstance(arguments, dict):
            raise PaperScopeError(usage)
        try:
            checked = self._arguments.model_validate({k: value for k, value in arguments.items() if value is not None})
        except ValidationError as error:
            problems = [f"{str(problem['loc'][0])[:40]}: {problem['msg']}" for problem in error.errors()[:5]]
            raise PaperScopeError(f"{'; '.join(problems)}. {usage}") from None
        supplied = {name: _supply(kind, context) for name, kind in self._supplied.items()}
        return await called(self._function, **supplied, **dict(checked))


def _is_supplied(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Corpus | ToolContext | SuppliedToTools)


def _supply(kind: type, context: ToolContext) -> object:
    if kind in (Corpus, ToolContext):
        return context.corpus if kind is Corpus else context
    if not context.state.baselines_context:
        raise PaperScopeError("This tool takes a Context, which exists only while a question is answered.")
    return context.state.baselines_context


as_tool = lru_cache(256)(Tool)
