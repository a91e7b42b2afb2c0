"""The corpus as a baseline sees it."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from paperscope.records import Box, Element, Hit, Kind, Paper
from paperscope.text import valid_unicode
from paperscope.tools.corpus_state import CorpusState

if TYPE_CHECKING:
    from paperscope.index.encoder import Vectors


class Corpus:
    def __init__(self, state: CorpusState) -> None:
        self._state = state

    @property
    def papers(self) -> list[Paper]:
        """Every paper of the corpus list, or of the question's scope, by id."""
        return list(self._state.visible_library().papers.values())

    async def search(
        self, query: str, k: int = 10, *, kinds: Collection[Kind] = (), papers: Collection[str] = ()
    ) -> list[Hit]:
        """The best passages, figures and tables."""
        return await self._state.search(valid_unicode(query), k, kinds, papers)

    async def search_papers(
        self, query: str, k: int = 10, *, kinds: Collection[Kind] = (), papers: Collection[str] = ()
    ) -> list[Hit]:
        """The best papers, each with its best passage."""
        return await self._state.search(valid_unicode(query), k, kinds, papers, of_papers=True)

    async def passages(self) -> list[Hit]:
        """All that the built-in search can return, paper by paper, each with a score of 0."""
        return await self._state.passages()

    async def embed(self, texts: Sequence[str], *, queries: bool = False) -> "Vectors":
        """A unit vector for each text, from the run's `--encoder`."""
        return await self._state.embed(texts, queries=queries)

    async def read(self, paper: str) -> list[Element]:
        """A whole paper, in reading order."""
        return await self._state.read(paper)

    def has_pdf(self, paper: str) -> bool:
        """Whether its pages can be viewed. A paper may have come already parsed, or as its abstract alone."""
        return self._state.has_pdf(paper)

    async def page_count(self, paper: str) -> int:
        return await self._state.page_count(paper)

    async def view(self, paper: str, page: int, bbox: Box | None = None) -> bytes:
        """A page, or a box on it, as a PNG."""
        return await self._state.view(paper, page, bbox)


def state_of(corpus: Corpus) -> CorpusState:
    """The state behind a `Corpus`. This is the one way for PaperScope's own code to reach it, and it is not public."""
    return corpus._state
