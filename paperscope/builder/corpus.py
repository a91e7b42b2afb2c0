"""A corpus list from a folder of PDFs, a list of ids, or an OpenReview venue."""

import filecmp
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from paperscope.builder.folders import place_pdf
from paperscope.data.catalog import title_key
from paperscope.data.jsonl import bad_row, read_text
from paperscope.errors import PaperScopeError, ServiceError
from paperscope.fetch.front_page import read_front_page
from paperscope.fetch.host import Gone, Unavailable
from paperscope.fetch.login import NO_LOGIN
from paperscope.fetch.openreview import Note, OpenReview
from paperscope.parse.document import UnreadablePdf
from paperscope.records import Paper
from paperscope.storage import fingerprint, slug
from paperscope.terminal import progress
from paperscope.text import tidy

Found = tuple[list[Paper], dict[str, str]]
"""The papers, and what was left out, with the reason."""


def from_pdfs(folder: Path, out: Path) -> Found:
    """Titles are read from page one, and ids made from the files' names. The files go to `out/pdfs`."""
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.suffix.casefold() == ".pdf" and file.is_file() and not file.name.startswith("._")
        if not file.resolve().is_relative_to(out.resolve())
    ]
    if not files:
        raise PaperScopeError(f"{folder} holds no PDF, nor do its subfolders. --pdfs takes a folder of papers.")
    papers: dict[str, Paper] = {}
    first_file: dict[str, Path] = {}
    skipped = {}
    with progress("Reading PDFs", len(files), "file") as bar:
        for file in files:
            bar.update()
            try:
                title = next(iter(read_front_page(file).headings), "")
            except UnreadablePdf as error:
                skipped[str(file)] = str(error)
                continue
            if not title_key(title):
                skipped[str(file)] = "page one has no text; run OCR on it"
            elif (first := first_file.setdefault(title_key(title), file)) != file:
                skipped[str(file)] = f"it has the same title as {first}"
            else:
                id = file.stem if re.fullmatch(r"[A-Za-z0-9][\w.-]*", file.stem, re.ASCII) else slug(file.stem)
                if not id or id.casefold() in papers:
                    id = f"{id or 'paper'}-{fingerprint(title_key(title))[:6]}"
                papers[id.casefold()] = Paper(id=id, title=title)
                target = out / "pdfs" / f"{id}.pdf"
                if target.exists() and not filecmp.cmp(file, target, shallow=False):
                    raise PaperScopeError(f"{target} exists, and is not {file}. Give --out a new folder.")
                place_pdf(file, target)
    return list(papers.values()), skipped


def from_ids(path: Path) -> Found:
    ids = list(dict.fromkeys(_ids(path)))
    if not ids:
        raise PaperScopeError(f"{path} lists no ids. Write an OpenReview id or link on each line.")
    notes, skipped = [], {}
    with _openreview() as session, progress("Looking up ids", len(ids), "id") as bar:
        for id, found in zip(ids, session.look_up(ids), strict=True):
            if isinstance(found, Note):
                notes.append(found)
            elif isinstance(found, Gone):
                skipped[id] = str(found)
            else:
                raise found
            bar.update()
    papers, untitled = _papers(notes)
    return papers, skipped | untitled


def from_venue(venue: str) -> Found:
    """The accepted papers, which are those whose `venueid` is the venue's own."""
    venue = _id_in(venue).strip("/")
    query = {"content.venueid": venue}
    with _openreview() as session:
        notes = list(session.notes(2, **query)) or list(session.notes(1, **query))
    if not notes:
        raise PaperScopeError(f"OpenReview lists no paper for {venue!r}. A venue's id is like ICLR.cc/2025/Conference.")
    return _papers(notes)


def _ids(path: Path) -> Iterator[str]:
    for line, text in enumerate(read_text(path).split("\n"), 1):
        for entry in re.split(r"[\s,;\"'\ufeff]+", "" if text.lstrip().startswith("#") else text):
            if not entry or entry.casefold() in ("id", "ids"):
                continue
            id = _id_in(entry)
            if not re.fullmatch(r"[A-Za-z0-9_-]{6,20}", id):
                problem = f"{entry[:60]!r} is not an OpenReview id or link. For other papers, use --pdfs."
                raise bad_row(path, line, problem)
            yield id


def _id_in(text: str) -> str:
    link = re.search(r"[?&]id=([^&#]+)", text)
    return unquote(link[1]) if link else text.strip()


def _papers(notes: list[Note]) -> Found:
    papers, skipped = [], {}
    for note in notes:
        title, abstract = (tidy(str(note.field(name) or "")) for name in ("title", "abstract"))
        if title and not note.raw.get("replyto"):
            papers.append(Paper(id=note.id, title=title, abstract=abstract or None))
        else:
            skipped[note.id] = "it is not a paper"
    return papers, skipped


@contextmanager
def _openreview() -> Iterator[OpenReview]:
    try:
        with OpenReview() as session:
            yield session
    except Unavailable as error:
        log_in = "Set OPENREVIEW_USERNAME and OPENREVIEW_PASSWORD"
        raise ServiceError(f"{error}. {log_in if str(error) == NO_LOGIN else 'Try again, or use --pdfs'}.") from None
