"""A paper that the user has parsed: `documents/<id>.json`, in our own format, Docling's or MinerU's."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from paperscope.data.reading import bad_row, read_text
from paperscope.errors import PaperScopeError, first_problem
from paperscope.parse.document import Document, UnreadablePdf
from paperscope.parse.importers.converting import Malformed, PdfPages
from paperscope.parse.importers.docling import from_docling
from paperscope.parse.importers.mineru import from_mineru
from paperscope.parse.pdf import MAX_PAGES, open_pdf, pages_of
from paperscope.records import Element
from paperscope.text import valid_unicode

_WORD = re.compile(r"[^\W_]+")
_FORMATS = "the output of `paperscope parse --json`, Docling's JSON or MinerU's content list"


def read_document(path: Path, pdf: Path | None) -> Document:
    try:
        content = valid_unicode(json.loads(read_text(path)))
    except json.JSONDecodeError as error:
        raise bad_row(path, error.lineno, f"this is not JSON ({error.msg}). It must be {_FORMATS}.") from None
    except (RecursionError, ValueError):
        raise PaperScopeError(f"{path} is nested too deeply, or has an endless number. Export it again.") from None
    try:
        with _pages_of(pdf) as pages:
            document = _converted(content, pages)
        _check(document, pages.sizes)
    except ValidationError as error:
        raise PaperScopeError(f"{path}: {Malformed(*first_problem(error))}. Mend or remove the file.") from None
    except Malformed as error:
        raise PaperScopeError(f"{path}: {error}. Mend or remove the file.") from None
    return document


@contextmanager
def _pages_of(pdf: Path | None) -> Iterator[PdfPages]:
    if not pdf:
        yield PdfPages()
        return
    try:
        with open_pdf(pdf) as opened:
            pages = pages_of(opened)
            sizes = [(page.rect.width, page.rect.height) for page in pages]
            yield PdfPages(sizes, lambda number, box: pages[number - 1].get_text(clip=box))
    except UnreadablePdf as error:
        raise PaperScopeError(f"{pdf}: {error}. Or remove it, since the paper is already parsed.") from None


def _converted(content: object, pages: PdfPages) -> Document:
    if isinstance(content, list):
        return from_mineru(content, pages)
    if isinstance(content, dict) and content.keys() & {"schema_name", "body"}:
        return from_docling(content)
    if not isinstance(content, dict) or "elements" not in content:
        raise Malformed("elements", f"there is none, and the file must be {_FORMATS}")
    document = Document.model_validate(content)
    return document.model_copy(update={"elements": list(map(_with_cells_in_text, document.elements))})


def _with_cells_in_text(element: Element) -> Element:
    """Search and the tools read a table's text, not its rows."""
    rows, text = element.rows or [], element.text
    words = set(_WORD.findall(text))
    if all(words.issuperset(_WORD.findall(cell)) for row in rows for cell in row):
        return element
    return element.model_copy(update={"text": "\n".join([" ".join(text.split()), *map(" | ".join, rows)])})


def _check(document: Document, sizes: Sequence[tuple[float, float]]) -> None:
    """Refuse pages and boxes that do not exist, which would otherwise fail when a model asks to see them."""
    if not any(element.text for element in document.elements):
        raise Malformed("elements", "the paper has no text")
    pages = len(sizes) or min(document.pages, MAX_PAGES)
    for at, element in enumerate(document.elements):
        if not 1 <= element.page <= pages:
            whose = "its PDF" if sizes else "the paper"
            raise Malformed(f"elements.{at}.page", f"it is {element.page}, and {whose} has pages 1 to {pages}")
        if not element.bbox:
            continue
        x0, y0, x1, y1 = element.bbox
        width, height = sizes[element.page - 1] if sizes else (math.inf, math.inf)
        is_on_page = x0 < width and y0 < height and x1 >= 0 and y1 >= 0
        is_viewed = element.kind not in ("text", "reference")
        if not all(map(math.isfinite, element.bbox)) or (is_viewed and not (x0 <= x1 and y0 <= y1 and is_on_page)):
            problem = f"{list(element.bbox)} is no box on page {element.page}, in points from the top left"
            raise Malformed(f"elements.{at}.bbox", problem)
