"""Words as keyword search sees them, and the facets of a question."""

import re
import threading
import zlib

import Stemmer
from bm25s.stopwords import STOPWORDS_EN_PLUS

_TERM = re.compile(r"[^\W\d_]{2,}|\d+(?:\.\d+)?(?:[bkmt]\b)?")
_STOPWORDS = frozenset(STOPWORDS_EN_PLUS)
_FACET_END = re.compile(
    r"(?<=[.?!])\s+(?=[A-Z(])|[;:]\s|,\s+(?:and|including|while|but|whereas)\s|,\s+(?=\w{1,20}ing\s)"
)
_SHORTEST_FACET = 4
_MOST_FACETS = 12
_STEMMER, _STEMMER_LOCK = Stemmer.Stemmer("english"), threading.Lock()


def terms(text: str) -> list[int]:
    """Stems, as hashes, so that papers can be counted apart with no vocabulary in common."""
    words = [word for word in _TERM.findall(text.casefold()) if word not in _STOPWORDS]
    with _STEMMER_LOCK:
        stems = _STEMMER.stemWords(words)
    return [zlib.crc32(stem.encode()) for stem in stems]


def facets(query: str) -> list[str]:
    """The sentences and clauses of a long question, each of which may describe another paper."""
    parts = [part for part in _FACET_END.split(query) if len(terms(part)) >= _SHORTEST_FACET]
    return parts[:_MOST_FACETS] if len(parts) > 1 else []
