"""The tools as a model calls them: by name, with arguments that may be anything."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from paperscope.errors import PaperScopeError, ServiceError
from paperscope.records import Source
from paperscope.tools import definitions
from paperscope.tools.corpus import Corpus
from paperscope.tools.definitions import Tool
from paperscope.tools.desk import Desk

BUDGET = 8000
SMALLEST_BUDGET = 500
ERROR = "Error: "


class Toolbox:
    """Search, reading, viewing and arithmetic over a corpus. `budget` is the most characters in a result."""

    def __init__(self, corpus: Corpus, *, images: bool = True, budget: int = BUDGET) -> None:
        self._desk = Desk(corpus, images and not corpus._web, max(budget, SMALLEST_BUDGET))
        self._tools = {tool.name: tool for tool in self._choice()}

    def _choice(self) -> Sequence[type[Tool]]:
        if self._desk.corpus._web:
            return [definitions.WebSearch, definitions.Calculate]
        reading: list[type[Tool]] = [
            definitions.Search,
            definitions.FindPapers,
            definitions.Outline,
            definitions.Read,
            definitions.ReadTable,
        ]
        return [*reading, *([definitions.View] if self._desk.images else []), definitions.Calculate]

    @property
    def schemas(self) -> list[dict[str, Any]]:
        """The tools in OpenAI's function-calling shape."""
        return [{"type": "function", "function": _schema(tool)} for tool in self._tools.values()]

    async def call(self, name: str, arguments: object) -> Source:
        """The result of a call whose arguments are a dict or JSON. A bad call gives text that starts `Error: `."""
        try:
            result = await self._checked(name, arguments).run(self._desk)
        except ServiceError:
            raise  # a search service that broke is not the model's mistake
        except PaperScopeError as error:
            result = f"{ERROR}{error}"[: self._desk.budget]
        return Source(text=result) if isinstance(result, str) else result

    def _checked(self, name: str, arguments: object) -> Tool:
        if name not in self._tools:
            raise PaperScopeError(f"There is no tool {name[:60]!r}. The tools are: {', '.join(self._tools)}.")
        tool = self._tools[name]
        usage = f"{name} takes a JSON object with: {', '.join(tool.model_fields)}."
        try:
            arguments = json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
        except (ValueError, RecursionError) as error:
            raise PaperScopeError(f"The arguments are not valid JSON ({error}). {usage}") from None
        if not isinstance(arguments, dict):
            raise PaperScopeError(usage)
        try:
            return tool.model_validate({key: value for key, value in arguments.items() if value is not None})
        except ValidationError as error:
            problems = [f"{str(problem['loc'][0])[:40]}: {problem['msg']}" for problem in error.errors()[:5]]
            raise PaperScopeError(f"{'; '.join(problems)}. {usage}") from None


class OfficialToolbox(Toolbox):
    """The one tool of the benchmark's own agent."""

    def _choice(self) -> Sequence[type[Tool]]:
        return [definitions.FileSearch]


def _schema(tool: type[Tool]) -> dict[str, Any]:
    """Only the keywords that every provider accepts."""
    full = tool.model_json_schema()
    properties = {}
    for name, field in full["properties"].items():
        kept = ("type", "description", "enum", "minimum", "maximum", *["items"] * (field["type"] == "array"))
        properties[name] = {key: field[key] for key in kept if key in field}
    parameters = {"type": "object", "properties": properties, "required": full["required"]}
    return {"name": tool.name, "description": full["description"], "parameters": parameters}
