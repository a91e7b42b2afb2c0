"""Searching an index in two stages: find the papers that a query means, and then the passages within them."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from paperscope.index import ranking
from paperscope.index.ahead import EmbeddingAhead
from paperscope.index.encoder import Encoder
from paperscope.index.keywords import QueryTerms
from paperscope.index.papers import Papers
from paperscope.index.query import LOOKS, named_labels, text_and_clauses
from paperscope.index.ranking import RankingParams, best
from paperscope.index.segments import AllPapers
from paperscope.index.shards import KINDS, PaperFault
from paperscope.index.shortlist import Query, Shortlist
from paperscope.index.stored import Array
from paperscope.index.within import PassageRanker
from paperscope.records import Hit, Kind

T = TypeVar("T")
_PASSAGES_FOR_A_HIT = 3
"""Further papers are read until there are this many passages to choose each hit from."""
_LEAST_STD_OF_LOOKS = 0.02
"""A floor for the z-scores' divisor. Without it, a slight likeness would score highly among a few figures."""


class Index:
    def __init__(self, papers: Papers, corpus: AllPapers) -> None:
        self.params = RankingParams()
        self.papers, self._corpus = papers, corpus
        self._ahead = EmbeddingAhead(papers)
        self.dimensions = corpus.dimensions
        self._places = {paper.id: place for place, paper in enumerate(papers.listed)}
        builder, library = papers.builder, papers.library
        self.papers_with_figures = np.flatnonzero(
            self._eligible(["figure"], library.pdfs) & bool(builder.image_encoder)
        )
        """The places of the papers whose figures can be found by their appearance."""
        self.identity: dict[str, Any] = builder.text_identity | library.parser_identity
        self.identity["image_encoder"] = builder.image_identity if len(self.papers_with_figures) else None
        self.identity["ranking"] = ranking.VERSION

    def query_texts(self, query: str) -> list[str]:
        """The texts that a search embeds: the query, and then its clauses."""
        return text_and_clauses(query)[: None if self.params.clauses else 1]

    def search(
        self,
        query: str,
        k: int,
        kinds: Collection[Kind] = (),
        papers: Collection[str] = (),
        vectors: Array | None = None,
    ) -> list[Hit]:
        """Each of `papers` gets a hit, if `k` allows. `vectors` are those of `query_texts`, from a hosted encoder."""
        with self._ahead.paused():
            return _without_faulty_papers(lambda: self._best_passages(query, k, kinds, papers, vectors))

    def search_papers(
        self,
        query: str,
        k: int,
        kinds: Collection[Kind] = (),
        papers: Collection[str] = (),
        vectors: Array | None = None,
    ) -> list[Hit]:
        """The best papers, each with the passage that best shows why."""
        if not (shortlist := _without_faulty_papers(lambda: self._shortlist(query, k, kinds, papers, vectors))):
            return []
        scores = shortlist.scores
        return [self._hit(shortlist, (at, shortlist.telling_passage(at)), scores[at]) for at in best(scores, k)]

    def embed_ahead(self, hits: Iterable[Hit]) -> None:
        """Use a pause on the event loop to get ready for searches within these hits' papers."""
        self._ahead.after_search([self._places[hit.paper] for hit in hits])

    def all_to_look_at(self, query: str, kinds: Collection[Kind], papers: Collection[str]) -> list[int]:
        """All eligible papers with figures, if the query asks for a figure and describes it. Otherwise none."""
        if not (set(kinds) == {"figure"} and self._may_describe(query) and LOOKS.search(query)):
            return []
        return self._viewable(np.flatnonzero(self._eligible(kinds, papers)))

    def _best_passages(
        self, query: str, k: int, kinds: Collection[Kind], papers: Collection[str], vectors: Array | None
    ) -> list[Hit]:
        if not (shortlist := self._shortlist(query, k, kinds, papers, vectors)):
            return []
        read = self._papers_to_read(shortlist, k, are_named=bool(papers))
        each_gets_a_hit = 0 < len(set(papers)) <= k
        weight = self.params.named_paper if each_gets_a_hit else self.params.paper
        log_odds = {paper: weight * shortlist.scores[paper] for paper in read}
        by_paper = PassageRanker(shortlist, self.params).scores(log_odds, self.papers.vectors, k)
        places = [(paper, passage) for paper in read for passage in range(len(shortlist.shards[paper]))]
        scores = np.concatenate(by_paper)
        promised = np.concatenate([np.arange(len(of_paper)) == of_paper.argmax() for of_paper in by_paper])
        promised &= each_gets_a_hit
        chosen = promised.copy()
        chosen[best(np.where(promised, -np.inf, scores), k - promised.sum())] = True
        ranked = best(np.where(chosen, scores, -np.inf), k)
        return [self._hit(shortlist, places[at], scores[at]) for at in ranked]

    def _shortlist(
        self, text: str, k: int, kinds: Collection[Kind], papers: Collection[str], vectors: Array | None
    ) -> Shortlist | None:
        eligible = self._eligible(kinds, papers)
        if k < 1 or not eligible.any():
            return None
        texts = self.query_texts(text)
        if vectors is None:
            encoder = self.papers.builder.encoder
            assert isinstance(encoder, Encoder)
            vectors = encoder.queries(texts)
        wanted = np.array([not kinds or kind in kinds for kind in KINDS])
        query = Query(texts, vectors, QueryTerms(self._corpus, texts), wanted, eligible)

        def shortlist(looks: dict[int, Array]) -> Shortlist:
            return Shortlist(self._corpus, self.papers, query, looks, max(k, self.params.shortlist), self.params)

        if to_look_at := self.all_to_look_at(texts[0], kinds, papers):
            weight = self.params.images_per_looks_word * len(LOOKS.findall(texts[0]))
            return shortlist(self._looks(texts[0], to_look_at, weight))
        by_words = shortlist({})
        asks_for_a_picture = set(kinds) == {"figure"} or (wanted[KINDS.index("figure")] and LOOKS.search(texts[0]))
        if not (asks_for_a_picture and self._may_describe(texts[0])):
            return by_words
        likeliest = best(by_words.scores, self.params.papers_read)
        if not papers:
            likeliest = likeliest[by_words.scores[likeliest] >= by_words.scores.max() - self.params.lead_over_pictures]
        return shortlist(self._looks(texts[0], self._viewable(by_words.papers[likeliest]), self.params.images))

    def _papers_to_read(self, shortlist: Shortlist, k: int, *, are_named: bool) -> list[int]:
        """The papers whose passages are ranked, as places in the shortlist."""
        least, passages = max(self.params.papers_read, k if are_named else 0), 0
        chosen: list[int] = []
        for paper in best(shortlist.scores, len(shortlist.papers)):
            if len(chosen) >= least and passages >= _PASSAGES_FOR_A_HIT * k:
                break
            chosen.append(paper)
            passages += shortlist.allowed[shortlist.span(paper)].sum()
        return sorted(chosen)

    def _eligible(self, kinds: Collection[Kind], papers: Collection[str]) -> Array:
        wanted = np.full(len(self._places), not papers)
        wanted[[self._places[paper] for paper in papers if paper in self._places]] = True
        missing = list(self.papers.library.missing)  # a copy, because other threads may add to it
        wanted[[self._places[paper] for paper in missing if paper in self._places]] = False
        bits = sum(1 << at for at, kind in enumerate(KINDS) if not kinds or kind in kinds)
        return np.asarray(wanted & ((self._corpus.kinds & bits) > 0))

    def _viewable(self, papers: Array) -> list[int]:
        return [int(paper) for paper in np.intersect1d(papers, self.papers_with_figures)]

    def _may_describe(self, text: str) -> bool:
        return len(text.split()) <= self.params.longest_description and not named_labels(text)

    def _looks(self, text: str, papers: list[int], weight: float) -> dict[int, Array]:
        """For each paper, its figures' weighted z-scores for their images' similarity to the text."""
        vectors = self.papers.figure_vectors(papers)
        encoder = self.papers.builder.image_encoder
        if not (vectors and encoder):
            return {}
        described = encoder.queries([text])[0]
        cosines = {paper: figures @ described for paper, figures in vectors.items()}
        every = np.concatenate(list(cosines.values()))
        mean, std = every.mean(), max(every.std(), _LEAST_STD_OF_LOOKS)
        return {paper: weight * (of_paper - mean) / std for paper, of_paper in cosines.items()}

    def _hit(self, shortlist: Shortlist, place: tuple[int, int], score: float) -> Hit:
        at, passage = place
        paper, element = self.papers.listed[shortlist.papers[at]], shortlist.shards[at].element(passage)
        return Hit(**dict(element), paper=paper.id, title=paper.title, score=round(float(score), 4))


def _without_faulty_papers(search: Callable[[], T]) -> T:
    """A paper that fails during a search counts as missing from then on, so the search is repeated without it."""
    while True:
        with suppress(PaperFault):
            return search()
