"""What a passage's place in its paper says about it: its traits, and the passages that it leads to."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum, IntFlag, auto
from functools import lru_cache
from itertools import pairwise
from string import digits

from paperscope.parse.document import Document
from paperscope.parse.labels import mentioned_labels
from paperscope.records import Element


class Trait(IntFlag):
    OVERVIEW = auto()
    """In the abstract, the introduction or the conclusion."""
    ASIDE = auto()
    """In related work, acknowledgements or an appendix, or among proofs or samples."""
    SETUP = auto()
    """In a section on how the experiments were run."""
    STATES_SETTING = auto()
    STATES_SETTINGS = auto()
    """It states more than one setting."""
    HOLDS_FORMULA = auto()
    TABLE_OF_WORDS = auto()
    PLOT = auto()
    """A figure with numbers in it, which a diagram or an example seldom has."""


class Link(IntEnum):
    CITES = 0
    """A paragraph, and a float or formula that it names."""
    GOES_ON = 1
    """A passage that stops in mid-sentence, or a part of a table, and the next."""
    HOLDS = 2
    """A paragraph, and a formula that is in it."""


_SECTIONS = {
    Trait.OVERVIEW: re.compile(r"abstract|introduction|conclu|discussion|summary", re.I),
    Trait.ASIDE: re.compile(
        r"related|acknowledg|ethic|impact|limitation|future|contents|checklist|keywords|proof"
        r"|prompts?\b|examples?\b|qualitative|case stud|samples",
        re.I,
    ),
    Trait.SETUP: re.compile(
        r"set-?up|setting|implementation|details|hyper-?param|configuration|training|datasets?\b", re.I
    ),
}
_SETTING = re.compile(
    r"\b(we (set|use|train|choose|adopt|fix|run|sample)|(is|are) set to"
    r"|default|batch size|learning rate|[gt]pus?|epochs)\b"
)
_NUMBERS_IN_A_ROW = re.compile(r"\d[…. ]\d.*\d[…. ]\d")
_LEAST_SHARE_OF_DIGITS = 0.04
"""A table with a smaller share of digits is taken to hold prompts or sample outputs."""


def traits(elements: Sequence[Element], document: Document, links: Sequence[tuple[int, int, Link]]) -> list[Trait]:
    references = min((element.page for element in document.elements if element.kind == "reference"), default=None)
    holders = {source for source, _, link in links if link == Link.HOLDS}
    found = []
    for at, element in enumerate(elements):
        flags = _of_text(element) if element.kind in ("text", "formula") else _of_float(element)
        if references and element.page > references:
            flags |= Trait.ASIDE
        found.append(flags | Trait.HOLDS_FORMULA if at in holders else flags)
    return found


def _of_text(element: Element) -> Trait:
    flags = _of_section(element.section or ("abstract" if element.page == 1 else ""))
    if element.kind == "text" and re.search(r"\d", element.text):
        settings = len(_SETTING.findall(element.text.lower()))
        flags |= Trait.STATES_SETTING if settings else 0
        flags |= Trait.STATES_SETTINGS if settings > 1 else 0
    return flags


@lru_cache(2**10)
def _of_section(heading: str) -> Trait:
    return Trait(sum(trait for trait, pattern in _SECTIONS.items() if pattern.search(heading)))


def _of_float(element: Element) -> Trait:
    """It is printed wherever there is room, so its section says nothing."""
    if element.kind == "table" and sum(map(element.text.count, digits)) < _LEAST_SHARE_OF_DIGITS * len(element.text):
        return Trait.TABLE_OF_WORDS
    if element.kind == "figure" and _NUMBERS_IN_A_ROW.search(element.text.partition("\n")[2]):
        return Trait.PLOT
    return Trait(0)


def links(elements: Sequence[Element], document: Document) -> Iterator[tuple[int, int, Link]]:
    """Each link as its source passage, its target passage and its kind. Passages are numbered from 0."""
    labelled, on_page = defaultdict(list), defaultdict(list)
    texts = [at for at, element in enumerate(elements) if element.kind == "text"]
    for at, element in enumerate(elements):
        if element.label:
            labelled[element.label].append(at)
    for at in texts:
        on_page[elements[at].page].append(at)
        for label in mentioned_labels(elements[at].text):
            yield from ((at, target, Link.CITES) for target in labelled.get(label, ()))
    for at, following in pairwise(texts):
        if _stops_short(elements[at], elements[following]):
            yield at, following, Link.GOES_ON
    for parts in labelled.values():
        yield from ((at, following, Link.GOES_ON) for at, following in pairwise(parts))
    formulas = [at for at, element in enumerate(elements) if element.kind == "formula"]
    for at, bare in zip(formulas, (element for element in document.elements if element.kind == "formula"), strict=True):
        whole = " ".join(bare.text.split())
        holder = next((text for text in on_page[bare.page] if whole in elements[text].text), None)
        if holder is not None:
            yield holder, at, Link.HOLDS


def _stops_short(passage: Element, following: Element) -> bool:
    ends_a_sentence = passage.text.rstrip("\"”')]").endswith((".", "?", "!"))
    return passage.section == following.section and (not ends_a_sentence or following.text[:1].islower())
