"""A planner with a cheap reader. See docs/guide/training.md."""

from paperscope import Context, Question, Source, uses


@uses("model", "index", roles=["reader"])
async def solve(question: Question, context: Context) -> str:
    plan = await context.model.ask(f"Write up to three searches, one on each line, for: {question.text}")
    notes = []
    for query in plan.strip().splitlines()[:3]:
        passages = [Source(heading=hit.title, text=hit.text) for hit in await context.corpus.search(query, k=5)]
        notes.append(Source(heading=query, text=await context.models["reader"].ask(f"Report on: {query}", passages)))
    return await context.model.ask(f"{question.text}\n\n{question.instructions}", notes)
