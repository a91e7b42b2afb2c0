"""Elements from PyMuPDF's layout analysis, with each caption paired to the nearest figure or table."""

import json
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from paperscope.parse.document import Document, UnreadablePdf
from paperscope.parse.pdf import open_pdf
from paperscope.records import Box, Element, Kind
from paperscope.text import encodable

_CAPTION = re.compile(r"(fig(?:ure|\.)?|table|algorithm)\s*([A-Z]?\.?\d+(?:\.\d+)?)\s*([:.|]?)", re.IGNORECASE)
_REFERENCES = re.compile(r"[\d. ]*(references|bibliography)", re.IGNORECASE)
_KINDS: dict[str, Kind] = {"picture": "figure", "table": "table", "formula": "formula"}
_CAPTION_REACH = 60


@dataclass
class _Box:
    role: str
    bbox: Box
    text: str
    rows: list[list[str]] | None
    label: str | None = None


def parse_pdf(path: Path) -> Document:
    import pymupdf4llm

    with open_pdf(path) as pdf:
        pages = json.loads(pymupdf4llm.to_json(pdf, use_ocr=False))["pages"]
    elements, title, in_references = [], "", False
    for number, page in enumerate(pages, 1):
        boxes = [_box(box) for box in page["boxes"] if box["boxclass"] not in ("page-header", "page-footer")]
        for box in _with_captions(boxes):
            if box.role in ("title", "section-header"):
                title = title or box.text
                in_references = bool(_REFERENCES.fullmatch(box.text))
            kind = _KINDS.get(box.role, "reference" if in_references else "text")
            if box.text:
                elements.append(
                    Element(kind=kind, page=number, text=box.text, label=box.label, bbox=box.bbox, rows=box.rows)
                )
    if not elements:
        raise UnreadablePdf("it has no text, only images; run OCR on it")
    return Document(title=title, pages=len(pages), elements=elements)


def _box(box: dict[str, Any]) -> _Box:
    grid = (box["table"] or {}).get("extract")
    rows = [[_clean(cell or "") for cell in row] for row in grid] if grid else None
    if rows:
        text = "\n".join(" | ".join(row) for row in rows)
    else:
        text = _clean("\n".join(" ".join(span["text"] for span in line["spans"]) for line in box["textlines"] or []))
    x0, y0, x1, y1 = (round(box[side], 1) for side in ("x0", "y0", "x1", "y1"))
    return _Box(box["boxclass"], (x0, y0, x1, y1), text, rows)


def _clean(text: str) -> str:
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹]+", r"^\g<0>", encodable(text))
    return " ".join(re.sub(r"(?<=[a-z])-\n(?=[a-z])", "", unicodedata.normalize("NFKC", text)).split())


def _with_captions(boxes: list[_Box]) -> list[_Box]:
    floats = [box for box in boxes if box.role in ("picture", "table")]
    captions = [
        (box, match)
        for box in boxes
        if box not in floats and (match := _CAPTION.match(box.text)) and (match[3] or box.role == "caption")
    ]
    pairs = [(_gap(caption.bbox, box.bbox), caption, match, box) for caption, match in captions for box in floats]
    used: list[_Box] = []
    for gap, caption, match, box in sorted(pairs, key=lambda pair: pair[0]):
        name = {"f": "Figure", "t": "Table"}.get(match[1][0].lower())
        if name and gap <= _CAPTION_REACH and not box.label and caption not in used:
            box.role = "picture" if name == "Figure" else "table"
            box.label, box.text = f"{name} {match[2]}", f"{caption.text}\n{box.text}".strip()
            used.append(caption)
    return [box for box in boxes if box not in used]


def _gap(a: Box, b: Box) -> float:
    return max(0, a[0] - b[2], b[0] - a[2]) + max(0, a[1] - b[3], b[1] - a[3])
