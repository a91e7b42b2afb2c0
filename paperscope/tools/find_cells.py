"""The tool that gathers the cells under a benchmark, a metric or a method from the tables of all papers."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, NamedTuple

from pydantic import Field

from paperscope.errors import PaperScopeError
from paperscope.index.terms import STOPWORDS
from paperscope.models.fit import even_shares
from paperscope.records import Element, Paper
from paperscope.text import counted
from paperscope.tools import exact
from paperscope.tools.arguments import Offset, PaperIds, Several
from paperscope.tools.briefs import within
from paperscope.tools.cells import TableCells, may_name
from paperscope.tools.context import ToolContext, heading
from paperscope.tools.excerpts import GAP, opening

Names = Annotated[
    Sequence[Annotated[str, Field(min_length=1, max_length=200)]],
    Several,
    Field(min_length=1, max_length=5, description='A cell must stand under all of them, as in ["MBPP", "pass@1"].'),
]


class _Detail(NamedTuple):
    """The most that is shown of one paper. The caption and the title are in characters."""

    tables: int
    series: int
    cells: int
    caption: int
    title: int


_DETAILS = (
    _Detail(1000, 1000, 1000, 200, 120),
    _Detail(12, 12, 8, 160, 120),
    _Detail(8, 6, 4, 120, 90),
    _Detail(5, 4, 3, 100, 70),
    _Detail(3, 3, 3, 80, 60),
    _Detail(2, 3, 2, 80, 50),
    _Detail(2, 2, 2, 60, 40),
    _Detail(1, 3, 2, 60, 40),
    _Detail(1, 2, 2, 60, 40),
    _Detail(1, 1, 2, 50, 30),
    _Detail(1, 1, 1, 0, 30),
)
"""Each paper gets the first that fits its share of the result."""
_MOST_FOR_A_PAPER = 1000
"""In characters, unless the call names its papers."""
_FOR_THE_REST = (
    f"Papers' settings may differ. For what is left out ({GAP}), give more names or some papers, or use read_table."
)


class _PaperCells(NamedTuple):
    paper: Paper
    tables: list[TableCells]
    """The most telling first."""

    def blocks(self, detail: _Detail) -> list[tuple[TableCells, str, str]]:
        """Each table that is shown, with its heading and its text."""
        of_results = sum(table.holds_results for table in self.tables)
        shown = self.tables if detail is _DETAILS[0] else self.tables[: min(detail.tables, max(of_results, 1))]
        blocks: list[tuple[TableCells, str, str]] = []
        for found in shown:
            title = "" if blocks else opening(self.paper.title, detail.title)
            place = heading(self.paper.id, title, found.element.page, found.element.label)
            if not blocks and (others := len(self.tables) - len(shown)):
                place += f" ({GAP} {counted(others, 'more table')})"
            blocks.append((found, place, self._text(found, detail)))
        return blocks

    def length(self, detail: _Detail) -> int:
        return sum(len(place) + len(text) + 3 for _, place, text in self.blocks(detail))

    def _text(self, found: TableCells, detail: _Detail) -> str:
        caption = found.caption.removeprefix(found.element.label or "").lstrip(":.| ")
        length = max(detail.caption, _DETAILS[-2].caption * found.is_by_caption)
        kept = found.leading[: detail.series]
        lines = [series.line(self.paper.title, detail.cells) for series in found.series if series in kept]
        if len(kept) < len(found.series):
            lines[-1] += f" ({GAP} {counted(len(found.series) - len(kept), 'more heading')})"
        return "\n".join(filter(None, [opening(caption, length) if length else "", *found.table.above[1:], *lines]))


async def find_cells(context: ToolContext, names: Names, papers: PaperIds = (), offset: Offset = 0) -> str:
    """Get the numbers under a benchmark, metric or method from the tables of all papers, with each paper's best."""
    if not any(map(str.isalnum, names[0])):
        raise PaperScopeError("Give the name of a benchmark, a metric or a method first.")
    ids = [context.paper(name).id for name in papers]
    found, others, unread = await _gather(context, names, ids)
    words = [word for name in names for word in name.replace(",", " ").split() if word.lower() not in STOPWORDS]
    if not found and len(names) < len(words) <= 2 * len(names) + 2:  # as in "MBPP pass@1"
        with suppress(PaperScopeError):
            if (apart := await _gather(context, words, ids))[0]:
                names, (found, others, unread) = words, apart
    summary = opening(_summary(names, found, others, unread), context.budget // 5)
    if not found:
        return f"{summary} Try a shorter or another name, or find_text."
    if offset >= len(found):
        raise PaperScopeError(f"The offset must be below {len(found)}, the number of papers.")
    room = context.budget - len(summary) - len(_FOR_THE_REST) - 70
    shown = _as_many_as_fit(found[offset:], room)
    end = offset + len(shown)
    rest = f"{counted(len(found) - end, 'more paper')}: repeat with offset={end}. " if end < len(found) else ""
    room = room if papers else min(room, _MOST_FOR_A_PAPER * len(shown))
    return "\n\n".join([summary, *_listing(context, shown, room), rest + _FOR_THE_REST])


async def _gather(
    context: ToolContext, names: Sequence[str], papers: Sequence[str]
) -> tuple[list[_PaperCells], list[str], int]:
    """The papers with cells, those that only mention the names, and how many could not be read.

    A paper must spell out the first name somewhere, or a short form of it might mean anything.
    """
    phrases, found, others = list(map(exact.Phrase, names)), [], []
    by_paper, unread = await exact.find(context.state, phrases[0], papers)
    for id in (paper for paper, kinds in by_paper.items() if set(kinds.values()) != {"reference"}):
        await asyncio.sleep(0)  # a common name takes a second, and other questions' calls go on meanwhile
        try:
            paper, document = await context.open(id)
            with context.state.working_on(id):
                tables = [TableCells(one, phrases, paper.title) for one in document.elements if _may_hold(one, phrases)]
        except PaperScopeError:
            unread += 1
            continue
        if tables := [table for table in tables if table.series]:
            found.append(_PaperCells(paper, _most_telling_first(tables)))
        elif all(any(phrase.is_in(one.text) for one in document.elements) for phrase in phrases[1:]):
            others.append(id)
    return sorted(found, key=lambda one: (_standing(one.tables[0]), -len(one.tables))), others, unread


def _may_hold(element: Element, phrases: Sequence[exact.Phrase]) -> bool:
    return element.kind == "table" and all(may_name(element.text, phrase) for phrase in phrases)


def _standing(table: TableCells) -> tuple[bool, bool]:
    return not table.holds_results, table.is_by_caption


def _most_telling_first(tables: list[TableCells]) -> list[TableCells]:
    """Results come before sizes and settings. The one with the best score leads, and the rest keep their order.

    A benchmark that mostly heads columns is something else where it labels a row, such as the training data.
    """
    in_the_grid = [table for table in tables if not table.is_by_caption]
    is_mostly_by_column = 2 * sum(table.is_by_column for table in in_the_grid) > len(in_the_grid)

    def standing(table: TableCells) -> tuple[bool, ...]:
        return *_standing(table), is_mostly_by_column and not table.is_by_column

    def kind(table: TableCells) -> tuple[bool, ...]:
        return *standing(table), table.leading[0].merit < 0

    tables = sorted(tables, key=standing)
    best = max((table for table in tables if kind(table) == kind(tables[0])), key=lambda table: table.leading[0].merit)
    return [best, *(table for table in tables if table is not best)]


def _summary(names: Sequence[str], found: list[_PaperCells], others: list[str], unread: int) -> str:
    subject = " and ".join(repr(name[:60]) for name in names)
    tables = sum(len(one.tables) for one in found)
    parts = [f"No table has numbers under {subject}."]
    if found:
        parts = [f"Numbers under {subject}: {counted(len(found), 'paper')}, {counted(tables, 'table')}."]
    if unread:
        parts.append(f"{counted(unread, 'paper')} could not be read.")
    if others:
        where = "in text or a figure" if len(names) == 1 else "in text, in a figure or under fewer names"
        parts.append(f"Only mentioned, perhaps with results {where}, in {len(others)}: {', '.join(others)}.")
    return " ".join(parts)


def _as_many_as_fit(found: list[_PaperCells], room: int) -> list[_PaperCells]:
    for count, one in enumerate(found):
        room -= one.length(_DETAILS[-1])
        if room < 0:
            return found[: max(count, 1)]
    return found


def _listing(context: ToolContext, found: list[_PaperCells], room: int) -> list[str]:
    """Each paper has the least detail for sure. The rest is shared evenly, and what one leaves goes to the next."""
    least = [one.length(_DETAILS[-1]) for one in found]
    wishes = [max(one.length(_DETAILS[0]) - length, 0) for one, length in zip(found, least, strict=True)]
    listing, spare = [], min(room - sum(least), 0)
    for one, length, share in zip(found, least, even_shares(wishes, room - sum(least)), strict=True):
        allowed = length + share + spare
        detail = next((detail for detail in _DETAILS if one.length(detail) <= allowed), _DETAILS[-1])
        spare = allowed - one.length(detail)
        blocks = []
        for table, place, text in one.blocks(detail):
            text = within(text, max(len(text) + min(spare, 0), 0))  # only where a result is tiny
            context.show(one.paper.id, one.paper.title, table.element, text)
            blocks.append(f"{place}\n{text}")
        listing.append("\n".join(blocks))
    return listing
