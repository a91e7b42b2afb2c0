"""The second stage of a search: which passages of its likeliest papers the query wants."""

from collections.abc import Callable, Mapping

import numpy as np

from paperscope.index.keywords import bm25_tf, idf
from paperscope.index.query import CUES, named_labels, named_pages
from paperscope.index.ranking import RankingParams, best, log_shares, weighted, z_scores
from paperscope.index.shards import KINDS
from paperscope.index.shortlist import Shortlist, clause_columns
from paperscope.index.stored import Array, Shard, starts
from paperscope.index.structure import Link, Trait

VectorsOf = Callable[[Mapping[int, Array]], Array]
"""Is given some passages of each of some papers of the index, and returns a row for each passage."""
_LEAST_CLAUSE_WEIGHT = 0.2
"""A clause counts as being about a paper that is at least this likely, relative to the clause's likeliest paper."""
_LEAST_STD_OF_COSINES = 0.01
_NOT_EMBEDDED = -1.0
"""The z-score of a passage whose vector is not looked at."""
_NOT_NAMED = 1.0
"""What the other passages lose where a query names a float or a page."""
_REPEATED = 10.0
"""What a formula loses where its paragraph is the better hit."""


class PassageRanker:
    """Papers are known by their places in the shortlist."""

    def __init__(self, shortlist: Shortlist, params: RankingParams) -> None:
        self._shortlist, self._params = shortlist, params
        texts = shortlist.query.texts
        self._cues = np.array([[bool(cue.search(text)) for text in texts] for cue in CUES.values()])
        self._labels, self._pages = named_labels(texts[0]), named_pages(texts[0])

    def scores(self, log_odds: Mapping[int, float], vectors_of: VectorsOf, k: int) -> list[Array]:
        """For each paper, its passages' scores, which share out its odds. An unwanted one has minus infinity."""
        rough = {paper: self._without_vectors(paper) for paper in log_odds}
        so_far = {paper: log_odds[paper] + log_shares(rough[paper]) for paper in rough}
        likeness = self._likeness(so_far, vectors_of, max(k, self._params.passages_embedded))
        return [
            log_odds[paper] + self._shares(paper, rough[paper] + self._params.vector * of_paper)
            for paper, of_paper in zip(rough, likeness, strict=True)
        ]

    def _without_vectors(self, paper: int) -> Array:
        shortlist, span = self._shortlist, self._shortlist.span(paper)
        signals = self._matches(paper) | _kinds(shortlist.shards[paper]) | self._asked_kinds(paper)
        return np.where(shortlist.allowed[span], weighted(signals, self._params) + shortlist.visual[span], -np.inf)

    def _matches(self, paper: int) -> dict[str, Array]:
        shortlist, terms, shard = self._shortlist, self._shortlist.query.terms, self._shortlist.shards[paper]
        counts = shortlist.matches.counts[shortlist.span(paper)]
        has = np.sign(counts)
        # A word that occurs throughout a paper does not help to choose among its passages, so it counts less.
        rarity = np.sqrt(terms.passage_idf * idf(has.sum(axis=0), len(shard)))
        by_text = z_scores(bm25_tf(counts, shard.lengths) * rarity @ terms.membership)
        cited = np.zeros(len(shard))
        sources, targets = self._links(paper, Link.CITES).T
        np.maximum.at(cited, targets, by_text[sources, 0])
        return {
            "keywords": by_text[:, 0] + clause_columns(by_text).max(axis=1),
            "verbatim": shortlist.verbatim[shortlist.span(paper)],
            "float_coverage": shortlist.float_coverage[shortlist.span(paper)],
            "float_names": shortlist.is_float[shortlist.span(paper)] * (has @ (rarity * terms.is_name)),
            "cited": cited,
        }

    def _asked_kinds(self, paper: int) -> dict[str, Array]:
        """A cue earns half anywhere in the query, and the other half in a clause that is about this paper."""
        shard = self._shortlist.shards[paper]
        is_about_paper = self._shortlist.clause_weights(paper) >= _LEAST_CLAUSE_WEIGHT
        by_kind = np.zeros(len(KINDS))
        by_kind[list(map(KINDS.index, CUES))] = 0.5 * self._cues[:, 0] + 0.5 * clause_columns(self._cues)[
            :, is_about_paper
        ].any(axis=1)
        asked = by_kind[np.where(_has(shard, Trait.HOLDS_FORMULA), KINDS.index("formula"), shard.kinds)]
        is_table = shard.kinds == KINDS.index("table")
        return {"asked_table": asked * is_table, "asked_other_kind": asked * ~is_table}

    def _likeness(self, scores: Mapping[int, Array], vectors_of: VectorsOf, most: int) -> list[Array]:
        """For each paper, how like its passages' vectors are to the query's and to the best clause's.

        Embedding is the slowest part of a search, so only the best few passages by these scores are compared.
        """
        bounds = starts(list(map(len, scores.values())))
        chosen = np.sort(best(np.concatenate(list(scores.values())), most))
        of_papers = np.split(chosen, np.searchsorted(chosen, bounds[1:-1]))
        wanted = {
            int(self._shortlist.papers[paper]): passages - start
            for paper, passages, start in zip(scores, of_papers, bounds[:-1], strict=True)
            if len(passages)
        }
        by_text = z_scores(vectors_of(wanted) @ self._shortlist.query.vectors.T, _LEAST_STD_OF_COSINES)
        likeness = np.full(bounds[-1], 2 * _NOT_EMBEDDED)
        likeness[chosen] = by_text[:, 0] + z_scores(clause_columns(by_text).max(axis=1))
        return np.split(likeness, bounds[1:-1])

    def _shares(self, paper: int, scores: Array) -> Array:
        """The logarithm of each passage's share of the paper, once passages have had their effect on each other."""
        params, shard = self._params, self._shortlist.shards[paper]
        scores = scores - params.same_page * _ranks_on_page(scores, shard.pages)
        for source, target in self._links(paper, Link.GOES_ON).tolist():
            if scores[target] > -np.inf:
                scores[target] = max(scores[target], scores[source] - params.goes_on)
        for source, target in self._links(paper, Link.HOLDS).tolist():
            if scores[source] >= scores[target]:
                scores[target] -= _REPEATED
        # A question may need several passages, so half of the paper is shared out more evenly.
        shares = np.logaddexp(log_shares(scores), log_shares(scores / 2)) - np.log(2)
        return self._with_named_first(shares, shard)

    def _links(self, paper: int, kind: Link) -> Array:
        links = self._shortlist.shards[paper].links
        return np.asarray(links[links[:, 2] == kind, :2])

    def _with_named_first(self, scores: Array, shard: Shard) -> Array:
        """A float that the query names comes first, or else the best passage of a page that it names."""
        if not (self._labels or self._pages):
            return scores
        is_allowed = scores > -np.inf
        by_label = is_allowed & np.isin(shard.labels, self._labels)
        by_page = is_allowed & np.isin(shard.pages, self._pages)
        named = next((found for found in (by_label & by_page, by_label, by_page) if found.any()), None)
        if named is None:
            return scores
        among_named = scores - scores[named].max()
        if by_label.any():  # all the named floats come first, and keep their order
            among_named = _NOT_NAMED * np.expm1(among_named.clip(max=0)) / 2
        return np.where(named, np.maximum(among_named, scores - _NOT_NAMED), scores - _NOT_NAMED)


def _kinds(shard: Shard) -> dict[str, Array]:
    """The signals that do not depend on the query."""
    is_table = shard.kinds == KINDS.index("table")
    return {
        "table_or_algorithm": is_table | (shard.kinds == KINDS.index("algorithm")),
        "later_table": is_table * np.log(np.maximum(np.cumsum(is_table), 1)),  # the main results come first
        "overview": _has(shard, Trait.OVERVIEW),
        "aside": _has(shard, Trait.ASIDE),
        "setup": _has(shard, Trait.SETUP),
        "settings": _has(shard, Trait.STATES_SETTING).astype(int) + _has(shard, Trait.STATES_SETTINGS),
        "table_of_words": _has(shard, Trait.TABLE_OF_WORDS),
        "plot": _has(shard, Trait.PLOT),
    }


def _has(shard: Shard, trait: Trait) -> Array:
    return np.asarray((shard.traits & trait.value) > 0)


def _ranks_on_page(scores: Array, pages: Array) -> Array:
    """Each passage's rank among those of its page, where the best has rank 0."""
    order = np.lexsort((-scores.round(4), pages))
    ranks = np.empty(len(scores), np.int64)
    ranks[order] = np.arange(len(scores)) - np.searchsorted(pages[order], pages[order])
    return ranks
