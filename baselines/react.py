"""The benchmark's own agent protocol: ReAct in tagged text, with one search tool and the official limits."""

from collections.abc import Callable, Sequence
from typing import Any

from paperscope import Answer, Context, Question, Toolbox, run_agent

VERSION = 2

SYSTEM = """You are a research agent. Investigate the user's question by searching a collection of scientific papers, \
as often as you need, and think between searches. When you know enough, give your final answer inside \
<answer></answer> tags."""

SAMPLING = {"temperature": 0.6, "top_p": 0.95}


async def react(
    question: Question,
    context: Context,
    *,
    system: str = SYSTEM,
    tools: str = "FileSearchTool",
    extra_tools: Sequence[Callable[..., Any]] = (),
    max_steps: int = 100,
    max_context: int = 110_000,
    max_dollars: float | None = None,
) -> Answer:
    toolbox = Toolbox(context.corpus, images=False, budget=context.model.context_window, tools=[tools, *extra_tools])
    return await run_agent(
        context.model,
        toolbox,
        system,
        f"{question.text}\n\n{question.instructions}",
        max_steps=max_steps,
        max_context=max_context,
        max_dollars=max_dollars,
        text_protocol=True,
        sampling=SAMPLING,
    )
