"""The tools that find things. A model is told each one's docstring and parameters."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from paperscope.errors import PaperScopeError
from paperscope.records import Element, Hit, Kind, Source
from paperscope.tools.arguments import Count, KindOrAny, Offset, PaperIds, Query, Several
from paperscope.tools.briefs import FOR_THE_REST, brief
from paperscope.tools.context import ToolContext, heading, most_dispensable
from paperscope.tools.excerpts import GAP, excerpt, opening, relevance_to

Queries = Annotated[list[Query], Several, Field(min_length=1, max_length=10, json_schema_extra={"type": "string"})]

_HIT_LENGTHS = (600, 420, 220)
"""In characters, by rank. The last holds for all the rest."""
_ABSTRACT_LENGTHS = (400, 300, 100)
_MOST_PAPERS_ASSURED = 20
_MOST_IMAGES = 4
_LEAST_MATCH = 0.5
"""A table is listed if it has this share of what the best table has of the query's words."""
_LEAST_MATCH_OF_A_LONG_QUERY = 0.2
"""A long query may ask for several tables, each with a part of its words."""
_WORDS_FOR_ONE_FACT = 10


async def search(
    context: ToolContext, query: Query, kind: KindOrAny = "any", papers: PaperIds = (), k: Count = 6
) -> str:
    """Find passages, figures, tables, algorithms and formulas. Ask for one fact, naming the row and column you need."""
    text, _ = await _search(context, query, kind, papers, k)
    return text


async def search_with_images(
    context: ToolContext,
    query: Query,
    kind: KindOrAny = "any",
    papers: PaperIds = (),
    k: Count = 6,
    images: Annotated[
        int | None, Field(ge=0, le=_MOST_IMAGES, description="Show so many figures too. Kind figure shows the best.")
    ] = None,
) -> Source:
    text, hits = await _search(context, query, kind, papers, k)
    figures = [hit for hit in hits if hit.kind == "figure" and hit.bbox and context.can_view(hit.paper)]
    if papers:  # each paper's best comes first
        figures = sorted(figures, key=lambda hit: [one for one in figures if one.paper == hit.paper].index(hit))
    if images is None:
        images = min(len({hit.paper for hit in figures}) if papers else 1, _MOST_IMAGES) if kind == "figure" else 0
    shown = {}
    for hit in figures[:images]:
        with suppress(PaperScopeError):  # its caption is still listed
            shown[heading(hit.paper, hit.title, hit.page, hit.label)] = await context.picture(hit.paper, hit)
    return Source(text=text, images=shown)


search_with_images.__doc__ = search.__doc__


async def _search(
    context: ToolContext, query: str, kind: KindOrAny, papers: Sequence[str], k: int
) -> tuple[str, list[Hit]]:
    """The result's text, and the hits that it lists."""
    ids = list(dict.fromkeys(context.paper(name).id for name in papers))
    kinds: list[Kind] = [] if kind == "any" else [kind]
    hits = await context.search(query, k, kinds=kinds, papers=ids)
    hits = await _with_every_paper(context, hits, query, kinds, ids[:_MOST_PAPERS_ASSURED], k)
    relevance = relevance_to(query)
    unrelated = _unrelated_tables(hits, query, are_papers_named=bool(ids))
    hits = [hit for hit in hits if hit not in unrelated]
    more = [FOR_THE_REST]
    if lacking := [paper for paper in ids if all(hit.paper != paper for hit in hits)]:
        more.append(f"There is no hit here from: {', '.join(lacking)}.")
    if unrelated:
        names = (f"{hit.label or 'a table'} of {hit.paper}" for hit in unrelated)
        more.append(f"Left out for matching little: {', '.join(names)}.")

    def text(rank: int, most: int) -> str:
        is_first_of_paper = all(hit.paper != hits[rank].paper for hit in hits[:rank])
        standing = min(rank, 1) if ids and is_first_of_paper else rank
        return brief(hits[rank], relevance, min(_by_rank(_HIT_LENGTHS, standing), most))

    return context.listing(hits, text, " ".join(more)), [hits[at] for at in context.listed(hits)]


def _unrelated_tables(hits: Sequence[Hit], query: str, *, are_papers_named: bool) -> list[Hit]:
    """Those that have far less of the query than another table has. A named paper's tables compete among themselves."""
    tables = [hit for hit in hits if hit.kind == "table"]
    if len(tables) < 2:
        return []
    scores = relevance_to(query)([hit.text if are_papers_named else f"{hit.title} {hit.text}" for hit in tables])
    share = _LEAST_MATCH if len(query.split()) <= _WORDS_FOR_ONE_FACT else _LEAST_MATCH_OF_A_LONG_QUERY
    unrelated = []
    for at, hit in enumerate(tables):
        rivals = [other for other, rival in enumerate(tables) if rival.paper == hit.paper or not are_papers_named]
        if at != rivals[0] and scores[at] < share * max(scores[other] for other in rivals):
            unrelated.append(hit)
    return unrelated


async def web_search(context: ToolContext, query: Query, k: Count = 6) -> str:
    """Search the web."""
    hits = await context.search(query, k)
    return context.listing(hits, lambda rank, _: hits[rank].text, "For more, ask more narrowly or raise k.")


async def find_papers(context: ToolContext, query: Query, k: Count = 8) -> str:
    """Find whole papers by topic, description or title."""
    hits = [await _as_abstract(context, hit) for hit in await context.search(query, k, of_papers=True)]
    relevance = relevance_to(query)

    def text(rank: int, most: int) -> str:
        length = min(_by_rank(_ABSTRACT_LENGTHS, rank), most)
        if length <= _ABSTRACT_LENGTHS[-1]:
            return opening(hits[rank].text, length)
        return excerpt(hits[rank].text, relevance, length, from_start=True)

    return context.listing(hits, text, f"For a whole abstract ({GAP}), use read with the page.")


def list_papers(
    context: ToolContext,
    title: Annotated[str, Field(description="Only titles with all these words.")] = "",
    offset: Offset = 0,
) -> str:
    """List the ids and titles of the papers."""
    every, words = context.state.visible_library().present, re.findall(r"\w+", title.casefold())
    papers = [paper for paper in every if all(word in paper.title.casefold() for word in words)]
    if not papers:
        return f"None of the {len(every)} titles has all those words. Try fewer, or find_papers."
    if offset >= len(papers):
        raise PaperScopeError(f"The offset must be below {len(papers)}, the number of papers.")
    lines = [f"{len(papers)} of {len(every)} papers:" if words else f"{len(every)} papers:"]
    room = context.budget - 100
    for at, paper in enumerate(papers[offset:], offset):
        line = opening(f"[{paper.id}] {paper.title}", context.budget // 2)
        room -= len(line) + 1
        if room < 0:
            lines.append(f"({len(papers) - at} more: repeat this call with offset={at}.)")
            break
        lines.append(line)
    return "\n".join(lines)


async def file_search(context: ToolContext, query: Queries, top_k: Count = 3, **ignored: object) -> str:
    """Search the local collection of scientific papers. Returns the pages that best match the query."""
    pages: list[tuple[Hit, list[Element]]] = []
    for words in query:
        for hit in {(hit.paper, hit.page): hit for hit in await context.search(words, top_k)}.values():
            elements: Sequence[Element] = (
                [hit] if context.state.web else (await context.state.document(hit.paper)).elements
            )
            pages.append((hit, [element for element in elements if element.page == hit.page]))
    longest = min(10_000, context.budget // max(len(pages), 1) - 200)
    shown = []
    for hit, elements in pages:
        fits = len("\n".join(element.text for element in elements)) <= longest
        pieces = [(element, element.text) for element in elements] if fits else [(hit, hit.text[: max(longest, 50)])]
        for element, text in pieces:
            context.show(hit.paper, hit.title, element, text)
        shown.append(heading(hit.paper, hit.title, hit.page) + "\n" + "\n".join(text for _, text in pieces))
    return "\n\n".join(shown) or "Nothing was found."


async def _with_every_paper(
    context: ToolContext, hits: list[Hit], query: str, kinds: Collection[Kind], papers: Sequence[str], k: int
) -> list[Hit]:
    """A paper that was named and got no hit is searched alone. Its best takes the place of another paper's worst."""
    hits = list(hits)
    for paper in papers if len(papers) > 1 else ():
        if all(hit.paper != paper for hit in hits):
            hits += await context.search(query, 1, kinds=kinds, papers=[paper])
    while len(hits) > max(k, len({hit.paper for hit in hits})):
        del hits[most_dispensable(hits, range(len(hits)))]
    return hits


async def _as_abstract(context: ToolContext, hit: Hit) -> Hit:
    """The hit itself, if the paper has no abstract that can be read."""
    try:
        paper = context.paper(hit.paper)
        abstract, page = await context.state.abstract(paper.id)
    except PaperScopeError:
        return hit
    if not (text := abstract or paper.abstract):
        return hit
    return Hit(kind="text", page=page, text=text, paper=hit.paper, title=hit.title, score=hit.score)


def _by_rank(lengths: Sequence[int], rank: int) -> int:
    return lengths[min(rank, len(lengths) - 1)]
