"""The section that each element of a paper belongs to, whichever parser found its headings."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import takewhile

from paperscope.parse.bibliography import find_bibliographies
from paperscope.parse.headings import BIBLIOGRAPHY, NUMBERED, USUAL
from paperscope.parse.labels import mentioned_labels
from paperscope.records import Element

_UNHEADED_BIBLIOGRAPHY = "References"
_RUNNING = ("text", "formula", "reference")


def in_sections(elements: Sequence[Element], headings: Collection[int]) -> list[Element]:
    """The elements with their `section`, and those of bibliographies as references. `headings` are places."""
    bibliographies = _bibliographies(elements, headings)
    placed: list[Element] = []
    section = None
    for at, element in enumerate(elements):
        if at in bibliographies:
            kind = "reference" if element.kind in _RUNNING else element.kind
            placed.append(element.model_copy(update={"section": bibliographies[at], "kind": kind}))
            section = None
            continue
        # A heading such as "References" with no entries under it belongs to a notice or a link.
        if at in headings and not BIBLIOGRAPHY.fullmatch(element.text):
            section = element.text
        placed.append(element.model_copy(update={"section": section}))
    return _with_floats_where_discussed(placed)


def _bibliographies(elements: Sequence[Element], headings: Collection[int]) -> dict[int, str]:
    """For each place within a bibliography, its heading."""
    running = [at for at, element in enumerate(elements) if element.kind in _RUNNING]
    texts = [elements[at].text for at in running]
    found: dict[int, str] = {}
    for run in find_bibliographies(texts, {place for place, at in enumerate(running) if at in headings}):
        heading = texts[run[0]] if BIBLIOGRAPHY.fullmatch(texts[run[0]]) else _UNHEADED_BIBLIOGRAPHY
        found |= dict.fromkeys(range(running[run[0]], running[run[-1]] + 1), heading)
    return found


def _with_floats_where_discussed(elements: list[Element]) -> list[Element]:
    """A float is printed wherever there is room. It goes to the section that mentions it most, or else the nearest."""
    mentions: defaultdict[str, list[int]] = defaultdict(list)
    for at, element in enumerate(elements):
        if element.kind == "text" and element.section:
            for label in mentioned_labels(element.text):
                mentions[label].append(at)
    main_end = next((at for at, element in enumerate(elements) if element.kind == "reference"), len(elements))
    placed = list(elements)
    for at, element in enumerate(elements):
        if element.kind in _RUNNING or not element.label:
            continue
        places = mentions[element.label]
        if at > main_end and NUMBERED.match(element.section or ""):  # the main text only points to an appendix
            places = [place for place in places if place > main_end]
        if places:
            placed[at] = element.model_copy(update={"section": _discussing(elements, places, at)})
    return placed


def _discussing(elements: list[Element], mentions: list[int], printed: int) -> str | None:
    distances: defaultdict[str | None, list[int]] = defaultdict(list)
    for at in mentions:
        distances[elements[at].section].append(abs(at - printed))
    return max(distances, key=lambda section: (len(distances[section]), -min(distances[section])))


def by_section(elements: Sequence[Element]) -> dict[str | None, list[Element]]:
    """The sections in the order of their text, each with its text and then its floats."""
    with_text = {element.section for element in elements if element.kind in _RUNNING}
    opening = (element for element in elements if element.kind in _RUNNING or element.section not in with_text)
    sections: dict[str | None, list[Element]] = {element.section: [] for element in opening}
    for element in sorted(elements, key=lambda element: element.kind not in _RUNNING):
        sections[element.section].append(element)
    return sections


def subheadings(section: str, sections: Sequence[str]) -> list[str]:
    """The sections under one such as "Results", in a paper whose headings have no numbers to show their levels."""
    if not USUAL.fullmatch(section) or NUMBERED.match(section) or BIBLIOGRAPHY.fullmatch(section):
        return []
    later = sections[sections.index(section) + 1 :]
    return list(takewhile(lambda other: not USUAL.fullmatch(other) and not other[0].isdigit(), later))
