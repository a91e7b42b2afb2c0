"""Any outside agent: a program that is run for each question, with the harness's model and corpus."""

from collections.abc import Callable, Sequence
from typing import Any

from paperscope import Answer, Context, Question, run_program, uses

VERSION = 3


@uses("model", "index", program="run")
async def command(
    question: Question,
    context: Context,
    *,
    run: str,
    tools: str = "default",
    extra_tools: Sequence[Callable[..., Any]] = (),
    max_seconds: float = 3600.0,
    max_calls: int = 500,
) -> Answer:
    toolbox = context.toolbox([tools, *extra_tools])
    return await run_program(question, context, run, toolbox=toolbox, max_seconds=max_seconds, max_calls=max_calls)
