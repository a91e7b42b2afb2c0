"""What one question can read, and the record of what it was shown."""

import json
import math
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from paperscope.data.catalog import Catalog
from paperscope.errors import FatalServiceError, PaperScopeError, ServiceError
from paperscope.index.encoder import Encoder
from paperscope.models.reply import Usage
from paperscope.parse.abstract import abstract_of
from paperscope.parse.document import Document, NoSuchPlace, UnreadablePdf
from paperscope.parse.library import Library
from paperscope.parse.pdf import render, render_part
from paperscope.parse.workers import Workers
from paperscope.records import Box, Element, Hit, Kind, Paper
from paperscope.storage import fingerprint
from paperscope.terminal import progress
from paperscope.text import valid_unicode
from paperscope.tools.background import drawn, encoded, in_turn, kept_of
from paperscope.tools.derived import stored_or_made
from paperscope.tools.handouts import Handouts
from paperscope.tools.web import Web

if TYPE_CHECKING:
    from paperscope.index.encoder import TextEncoder, Vectors
    from paperscope.index.search import Index
    from paperscope.tools.retriever import Retriever

T = TypeVar("T")


@dataclass(kw_only=True, eq=False)
class CorpusState:
    """The internal object behind a `Corpus`. A part that the baseline did not ask for is None."""

    library: Library | None = None
    """The whole corpus."""
    scope: Library | None = None
    """The part of the library that the question keeps to, if it has such a part."""
    index: "Index | None" = None
    encoder: "TextEncoder | None" = None
    retriever: "Retriever | None" = None
    web: Web | None = None
    is_for_retriever: bool = False
    baselines_context: object = None
    """For a tool that asks for it, to be an agent itself."""

    handouts: Handouts = field(default_factory=Handouts)
    embedding_usage: list[Usage] = field(default_factory=list)
    faults: list[ServiceError] = field(default_factory=list)
    """The failures of an encoder or a retriever, including those that the baseline caught."""

    def within(self, papers: Collection[str]) -> "CorpusState":
        """One that can reach only these papers, or all if none is named. It adds to the same records."""
        return replace(self, scope=self.library.within(papers) if papers and self.library else None)

    def for_retriever(self) -> "CorpusState":
        """Its `search` is the built-in one, and what it is shown is no evidence.

        It has no scope, since a retriever may keep what it reads for other questions. Its hits are held to the scope.
        """
        return replace(self, scope=None, retriever=None, handouts=Handouts(), is_for_retriever=True)

    def visible_library(self) -> Library:
        """The scope, or else the whole library. It is an error to ask where the baseline has no papers."""
        if self.library:
            return self.scope or self.library
        if self.web:
            raise PaperScopeError("With --web-search there is no corpus to read, only search.")
        raise PaperScopeError('This baseline reads papers, so its @uses(…) must name "index" or "cited".')

    def raise_fault(self) -> None:
        """A baseline may have caught a broken search and guessed, and that guess must not be scored."""
        if self.faults:
            raise max(self.faults, key=lambda fault: isinstance(fault, FatalServiceError))

    def find_paper(self, name: str) -> Paper | None:
        """By its id or its title."""
        return _catalog(self.visible_library()).resolve(name)

    def has_pdf(self, paper: str) -> bool:
        return self.library is not None and paper in self.visible_library().pdfs and paper not in self.library.missing

    @contextmanager
    def working_on(self, paper: str) -> Iterator[None]:
        """An unforeseen error inside makes the paper count as missing, and becomes a `PaperScopeError`."""
        try:
            yield
        except (PaperScopeError, OSError, MemoryError):  # a bad argument, or a fault of the machine's
            raise
        except Exception as error:
            library = self.visible_library()
            library.mark_unreadable(paper, f"reading its parse failed ({type(error).__name__}: {error})")
            raise PaperScopeError(f"Paper {paper} cannot be read: {library.missing[paper]}.") from None

    async def document(self, paper: str) -> Document:
        """The paper's parse. Loading it is not recorded as evidence."""
        self.visible_library().require_readable(paper)
        library = self._whole_library
        return await kept_of(library).documents.get(paper, lambda: in_turn(library.document, paper))

    async def abstract(self, paper: str) -> tuple[str, int]:
        """The abstract in the paper's parse, and its page. It is stored, since loading the parse takes far longer."""
        self.visible_library().require_readable(paper)
        library = self._whole_library

        def load() -> tuple[str, int]:
            stored = stored_or_made(library, paper, "abstract", lambda: _abstract_and_page(library.document(paper)))
            text, page = json.loads(stored)
            return text, page

        with self.working_on(paper):
            return await kept_of(library).abstracts.get(paper, lambda: in_turn(load))

    async def page_count(self, paper: str) -> int:
        self.visible_library().require_readable(paper)
        counts = kept_of(self._whole_library).page_counts
        if paper not in counts:
            counts[paper] = (await self.document(paper)).pages
        return counts[paper]

    @property
    def _whole_library(self) -> Library:
        assert self.library
        return self.library

    async def read(self, paper: str) -> list[Element]:
        document = await self.document(paper)
        self.handouts.papers[self.visible_library().papers[paper]] = document.elements
        return list(document.elements)

    async def passages(self) -> list[Hit]:
        from paperscope.index.shards import passages_of

        hits = []
        for paper in self.visible_library().present:
            with suppress(PaperScopeError), self.working_on(paper.id):  # the paper is then missing
                chunks = passages_of(paper.title, await self.document(paper.id))
                hits += [Hit(**dict(chunk.element), paper=paper.id, title=paper.title, score=0) for chunk in chunks]
        return hits

    async def view(self, paper: str, page: int, box: Box | None) -> bytes:
        _require_place(page, box)
        edges = None if box is None else cast(Box, tuple(map(float, box)))
        pdf, place = self._readable_pdf(paper), (paper, int(page), edges)
        png = await kept_of(self._whole_library).pictures.get(place, lambda: self._picture(pdf, *place))
        await self._note_image(png, paper, int(page), edges)
        return png

    async def _picture(self, pdf: Path, paper: str, page: int, box: Box | None) -> bytes:
        """Only the pictures of a paper's elements are stored, since they are few, and are asked for again and again."""
        library = self._whole_library
        is_of_an_element = box and any(
            (element.page, element.bbox) == (page, box) for element in (await self.document(paper)).elements
        )

        def stored_or_drawn(workers: Workers) -> bytes:
            draw = partial(workers.call, render, pdf, page, box)
            name = f"{fingerprint(page, box)}.picture"
            return stored_or_made(library, paper, name, draw) if is_of_an_element else draw()

        return await self._draw(paper, page, stored_or_drawn)

    async def zoom(self, paper: str, page: int, box: Box | None, part: Box) -> bytes:
        """A close view of part of what `view` shows. The part's edges are shares of its width and height."""
        pdf = self._readable_pdf(paper)
        png, edges = await self._draw(paper, page, lambda workers: workers.call(render_part, pdf, page, box, part))
        await self._note_image(png, paper, page, edges)
        return png

    async def _note_image(self, png: bytes, paper: str, page: int, box: Box | None) -> None:
        if not self.is_for_retriever:
            elements = (await self.document(paper)).elements
            self.handouts.add_image(png, self.visible_library().papers[paper], page, box, elements)

    def _readable_pdf(self, paper: str) -> Path:
        library = self.visible_library()
        if paper not in library.pdfs:
            raise PaperScopeError(f"The corpus has no PDF of {paper!r}, so there is nothing to view.")
        library.require_readable(paper)
        return library.pdfs[paper].absolute()

    async def _draw(self, paper: str, page: int, draw: Callable[[Workers], T]) -> T:
        library = self.visible_library()
        try:
            return await drawn(draw)
        except UnreadablePdf as error:
            if not isinstance(error, NoSuchPlace):
                library.mark_unreadable(paper, f"{library.pdfs[paper].name}, page {page}: {error}")
            raise PaperScopeError(f"Paper {paper} cannot be shown: {error}.") from None

    async def embed(self, texts: Sequence[str], *, queries: bool) -> "Vectors":
        if not self.encoder:
            raise self._lacking("encoder")
        if isinstance(texts, str) or not texts:
            raise PaperScopeError("`embed` takes a list of one or more texts.")
        with self._noting_faults():
            vectors, usage = await self.encoder.embed([valid_unicode(text) for text in texts], queries=queries)
        self.embedding_usage.append(usage)
        return vectors

    async def search(
        self,
        query: str,
        k: int,
        kinds: Collection[Kind] = (),
        papers: Collection[str] = (),
        *,
        of_papers: bool = False,
        for_a_tool: bool = False,
    ) -> list[Hit]:
        """A built-in tool shows only parts of the hits, and records those itself."""
        if self.scope:
            papers = [paper for paper in self.scope.papers if not papers or paper in papers]
            if not papers:
                return []
        with self._noting_faults():
            if self.web:
                hits = await self.web.search(query, k)
            elif self.retriever:
                of_passages = self.retriever.search_within if self.scope else self.retriever.search
                retrieve = self.retriever.search_papers if of_papers else of_passages
                hits = await retrieve(self.for_retriever(), query, k, kinds, papers)
                await self._require_real_pages(hits, self.retriever.name)
            else:
                hits = await self._search_index(query, k, kinds, papers, of_papers)
                if for_a_tool and self.index:
                    self.index.embed_ahead(hits)
        entries = [hit.model_dump(exclude={"rows"}) for hit in hits]
        self.handouts.hits += entries
        self.handouts.passages += [] if for_a_tool else entries
        return hits

    async def _require_real_pages(self, hits: list[Hit], retriever: str) -> None:
        library = self.visible_library()
        with_pages = (hit for hit in hits if hit.paper not in library.missing and library.has_full_text(hit.paper))
        for hit in with_pages:
            if hit.page > (pages := await self.page_count(hit.paper)):
                raise ServiceError(
                    f"The retriever {retriever} returned page {hit.page} of {hit.paper}, which has {pages} pages."
                )

    async def _search_index(
        self, query: str, k: int, kinds: Collection[Kind], papers: Collection[str], of_papers: bool
    ) -> list[Hit]:
        index = self.index
        if not index:
            raise self._lacking("search")
        search = index.search_papers if of_papers else index.search
        vectors = await self._query_vectors(index, query)
        if places := index.all_to_look_at(query, kinds, papers):
            await _encode_figures(index, places)
        hits = await in_turn(search, query, k, kinds, papers, vectors)
        missing = self.visible_library().missing  # a paper may have failed since it was indexed
        return [hit for hit in hits if hit.paper not in missing]

    async def _query_vectors(self, index: "Index", query: str) -> "Vectors | None":
        """None leaves them to the index."""
        if not self.encoder:
            return None
        if isinstance(self.encoder, Encoder):
            return await encoded(self.encoder.queries, index.query_texts(query))
        vectors = await self.embed(index.query_texts(query), queries=True)
        if vectors.shape[1] != index.dimensions:
            raise self.encoder.changed_model()
        return vectors

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except ServiceError as fault:
            if not self.web:  # a web search records its faults in its transcript
                self.faults.append(fault)
            raise

    def _lacking(self, need: str) -> PaperScopeError:
        if self.is_for_retriever:
            return PaperScopeError(f'It uses the built-in {need}, so its `uses` must name "{need}".')
        if self.retriever:
            return PaperScopeError(f"The retriever {self.retriever.name} uses no {need}, so this run has none.")
        return PaperScopeError('This baseline searches, so its @uses(…) must name "index".')


async def _encode_figures(index: "Index", places: list[int]) -> None:
    """One paper at a time, so that other questions go on meanwhile, and Ctrl-C is heard."""
    lacking = list(filter(index.papers.lacks_figures, places))
    with Workers() as workers, progress("Embedding figures", len(lacking), "paper") as bar:
        for place in lacking:
            await in_turn(index.papers.encode_figures, place, workers)
            bar.update()


def _abstract_and_page(document: Document) -> bytes:
    text = abstract_of(document)
    page = next((element.page for element in document.elements if text and element.text.startswith(text[:40])), 1)
    return json.dumps([text, page]).encode()


def _require_place(page: int, box: Box | None) -> None:
    """A baseline's malformed arguments are refused here, since a failure in drawing counts against the paper."""
    with suppress(TypeError):
        operator.index(page)
        if box is None or (len(box) == 4 and all(map(math.isfinite, box))):
            return
    raise PaperScopeError(f"`view` takes a page's number, and a box of four numbers or None. It got {page!r}, {box!r}.")


@lru_cache(1)
def _catalog(library: Library) -> Catalog:
    return Catalog(library.papers.values())
