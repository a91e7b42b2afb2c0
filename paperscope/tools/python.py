"""The `python` tool. Code runs in Monty, an interpreter in a process of its own that has no files and no network."""

import ast
import asyncio
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from pydantic import Field

from paperscope.errors import PaperScopeError
from paperscope.syntax import parse_module
from paperscope.text import shortened
from paperscope.tools.context import ToolContext, heading, labelled

SECONDS = 5
MEGABYTES = 100
LONGEST_CODE = 20_000
_LONGEST_ERROR = 600
_ANY_DAY = datetime(2025, 1, 1)
Rows = list[list[str]]


async def python(context: ToolContext, code: Annotated[str, Field(min_length=1, max_length=LONGEST_CODE)]) -> str:
    """Run Python for arithmetic over tables, and see what it prints. Each call starts afresh.

    table(paper, label), as in table("some-id", "Table 2"), returns a table's rows, header first, as lists of strings.
    You may import math, statistics, decimal, re, json, itertools and collections. There are no files and no network.
    """
    loop, places = asyncio.get_running_loop(), dict[str, None]()

    async def rows_of(paper: str, label: str) -> Rows:
        found, document = await context.open(paper)
        with context.state.working_on(found.id):
            elements = labelled(document, f"Table {label}" if label[:1].isdigit() else label)
        parts = [element for element in elements if element.rows]
        if not parts:
            raise PaperScopeError(f"{label} has no cells that could be read. Use read_table, and type the numbers.")
        for part in parts:
            context.support.texts[found.id, part.page] += f"\n{part.text}"
            context.support.titles[found.id] = found.title
            context.passages.append(
                {"paper": found.id, "title": found.title, "page": part.page, "labels": [part.label]}
            )
            places[heading(found.id, found.title, part.page, part.label)] = None
        return [row for part in parts for row in part.rows or ()]

    def table(paper: object, label: object) -> Rows:
        try:
            return asyncio.run_coroutine_threadsafe(rows_of(str(paper), str(label)), loop).result()
        except PaperScopeError as error:
            raise ValueError(str(error)) from None

    printed, error = await asyncio.to_thread(_run, _printing_last_value(code), table, context.budget)
    if error:
        before = f"\nBefore that, it printed:\n{printed}" if printed else ""
        raise PaperScopeError(error + before)
    context.support.note_calculation(code, printed)
    sources = shortened("".join(f"{place}\n" for place in places), context.budget // 4)
    room = context.budget - len(sources) - 60
    if len(printed) > room:  # end between rows or words, so that no number is cut in two
        end = max(printed.rfind("\n", 0, room), printed.rfind(" ", 0, room))
        printed = f"{printed[: end if end > 0 else room]}\n(The rest is cut off. Print less.)"
    return sources + (printed.rstrip() or "The code printed nothing. Use print().")


def _run(code: str, table: Callable[[object, object], Rows], most: int) -> tuple[str, str | None]:
    """What the code printed, up to a little over `most` characters, and its error if it had one."""
    import pydantic_monty as monty

    printed = ""

    def keep(_: str, text: str) -> None:
        nonlocal printed
        if len(printed) <= most:
            printed += text[: most + 1]

    limits = monty.ResourceLimits(max_feed_duration_secs=SECONDS, max_memory=MEGABYTES * 2**20)
    # The same code must print the same again, or a repeated run would miss the cache of replies.
    repeatable = monty.OSPolicy(datetime=_ANY_DAY, sleep="zero", random_start={"seed": 0})
    too_slow = f"The code was stopped after {SECONDS} seconds. Do less in one call."
    try:
        with monty.Monty(max_processes=1) as pool, pool.checkout(limits=limits, os_policy=repeatable) as session:
            session.feed_run(code, external_lookup={"table": table}, print_callback=keep)
    except monty.MontyCrashedError as crash:
        return printed, too_slow if crash.timed_out else "The code crashed the interpreter. Try a simpler way."
    except (monty.MontySyntaxError, monty.MontyRuntimeError) as error:
        if isinstance(error.exception(), TimeoutError):
            return printed, too_slow
        if isinstance(error.exception(), MemoryError):
            return printed, f"The code needs more than {MEGABYTES} MB of memory. Do less in one call."
        line = "".join(f"Line {frame.line}: " for frame in error.traceback()[-1:])
        return printed, line + shortened(error.display("type-msg"), _LONGEST_ERROR)
    except monty.MontyError as error:
        return printed, shortened(str(error), _LONGEST_ERROR)
    return printed, None


def _printing_last_value(code: str) -> str:
    """As a notebook does. The value is printed inside the sandbox, where the limits hold however large it is."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        match parse_module(code).body:
            case [*_, ast.Expr(lineno=line, col_offset=column)]:
                lines = code.encode().splitlines(keepends=True)
                lines[line - 1] = lines[line - 1][:column] + b"_ = " + lines[line - 1][column:]
                return b"".join(lines).decode() + "\nif _ is not None: print(_)"
    return f"{code}\npass"
