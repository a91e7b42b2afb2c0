"""The corpus on this machine: its PDFs, their parses, and the papers that are missing."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from paperscope.errors import PaperScopeError
from paperscope.parse.document import Document, abstract_only
from paperscope.parse.hashes import content_hashes
from paperscope.parse.store import ParseStore
from paperscope.records import Paper
from paperscope.storage import fingerprint


class Library:
    def __init__(
        self,
        papers: Mapping[str, Paper],
        pdfs: Mapping[str, Path],
        absent: Mapping[str, str] | None = None,
        preprints: Collection[str] = (),
    ) -> None:
        """`absent` says why a paper has no PDF, where that is known. `preprints` stand in for the published paper."""
        self.preprints = sorted(preprints)
        self.papers = dict(papers)
        self.pdfs = dict(pdfs)
        self.store = ParseStore()
        self.missing = {
            id: (absent or {}).get(id, f"it has no PDF; put it in the dataset's folder as pdfs/{id}.pdf")
            for id in (paper.id for paper in papers.values() if not paper.abstract)
            if id not in pdfs
        }
        """The papers that cannot be read, with cause and remedy. Parsing may add to them."""

    @cached_property
    def hashes(self) -> dict[str, str]:
        return dict(zip(self.pdfs, content_hashes(self.pdfs.values()), strict=True))

    @property
    def present(self) -> list[Paper]:
        return [paper for paper in self.papers.values() if paper.id not in self.missing]

    @property
    def fingerprint(self) -> str:
        return fingerprint([(paper.id, self.content_key(paper)) for paper in self.papers.values()])

    def content_key(self, paper: Paper) -> str:
        """Changes whenever what the paper says, or its title, does."""
        return fingerprint(paper.title, self.hashes.get(paper.id) or paper.abstract)

    def parse(self, papers: Iterable[str]) -> None:
        """Make these papers ready to read, or note why they cannot be."""
        wanted = {paper: self.hashes[paper] for paper in papers if paper in self.pdfs and paper not in self.missing}
        failures = self.store.fill({sha256: self.pdfs[paper] for paper, sha256 in wanted.items()})
        for paper, sha256 in wanted.items():
            if sha256 in failures:
                self.missing[paper] = f"{self.pdfs[paper].name}: {failures[sha256]}"

    def document(self, paper: str) -> Document:
        if paper not in self.papers:
            raise PaperScopeError(f"The corpus has no paper with the id {paper!r}.")
        self.parse([paper])
        if paper in self.missing:
            raise PaperScopeError(f"Paper {paper} cannot be read: {self.missing[paper]}.")
        return self.store.load(self.hashes[paper]) if paper in self.pdfs else abstract_only(self.papers[paper])
