"""The papers that a task row cites, in each of the forms that the benchmark's generators write."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from paperscope.data.catalog import DOI, Catalog, id_for_title
from paperscope.data.fields import Row, as_id, as_list, as_text, unpacked
from paperscope.records import Paper
from paperscope.text import tidy

_ID_FIELDS = ("answer_docs", "answer_docs_links", "source_papers", "pdf_links")
_TITLE_FIELDS = ("titles", "source_titles", "extracted_solutions")
_CITING_FIELDS = frozenset(_ID_FIELDS + _TITLE_FIELDS)
_FLOAT_LABEL = re.compile(r"(tab(le)?|fig(ure)?|alg(orithm)?)\.? [A-Z]?\.?\d+", re.IGNORECASE)
_BETWEEN_NAMES = re.compile(r"[;|\n]|(?<=\.pdf)\s*(?:,\s*(?:and )?|and |& )", re.IGNORECASE)
_PDF_SUFFIX = re.compile(r"\.pdf$", re.IGNORECASE)
_PLACEHOLDER = "placeholder_link_for_"


class Citation(NamedTuple):
    id: str = ""
    title: str = ""
    is_placeholder: bool = False


class Place(NamedTuple):
    paper: Paper
    page: int
    label: str | None
    """Of the table, figure or algorithm."""


def evidence_places(row: Row, catalog: Catalog) -> tuple[Place, ...]:
    """The entries of the row's `evidence` that name a paper of the corpus and a page."""
    if "evidence" not in row:
        return ()
    places = []
    with suppress(ValueError):  # only the retrieval task rests on this field, and it reports the faults
        for entry in (entry for entry in as_list(row.get("evidence")) if isinstance(entry, dict)):
            paper, page = catalog.resolve(as_text(entry.get("paper"))), as_text(entry.get("page")).removesuffix(".0")
            label = tidy(as_text(entry.get("label")))
            if paper and page.isdecimal():
                places.append(Place(paper, int(page), label if _FLOAT_LABEL.fullmatch(label) else None))
    return tuple(places)


def named_papers(cells: Sequence[str], catalog: Catalog) -> tuple[Paper, ...]:
    """A cell may hold several names, and a name may hold a comma. A paper that is not here keeps its name."""
    if not cells:
        return ()
    return tuple(dict.fromkeys(_named_paper(name, catalog) for cell in cells for name in _names_in(cell, catalog)))


def _names_in(cell: str, catalog: Catalog) -> list[str]:
    if tidy(_PDF_SUFFIX.sub("", cell)) in catalog.by_id:
        return [cell]
    names = [name for name in _BETWEEN_NAMES.split(cell) if name.strip()]
    if len(names) > 1 and (all(map(catalog.named, names)) or not catalog.named(cell) or ".pdf" in cell.casefold()):
        return [single for name in names for single in _names_in(name, catalog)]
    by_commas = [name for name in cell.split(",") if name.strip()]
    is_a_list = all(catalog.named(name) or DOI.search(name) for name in by_commas)
    return by_commas if is_a_list else [cell]


def _named_paper(name: str, catalog: Catalog) -> Paper:
    return catalog.named(name) or Paper(id=_PDF_SUFFIX.sub("", tidy(name)), title=tidy(name))


def cited_papers(row: Row, catalog: Catalog) -> tuple[Paper, ...]:
    """The row's sources. One that is not in the catalog keeps the id or title that the row gives it."""
    if not (fields := _fields(row)):
        return ()
    # Fields of the same length list the same papers, so a title can stand in for a placeholder link.
    count = max(map(len, fields))
    parallel = [field for field in fields if len(field) == count]
    complete = next((field for field in parallel if all(_find(citation, catalog) for citation in field)), None)
    usable = [complete] if complete else parallel
    return _papers(zip(*usable, strict=True), catalog)


def placeholders(row: Row, catalog: Catalog) -> tuple[tuple[str, Paper | None], ...]:
    """The title in each of the row's placeholder links, and the corpus paper that stands for it."""
    fields = _fields(row)
    found = {}
    for field in fields:
        for index, citation in enumerate(field):
            if citation.is_placeholder:
                beside = [other[index] for other in fields if len(other) == len(field)]
                found[citation.title] = _first_found([citation, *beside], catalog)
    return tuple(found.items())


def _fields(row: Row) -> list[list[Citation]]:
    if _CITING_FIELDS.isdisjoint(row):
        return []
    links = [[from_link(item) for item in as_list(row[field])] for field in _ID_FIELDS if field in row]
    return links + [[_from_title(item) for item in as_list(row[field])] for field in _TITLE_FIELDS if field in row]


def answer_papers(answer: object, catalog: Catalog) -> tuple[Paper, ...]:
    """The papers in a gold answer that is a list of them, or `{"titles": […]}`."""
    answer = unpacked(answer)
    if isinstance(answer, dict) and "titles" in answer:
        answer = answer["titles"]
    if isinstance(answer, str) and not catalog.resolve(answer):
        return ()  # free text, in which one title cannot be told from several
    citations = [_from_title(item) for item in as_list(answer)]
    # An entry that names no paper would silently shrink the gold, and so raise the recall.
    return _papers([(citation,) for citation in citations], catalog) if all(map(any, citations)) else ()


def _papers(alternatives: Iterable[tuple[Citation, ...]], catalog: Catalog) -> tuple[Paper, ...]:
    papers = []
    for citations in alternatives:
        known_id = next((c.id for c in citations if c.id), "")
        title = next((c.title for c in reversed(citations) if c.title), "")
        if found := _first_found(citations, catalog):
            papers.append(found)
        elif known_id or title:
            papers.append(Paper(id=known_id or id_for_title(title), title=title or known_id))
    return tuple(dict.fromkeys(papers))


def _first_found(citations: Iterable[Citation], catalog: Catalog) -> Paper | None:
    return next(filter(None, (_find(citation, catalog) for citation in citations)), None)


def _find(citation: Citation, catalog: Catalog) -> Paper | None:
    if citation.is_placeholder:
        return catalog.resolve(citation.title) or catalog.approximate(citation.title)
    return catalog.exact(citation.id) or catalog.resolve(citation.title)


def _from_title(item: object) -> Citation:
    if isinstance(item, dict):
        return Citation(as_id(item.get("id")), tidy(as_text(item.get("title"))))
    return Citation(title=tidy(as_text(item)))


def from_link(item: object) -> Citation:
    if isinstance(item, dict | list):
        return _from_title(item)
    link = as_id(item)
    if match := re.search(r"[?&]id=([^&#]+)", link):
        link = unquote(match[1])
    elif match := re.search(r"/article/(?:view|download)/(\d+)", link):
        link = f"article-{match[1]}"
    name = _PDF_SUFFIX.sub("", link)
    if _PLACEHOLDER in name:
        return Citation(title=name.partition(_PLACEHOLDER)[2].replace("_", " "), is_placeholder=True)
    return Citation(id=re.split(r"[/\\]", name)[-1] if name != link else name)
