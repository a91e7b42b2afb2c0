"""How much of a passage, table or figure a result shows."""

import re

from paperscope.records import Element, Hit
from paperscope.tools.excerpts import GAP, Relevance, excerpt, opening
from paperscope.tools.table_excerpts import table_excerpt
from paperscope.tools.tables import Table

FOR_THE_REST = f"For what is left out ({GAP}), use read with the page, or read_table."
_TABLE_GAIN = 1.6
"""A table or an algorithm gets this much more room than a passage, since its headings take some."""
_LONGEST_TABLE_IN_TEXT = 2000
_START_OF_LONG_TABLE = 800
_LONGEST_FIGURE_TEXT = 400
_MATCH_IN_FIGURE = 100
_NUMBERS_IN_A_PLOT = 0.15
"""A figure is taken for a plot if at least this share of its words are numbers."""


def brief(element: Hit, relevance: Relevance, length: int) -> str:
    """What a search shows of it, in about `length` characters."""
    caption, _, inner = element.text.partition("\n")
    if element.kind == "formula":
        return element.text
    if element.kind == "figure":
        return _figure_brief(caption, inner, relevance, length)
    if element.kind not in ("table", "algorithm"):
        return excerpt(element.text, relevance, length)
    room = int(length * _TABLE_GAIN)
    if len(element.text) <= room:
        return element.text
    if element.kind == "table" and (table := Table(element)).body:
        return table_excerpt(table, element.title, relevance, room)
    warning = [inner.partition("\n")[0]] if element.doubt else []
    rest = inner.partition("\n")[2] if element.doubt else inner
    return "\n".join([opening(caption, length), *warning, excerpt(rest, relevance, length)])


def in_running_text(element: Element) -> str:
    """What `read` shows of an element. A plot's numbers are left out, since they mean nothing as running text."""
    caption, _, inner = element.text.partition("\n")
    if element.kind == "figure" and inner:
        return f"{caption} {GAP}" if _is_plot(inner) else f"{caption}\n{opening(inner, _LONGEST_FIGURE_TEXT)}"
    if element.kind == "table" and len(element.text) > _LONGEST_TABLE_IN_TEXT and (table := Table(element)).body:
        return table.part(table.body[: max(1, len(table.body) * _START_OF_LONG_TABLE // len(element.text))])
    return element.text


def within(text: str, length: int) -> str:
    """Cut between lines if it has several, so that no row is cut short."""
    if len(text) <= length:
        return text
    end = text.rfind("\n", 0, max(length - 1, 0))
    return f"{text[:end]}\n{GAP}" if end > 0 else opening(text, length)


def _figure_brief(caption: str, inner: str, relevance: Relevance, length: int) -> str:
    """The words inside it are shown only where they match better than the caption."""
    shown = excerpt(caption, relevance, length, from_start=True)
    of_caption, of_inner = relevance([caption, inner])
    if of_inner > of_caption:
        return f"{shown}\n{excerpt(inner, relevance, _MATCH_IN_FIGURE if _is_plot(inner) else length)}"
    return f"{shown} {GAP}" if inner and not shown.endswith(GAP) else shown


def _is_plot(inner: str) -> bool:
    words = inner.split()
    return sum(bool(re.match(r"\W*\d", word)) for word in words) >= _NUMBERS_IN_A_PLOT * len(words)
