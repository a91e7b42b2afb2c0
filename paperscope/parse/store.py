"""Parses, kept by the content of the PDF so that none is made twice."""

from pathlib import Path

from paperscope.environment import home
from paperscope.parse.document import FORMAT, Document, UnreadablePdf, parser_fingerprint
from paperscope.parse.layout import parse_pdf
from paperscope.storage import read_json, write_json
from paperscope.terminal import progress


class ParseStore:
    def __init__(self) -> None:
        self.fingerprint = parser_fingerprint()
        self._folder = home() / "parses" / self.fingerprint

    def load(self, sha256: str) -> Document:
        return Document.model_validate(read_json(self._path(sha256), FORMAT)["document"])

    def fill(self, pdfs: dict[str, Path]) -> dict[str, str]:
        """Parse those of the PDFs, given by hash, that are not yet stored. Returns the cause of each failure."""
        todo = {sha256: path for sha256, path in pdfs.items() if not self._path(sha256).exists()}
        failures = {}
        with progress("Parsing", len(todo), "paper") as bar:
            for sha256, path in todo.items():
                try:
                    document = parse_pdf(path)
                except UnreadablePdf as error:
                    failures[sha256] = str(error)
                except Exception as error:  # one odd PDF must not cost the whole corpus
                    failures[sha256] = f"the parser failed on it ({type(error).__name__}: {error})"
                else:
                    record = {"format": FORMAT, "parser": self.fingerprint, "document": document.model_dump()}
                    write_json(self._path(sha256), record)
                bar.update()
        return failures

    def _path(self, sha256: str) -> Path:
        return self._folder / f"{sha256}.json"
