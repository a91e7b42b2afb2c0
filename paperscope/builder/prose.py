"""Induction, summary and solution rows, written by the model."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from paperscope.builder.drafts import Draft
from paperscope.builder.reading import PaperContent
from paperscope.builder.writer import Form, Prose, Sentence, Text, Writer
from paperscope.records import Source

ANONYMOUS = """Whoever reads the question must find these papers among thousands, so describe each in your own words. \
Use no title, no part of a title, no author, and no name that a paper gives its own method."""
SOURCED = "Give only numbers that are printed in the papers, exactly as printed."
QUERIES = {
    "explicit": "Write a request for a literature search. State the topic that the papers share and, in a clause for "
    "each, what it does about it.",
    "implicit": "Write a request from someone with a practical need that all these papers would serve. Describe the "
    "situation and its constraints. Do not name the topic or any technique.",
}
QUERY = """The papers above have in common: {shared}.
{style} {anonymous}
Reply with JSON: {{"question": "<the request>"}}"""
ASPECTS = {
    "trend": "how the approaches developed, and where they are heading",
    "gap": "what the papers leave unsolved, alone and together",
    "results_comparison": "how the papers' experimental results compare, and how far they are comparable",
}
SUMMARY = """The papers above have in common: {shared}.
Write a question that describes these papers and asks for a summary of {angle}. {anonymous}
Then answer it in a few paragraphs that name every paper and give its specific methods and findings. {sourced}
Reply with JSON: {{"question": "<the question>", "answer": "<the summary>"}}"""
KNOWLEDGE = f"""Set out how the paper above solves its problem. {SOURCED}
Reply with JSON: {{"requirement": "<the problem>", "solution": "<the solution, in brief>",
"analytical_knowledge": [{{"condition": "<a limiting condition>", "challenge": "<why it makes the problem hard>"}}],
"technical_knowledge": [{{"name": "<a technique>", "detail": "<how it works>"}}],
"explanation": [{{"content": "<how a technique meets a condition>"}}]}}"""
SOLUTION = """Above are the problems and solutions of papers that have in common: {shared}.
Pose one realistic problem that joins three limiting conditions, each from another paper. State the conditions, and \
give away no technique. {anonymous}
Then solve it in a few paragraphs, meeting each condition with the papers' techniques. {sourced}
Reply with JSON: {{"question": "<the problem>", "answer": "<the solution>"}}"""
ANSWER = """Question: {question}

Answer in a few paragraphs that name every paper above and give its specific methods and findings. {sourced}
Reply with JSON: {{"answer": "<the answer>"}}"""


class Query(Form):
    question: Sentence


class LongAnswer(Form):
    answer: Prose


class Essay(Query, LongAnswer):
    pass


class Condition(Form):
    condition: Text
    challenge: Text


class Technique(Form):
    name: Text
    detail: Text


class Explanation(Form):
    content: Text


class Knowledge(Form):
    requirement: Text
    solution: Text
    analytical_knowledge: Annotated[list[Condition], Field(min_length=1)]
    technical_knowledge: Annotated[list[Technique], Field(min_length=1)]
    explanation: Annotated[list[Explanation], Field(min_length=1)]

    def published(self, title: str) -> dict[str, Any]:
        """In the published layout, where keys have spaces and list items are numbered."""
        row: dict[str, Any] = {"title": title}
        for name, value in self.model_dump().items():
            if isinstance(value, list):
                value = [{"idx": idx, **item} for idx, item in enumerate(value, 1)]
            row[name.replace("_", " ")] = value
        return row


async def induction(writer: Writer, subtask: str, contents: Sequence[PaperContent], shared: Sequence[str]) -> Draft:
    prompt = _prompt(QUERY, shared, style=QUERIES[subtask])
    query = await writer.fill(Query, prompt, [content.abstract_source() for content in contents])
    papers = tuple(content.paper for content in contents)
    return Draft("induction", subtask, papers, query.question, extra={"common_entities": list(shared)})


async def summary(writer: Writer, subtask: str, contents: Sequence[PaperContent], shared: Sequence[str]) -> Draft:
    prompt = _prompt(SUMMARY, shared, angle=ASPECTS[subtask])
    essay = await writer.fill(Essay, prompt, [content.source() for content in contents])
    papers = tuple(content.paper for content in contents)
    return Draft("summary", subtask, papers, essay.question, essay.answer, extra={"common_entities": list(shared)})


async def knowledge(writer: Writer, content: PaperContent) -> dict[str, Any]:
    return (await writer.fill(Knowledge, KNOWLEDGE, [content.source()])).published(content.paper.title)


async def solution(
    writer: Writer, contents: Sequence[PaperContent], shared: Sequence[str], known: Mapping[str, dict[str, Any]]
) -> Draft:
    extracted = [known[content.paper.id] for content in contents]
    sources = [Source(heading=one["title"], text=json.dumps(one, ensure_ascii=False)) for one in extracted]
    essay = await writer.fill(Essay, _prompt(SOLUTION, shared), sources)
    papers = tuple(content.paper for content in contents)
    extra = {"common_entities": list(shared), "extracted_solutions": extracted}
    return Draft("solution", "solution", papers, essay.question, essay.answer, extra=extra)


async def answer(writer: Writer, task: str, question: str, contents: Sequence[PaperContent]) -> Draft:
    """A new gold answer for an existing question."""
    prompt = ANSWER.format(question=question, sourced=SOURCED)
    written = await writer.fill(LongAnswer, prompt, [content.source() for content in contents])
    return Draft(task, "", tuple(content.paper for content in contents), question, written.answer)


def _prompt(template: str, shared: Sequence[str], **fields: str) -> str:
    return template.format(shared=", ".join(shared) or "their topic", anonymous=ANONYMOUS, sourced=SOURCED, **fields)
