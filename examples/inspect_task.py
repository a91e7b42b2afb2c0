"""PaperScope's tools and scorer inside an Inspect AI task. See docs/guide/training.md.

usage: inspect_task.py DATA MODEL
"""

import asyncio
import sys
from typing import Any

from inspect_ai import Task, eval_async
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolDef, ToolParams

from paperscope import Corpus, Environment, Toolbox, open_corpus


def inspect_tool(toolbox: Toolbox, name: str, description: str, parameters: dict[str, Any]) -> Tool:
    async def execute(**kwargs: Any) -> str:
        return (await toolbox.call(name, kwargs)).text

    described = {key: {"description": key} | field for key, field in parameters["properties"].items()}
    return ToolDef(execute, name, description, ToolParams(**parameters | {"properties": described})).as_tool()


@solver
def research(corpus: Corpus) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        toolbox = Toolbox(corpus, images=False)  # one for each question, since it remembers what it has shown
        state.tools = [inspect_tool(toolbox, **schema["function"]) for schema in toolbox.schemas]
        return await generate(state)

    return solve


@scorer(metrics=[mean(), stderr()])
def paperscope_score(env: Environment) -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score(value=(await env.score(str(state.sample_id), state.output.completion)).score)

    return score


async def main(data: str, model: str) -> None:
    async with open_corpus(data=data) as corpus, Environment(task="reasoning", data=data) as env:
        samples = [Sample(f"{one.text}\n\n{one.instructions}", id=one.id) for one in env.questions]
        task = Task(samples, solver=research(corpus), scorer=paperscope_score(env), message_limit=40)
        (log,) = await eval_async(task, model=model)
    if not log.results:
        sys.exit(f"The evaluation failed. See {log.location}")
    print(f"Score: {log.results.scores[0].metrics['mean'].value:.1f}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
