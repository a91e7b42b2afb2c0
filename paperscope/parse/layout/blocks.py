"""An element of a page, before its place in the reading order is known."""

from typing import Any, NamedTuple

from paperscope.parse.pages.geometry import Rect


class Typeface(NamedTuple):
    font: str
    size: int
    capitals: bool


class Block(NamedTuple):
    place: Rect
    """With its caption."""
    box: Rect
    fields: dict[str, Any]
    heading: bool = False
    """Whether it is a heading on the evidence of its page alone."""
    typeface: Typeface | None = None
    """Only for a heading, and for a short line that is set off from the text under it, as a heading would be."""
    footnote: bool = False
