"""The weights of the search, and the arithmetic that its two stages share.

Both stages add up weighted signals, and read the sums as the logarithms of odds. A hit's score is then the logarithm
of how likely its paper is to be meant, plus that of how likely the passage is to be wanted from that paper.
"""

from dataclasses import dataclass

import numpy as np

from paperscope.index.stored import Array

VERSION = 4
"""Raise it whenever a search would rank differently."""


@dataclass(frozen=True)
class RankingParams:
    """docs/internals/search.md says how they were chosen. benchmarks/retrieval_ablation.py measures each part."""

    verbatim: float = 8.0
    """Both stages use it, so that a rare number, name or phrase decides the paper and the passage."""

    # Which papers are meant
    clauses: bool = True
    paper_keywords: float = 0.4
    paper_vector: float = 1.0
    paper_float: float = 5.0
    quoted_title: float = 5.0
    opening: float = 0.5
    best_passage: float = 0.9
    exact: float = 0.2
    agreement: float = 0.4
    same_topic: float = 0.8
    paper: float = 0.65
    """Below 1, so that a less likely paper still gets a share."""
    named_paper: float = 0.3
    """Replaces `paper` when the caller names a few papers, and so wants hits from all of them."""

    # How well a passage matches
    keywords: float = 0.35
    vector: float = 0.5
    float_coverage: float = 2.5
    float_names: float = 0.15

    # What kind of passage it is
    table_or_algorithm: float = 1.8
    later_table: float = -0.5
    asked_table: float = 1.2
    asked_other_kind: float = 2.1
    overview: float = -0.9
    aside: float = -0.5
    setup: float = 0.5
    settings: float = 1.2
    table_of_words: float = -1.4
    plot: float = 0.8

    # How other passages lead to it
    cited: float = 0.35
    goes_on: float = 1.5
    """When a passage stops in mid-sentence, the next one scores at most this much less."""
    same_page: float = 1.2

    # Pictures
    images: float = 1.0
    images_per_looks_word: float = 4.0
    """Replaces `images` in a search for figures alone, times the number of the query's words that match `LOOKS`.

    So "a chart of the loss" is found mostly by its caption, and "dashed red curves" mostly by its picture.
    """
    longest_description: int = 30
    """In words. A longer query is unlikely to describe a picture, so image vectors are not used for it."""

    # How much work a search does
    shortlist: int = 60
    papers_read: int = 8
    """How many papers have their passages ranked, unless more are needed to fill the hits."""
    passages_embedded: int = 48
    """How many of their passages, the best by words and place, are compared by their vectors, unless `k` is more."""
    lead_over_pictures: float = 6.0
    """A paper that is this far behind the likeliest by its words has no figure embedded, which takes seconds."""


def z_scores(scores: Array, least_std: float = 1e-4) -> Array:
    return np.asarray((scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), least_std))


def log_shares(scores: Array) -> Array:
    """The logarithm of the softmax of each column."""
    return np.asarray(scores - np.logaddexp.reduce(scores, axis=0))


def weighted(signals: dict[str, Array], params: RankingParams) -> Array:
    """The weighted sum of the signals. Each has the name of its weight in `params`."""
    return np.asarray(sum(getattr(params, name) * signal for name, signal in signals.items()))


def best(scores: Array, k: int) -> Array:
    """The places of the `k` highest scores. Ties go to the earlier place, which means by paper id and position."""
    rounded = scores.round(4)
    least = np.partition(rounded, -k)[-k] if 0 < k < len(scores) else -np.inf
    contenders = np.flatnonzero((rounded >= least) & (rounded > -np.inf))
    return contenders[np.argsort(-rounded[contenders], kind="stable")[:k]]
