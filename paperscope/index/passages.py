"""Cutting a paper into the passages that search returns."""

import math
import re
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from paperscope.index.ticks import without_ticks
from paperscope.parse.document import Document, warning
from paperscope.parse.labels import mentioned_labels
from paperscope.parse.pages.geometry import union
from paperscope.records import Element

VERSION = 5
"""Raise it whenever a paper would be cut, or its passages turned into terms and vectors, differently."""
WORDS = 160
_SHORTEST = 40
MOST_MENTIONS = 3
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\bal\.)(?<!Fig\.)(?<!Tab\.)(?<!Eq\.)(?<!e\.g\.)(?<!i\.e\.)\s+(?=[A-Z0-9(])")


class Passage(NamedTuple):
    element: Element
    context: str = ""
    """Words from elsewhere in the paper by which it should also be found."""


def passages(document: Document) -> list[Passage]:
    """Each float and formula whole, and each page's text in pieces. References are left out."""
    elements = [element for element in document.elements if element.kind != "reference"]
    mentions = _mentions(elements)
    found = []
    for _, group in groupby(elements, key=lambda element: element.page):
        on_page = list(group)
        running = [element for element in on_page if element.kind in ("text", "formula")]
        found += [Passage(chunk) for section in _sections(running) for chunk in _chunks(section)]
        for at, element in enumerate(running):
            if element.kind == "formula":
                found.append(Passage(_with_context(element, running[:at], running[at + 1 :])))
        for element in on_page:
            if element.kind not in ("text", "formula"):
                shown = _without_ticks(element) if element.kind == "figure" else element
                found.append(Passage(shown, " ".join(mentions[element.label or ""][:MOST_MENTIONS])))
    return found


def title_only(title: str) -> Passage:
    return Passage(Element(kind="text", page=1, text=title))


def _without_ticks(figure: Element) -> Element:
    caption, newline, content = figure.text.partition("\n")
    return figure.model_copy(update={"text": caption + newline + without_ticks(content)})


def _mentions(elements: list[Element]) -> defaultdict[str, list[str]]:
    """For each label, the sentences that refer to it, each with the one after."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for element in elements:
        may_mention = element.kind == "text" and mentioned_labels(element.text)
        sentences = _SENTENCE_END.split(element.text) if may_mention else []
        for at, sentence in enumerate(sentences):
            for label in mentioned_labels(sentence[:2000]):
                found[label].append(" ".join(sentences[at : at + 2])[:1000])
    return found


def _sections(elements: list[Element]) -> list[list[Element]]:
    """A very short section, such as a heading at the foot of a page, joins its neighbour."""
    sections: list[list[Element]] = []
    for _, group in groupby(elements, key=lambda element: element.section):
        section = list(group)
        if sections and min(_length(section), _length(sections[-1])) < _SHORTEST:
            sections[-1] += section
        else:
            sections.append(section)
    return sections


def _length(elements: list[Element]) -> int:
    return sum(len(element.text.split()) for element in elements)


def _chunks(elements: list[Element]) -> list[Element]:
    """Whole sentences, in pieces of about even length."""
    total = _length(elements)
    count = math.ceil(total / WORDS)
    chunks: defaultdict[int, list[tuple[str, Element]]] = defaultdict(list)
    done = 0
    for element in elements:
        for sentence in _SENTENCE_END.split(element.text):
            words = sentence.split()
            for start in range(0, len(words), WORDS // 2):
                part = words[start : start + WORDS // 2]
                chunks[(done + len(part) // 2) * count // total].append((" ".join(part), element))
                done += len(part)
    return [_joined(chunk) for chunk in chunks.values()]


def _joined(parts: list[tuple[str, Element]]) -> Element:
    boxes = [element.bbox for _, element in parts if element.bbox]
    bbox = union(boxes) if boxes else None
    middle = parts[len(parts) // 2][1]
    text = " ".join(text for text, _ in parts)
    return Element(kind="text", page=middle.page, text=text, bbox=bbox, section=middle.section)


def _with_context(formula: Element, before: list[Element], after: list[Element]) -> Element:
    """A formula says little without the sentence that leads to it and the one that names its symbols."""
    lead = _SENTENCE_END.split(before[-1].text)[-1] if before and before[-1].kind == "text" else ""
    rest = _SENTENCE_END.split(after[0].text)[0] if after and after[0].kind == "text" else ""
    doubt = warning("formula", formula.doubt) if formula.doubt else ""
    parts = (lead[-400:], formula.text, rest[:400] if rest[:1].islower() else "", doubt)
    return formula.model_copy(update={"text": "\n".join(filter(None, parts))})
