"""BM25 over an index: of whole papers, and of the passages of a few."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paperscope.index.query import names_in
from paperscope.index.segments import AllPapers
from paperscope.index.stored import Array, Shard
from paperscope.index.terms import terms

_K1, _B = 1.2, 0.75
_TERMS_OF_A_PASSAGE = 120
_SHORTEST_TITLE = 3
"""In terms. A query may hold a shorter title by chance."""
_NAME_OVER_WORD = 5
_NEAR = 2
"""In a phrase, each term comes at most this many places after the one before."""
_LENGTHS_OF_PHRASES = (2, 3)


class Matches(NamedTuple):
    """Where some papers have a query's terms."""

    counts: Array
    """How often each passage (a row) has each term (a column)."""
    in_title: Array
    """Whether each paper's title (a row) has each term (a column)."""
    phrases: Array
    """Whether each passage (a row) has each of the query's phrases (a column)."""


class QueryTerms:
    """The terms of a query that the corpus has. `texts` are the query and its clauses."""

    def __init__(self, corpus: AllPapers, texts: list[str]) -> None:
        of_texts = [terms(text) for text in texts]
        distinct = np.array(sorted(set(of_texts[0])), np.uint32)
        counts, passages = corpus.postings(distinct)
        known = passages > 0
        self.terms, counts = distinct[known], counts[known]
        self.membership = np.array([self._among(of_text) for of_text in of_texts]).T
        """A row for each term, and a column for each text: 1 where the text has the term."""
        self.is_name = self._among(terms(" ".join(names_in(texts[0]))))
        """1 for each term of a name or a number."""
        columns = {term: column for column, term in enumerate(self.terms.tolist())}
        in_order = np.array([columns[term] for term in of_texts[0] if term in columns], np.intp)
        self._in_order = np.array(of_texts[0], np.uint32).tobytes()
        self._phrases = [np.unique(self._phrases_from(in_order, length)) for length in _LENGTHS_OF_PHRASES]
        self.passages_with = passages[known]
        """How many passages of the corpus have each term."""
        self.paper_idf = idf(np.count_nonzero(counts, axis=1), len(corpus))
        self.passage_idf = idf(passages[known], corpus.passages)
        self.whole_papers = matmul(bm25_tf(counts.T, corpus.lengths), self.paper_idf[:, None] * self.membership)
        """The BM25 of every paper (a row) for each text (a column)."""
        self.held = matmul(
            np.sign(counts.T), self.paper_idf * np.where(self.is_name, _NAME_OVER_WORD, 1).astype(np.float32)
        )
        """For every paper, the rarity of the terms that it has at all. In its BM25, one mention counts for little."""

    def matches(self, shards: Sequence[Shard]) -> Matches:
        places, columns = self._find(np.concatenate([shard.terms for shard in shards]))
        lengths = np.concatenate([shard.lengths for shard in shards])
        passages = np.searchsorted(np.cumsum(lengths), places, side="right")
        counts = np.bincount(passages * len(self.terms) + columns, minlength=len(lengths) * len(self.terms))
        return Matches(
            counts.reshape(len(lengths), len(self.terms)).astype(np.float32),
            self._in_titles(shards),
            self._phrases_in(len(lengths), passages, places, columns),
        )

    def over_phrases(self, by_term: Array) -> Array:
        """A row for each phrase, which is the sum of its terms' rows."""
        return np.concatenate(
            [
                by_term[np.array(np.unravel_index(phrases, (max(len(self.terms), 1),) * length))].sum(axis=0)
                for length, phrases in zip(_LENGTHS_OF_PHRASES, self._phrases, strict=True)
            ]
        )

    def pairs_within_texts(self) -> Array:
        """A row for each phrase, and a column for each text: 1 where the phrase has two terms, and the text both."""
        is_pair = self.over_phrases(np.ones((len(self.terms), 1))) == 2
        return np.asarray(is_pair & (self.over_phrases(self.membership) == 2), np.float32)

    def quotes_title(self, shard: Shard) -> bool:
        return len(shard.title_terms) >= _SHORTEST_TITLE and shard.title_terms.tobytes() in self._in_order

    def _in_titles(self, shards: Sequence[Shard]) -> Array:
        places, columns = self._find(np.concatenate([shard.title_terms for shard in shards]))
        ends = np.cumsum([len(shard.title_terms) for shard in shards])
        found = np.zeros((len(shards), len(self.terms)), np.float32)
        found[np.searchsorted(ends, places, side="right"), columns] = 1
        return found

    def _phrases_in(self, size: int, passages: Array, places: Array, columns: Array) -> Array:
        """`passages`, `places` and `columns` have an entry for each occurrence of a term, in the order of the text."""
        stretches = np.cumsum((np.diff(places, prepend=0) > _NEAR) | (np.diff(passages, prepend=0) > 0))
        of_lengths = []
        for length, wanted in zip(_LENGTHS_OF_PHRASES, self._phrases, strict=True):
            firsts = np.flatnonzero(stretches[length - 1 :] == stretches[: 1 - length])
            present = self._phrases_from(columns, length)[firsts]
            is_wanted = np.isin(present, wanted, kind="sort")
            found = np.zeros((size, len(wanted)), np.float32)
            found[passages[firsts[is_wanted]], np.searchsorted(wanted, present[is_wanted])] = 1
            of_lengths.append(found)
        return np.concatenate(of_lengths, axis=1)

    def _phrases_from(self, columns: Array, length: int) -> Array:
        """A number for the phrase that starts at each place of a row of terms."""
        count = max(len(columns) - length + 1, 0)
        shifted = [columns[start : start + count] for start in range(length)]
        return np.asarray(np.ravel_multi_index(shifted, (max(len(self.terms), 1),) * length))

    def _find(self, text: Array) -> tuple[Array, Array]:
        """The places in `text` that hold one of the terms, and which term each holds."""
        maybe_wanted = np.zeros(2**16, bool)  # much quicker than np.isin
        maybe_wanted[self.terms.astype(np.uint16)] = True
        places = np.flatnonzero(maybe_wanted.take(text.astype(np.uint16)))
        columns = np.searchsorted(self.terms, text[places]).clip(max=len(self.terms) - 1)
        is_real = self.terms[columns] == text[places]
        return places[is_real], columns[is_real]

    def _among(self, others: list[int]) -> Array:
        wanted = set(others)
        return np.array([term in wanted for term in self.terms.tolist()], np.float32)


def idf(frequency: Array, total: int) -> Array:
    return np.asarray(np.log1p((total - frequency + 0.5) / (frequency + 0.5)), np.float32)


def bm25_tf(counts: Array, lengths: Array) -> Array:
    """`counts` has a row for each text, and a column for each term.

    k1 grows with the usual length of the texts, because in a long text many repeats of a term are still informative.
    """
    usual = max(float(lengths.mean()), 1)
    relative, k1 = lengths.astype(np.float32) / usual, _K1 * math.sqrt(max(usual / _TERMS_OF_A_PASSAGE, 1))
    return np.asarray(counts / (counts + k1 * (1 - _B + _B * relative)[:, None]))


def share_of(part: Array, whole: Array) -> Array:
    """It is 0 where the corpus has none of the query's terms."""
    return np.asarray(part / np.maximum(whole, 1e-6))


def matmul(tall: Array, narrow: Array) -> Array:
    """Multiply in slices that are too small for BLAS to start threads, which would keep the other cores busy."""
    rows = max(1, 200_000 // max(1, narrow.size))
    return np.concatenate([tall[start : start + rows] @ narrow for start in range(0, len(tall), rows)])
