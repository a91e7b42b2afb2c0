"""Reasoning rows, written by the model from the papers' tables, figures, formulas and algorithms."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, Field

from paperscope.builder.drafts import Draft, Dropped, Quote
from paperscope.builder.mentions import name_key
from paperscope.builder.prose import ANONYMOUS
from paperscope.builder.reading import PaperContent
from paperscope.builder.writer import Form, Sentence, Text, Writer
from paperscope.parse.document import UnreadablePdf
from paperscope.parse.pdf import render
from paperscope.records import Element, Kind, Source


class Spec(NamedTuple):
    needs: tuple[Kind, ...]
    """A row must quote an element of one of these kinds."""
    supports: tuple[Kind, ...]
    style: str


SPECS = {
    "Figure-table-chart comparison": Spec(
        ("table", "figure"), (), "compares values of the same kind from tables or figures of different papers"
    ),
    "Figure-table-chart reasoning": Spec(
        ("figure", "table"),
        (),
        "takes several steps: what one paper's figure or table shows selects a value in another's",
    ),
    "Algorithm reasoning": Spec(
        ("algorithm",),
        ("table", "text"),
        "follows the steps of one paper's algorithm with a setting from another paper",
    ),
    "Formula reasoning": Spec(
        ("formula",), ("table", "text"), "evaluates one paper's formula with values that another paper reports"
    ),
    "Paper analysis": Spec(("text",), (), "combines facts that the papers state about their methods or experiments"),
}
_ANY = Spec(("table", "figure", "algorithm", "formula", "text"), (), "")
FORMAT = """The answer is a few names, or numbers without units, separated by semicolons. Under "quotes", copy every \
value, name or piece of a formula that it rests on, exactly as it stands in the excerpt's text. Under "calculations", \
give each computed number as plain arithmetic on the quoted values, the final one last. Never round a result that a \
later calculation uses.
Reply with JSON: {{{question}"answer": "<the answer>", "quotes": [{{"excerpt": "<E1, E2 or another>", \
"value": "<the copied value>"}}], "calculations": ["<an expression with no equals sign>"]}}"""
QUESTION = """The excerpts above are from papers that have in common: {shared}.
Write one question that {style}. It must need at least two of the papers and have a single right answer, whose form \
and precision it states. Ask no yes/no or either/or question. It must not mention the excerpts or contain the values \
to be looked up. {anonymous}
"""
_PER_KIND = 3
_CONTEXT = 400


# Renaming a Form changes requests: its name is in the validation error that a retry shows the model.
class Cited(Form):
    excerpt: str
    value: Text


class Worked(Form):
    answer: Annotated[Text, Field(max_length=200)]
    quotes: Annotated[list[Cited], Field(min_length=1)]
    calculations: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v or [])] = []


class Posed(Worked):
    question: Sentence


class _Excerpt(NamedTuple):
    content: PaperContent
    element: Element
    lead_in: str
    """The words before a formula, which say what its symbols mean."""


async def reasoning(writer: Writer, subtask: str, contents: Sequence[PaperContent], shared: Sequence[str]) -> Draft:
    spec = SPECS[subtask]
    excerpts = _excerpts(contents, spec, " ".join(shared))
    if len({e.content.paper.id for e in excerpts}) < 2 or not any(e.element.kind in spec.needs for e in excerpts):
        raise Dropped("no material", f"too few of the papers have a {' or '.join(spec.needs)}")
    prompt = QUESTION.format(shared=", ".join(shared) or "their topic", style=spec.style, anonymous=ANONYMOUS)
    prompt += FORMAT.format(question='"question": "<the question>", ')
    posed = await writer.fill(Posed, prompt, _sources(excerpts, writer.vision))
    draft = _draft(subtask, posed.question, posed, excerpts)
    if not any(quote.element.kind in spec.needs for quote in draft.quotes):
        raise Dropped("quoted value", f"it quotes no {' or '.join(spec.needs)}")
    draft.extra["common_entities"] = list(shared)
    return draft


async def answer(writer: Writer, question: str, contents: Sequence[PaperContent]) -> Draft:
    """A new gold answer for an existing question."""
    excerpts = _excerpts(contents, _ANY, question)
    prompt = f"Question: {question}\n\nAnswer from the excerpts above. {FORMAT.format(question='')}"
    worked = await writer.fill(Worked, prompt, _sources(excerpts, writer.vision))
    return _draft("", question, worked, excerpts)


def _draft(subtask: str, question: str, worked: Worked, excerpts: list[_Excerpt]) -> Draft:
    quotes = []
    for cited in worked.quotes:
        number = re.match(r"\W*E?(\d{1,4})\b", cited.excerpt, re.IGNORECASE)
        if not number or not 1 <= int(number[1]) <= len(excerpts):
            raise Dropped("quoted value", f"there is no excerpt {cited.excerpt[:40]!r}")
        content, element, _ = excerpts[int(number[1]) - 1]
        quotes.append(Quote(content.paper.id, element, cited.value))
    if re.search(r"\bexcerpts?\b", question, re.IGNORECASE) and subtask:
        raise Dropped("failed generation", "the question refers to excerpts, which its reader will not have")
    quoted = {quote.paper for quote in quotes}
    papers = tuple(dict.fromkeys(e.content.paper for e in excerpts if e.content.paper.id in quoted))
    calculations = tuple(filter(None, map(str.strip, worked.calculations)))
    return Draft("reasoning", subtask, papers, question, worked.answer, tuple(quotes), calculations)


def _excerpts(contents: Sequence[PaperContent], spec: Spec, topic: str) -> list[_Excerpt]:
    """For each paper and kind, the elements that have numbers to quote and best match the topic."""
    wanted = set(name_key(topic).split())

    def relevance(excerpt: _Excerpt) -> tuple[bool, int]:
        words = set(name_key(f"{excerpt.lead_in} {excerpt.element.text}").split())
        return sum(map(str.isdigit, words)) > 1, len(wanted & words)

    found = []
    for content in contents:
        before = ["", *(element.text[-_CONTEXT:] for element in content.elements)]
        every = [
            _Excerpt(content, element, lead_in if element.kind == "formula" else "")
            for element, lead_in in zip(content.elements, before, strict=False)
            if element.kind != "text" or len(element.text.split()) >= 20
        ]
        for kind in (*spec.needs, *spec.supports):
            of_kind = [excerpt for excerpt in every if excerpt.element.kind == kind]
            found += sorted(of_kind, key=relevance, reverse=True)[: _PER_KIND if kind in spec.needs else 1]
    return found


def _sources(excerpts: Sequence[_Excerpt], vision: bool) -> list[Source]:
    sources = []
    for number, (content, element, lead_in) in enumerate(excerpts, 1):
        images = {}
        if vision and content.pdf and element.bbox and element.kind in ("figure", "formula"):
            with suppress(UnreadablePdf):
                images[f"E{number}"] = render(content.pdf, element.page, element.bbox)
        heading = f"E{number}: {element.label or element.kind} of “{content.paper.title}”"
        sources.append(Source(heading=heading, text=f"{lead_in}\n{element.text}".strip(), images=images))
    return sources
