"""Matching ids and titles to corpus papers."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from urllib.parse import unquote

from paperscope.data.jsonl import fold_key
from paperscope.records import Paper
from paperscope.storage import fingerprint
from paperscope.text import tidy, without_latex

LONGEST_TITLE = 1000
DOI = re.compile(r"\b10\.\d{4,9}/\S+")
SUBFOLDER = " - "
"""Joins a subfolder to a file's name, in the id of a PDF whose name alone is not unique."""
_STOPWORDS = frozenset({"a", "an", "the", "and", "of", "for", "in", "on", "to", "with", "via"})
_NEGATIONS = frozenset({"no", "non", "not", "without", "++"})


def title_words(title: str) -> list[str]:
    """A title's words without markup, accents, case or punctuation. `++` counts, since it names a successor."""
    plain = unicodedata.normalize("NFKD", without_latex(title)).casefold()
    return re.findall(r"[^\W_]+|\+\+", "".join(c for c in plain if not unicodedata.combining(c)))


def title_key(title: str) -> str:
    return "".join(title_words(title))


def id_for_title(title: str) -> str:
    return f"title-{fingerprint(title_key(title))}"


def doi_key(text: str) -> str:
    """The same for a DOI, its link, and a file that is named after it. Empty for anything else."""
    found = re.search(r"(?<![\w.])10\.\d{4,9}\D[^?#]*", unquote(text).casefold().replace("doi_", ""))
    doi = re.sub(r"(\.full|\.abstract|\.pdf|/full|/abstract)+$", "", found[0].strip()) if found else ""
    is_versioned = doi.startswith(("10.1101", "10.48550"))  # bioRxiv, medRxiv and arXiv
    return re.sub(r"[\W_]", "", re.sub(r"v\d+$", "", doi) if is_versioned else doi)


def same_title(a: str, b: str) -> bool:
    """Equal except for stop words and typos.

    Overall similarity cannot decide this, because two papers' titles may differ by a single word.
    """
    if title_key(a) == title_key(b):
        return bool(title_key(a))
    first, second = ([word for word in title_words(title) if word not in _STOPWORDS] for title in (a, b))
    if len(first) != len(second) or len(first) < 3:
        return False
    typos = [(x, y) for x, y in zip(first, second, strict=True) if x != y]
    # A first word is usually the method's name, where one letter tells LoRA from DoRA.
    renamed = first[0] != second[0] and (":" in a or ":" in b)
    return not renamed and len(typos) <= 2 and all(_is_typo(x, y) for x, y in typos)


def _is_typo(a: str, b: str) -> bool:
    from rapidfuzz.distance import OSA

    if a + "s" == b or b + "s" == a:
        return True
    return (a + b).isalpha() and min(len(a), len(b)) >= 5 and a[0] == b[0] and OSA.distance(a, b) == 1


class Catalog:
    """The corpus list, searchable by id and by title."""

    def __init__(self, papers: Iterable[Paper], dois: Mapping[str, str] | None = None) -> None:
        """`dois` are by id."""
        self.dois = dict(dois or {})
        self.by_id = {paper.id: paper for paper in sorted(papers, key=lambda paper: paper.id)}

    @cached_property
    def _by_key(self) -> dict[str, Paper]:
        return {key: paper for paper in reversed(self.by_id.values()) if (key := title_key(paper.title))}

    @cached_property
    def _by_name(self) -> dict[str, list[Paper]]:
        names = defaultdict(list)
        for paper in self._by_key.values():
            if ":" in paper.title:
                names[title_key(paper.title.partition(":")[0])].append(paper)
        return names

    @cached_property
    def _by_folded_id(self) -> dict[str, list[Paper]]:
        papers = defaultdict(list)
        for paper in self.by_id.values():
            papers[fold_key(paper.id)].append(paper)
        return papers

    @cached_property
    def _by_doi(self) -> dict[str, Paper]:
        """A paper that is named after a DOI comes before one that only shows it."""
        on_arxiv = {id: f"10.48550/arXiv.{id}" for id in self.by_id if re.fullmatch(r"\d{4}\.\d{4,5}(v\d+)?", id)}
        dois = [*self.dois.items(), *on_arxiv.items(), *((id, id) for id in self.by_id)]
        return {key: self.by_id[id] for id, doi in dois if id in self.by_id and (key := doi_key(doi))}

    def named(self, name: str) -> Paper | None:
        """The paper that a person means by an id, a file's name or path, a DOI or a title."""
        name = tidy(name)
        parts = re.split(r"[/\\]", re.sub(r"\.pdf$", "", name, flags=re.IGNORECASE))
        ids = [name, *(SUBFOLDER.join(parts[start:]) for start in range(len(parts)))]
        by_id = next((self.by_id[id] for id in ids if id in self.by_id), None)
        by_name = by_id or self._by_doi.get(doi_key(name)) or next(filter(None, map(self.keyed, ids)), None)
        return by_name or self.resolve(name)

    def keyed(self, key: str) -> Paper | None:
        """The one paper whose id is this key of a JSON object. Keys lose their case and hyphens as they are read."""
        found = self._by_folded_id.get(fold_key(key), [])
        return found[0] if len(found) == 1 else None

    def exact(self, text: str) -> Paper | None:
        """The paper with this id, or with this title in any spelling."""
        return self.by_id.get(text.strip()) or self._by_key.get(title_key(text))

    def resolve(self, text: str) -> Paper | None:
        """Like `exact`, but allowing typos, a missing subtitle and a title cut short with an ellipsis."""
        if len(text) > LONGEST_TITLE:
            return None
        if paper := self.exact(text):
            return paper
        if not (key := title_key(text)):
            return None
        if text.rstrip().endswith(("…", "...")) and len(title_words(text)) >= 3:
            found = [paper for other, paper in self._by_key.items() if other.startswith(key)]
        elif not (found := self._by_name.get(key, [])):
            near = self._nearest_keys(key, least_likeness=80)
            found = [self._by_key[other] for other in near if same_title(text, self._by_key[other].title)]
        return found[0] if len(found) == 1 else None

    def approximate(self, text: str) -> Paper | None:
        """The one paper whose title matches this long one, apart from a cut-off ending or one added or missing word.

        This is for the dataset's own placeholder links, never for a model's answer. No word may be replaced.
        """
        from rapidfuzz.distance import Indel

        key, words = title_key(text), title_words(text)
        if len(words) < 5 or len(text) > LONGEST_TITLE:
            return None
        found = {other for other in self._by_key if other.startswith(key)}
        for other in self._nearest_keys(key, least_likeness=85):
            theirs = title_words(self._by_key[other].title)
            if words[0] == theirs[0] and Indel.distance(words, theirs) == 1 and not _NEGATIONS & ({*words} ^ {*theirs}):
                found.add(other)
        return self._by_key[found.pop()] if len(found) == 1 else None

    def _nearest_keys(self, key: str, least_likeness: int) -> list[str]:
        from rapidfuzz import fuzz, process

        near = process.extract(key, list(self._by_key), scorer=fuzz.ratio, score_cutoff=least_likeness, limit=5)
        return [other for other, _, _ in near]
