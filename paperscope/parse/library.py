"""The corpus on this machine: its PDFs, their parses or the user's own, and the papers that are missing."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from functools import cached_property, lru_cache
from pathlib import Path

from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.parse.document import Document, abstract_only
from paperscope.parse.hashes import NO_HASH, content_hashes
from paperscope.parse.store import DamagedParse, ParseStore
from paperscope.parse.usage import Usage
from paperscope.records import Paper
from paperscope.storage import fingerprint
from paperscope.terminal import warn
from paperscope.text import valid_unicode

IMPORT_VERSION = 2
"""Raise it whenever a file in `documents/` would be read differently."""


_content_key = lru_cache(2**16)(fingerprint)
"""Cached, since a command asks for each paper's key several times."""


class NoPapers(PaperScopeError):
    """Not one paper of the corpus can be read."""


class Library:
    def __init__(
        self,
        papers: Mapping[str, Paper],
        pdfs: Mapping[str, Path],
        absent: Mapping[str, str] | None = None,
        preprints: Collection[str] = (),
        documents: Mapping[str, Path] | None = None,
        source: tuple[str, str] = ("", ""),
    ) -> None:
        """`absent` says why a paper has no PDF, where that is known. `preprints` stand in for the published paper.

        `documents` are the papers that the user has parsed. `source` is the dataset's folder and the corpus's name.
        """
        self._source = source
        self.documents = dict(documents or {})
        self.preprints = sorted(preprints)
        self.papers = dict(papers)
        self.pdfs = dict(pdfs)
        self.store = ParseStore()
        self.missing = {
            id: (absent or {}).get(id, f"it has no PDF; put it in the dataset's folder as pdfs/{id}.pdf")
            for id in (paper.id for paper in papers.values() if not paper.abstract)
            if not self.has_full_text(id)
        }
        """The papers that cannot be read, with cause and remedy. Every view made by `within` shares them."""

    def within(self, papers: Collection[str]) -> "Library":
        """A view of the library that holds only these papers."""
        part = copy(self)
        part.papers = {id: self.papers[id] for id in sorted(papers) if id in self.papers}
        part.pdfs = {id: self.pdfs[id] for id in part.papers if id in self.pdfs}
        part.documents = {id: self.documents[id] for id in part.papers if id in self.documents}
        return part

    def mark_unreadable(self, paper_id: str, cause: str) -> None:
        """Count the paper as missing from now on, and warn of it once. `cause` is a clause without a full stop."""
        if paper_id not in self.missing:
            self.missing[paper_id] = valid_unicode(cause)
            warn(f"Paper {paper_id} cannot be read, and counts as missing: {cause}.")

    def has_full_text(self, paper: str) -> bool:
        return paper in self.pdfs or paper in self.documents

    @cached_property
    def hashes(self) -> dict[str, str]:
        """For each paper, a hash of what its parse is made from: its PDF, and the user's parse if there is one."""
        hashes = self._hashes_of(self.pdfs)
        for paper, sha256 in self._hashes_of(self.documents).items():
            hashes[paper] = fingerprint(IMPORT_VERSION, sha256, hashes.get(paper))
        return hashes

    def _hashes_of(self, files: Mapping[str, Path]) -> dict[str, str]:
        hashes = dict(zip(files, content_hashes(files.values()), strict=True))
        for paper, sha256 in hashes.items():
            if sha256 == NO_HASH:
                self.mark_unreadable(paper, f"{files[paper]} cannot be opened; check it, and its permissions")
        return hashes

    @property
    def parser_identity(self) -> dict[str, str]:
        imported = {"documents": fingerprint([(paper, self.hashes[paper]) for paper in sorted(self.documents)])}
        return {"parser": self.store.fingerprint} | (imported if self.documents else {})

    @property
    def present(self) -> list[Paper]:
        return [paper for paper in self.papers.values() if paper.id not in self.missing]

    @property
    def fingerprint(self) -> str:
        return fingerprint([(paper.id, self.content_key(paper)) for paper in self.papers.values()])

    def content_key(self, paper: Paper) -> str:
        """Changes whenever what the paper says, or its title, does."""
        return _content_key(paper.title, self.hashes.get(paper.id) or paper.abstract)

    def note_use(self, part: object, folders: Iterable[Path], papers: Iterable[str] = (), **versions: int) -> None:
        """Keep these folders of the home from being pruned. They replace those that `part` used for this corpus."""
        Usage(
            dataset=self._source[0],
            corpus=self._source[1],
            part=fingerprint(part),
            versions={"parser": self.store.fingerprint, **versions},
            folders=[folder.relative_to(home()).as_posix() for folder in folders],
            papers=list(papers),
        ).save()

    def note_papers(self) -> None:
        """Keep its papers' parses and shards from being pruned."""
        self.note_use("parser", [], [*self.hashes.values(), *map(self.content_key, self.papers.values())])

    def parse(self, papers: Iterable[str]) -> None:
        """Make these papers ready to read, or note why they cannot be."""
        hashes = self.hashes
        readable = [paper for paper in papers if self.has_full_text(paper) and paper not in self.missing]
        imported = [paper for paper in readable if paper in self.documents]
        failures = self.store.fill_by_importing(
            {hashes[paper]: (self.documents[paper], self.pdfs.get(paper)) for paper in imported}
        )
        failures |= self.store.fill(
            {hashes[paper]: self.pdfs[paper] for paper in readable if paper not in self.documents}
        )
        for paper in readable:
            if cause := failures.get(hashes[paper]):
                self.mark_unreadable(paper, cause if paper in self.documents else f"{self.pdfs[paper].name}: {cause}")

    def require_papers(self) -> None:
        if not self.present:
            paper, reason = next(iter(self.missing.items()))
            raise NoPapers(f"No paper of the corpus can be read, so none is indexed. The first, {paper}: {reason}.")

    def require_readable(self, paper: str) -> None:
        if paper not in self.papers:
            raise PaperScopeError(f"The corpus has no paper with the id {paper!r}.")
        if paper in self.missing:
            raise PaperScopeError(f"Paper {paper} cannot be read: {self.missing[paper]}.")

    def document(self, paper: str) -> Document:
        """The paper's parse, which is made first if it is not stored, or is damaged."""
        try:
            return self._document(paper)
        except DamagedParse:
            warn(f"The stored parse of {paper} is damaged, so it is made again.")
            return self._document(paper)

    def _document(self, paper: str) -> Document:
        self.parse([paper])
        self.require_readable(paper)
        return self.store.load(self.hashes[paper]) if self.has_full_text(paper) else abstract_only(self.papers[paper])
