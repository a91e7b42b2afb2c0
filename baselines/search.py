"""Rank papers with the index alone, and no model."""

from paperscope import Answer, Context, Question, uses

VERSION = 1


@uses("index", answer_kind="papers")
async def search(question: Question, context: Context, *, k: int = 5) -> Answer:
    hits = await context.corpus.search_papers(question.text, k=k)
    return Answer(text="\n".join(hit.title for hit in hits), papers=tuple(hit.paper for hit in hits))
