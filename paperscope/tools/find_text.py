"""The tool that finds every place with a name, a number or a phrase."""

from collections.abc import Iterator, Mapping
from itertools import chain, islice, zip_longest
from typing import Annotated, get_args

from pydantic import Field

from paperscope.errors import PaperScopeError
from paperscope.records import Hit, Kind
from paperscope.text import counted
from paperscope.tools import exact
from paperscope.tools.arguments import KindOrAny, Offset, PaperIds
from paperscope.tools.briefs import FOR_THE_REST, brief
from paperscope.tools.context import ToolContext
from paperscope.tools.excerpts import GAP, opening

_PLACES_IN_A_RESULT = 8
_MATCH_LENGTH = 240
_PAPERS_WITH_TITLES = 12
_TITLE_LENGTH = 60
_SHARE_FOR_PAPERS = 0.25
"""Of a result's length, the most that the list of papers takes."""

ByPaper = Mapping[str, list[int]]
"""For each paper, the numbers of its elements that match."""


async def find_text(
    context: ToolContext,
    text: Annotated[str, Field(min_length=1, max_length=200)],
    kind: KindOrAny = "any",
    papers: PaperIds = (),
    offset: Offset = 0,
) -> str:
    """Count, paper by paper, and show the places with exactly this name, number or phrase. Whole words, in any case."""
    phrase = exact.Phrase(text)
    found, unread = await exact.find(context.state, phrase, [context.paper(name).id for name in papers])
    in_body = _of_kinds(found, {*get_args(Kind)} - {"reference"} if kind == "any" else {kind})
    in_references = _of_kinds(found, {"reference"} if kind == "any" else set())
    count = sum(map(len, (*in_body.values(), *in_references.values())))
    skipped = f" {counted(unread, 'paper')} could not be read." if unread else ""
    if not count:
        remedy = f"Other kinds have it in {counted(len(found), 'paper')}." if found else "Try a shorter one, or search."
        return f"No {'place' if kind == 'any' else kind} has that text. {remedy}{skipped}"
    if offset >= count:
        raise PaperScopeError(f"The offset must be below {count}, the number of places.")
    overview = "" if offset else _overview(context, in_body, in_references)
    context = context.with_less_room(len(overview))
    hits = []
    places = chain(_in_turns(in_body), _in_turns(in_references))
    for paper, at in islice(places, offset, offset + _PLACES_IN_A_RESULT):
        listed, document = await context.open(paper)
        hits.append(Hit(**dict(document.elements[at]), paper=paper, title=listed.title, score=0))
    hits = hits[: context.room_for(hits)]
    end = offset + len(hits)
    rest = f"{counted(count - end, 'more place')}: repeat with offset={end}. " if end < count else ""
    return overview + context.listing(
        hits,
        lambda rank, most: brief(hits[rank], phrase.relevance, min(_MATCH_LENGTH, most)),
        rest + FOR_THE_REST + skipped,
    )


def _of_kinds(found: Mapping[str, Mapping[int, Kind]], kinds: set[str]) -> ByPaper:
    """The papers with the most places come first."""
    places = ((paper, [at for at, kind in its.items() if kind in kinds]) for paper, its in found.items())
    return dict(sorted(((paper, its) for paper, its in places if its), key=lambda item: -len(item[1])))


def _in_turns(by_paper: ByPaper) -> Iterator[tuple[str, int]]:
    for turn in zip_longest(*by_paper.values()):
        yield from ((paper, at) for paper, at in zip(by_paper, turn, strict=True) if at is not None)


def _overview(context: ToolContext, in_body: ByPaper, in_references: ByPaper) -> str:
    """How many places each paper has. The first papers get their titles."""
    total = f"{counted(sum(map(len, in_body.values())), 'place')} in {counted(len(in_body), 'paper')}"
    if in_references:
        references = counted(sum(map(len, in_references.values())), "reference")
        total = f"{total}, and {references}" if in_body else references
        total += f" in {counted(len(in_references), 'paper')}"
    lines, room = [total], int(context.budget * _SHARE_FOR_PAPERS) - len(total) - 30
    counts = {paper: str(len(places)) for paper, places in in_body.items()}
    counts |= {paper: "references only" for paper in in_references if paper not in in_body}
    for at, (paper, count) in enumerate(counts.items() if len(counts) > 1 else ()):
        title = opening(context.paper(paper).title, _TITLE_LENGTH)
        line = f"\n{paper} ({count}) {title}" if at < _PAPERS_WITH_TITLES else f"\n{paper} ({count})"
        room -= len(line)
        if room < 0:
            lines.append(f"\n{GAP} {counted(len(counts) - at, 'more paper')}")
            break
        lines.append(line)
    return "".join(lines) + "\n\n"
