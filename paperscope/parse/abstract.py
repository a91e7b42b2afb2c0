"""Finding a parsed paper's abstract."""

from paperscope.parse.document import Document

_FRONT_PAGES = 2
_LONGEST = 300
_SHORTEST_UNDER_HEADING = 12
_SHORTEST_WITHOUT_HEADING = 50
"""All in words."""
_WORDS_FOR_A_COMMA = 5
"""A list of authors has more commas than this allows."""


def abstract_of(document: Document) -> str:
    """What stands under that heading, or else the first long paragraph, or else the first text."""
    front = [element for element in document.elements if element.kind == "text" and element.page <= _FRONT_PAGES]
    under_heading = [
        element.text
        for element in front
        if "abstract" in (element.section or "").casefold() and len(element.text.split()) > _SHORTEST_UNDER_HEADING
    ]
    texts = [element.text for element in front]
    found = under_heading or list(filter(is_paragraph, texts))[:1] or texts
    return " ".join(" ".join(found).split()[:_LONGEST])


def is_paragraph(text: str) -> bool:
    words = len(text.split())
    return words >= _SHORTEST_WITHOUT_HEADING and text.count(",") * _WORDS_FOR_A_COMMA < words
