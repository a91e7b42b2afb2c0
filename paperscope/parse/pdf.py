"""Opening a PDF, and drawing part of one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paperscope.parse.document import NoSuchPlace, UnreadablePdf, is_out_of_resources
from paperscope.records import Box

MAX_BYTES = 500 * 2**20
MAX_PAGES = 2000
_DAMAGED = "it is damaged or truncated; download the paper again"
_IMAGE_SIDE = 1024
_MOST_ZOOM_ON_A_PART = 10.0


def open_pdf(path: Path) -> Any:
    import pymupdf

    pymupdf.TOOLS.mupdf_display_errors(False)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UnreadablePdf("it is larger than the limit of 500 MiB; compress its images")
        content = path.read_bytes()
    except OSError as error:
        if is_out_of_resources(error):
            raise
        raise UnreadablePdf(f"it cannot be read ({error.strerror})") from None
    if b"%PDF-" not in content[:1024]:
        what = "a web page" if content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") else "not a PDF"
        raise UnreadablePdf(f"it is {what if content else 'empty'}; download the paper again")
    try:
        pdf = pymupdf.open(stream=content, filetype="pdf")
        if pdf.needs_pass:
            raise UnreadablePdf("it is encrypted; save a copy without the password")
        pages = pdf.page_count
    except (RuntimeError, pymupdf.mupdf.FzErrorBase):
        raise UnreadablePdf(_DAMAGED) from None
    if not pages or (pdf.is_repaired and b"%%EOF" not in content[-4096:]):
        raise UnreadablePdf(_DAMAGED)
    if pages > MAX_PAGES:
        raise UnreadablePdf(f"it has {pages} pages, over the limit of {MAX_PAGES}; split it into papers")
    return pdf


@contextmanager
def without_colour_profiles() -> Iterator[None]:
    """Converting colours exactly takes a twentieth of the parser's time, and it only asks how dark they are."""
    import pymupdf

    pymupdf.TOOLS.set_icc(False)
    try:
        yield
    finally:
        pymupdf.TOOLS.set_icc(True)


def pages_of(pdf: Any) -> list[Any]:
    """A PDF may open although its list of pages is broken."""
    import pymupdf

    try:
        return list(pdf)
    except (RuntimeError, ValueError, pymupdf.mupdf.FzErrorBase):
        raise UnreadablePdf(_DAMAGED) from None


def render(path: Path, number: int, box: Box | None = None) -> bytes:
    """A page, or a box on it, as a PNG of at most 1,024 pixels a side."""
    return render_all(path, [(number, box)])[0]


def render_all(path: Path, places: Iterable[tuple[int, Box | None]], side: int = _IMAGE_SIDE) -> list[bytes]:
    with open_pdf(path) as pdf:
        return [draw(pdf, number, box, side) for number, box in places]


def render_part(path: Path, number: int, box: Box | None, part: Box) -> tuple[bytes, Box]:
    """A close view of part of what `render` shows, and its box. The part's edges are shares of the width and height."""
    with open_pdf(path) as pdf:
        whole = _clip(pdf, number, box)
        left, right = (whole.x0 + share * whole.width for share in part[::2])
        top, bottom = (whole.y0 + share * whole.height for share in part[1::2])
        edges = left, top, right, bottom
        return draw(pdf, number, edges, most_zoom=_MOST_ZOOM_ON_A_PART), edges


def draw(pdf: Any, number: int, box: Box | None = None, side: int = _IMAGE_SIDE, most_zoom: float = 4.0) -> bytes:
    import pymupdf

    clip = _clip(pdf, number, box)
    zoom = min(most_zoom, (side - 2) / max(clip.width, clip.height))
    matrix = pymupdf.Matrix(zoom, zoom)
    if box is not None and (clip * matrix).round().is_empty:
        raise NoSuchPlace(f"the box {box} covers less than a pixel of page {number}")
    return bytes(pdf[number - 1].get_pixmap(matrix=matrix, clip=clip).tobytes("png"))


def _clip(pdf: Any, number: int, box: Box | None) -> Any:
    import pymupdf

    if not 1 <= number <= pdf.page_count:
        raise NoSuchPlace(f"it has no page {number}, only 1 to {pdf.page_count}")
    page = pdf[number - 1]
    clip = page.rect if box is None else pymupdf.Rect(box[0] - 3, box[1] - 3, box[2] + 3, box[3] + 3) & page.rect
    if clip.is_empty:
        raise NoSuchPlace(f"the box {box} lies outside page {number}")
    return clip
