"""Cutting a paper into the passages that search returns."""

from itertools import groupby

from paperscope.parse.document import Document
from paperscope.records import Element

VERSION = 1
"""Raise it whenever a paper would be cut differently."""
WORDS = 160


def passages(document: Document) -> list[Element]:
    """Each figure and table whole, and each page's text in even pieces. References are left out."""
    found = []
    for page, group in groupby(document.elements, key=lambda element: element.page):
        elements = [element for element in group if element.kind != "reference"]
        words = [word for e in elements if e.kind in ("text", "formula") for word in e.text.split()]
        pieces = -(-len(words) // WORDS)
        for piece in range(pieces):
            text = " ".join(words[piece * len(words) // pieces : (piece + 1) * len(words) // pieces])
            found.append(Element(kind="text", page=page, text=text))
        found += [element for element in elements if element.kind not in ("text", "formula")]
    return found
