"""Scoring the papers of a shortlist, and their passages.

Every signal is a z-score within the shortlist, so that the weights mean the same in a corpus of any size. Arrays of
scores have a column for the whole query, and then one for each facet.
"""

from dataclasses import dataclass

import numpy as np

from paperscope.index.shards import KINDS
from paperscope.index.stored import Array, StoredIndex

VERSION = 2
"""Raise it whenever a search would rank differently."""
_K1, _B = 1.2, 0.75


@dataclass(frozen=True)
class RankingParams:
    """The weight of each signal. benchmarks/retrieval_ablation.py measures what each is worth."""

    keywords: float = 1.0
    vectors: float = 2.0
    facets: float = 2.0
    paper: float = 1.0
    whole_paper: float = 1.0
    table_bonus: float = 0.5
    """For algorithms too."""
    common_word_discount: float = 1.0
    images: float = 0.25
    images_among_figures: float = 2.5
    longest_description: int = 30
    """In words. A longer query is unlikely to describe a picture, so image vectors are not used for it."""
    same_page: float = 2.0
    same_paper: float = 0.2
    shortlist: int = 60


@dataclass(frozen=True)
class Query:
    terms: Array
    """Sorted positions in the vocabulary."""
    membership: Array
    """A row for each term: 1 in the columns of the query and of the facets that contain it."""


def z_scores(scores: Array, least_std: float = 1e-4) -> Array:
    return np.asarray((scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), least_std))


def _idf(frequency: Array, total: Array | int) -> Array:
    return np.asarray(np.log1p((total - frequency + 0.5) / (frequency + 0.5)), np.float32)


def _bm25_tf(counts: Array, relative_lengths: Array) -> Array:
    return np.asarray(counts / (counts + _K1 * (1 - _B + _B * relative_lengths)))


def _matmul(tall: Array, narrow: Array) -> Array:
    """In slices too small for BLAS to wake its threads, which would spin on the other cores long afterwards."""
    rows = max(1, 200_000 // max(1, narrow.size))
    return np.concatenate([tall[start : start + rows] @ narrow for start in range(0, len(tall), rows)])


def paper_keywords(stored: StoredIndex, query: Query) -> Array:
    """BM25 of every paper as one text."""
    counts = np.zeros((len(query.terms), len(stored.papers)), np.float32)
    starts, ends = stored.posting_starts[query.terms], stored.posting_starts[query.terms + 1]
    for row, start, end in zip(counts, starts, ends, strict=True):
        row[stored.posting_papers[start:end]] = stored.posting_counts[start:end]
    weights = _bm25_tf(counts, stored.paper_lengths / max(stored.paper_lengths.mean(), 1))
    return _matmul(weights.T * _idf(ends - starts, len(stored.papers)), query.membership)


class Shortlist:
    def __init__(self, stored: StoredIndex, papers: Array, query: Query, vectors: Array, params: RankingParams) -> None:
        self._stored, self._query, self._params = stored, query, params
        self.papers = papers
        starts, ends = stored.paper_starts[papers], stored.paper_starts[papers + 1]
        self.passages = np.concatenate([np.arange(start, end) for start, end in zip(starts, ends, strict=True)])
        self.owners = np.repeat(np.arange(len(papers)), ends - starts)
        self._firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        new_page = (np.diff(stored.pages[self.passages], prepend=0) != 0) | (np.diff(self.owners, prepend=-1) != 0)
        self._pages = np.cumsum(new_page) - 1
        self._counts = self._term_counts(stored.term_starts[starts], stored.term_starts[ends])
        self._idf = _idf(stored.frequencies[query.terms], len(stored.kinds))
        self._lengths = stored.lengths[self.passages]
        own = (stored.vectors.reconstruct_n(int(start), int(size)) for start, size in np.c_[starts, ends - starts])
        self._dense = z_scores(np.concatenate([_matmul(part, vectors.T) for part in own]), 0.01)

    def _term_counts(self, starts: Array, ends: Array) -> Array:
        """How often each passage has each term of the query."""
        stored, wanted = self._stored, self._stored.vocabulary[self._query.terms]
        spans = [slice(start, end) for start, end in zip(starts, ends, strict=True)]
        terms = np.concatenate([stored.terms[span] for span in spans])
        maybe_wanted = np.zeros(2**16, bool)  # much quicker than np.isin
        maybe_wanted[wanted.astype(np.uint16)] = True
        places = np.flatnonzero(maybe_wanted[terms.astype(np.uint16)])
        columns = np.searchsorted(wanted, terms[places]).clip(max=len(wanted) - 1)
        real = wanted[columns] == terms[places]
        places, columns = places[real], columns[real]
        sizes = stored.term_starts[self.passages + 1] - stored.term_starts[self.passages]
        counts = np.zeros((len(self.passages), len(wanted)), np.float32)
        rows = np.searchsorted(np.cumsum(sizes), places, side="right")
        counts[rows, columns] = np.concatenate([stored.counts[span] for span in spans])[places]
        return counts

    def _keywords(self, counts: Array, lengths: Array, idf: Array) -> Array:
        weights = _bm25_tf(counts, lengths[:, None] / max(lengths.mean(), 1)) * idf
        return z_scores(_matmul(weights, self._query.membership))

    def paper_scores(self, whole_papers: Array, allowed: Array, visual: Array) -> Array:
        """By a paper's best passage and by its whole text, for the query and for the facet that it fits best."""
        params = self._params
        passages = params.keywords * self._keywords(self._counts, self._lengths, self._idf)
        passages += params.vectors * self._dense + visual[:, None]
        best = np.maximum.reduceat(np.where(allowed[:, None], passages, -np.inf), self._firsts)
        whole = params.whole_paper * params.keywords * z_scores(whole_papers[self.papers])
        scores = z_scores(best) + whole
        best_facet = scores[:, 1:].max(axis=1) if scores.shape[1] > 1 else 0
        return z_scores(scores[:, 0] + params.facets * best_facet)

    def _passage_keywords(self, idf: Array) -> Array:
        return self._keywords(self._counts, self._lengths, idf)[:, 0]

    def passage_scores(self, paper_scores: Array, visual: Array) -> Array:
        params = self._params
        # A word found all over a paper identifies the paper, but no passage of it. The 5 smooths short papers.
        frequency = np.add.reduceat((self._counts > 0).astype(np.float32), self._firsts)
        share = frequency / (np.bincount(self.owners)[:, None] + 5).astype(np.float32)
        idf = (self._idf * (1 - params.common_word_discount * share))[self.owners]
        scores = params.keywords * self._passage_keywords(idf) + params.vectors * self._dense[:, 0]
        scores /= params.keywords + params.vectors
        tabular = np.isin(self._stored.kinds[self.passages], [KINDS.index("table"), KINDS.index("algorithm")])
        scores += np.where(tabular, params.table_bonus, 0) + visual
        return np.asarray(scores + params.paper * paper_scores[self.owners])

    def diversify(self, scores: Array) -> Array:
        """Each further passage from the same page or paper counts for less, as questions span several."""
        scores = scores - self._params.same_page * _group_ranks(scores, self._pages)
        return scores - self._params.same_paper * _group_ranks(scores, self.owners)


def _group_ranks(scores: Array, groups: Array) -> Array:
    """Each score's rank within its group, from 0. `groups` is sorted."""
    places = np.empty(len(scores), np.int64)
    places[np.lexsort((-scores.round(4), groups))] = np.arange(len(scores)) - np.searchsorted(groups, groups)
    return places
