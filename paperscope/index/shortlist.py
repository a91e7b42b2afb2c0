"""The first stage of a search: which papers the query means. It needs one vector for each paper, and no passage's."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from paperscope.index.keywords import QueryTerms, bm25_tf, idf, matmul, share_of
from paperscope.index.papers import Papers
from paperscope.index.ranking import RankingParams, best, log_shares, weighted, z_scores
from paperscope.index.segments import AllPapers
from paperscope.index.shards import KINDS
from paperscope.index.stored import Array, starts

_OPENING_PAGES = 2
_USUAL_CLAUSE = 10
"""In terms. A longer clause says more about its paper, and a shorter one less."""
_PLACES_FOR_THE_WHOLE_QUERY = 4
"""The whole query fills this many places of the shortlist for each place that a clause fills."""
_LEAST_STD_OF_COSINES = 0.01
_LEAST_LIKENESS = -2.5
_LEAST_SHARE = 1e-9


@dataclass(frozen=True)
class Query:
    texts: list[str]
    """The whole query, and then its clauses."""
    vectors: Array
    terms: QueryTerms
    kinds: Array
    """Whether each kind of passage is wanted."""
    eligible: Array
    """Whether each paper is wanted, and has a passage of such a kind."""


class Shortlist:
    """Arrays about the query have a column for the whole of it, and then one for each clause."""

    def __init__(
        self,
        corpus: AllPapers,
        papers: Papers,
        query: Query,
        looks: Mapping[int, Array],
        size: int,
        params: RankingParams,
    ) -> None:
        """`looks` gives, for some papers, what each of their figures gains for looking like the query."""
        self.query, self._params = query, params
        self.papers = _candidates(corpus, query, looks, size)
        self.shards = [papers.shard(paper) for paper in self.papers.tolist()]
        self._vectors = np.array([shard.vector for shard in self.shards], np.float32)
        self._starts = starts(list(map(len, self.shards)))
        kinds = np.concatenate([shard.kinds for shard in self.shards])
        self.is_float = (kinds == KINDS.index("table")) | (kinds == KINDS.index("figure"))
        self._lengths = np.concatenate([shard.lengths for shard in self.shards])
        self.allowed, self.visual = query.kinds[kinds], np.zeros(len(kinds), np.float32)
        for at, paper in enumerate(self.papers.tolist()):
            if paper in looks:
                self.visual[self.span(at)][self.shards[at].kinds == KINDS.index("figure")] = looks[paper]
        terms = query.terms
        self.matches = terms.matches(self.shards)
        self._has = np.sign(self.matches.counts) * self.allowed[:, None]
        weights = bm25_tf(self.matches.counts, self._lengths)
        self._keywords = matmul(weights, terms.passage_idf[:, None] * terms.membership) * self.allowed[:, None]
        coverage = share_of(matmul(self._has, terms.paper_idf), terms.paper_idf.sum())
        self.float_coverage = self.is_float * coverage**2
        """For each table and figure, the square of the share of the query that it holds. Rare terms count more."""
        self.verbatim = self._verbatim()
        self.log_claims, self.scores = self._scores()
        """How likely each clause is to be about each paper, and how likely the paper is to be meant, as logarithms."""

    def span(self, paper: int) -> slice:
        """Where the paper at this place of the shortlist lies within the arrays about passages."""
        return slice(self._starts[paper], self._starts[paper + 1])

    def clause_weights(self, paper: int) -> Array:
        """For each clause: 1 if this is its likeliest paper, and less the less likely it is."""
        return np.asarray(np.exp(self.log_claims[paper] - self.log_claims.max(axis=0)))

    def telling_passage(self, paper: int) -> int:
        """The passage that best matches the clauses which are about this paper."""
        span = self.span(paper)
        scores = clause_columns(self._keywords[span]) @ self.clause_weights(paper) + self.visual[span]
        return int(best(np.where(self.allowed[span], scores, -np.inf), 1)[0])

    def _signals(self) -> tuple[dict[str, Array], dict[str, Array]]:
        """The papers' signals for the whole query, and their signals for each clause."""
        terms, firsts = self.query.terms, self._starts[:-1]
        # Names and numbers mean little to an encoder, so vectors count by the share of the query that is neither.
        described = 1 - share_of(terms.passage_idf @ terms.is_name, terms.passage_idf.sum())
        cosines = described * _likeness(matmul(self._vectors, self.query.vectors.T))
        sizes = np.maximum(terms.membership.sum(axis=0), 1) / _USUAL_CLAUSE
        sizes[0] = 1
        of_query = {
            "paper_keywords": z_scores(terms.whole_papers[self.papers, :1]),
            "paper_vector": cosines[:, :1],
            "quoted_title": np.array([[terms.quotes_title(shard)] for shard in self.shards]),
            "verbatim": np.maximum.reduceat(self.verbatim, firsts)[:, None],
            "paper_float": np.maximum.reduceat(self.float_coverage, firsts)[:, None],
        }
        of_clauses = {
            "paper_vector": sizes * cosines,
            "opening": sizes * z_scores(self._openings()),
            "best_passage": sizes * z_scores(np.maximum.reduceat(self._keywords, firsts)),
            "exact": self._exact_matches(),
        }
        return of_query, {name: clause_columns(signal) for name, signal in of_clauses.items()}

    def _verbatim(self) -> Array:
        """For each passage, the square of the share of the query that it holds word for word, where few others do.

        The words of its paper's title do not count: a query uses those to name the paper, and not a place in it.
        """
        terms, matches, sizes = self.query.terms, self.matches, np.diff(self._starts)
        beyond_title = (1 - matches.in_title) * terms.passage_idf
        of_terms = beyond_title / np.sqrt(terms.passages_with)
        of_phrases = terms.over_phrases(beyond_title.T).T / np.sqrt(matches.phrases.sum(axis=0).clip(min=1))
        held = np.einsum("ij,ij->i", self._has, of_terms.repeat(sizes, axis=0))
        held += np.einsum("ij,ij->i", matches.phrases, of_phrases.repeat(sizes, axis=0)) * self.allowed
        return np.asarray(share_of(held, terms.passage_idf.sum()).clip(max=1) ** 2)

    def _openings(self) -> Array:
        """The BM25 of each paper's opening pages."""
        terms, firsts = self.query.terms, self._starts[:-1]
        in_opening = np.concatenate([shard.pages for shard in self.shards]) <= _OPENING_PAGES
        counts = np.add.reduceat(self.matches.counts * in_opening[:, None], firsts)
        lengths = np.add.reduceat(self._lengths * in_opening, firsts)
        return np.asarray(bm25_tf(counts, lengths) * terms.paper_idf @ terms.membership)

    def _exact_matches(self) -> Array:
        """The summed idf of the names that one passage has, the phrases that the paper has, and its title's terms.

        This is no z-score, so a single match that is rare enough decides.
        """
        terms, matches = self.query.terms, self.matches
        names = matmul(self._has, (terms.passage_idf * terms.is_name)[:, None] * terms.membership)
        in_papers = np.maximum.reduceat(matches.phrases, self._starts[:-1])
        phrases = in_papers * idf(in_papers.sum(axis=0), len(self.papers)) @ terms.pairs_within_texts()
        title = matches.in_title * terms.paper_idf @ terms.membership
        return np.asarray(np.maximum.reduceat(names, self._starts[:-1]) + phrases + title)

    def _scores(self) -> tuple[Array, Array]:
        """The papers of one question tend to share a topic, so a second round favours those like the first's best."""
        of_query, of_clauses = (weighted(signals, self._params) for signals in self._signals())
        of_query += np.maximum.reduceat(np.where(self.allowed, self.visual, 0), self._starts[:-1])[:, None]
        _, first = self._picked(of_query, of_clauses)
        return self._picked(of_query + self._params.same_topic * self._likeness_to_others(first), of_clauses)

    def _picked(self, of_query: Array, of_clauses: Array) -> tuple[Array, Array]:
        """Each clause picks a paper, among those that suit the whole query.

        A clause counts less if its own pick disagrees with the whole query's, as "Answer to one decimal" would.
        """
        claims = log_shares(of_clauses + of_query)
        agreement = np.logaddexp.reduce(claims + log_shares(of_clauses), axis=0)
        return claims, np.logaddexp.reduce(claims + log_shares(agreement * self._params.agreement), axis=1)

    def _likeness_to_others(self, scores: Array) -> Array:
        """As a column: each paper's mean cosine with the others, among which the likelier count more."""
        shares = np.exp(log_shares(self._params.paper * scores.astype(np.float64)))[:, None]
        vectors = self._vectors.astype(np.float64)
        others = ((shares * vectors).sum(axis=0) - shares * vectors) / np.maximum(1 - shares, _LEAST_SHARE)
        return _likeness((vectors * others).sum(axis=1, keepdims=True))


def clause_columns(by_text: Array) -> Array:
    """The columns of the clauses. A query with no clauses counts as a single clause."""
    return by_text[:, 1:] if by_text.shape[1] > 1 else by_text


def _likeness(cosines: Array) -> Array:
    """Z-scores with a floor, so that the one paper on another topic can still be found by its words."""
    return np.maximum(z_scores(cosines, _LEAST_STD_OF_COSINES), _LEAST_LIKENESS)


def _candidates(corpus: AllPapers, query: Query, looks: Mapping[int, Array], size: int) -> Array:
    """The papers with the best rank in any list: by keywords or by vector, for the query or a clause, or by picture."""
    eligible = query.eligible
    if eligible.sum() <= size:
        return np.flatnonzero(eligible)
    by_keywords, by_vector = query.terms.whole_papers.T, corpus.nearest(query.vectors, size, eligible)
    by_picture = np.zeros(len(corpus))
    by_picture[list(looks)] = [gains.max() for gains in looks.values()]
    of_parts = [by_picture, query.terms.held, *by_keywords[1:], *by_vector[1:]]
    lists = [(by_keywords[0], 1), (by_vector[0], 1), *((scores, _PLACES_FOR_THE_WHOLE_QUERY) for scores in of_parts)]
    ranks = np.where(eligible, _PLACES_FOR_THE_WHOLE_QUERY * size, np.inf)
    for scores, step in lists:
        found = np.flatnonzero(eligible & (scores > 0))
        first = found[best(scores[found], size)]
        ranks[first] = np.minimum(ranks[first], step * np.arange(len(first)))
    return np.sort(best(-ranks, size))
