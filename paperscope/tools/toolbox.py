"""The tools as a model calls them: by name, with arguments that may be anything."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from paperscope.errors import PaperScopeError, ServiceError, require_extra, unknown
from paperscope.records import Source
from paperscope.text import valid_unicode
from paperscope.tools import reading, searching
from paperscope.tools.arithmetic import calculate
from paperscope.tools.context import ToolContext
from paperscope.tools.corpus import Corpus, state_of
from paperscope.tools.find_cells import find_cells
from paperscope.tools.find_text import find_text
from paperscope.tools.handouts import ToolResult
from paperscope.tools.python import python
from paperscope.tools.tool import Tool, as_tool

TOOLS_VERSION = 3
"""Raise it whenever a tool or the agent loop would tell the model something else. Users' runs depend on it."""
BUDGET = 8000
SMALLEST_BUDGET = 500
ERROR = "Error: "
OFFICIAL_TOOL = "FileSearchTool"
"""The tool of the benchmark's official agent, under its name there."""
ToolChoice = Sequence[str | Callable[..., Any]] | None

_ON_CORPUS: dict[str, Callable[..., Any]] = {
    "search": searching.search,
    "find_papers": searching.find_papers,
    "find_text": find_text,
    "find_cells": find_cells,
    "list_papers": searching.list_papers,
    "outline": reading.outline,
    "read": reading.read,
    "read_table": reading.read_table,
    "view": reading.view,
    "calculate": calculate,
}
_ON_REQUEST: dict[str, Callable[..., Any]] = {"python": python, OFFICIAL_TOOL: searching.file_search}
"""Offered only if named."""
DEFAULT = "default"


def built_in_tools(listed: str) -> list[str]:
    """The tools in a list like `search,read`, where `default` stands for the usual ones."""
    known = {name.casefold(): [name] for name in (*_ON_CORPUS, *_ON_REQUEST)} | {DEFAULT: list(_ON_CORPUS)}
    names = []
    for name in filter(None, map(str.strip, listed.split(","))):
        if name.casefold() not in known:
            raise unknown("tool", name, [*_ON_CORPUS, *_ON_REQUEST, DEFAULT])
        names += known[name.casefold()]
    if "python" in names:
        require_extra("python", "pydantic_monty", "The python tool")
    return names


class Toolbox:
    """Search, reading, viewing and arithmetic over a corpus. `budget` is the most characters in a result.

    `tools` lists the built-in tools to offer, by name, and functions of your own. `python` is offered only if listed.
    """

    def __init__(self, corpus: Corpus, *, images: bool = True, budget: int = BUDGET, tools: ToolChoice = None) -> None:
        is_web = state_of(corpus).web is not None
        self._context = ToolContext(corpus, images and not is_web, max(budget, SMALLEST_BUDGET))
        usable = {name: tool for name, tool in _ON_CORPUS.items() if name != "view" or images}
        if images:
            usable["search"] = searching.search_with_images
        if is_web:
            usable = {"search": searching.web_search, "calculate": calculate}
        self._tools: dict[str, Tool] = {}
        usable |= _ON_REQUEST
        for choice in [DEFAULT] if tools is None else [tools] if isinstance(tools, str) else tools:
            if not isinstance(choice, str):
                self._tools[choice.__name__] = as_tool(choice, choice.__name__)
                continue
            for name in built_in_tools(choice):
                if name in usable:  # `view` is left out for a model that takes no images
                    self._tools[name] = as_tool(usable[name], name)
        if not self._tools:
            raise PaperScopeError("A toolbox needs at least one tool that this model and corpus can use.")

    @property
    def schemas(self) -> list[dict[str, Any]]:
        """The tools in OpenAI's function-calling shape."""
        return [{"type": "function", "function": tool.schema()} for tool in self._tools.values()]

    async def call(self, name: str, arguments: object) -> Source:
        """The result of a call whose arguments are a dict or JSON. A bad call gives text that starts `Error: `."""
        context = replace(self._context, passages=[])
        try:
            if name not in self._tools:
                raise PaperScopeError(f"There is no tool {name[:60]!r}. The tools are: {', '.join(self._tools)}.")
            result = _as_source(await self._tools[name].run(arguments, context))
        except ServiceError:
            raise  # a search service that broke is not the model's mistake
        except PaperScopeError as error:
            return _as_source(f"{ERROR}{error}"[: context.budget])
        context.state.handouts.passages += context.passages
        return ToolResult(**dict(result), passages=tuple(context.passages))

    def confirms(self, claim: str) -> bool:
        """Whether the claim cites pages that these tools have shown, and every number in it has a source.

        A number may stand on one of those pages, be calculated from such numbers, or be read off a figure that was
        viewed there, if the claim says so.
        """
        return self._context.support.confirms(claim)


def context_of(toolbox: Toolbox) -> ToolContext:
    """The internal object behind a toolbox that a baseline hands back to the harness, as it does to `run_agent`."""
    return toolbox._context


def _as_source(result: object) -> Source:
    """A user's tool may return any value, and any text."""
    if isinstance(result, Source):
        return Source(**valid_unicode(result.model_dump()))
    text = result if isinstance(result, str) else json.dumps(result, default=str, ensure_ascii=False)
    return Source(text=valid_unicode(text))
