"""The tools, each defined once: its docstring and fields are what a model is told."""

import re
from itertools import groupby
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from paperscope.errors import PaperScopeError
from paperscope.parse.document import Document
from paperscope.records import Element, Source
from paperscope.tools.calculator import calculate
from paperscope.tools.desk import Desk, heading, labelled

Query = Annotated[str, Field(min_length=1, max_length=4000)]
PaperId = Annotated[str, Field(description="The paper's id, or its full title.")]
Offset = Annotated[int, Field(ge=0, description="Where to continue a result that was cut short.")]
Count = Annotated[int, Field(ge=1, le=20, description="How many results.")]
Several = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Lower = BeforeValidator(lambda value: str(value).strip().lower())


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)
    name: ClassVar[str]

    async def run(self, desk: Desk) -> str | Source:
        raise NotImplementedError


class Search(Tool):
    """Find passages, figures, tables, algorithms and formulas in the papers. Ask for one fact at a time."""

    name = "search"
    query: Query
    kind: Annotated[Literal["any", "text", "figure", "table", "algorithm", "formula"], Lower] = "any"
    papers: Annotated[list[str], Several, Field(description="Search only the papers with these ids.")] = []
    k: Count = 6

    async def run(self, desk: Desk) -> str:
        papers = [desk.paper(name).id for name in self.papers]
        hits = await desk.corpus.search(
            self.query, self.k, kinds=() if self.kind == "any" else [self.kind], papers=papers
        )
        return desk.listing(hits, f"For more, use read, read_table{', view' * desk.images} or a higher k.")


class WebSearch(Tool):
    """Search the web."""

    name = "search"
    query: Query
    k: Count = 6

    async def run(self, desk: Desk) -> str:
        return desk.listing(await desk.corpus.search(self.query, self.k), "For more, ask more narrowly or raise k.")


class FindPapers(Tool):
    """Find whole papers by topic, description or title."""

    name = "find_papers"
    query: Query
    k: Count = 8

    async def run(self, desk: Desk) -> str:
        hits = await desk.corpus.search_papers(self.query, self.k)
        briefs = [hit.model_copy(update={"text": hit.text[:400] + "…" * (len(hit.text) > 400)}) for hit in hits]
        return desk.listing(briefs, "For more, use outline on a paper, or a higher k.")


class Outline(Tool):
    """List a paper's sections, figures, tables and algorithms, with their pages."""

    name = "outline"
    paper: PaperId
    offset: Offset = 0

    async def run(self, desk: Desk) -> str:
        paper, document = await desk.open(self.paper)
        lines = [f"{document.pages} pages. Use read for the text, and read_table{' or view' * desk.images} by label."]
        for section, group in groupby(document.elements, key=lambda element: element.section):
            elements = list(group)
            lines += [f"{section} (p. {elements[0].page})"] * bool(section)
            floats = [element for element in elements if element.label and element.kind != "formula"]
            lines += [f"  {_caption(element)[:110]} (p. {element.page})" for element in floats]
        return desk.paged(paper, [(1, "\n".join(lines))], self.offset)


class Read(Tool):
    """Read a section or some pages of a paper, with their tables, algorithms, formulas and captions."""

    name = "read"
    paper: PaperId
    section: str = Field("", description="A section's number or heading, as in the outline.")
    pages: str = Field("", description='A page or a range, as in "3" or "3-5".')
    offset: Offset = 0

    async def run(self, desk: Desk) -> str:
        paper, document = await desk.open(self.paper)
        elements = _section(document, self.section) if self.section else document.elements
        if self.pages:
            pages = _pages(self.pages, document.pages)
            elements = [element for element in elements if element.page in pages]
        if not elements:
            raise PaperScopeError(
                f"There is no text there. Give a section or pages, not both{', or use view' * desk.images}."
            )
        return desk.paged(paper, [(element.page, element.text) for element in elements], self.offset)


class ReadTable(Tool):
    """Read a table's caption and all its cells, or an algorithm's steps."""

    name = "read_table"
    paper: PaperId
    label: str = Field(description='As in "Table 2" or "Algorithm 1".')
    offset: Offset = 0

    async def run(self, desk: Desk) -> str:
        paper, document = await desk.open(self.paper)
        elements = labelled(document, f"Table {self.label}" if self.label[:1].isdigit() else self.label)
        return desk.paged(paper, [(element.page, element.text) for element in elements], self.offset)


class View(Tool):
    """Look at a figure, table, algorithm, equation or whole page as an image. Use it to read values off a plot."""

    name = "view"
    paper: PaperId
    label: str = Field("", description='As in "Figure 3" or "Equation 5". Leave it out to see the whole page.')
    page: int = Field(0, ge=0)

    async def run(self, desk: Desk) -> Source:
        paper, document = await desk.open(self.paper)
        if not self.label and not self.page:
            raise PaperScopeError("Give a label or a page.")
        first, *others = labelled(document, self.label, self.page) if self.label else [None]
        page, label = (first.page, first.label) if first else (self.page, None)
        png = await desk.corpus.view(paper.id, page, first.bbox if first else None)
        text = first.text[: desk.budget // 4] if first else ""
        desk.show(paper.id, page, text)
        more = f"For its surroundings, view page {page} with no label." if first else "A label gives a closer view."
        more += "".join(f" It goes on, on page {other.page}." for other in others if other and other.page != page)
        place = heading(paper.id, paper.title, page, label)
        return Source(text="\n".join(filter(None, (place, text, more))), images={place: png})


class Calculate(Tool):
    """Work out an arithmetic expression exactly, as in "(86.6 - 79.06) / sqrt(2)". log is the natural logarithm."""

    name = "calculate"
    expression: str

    async def run(self, desk: Desk) -> str:
        return calculate(self.expression)


class FileSearch(Tool):
    """Search the local collection of scientific papers. Returns the pages that best match the query."""

    model_config = ConfigDict(extra="ignore")  # models trained on the official tool pass it other arguments too
    name = "FileSearchTool"
    query: Annotated[list[Query], Several, Field(min_length=1, max_length=10, json_schema_extra={"type": "string"})]
    top_k: Count = 3

    async def run(self, desk: Desk) -> str:
        blocks: list[tuple[tuple[str, str, int], tuple[str, str]]] = []
        for query in self.query:
            pages = {}
            for hit in await desk.corpus.search(query, self.top_k):
                elements = [hit] if desk.corpus._web else (await desk.corpus._document(hit.paper)).elements
                pages[hit.paper, hit.title, hit.page] = (
                    "\n".join(e.text for e in elements if e.page == hit.page),
                    hit.text,
                )
            blocks += pages.items()
        longest = min(10_000, desk.budget // max(len(blocks), 1) - 200)
        shown = []
        for (paper, title, page), (whole, passage) in blocks:
            text = whole if len(whole) <= longest else passage[: max(longest, 50)]
            desk.show(paper, page, text)
            shown.append(f"{heading(paper, title, page)}\n{text}")
        return "\n\n".join(shown) or "Nothing was found."


def _caption(element: Element) -> str:
    first = element.text.partition("\n")[0]
    return first if first[:3].lower() == (element.label or "")[:3].lower() else f"{element.label}: {first}"


def _pages(text: str, count: int) -> set[int]:
    spans = [(int(a), int(b or a)) for a, b in re.findall(r"(\d{1,6})(?:\s*(?:-|–|to)\s*(\d{1,6}))?", text)]
    if not spans or not all(1 <= first <= min(last, count) for first, last in spans):
        raise PaperScopeError(f'This paper has pages 1 to {count}. Ask for them as in "3" or "3-5".')
    return {page for first, last in spans for page in range(first, min(last, count) + 1)}


def _section(document: Document, name: str) -> list[Element]:
    """The section with its numbered subsections."""

    def parts(title: str) -> tuple[str, str]:
        match = re.match(r"(?:(?:section|appendix)\s+)?((?:\d+|[a-z])(?:\.\d+)*)(?:[.:]?\s+|\.?$)", title.lower())
        return (match[1], title.lower()[match.end() :]) if match else ("", title.lower())

    sections = list(dict.fromkeys(element.section for element in document.elements if element.section))
    number, words = parts(name)
    found = (
        [section for section in sections if section.lower() == name.lower()]
        or [section for section in sections if number and f"{parts(section)[0]}.".startswith(f"{number}.")]
        or [section for section in sections if words and words in section.lower()]
    )
    if not found:
        raise PaperScopeError(
            f"This paper has no section {name[:60]!r}. It has: {'; '.join(sections) or 'only pages'}."
        )
    number = parts(found[0])[0]
    wanted = {found[0]} | {s for s in sections if number and parts(s)[0].startswith(f"{number}.")}
    return [element for element in document.elements if element.section in wanted]
