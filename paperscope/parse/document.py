"""A parsed paper."""

import errno
from importlib.metadata import version

from paperscope.errors import PaperScopeError
from paperscope.parse.ocr import extra as ocr_extra
from paperscope.records import Element, Kind, Paper, Record
from paperscope.storage import fingerprint

FORMAT = 1
PARSER_VERSION = 8
"""Raise it whenever a PDF would parse differently."""


class UnreadablePdf(PaperScopeError):
    """Its message is the cause and the remedy, without the file's name."""


class OverLimit(UnreadablePdf):
    """Reading it took too much time or memory."""


class NoSuchPlace(UnreadablePdf):
    """The PDF has no such page or box. That is the mistake of whoever asked for it, and no fault of the paper's."""


def is_out_of_resources(error: OSError) -> bool:
    """Whether reading a file failed because of the machine, which says nothing about that file."""
    return error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class Document(Record):
    title: str
    pages: int
    elements: list[Element]
    needs_ocr: list[int] = []
    """The pages with a scan or a table's image that went unread, since the `ocr` extra was not installed."""


def parser_fingerprint() -> str:
    ocr = version("rapidocr") if ocr_extra.has_ocr() else None
    return fingerprint(FORMAT, PARSER_VERSION, version("pymupdf"), ocr)


def warning(kind: Kind, doubt: str) -> str:
    return f"(Warning: this {kind} may have been misread, since {doubt}.)"


def abstract_only(paper: Paper) -> Document:
    abstract = Element(kind="text", page=1, text=paper.abstract or "")
    return Document(title=paper.title, pages=1, elements=[abstract])
