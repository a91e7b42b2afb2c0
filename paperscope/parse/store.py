"""The cache of parsed papers, keyed by the PDF's hash."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.parse.cache_files import read_cache_file, read_cache_json, write_cache_file
from paperscope.parse.document import FORMAT, Document, OverLimit, UnreadablePdf, parser_fingerprint
from paperscope.parse.ocr import extra as ocr_extra
from paperscope.parse.workers import Workers, on_all_cores
from paperscope.terminal import say, warn
from paperscope.text import valid_unicode


class DamagedParse(PaperScopeError):
    """A stored parse could not be loaded. It has been removed, so that it is made again."""


class _Stored(BaseModel):
    document: Document


def parse(path: Path) -> Document:
    """For `Workers.call`. Only the worker then imports the parser."""
    from paperscope.parse.layout.reader import parse_pdf

    return parse_pdf(path)


def _import(path: Path, pdf: Path | None) -> Document:
    """Like `parse`, for a paper that the user has parsed."""
    from paperscope.parse.importers.reader import read_document

    try:
        return read_document(path, pdf)
    except PaperScopeError as error:
        raise UnreadablePdf(str(error).removesuffix(".")) from None


class ParseStore:
    def __init__(self) -> None:
        self.fingerprint = parser_fingerprint()
        self.folder = home() / "parses" / self.fingerprint
        self._unread: dict[Path, list[int]] = {}

    def __contains__(self, sha256: str) -> bool:
        return self._path(sha256).exists()

    def load(self, sha256: str) -> Document:
        path = self._path(sha256)
        with suppress(ValidationError):  # this quick way also refuses half of a surrogate pair, which can be mended
            return _Stored.model_validate_json(read_cache_json(path)).document
        try:
            return Document.model_validate(valid_unicode(read_cache_file(path).get("document")))
        except ValidationError:
            path.unlink(missing_ok=True)
            raise DamagedParse(f"{path} was damaged, and has been removed. Run the command again.") from None

    def save(self, sha256: str, document: Document) -> None:
        record = {"format": FORMAT, "parser": self.fingerprint, "document": document.model_dump(exclude_none=True)}
        write_cache_file(self._path(sha256), record)

    def fill(self, pdfs: dict[str, Path]) -> dict[str, str]:
        """Parse those of the PDFs, given by hash, that are not yet stored. Returns the cause of each failure."""
        failures = self._fill("Parsing", pdfs, lambda sha256, workers: self.add(sha256, pdfs[sha256], workers))
        self.warn_of_unread()
        return failures

    def fill_by_importing(self, files: Mapping[str, tuple[Path, Path | None]]) -> dict[str, str]:
        """Like `fill`, for the papers that the user has parsed. Each has its parse, and perhaps its PDF."""

        def add(sha256: str, workers: Workers) -> None:
            self.save(sha256, workers.call(_import, *files[sha256]))

        return self._fill("Reading documents", files, add)

    def _fill(self, description: str, hashes: Collection[str], add: Callable[[str, Workers], None]) -> dict[str, str]:
        lacking = [sha256 for sha256 in hashes if sha256 not in self]
        failures = {sha256: cause for sha256 in lacking if (cause := self.failure(sha256))}
        todo = [sha256 for sha256 in lacking if sha256 not in failures]

        def work(sha256: str) -> None:
            try:
                add(sha256, workers)
            except UnreadablePdf as error:
                failures[sha256] = str(error)

        if todo:
            self._tell_of_older_parses(todo)
            with Workers() as workers:
                on_all_cores(description, work, todo)
        return failures

    def add(self, sha256: str, pdf: Path, workers: Workers) -> None:
        """Parse and store one PDF, or raise `UnreadablePdf`."""
        try:
            document = workers.call(parse, pdf.absolute())
        except UnreadablePdf as error:
            self.note_failure(sha256, error)
            raise
        self.save(sha256, document)
        if document.needs_ocr:
            self._unread[pdf] = document.needs_ocr

    def warn_of_unread(self) -> None:
        """One warning for all the PDFs that were added with pages that only OCR could read."""
        unread, self._unread = self._unread, {}
        if unread:
            first = min(unread)
            others = f" Other PDFs with such pages: {len(unread) - 1}." if len(unread) > 1 else ""
            warn(f"{first.name}: {ocr_extra.notice(unread[first])}{others}")

    def _tell_of_older_parses(self, hashes: list[str]) -> None:
        older = [folder for folder in self.folder.parent.glob("*") if folder != self.folder]
        if count := sum(any((folder / f"{sha256}.json").exists() for folder in older) for sha256 in hashes):
            say(f"The PDF parser has changed, so {count} papers are parsed again, and indexed again where needed.")

    def note_failure(self, sha256: str, error: UnreadablePdf) -> None:
        """Only a PDF that ran into a limit is remembered, so that it does not hold up every later command."""
        if isinstance(error, OverLimit):
            write_cache_file(self._path(sha256).with_suffix(".failed"), {"format": FORMAT, "cause": str(error)})

    def failure(self, sha256: str) -> str | None:
        """The remembered cause. A damaged note counts as none, so its PDF is tried again."""
        return read_cache_file(self._path(sha256).with_suffix(".failed")).get("cause")

    def forget_failures(self) -> None:
        for path in self.folder.glob("*.failed"):
            path.unlink(missing_ok=True)

    def _path(self, sha256: str) -> Path:
        return self.folder / f"{sha256}.json"
