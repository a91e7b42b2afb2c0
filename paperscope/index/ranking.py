"""Scoring the papers of a shortlist, and their passages.

Every signal is a z-score within the shortlist, so that the weights mean the same in a corpus of any size. Arrays of
scores have a column for the whole query, and then one for each facet.
"""

from dataclasses import dataclass

import numpy as np

from paperscope.index.shards import KINDS
from paperscope.index.stored import Array, Stored

VERSION = 2
"""Raise it whenever a search would rank differently."""
_K1, _B = 1.2, 0.75


@dataclass(frozen=True)
class Recipe:
    """The weight of each signal. benchmarks/retrieval_ablation.py measures what each is worth."""

    keywords: float = 1.0
    vectors: float = 2.0
    facets: float = 2.0
    paper: float = 1.0
    whole_paper: float = 1.0
    exhibits: float = 0.5
    local: float = 1.0
    images: float = 0.25
    images_among_figures: float = 2.5
    longest_description: int = 30
    """In words. A longer query is a question and no description of a picture, and image vectors only mislead it."""
    same_page: float = 2.0
    same_paper: float = 0.2
    shortlist: int = 60


@dataclass(frozen=True)
class Query:
    terms: Array
    """Places in the vocabulary, in order."""
    uses: Array
    """For each term, which columns have it."""


def standardised(scores: Array, least_spread: float = 1e-4) -> Array:
    return np.asarray((scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), least_spread))


def _rarity(holders: Array, total: Array | int) -> Array:
    return np.asarray(np.log1p((total - holders + 0.5) / (holders + 0.5)), np.float32)


def _saturated(counts: Array, relative_lengths: Array) -> Array:
    return np.asarray(counts / (counts + _K1 * (1 - _B + _B * relative_lengths)))


def _product(tall: Array, narrow: Array) -> Array:
    """In slices too small for BLAS to wake its threads, which would spin on the other cores long afterwards."""
    rows = max(1, 200_000 // max(1, narrow.size))
    return np.concatenate([tall[start : start + rows] @ narrow for start in range(0, len(tall), rows)])


def paper_keywords(stored: Stored, query: Query) -> Array:
    """BM25 of every paper as one text."""
    counts = np.zeros((len(query.terms), len(stored.papers)), np.float32)
    starts, ends = stored.posting_starts[query.terms], stored.posting_starts[query.terms + 1]
    for row, start, end in zip(counts, starts, ends, strict=True):
        row[stored.posting_papers[start:end]] = stored.posting_counts[start:end]
    weights = _saturated(counts, stored.paper_lengths / max(stored.paper_lengths.mean(), 1))
    return _product(weights.T * _rarity(ends - starts, len(stored.papers)), query.uses)


class Shortlist:
    def __init__(self, stored: Stored, papers: Array, query: Query, vectors: Array, recipe: Recipe) -> None:
        self._stored, self._query, self._recipe = stored, query, recipe
        self.papers = papers
        starts, ends = stored.paper_starts[papers], stored.paper_starts[papers + 1]
        self.passages = np.concatenate([np.arange(start, end) for start, end in zip(starts, ends, strict=True)])
        self.owners = np.repeat(np.arange(len(papers)), ends - starts)
        self._firsts = np.flatnonzero(np.diff(self.owners, prepend=-1))
        turned = (np.diff(stored.pages[self.passages], prepend=0) != 0) | (np.diff(self.owners, prepend=-1) != 0)
        self._pages = np.cumsum(turned) - 1
        self._counts = self._term_counts(stored.term_starts[starts], stored.term_starts[ends])
        self._rarity = _rarity(stored.spread[query.terms], len(stored.kinds))
        self._lengths = stored.lengths[self.passages]
        own = (stored.vectors.reconstruct_n(int(start), int(size)) for start, size in np.c_[starts, ends - starts])
        self._dense = standardised(np.concatenate([_product(part, vectors.T) for part in own]), 0.01)

    def _term_counts(self, starts: Array, ends: Array) -> Array:
        """How often each passage has each term of the query."""
        stored, wanted = self._stored, self._stored.vocabulary[self._query.terms]
        spans = [slice(start, end) for start, end in zip(starts, ends, strict=True)]
        terms = np.concatenate([stored.terms[span] for span in spans])
        sieve = np.zeros(2**16, bool)  # much quicker than np.isin
        sieve[wanted.astype(np.uint16)] = True
        places = np.flatnonzero(sieve[terms.astype(np.uint16)])
        columns = np.searchsorted(wanted, terms[places]).clip(max=len(wanted) - 1)
        real = wanted[columns] == terms[places]
        places, columns = places[real], columns[real]
        sizes = stored.term_starts[self.passages + 1] - stored.term_starts[self.passages]
        counts = np.zeros((len(self.passages), len(wanted)), np.float32)
        rows = np.searchsorted(np.cumsum(sizes), places, side="right")
        counts[rows, columns] = np.concatenate([stored.counts[span] for span in spans])[places]
        return counts

    def _keywords(self, counts: Array, lengths: Array, rarity: Array) -> Array:
        weights = _saturated(counts, lengths[:, None] / max(lengths.mean(), 1)) * rarity
        return standardised(_product(weights, self._query.uses))

    def paper_scores(self, whole_papers: Array, allowed: Array, pictures: Array) -> Array:
        """By a paper's best passage and by its whole text, for the query and for the facet that it fits best."""
        recipe = self._recipe
        passages = recipe.keywords * self._keywords(self._counts, self._lengths, self._rarity)
        passages += recipe.vectors * self._dense + pictures[:, None]
        best = np.maximum.reduceat(np.where(allowed[:, None], passages, -np.inf), self._firsts)
        whole = recipe.whole_paper * recipe.keywords * standardised(whole_papers[self.papers])
        scores = standardised(best) + whole
        return standardised(scores[:, 0] + (recipe.facets * scores[:, 1:].max(axis=1) if scores.shape[1] > 1 else 0))

    def _passage_keywords(self, rarity: Array) -> Array:
        return self._keywords(self._counts, self._lengths, rarity)[:, 0]

    def passage_scores(self, paper_scores: Array, pictures: Array) -> Array:
        recipe = self._recipe
        # A word that fills a paper says which paper is meant, but not where in it to look. The 5 spares short papers.
        holders = np.add.reduceat((self._counts > 0).astype(np.float32), self._firsts)
        share = holders / (np.bincount(self.owners)[:, None] + 5).astype(np.float32)
        rarity = (self._rarity * (1 - recipe.local * share))[self.owners]
        scores = recipe.keywords * self._passage_keywords(rarity) + recipe.vectors * self._dense[:, 0]
        scores /= recipe.keywords + recipe.vectors
        exhibits = np.isin(self._stored.kinds[self.passages], [KINDS.index("table"), KINDS.index("algorithm")])
        scores += recipe.exhibits * exhibits + pictures
        return np.asarray(scores + recipe.paper * paper_scores[self.owners])

    def varied(self, scores: Array) -> Array:
        """Each further passage from the same page or paper counts for less, as questions span several."""
        scores = scores - self._recipe.same_page * _places(scores, self._pages)
        return scores - self._recipe.same_paper * _places(scores, self.owners)


def _places(scores: Array, groups: Array) -> Array:
    """How many of its own group are ahead of each. The groups are in order."""
    places = np.empty(len(scores), np.int64)
    places[np.lexsort((-scores.round(4), groups))] = np.arange(len(scores)) - np.searchsorted(groups, groups)
    return places
