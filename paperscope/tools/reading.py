"""The tools that show part of one paper. A model is told each one's docstring and parameters."""

import re
from collections.abc import Awaitable, Callable, Sequence
from functools import wraps
from itertools import groupby
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field

from paperscope.errors import PaperScopeError
from paperscope.parse.document import Document
from paperscope.parse.sections import by_section, subheadings
from paperscope.records import Box, Element, Source
from paperscope.tools.arguments import Offset, PaperId, Several
from paperscope.tools.briefs import in_running_text
from paperscope.tools.context import ToolContext, heading, labelled
from paperscope.tools.excerpts import GAP, opening
from paperscope.tools.handouts import OUTLINE
from paperscope.tools.table_filter import filtered

Names = Annotated[Sequence[Annotated[str, Field(max_length=200)]], Several, Field(max_length=50)]
Region = Annotated[
    Sequence[float],
    BeforeValidator(lambda value: re.findall(r"-?[\d.]+", value) if isinstance(value, str) else value),
    Field(description="To zoom in: left, top, right and bottom, in percent of the page or of the labelled item."),
]

T = TypeVar("T")
_CAPTION_IN_OUTLINE = 80


def _on_one_paper(tool: Callable[..., Awaitable[T]]) -> Callable[..., Awaitable[T]]:
    """If the tool breaks, the paper that it was given counts as missing."""

    @wraps(tool)
    async def guarded(context: ToolContext, paper: str, **arguments: object) -> T:
        with context.state.working_on(context.paper(paper).id):
            return await tool(context, paper, **arguments)

    return guarded


@_on_one_paper
async def outline(context: ToolContext, paper: PaperId, offset: Offset = 0) -> str:
    """List a paper's sections, figures, tables and algorithms, with their pages."""
    found, document = await context.open(paper)
    by_label = "read_table or view" if context.can_view(found.id) else "read_table"
    lines = [f"{document.pages} pages. Use read for the text, and {by_label} by label."]
    for section, elements in by_section(document.elements).items():
        if section:
            lines.append(f"{section} (p. {elements[0].page})")
        floats = [element for element in elements if element.label and element.kind != "formula"]
        lines += [f" {opening(_caption(element), _CAPTION_IN_OUTLINE)} (p. {element.page})" for element in floats]
    whole = Element(kind="text", page=1, text="\n".join(lines))
    return context.paged(found, [(whole, whole.text)], offset, kind=OUTLINE)


@_on_one_paper
async def read(
    context: ToolContext,
    paper: PaperId,
    section: Annotated[str, Field(description="A section's number or heading.")] = "",
    pages: Annotated[str, Field(description='As in "3" or "3-5".')] = "",
    offset: Offset = 0,
    full: Annotated[bool, Field(description="Also references, long tables and the text inside figures.")] = False,
) -> str:
    """Read a section or some pages of a paper, with their tables, algorithms, formulas and captions."""
    found, document = await context.open(paper)
    elements = _section(document, section) if section else document.elements
    if pages:
        wanted = _pages(pages, document.pages)
        elements = [element for element in elements if element.page in wanted]
    if not elements:
        or_view = ", or use view" if context.can_view(found.id) else ""
        raise PaperScopeError(f"There is no text there. Give a section or pages, not both{or_view}.")
    texts = [(element, element.text) for element in elements] if full else _running_text(elements)
    is_whole = [text for _, text in texts] == [element.text for element in elements]
    more = "" if is_whole else f"For what is left out ({GAP}), use read_table with the label, or full=true."
    pieces = [(element, context.with_advice(found.id, element, text)) for element, text in texts]
    return context.paged(found, pieces, offset, more)


@_on_one_paper
async def read_table(
    context: ToolContext,
    paper: PaperId,
    label: Annotated[str, Field(description='As in "Table 2" or "Algorithm 1".')],
    offset: Offset = 0,
    rows: Annotated[Names, Field(description="Only the rows with these names.")] = (),
    columns: Annotated[Names, Field(description="Only the columns with these headings.")] = (),
) -> str:
    """Read a table's caption and cells, an algorithm's steps or the text inside a figure."""
    found, document = await context.open(paper)
    elements = labelled(document, f"Table {label}" if label[:1].isdigit() else label)
    texts, more = filtered(elements, rows, columns) if rows or columns else ([e.text for e in elements], "")
    pieces = [(e, context.with_advice(found.id, e, text)) for e, text in zip(elements, texts, strict=True)]
    return context.paged(found, pieces, offset, opening(more, context.budget // 4))


@_on_one_paper
async def view(
    context: ToolContext,
    paper: PaperId,
    label: Annotated[str, Field(description='As in "Figure 3". Leave it out to see the whole page.')] = "",
    page: Annotated[int, Field(ge=0)] = 0,
    region: Region = (),
) -> Source:
    """Look at a figure, table, algorithm, equation or page as an image. Use it to read values off a plot."""
    found, document = await context.open(paper)
    if not context.corpus.has_pdf(found.id):
        raise PaperScopeError(f"Paper {found.id} has no PDF, so there is nothing to view. Use read or read_table.")
    if label:
        first, *others = labelled(document, label, page)
        page, box, pictured = first.page, first.bbox, [first]
        place = heading(found.id, found.title, page, first.label)
        text = "" if region else opening(first.text.partition("\n")[0], context.budget // 4)
        more = "" if region else "To zoom in, give a region. For its text, use read_table."
        more += "".join(f" It goes on, on page {other.page}." for other in others if other.page != page)
    elif page:
        box, pictured = None, [element for element in document.elements if element.page == page]
        place, text = heading(found.id, found.title, page), ""
        more = "" if region else "A label or a region gives a closer view."
    else:
        raise PaperScopeError("Give a label or a page.")
    if region:
        png = await _zoomed(context, found.id, page, box, region)
        place += f" | region {', '.join(f'{edge:g}' for edge in region)}"
    else:
        png = await context.corpus.view(found.id, page, box)
    context.show(found.id, found.title, pictured[0] if label else Element(kind="text", page=page, text=""), text)
    context.support.pictured[found.id, page] += pictured
    return Source(text="\n".join(filter(None, (place, text, more.strip()))), images={place: png})


async def _zoomed(context: ToolContext, paper: str, page: int, box: Box | None, region: Sequence[float]) -> bytes:
    whole = 1 if max(region) <= 1 else 100  # models also give fractions
    shares = [edge / whole for edge in region]
    if len(shares) != 4 or not (0 <= shares[0] < shares[2] <= 1 and 0 <= shares[1] < shares[3] <= 1):
        raise PaperScopeError(
            "A region is left, top, right and bottom, from 0 to 100. The top half is [0, 0, 100, 50]."
        )
    left, top, right, bottom = shares
    return await context.state.zoom(paper, page, box, (left, top, right, bottom))


def _running_text(elements: Sequence[Element]) -> list[tuple[Element, str]]:
    """References are left out, unless they are most of what was asked for."""
    wants_references = sum(element.kind != "reference" for element in elements) <= 1  # their heading
    texts: list[tuple[Element, str]] = []
    for are_references, group in groupby(elements, key=lambda element: element.kind == "reference"):
        if are_references and not wants_references:
            texts.append((next(group), f"{GAP} (references)"))
        else:
            texts += [(element, in_running_text(element)) for element in group]
    return texts


def _caption(element: Element) -> str:
    first = element.text.partition("\n")[0]
    return first if first[:3].lower() == (element.label or "")[:3].lower() else f"{element.label}: {first}"


def _pages(text: str, count: int) -> set[int]:
    spans = [(int(a), int(b or a)) for a, b in re.findall(r"(\d{1,6})(?:\s*(?:-|–|to)\s*(\d{1,6}))?", text)]
    if not spans or not all(1 <= first <= min(last, count) for first, last in spans):
        raise PaperScopeError(f'This paper has pages 1 to {count}. Ask for them as in "3" or "3-5".')
    return {page for first, last in spans for page in range(first, min(last, count) + 1)}


def _section(document: Document, name: str) -> list[Element]:
    """The section with its subsections."""

    def parts(title: str) -> tuple[str, str]:
        match = re.match(r"(?:(?:section|appendix)\s+)?((?:\d+|[a-z])(?:\.\d+)*)(?:[.:]?\s+|\.?$)", title.lower())
        return (match[1], title.lower()[match.end() :]) if match else ("", title.lower())

    sections = [section for section in by_section(document.elements) if section]
    number, words = parts(name)
    found = (
        [section for section in sections if section.lower() == name.lower()]
        or [section for section in sections if number and f"{parts(section)[0]}.".startswith(f"{number}.")]
        or [section for section in sections if words and words in section.lower()]
    )
    if not found:
        present = "; ".join(sections) or "only pages"
        raise PaperScopeError(f"This paper has no section {name[:60]!r}. It has: {present}.")
    number = parts(found[0])[0]
    wanted = {found[0], *subheadings(found[0], sections)}
    wanted |= {s for s in sections if number and parts(s)[0].startswith(f"{number}.")}
    return [element for element in document.elements if element.section in wanted]
