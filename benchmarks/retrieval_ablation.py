"""What each part of the ranking is worth, as a Markdown table.

usage: retrieval_ablation.py PAPERS ABSTRACTS [--slow]

PAPERS is a dataset whose reasoning rows list their `evidence`, and ABSTRACTS is an induction dataset.
retrieval_figures.jsonl describes figures of PAPERS by their looks; a model wrote it from a random sample of crops.
--slow adds the rows that need a second index or a cross-encoder.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from math import log2
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

import numpy as np

from paperscope.data.dataset import open_dataset
from paperscope.fetch.supply import open_library
from paperscope.index import passages
from paperscope.index.build import open_index
from paperscope.index.encoder import QuantizedEncoder
from paperscope.index.images import ImageEncoder
from paperscope.index.ranking import RankingParams, Shortlist
from paperscope.index.search import Index
from paperscope.index.settings import IndexSettings
from paperscope.index.stored import Array
from paperscope.records import Hit
from paperscope.storage import Log

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
ABLATIONS: dict[str, dict[str, Any]] = {
    "Default": {},
    "No vectors": {"vectors": 0},
    "No keywords": {"keywords": 0},
    "No facets": {"facets": 0},
    "No paper score for passages": {"paper": 0},
    "No whole-paper keywords": {"whole_paper": 0},
    "No discount of a paper's common words": {"common_word_discount": 0},
    "No bonus for tables and algorithms": {"table_bonus": 0},
    "No penalty for the same page": {"same_page": 0},
    "No penalty for the same paper": {"same_paper": 0},
    "No image vectors": {"images": 0, "images_among_figures": 0},
    "Image vectors for long questions too": {"longest_description": 10_000},
}
COLUMNS = (
    "Evidence pages",
    "Evidence elements",
    "Recall@5",
    "SciFact nDCG@10",
    "Figure by looks",
    "Figure by question",
)


class WithPages(Shortlist):
    """Half of a passage's keyword score is its whole page's."""

    def _passage_keywords(self, idf: Array) -> Array:
        firsts = np.flatnonzero(np.diff(self._pages, prepend=-1))
        counts, lengths = (np.add.reduceat(array, firsts) for array in (self._counts, self._lengths))
        pages = self._keywords(counts, lengths, idf[firsts])[self._pages, 0]
        return np.asarray((super()._passage_keywords(idf) + pages) / 2)


def opened(folder: Path) -> Index:
    return open_index(open_library(open_dataset(folder, "corpus_1", None)), IndexSettings())


def evidence(folder: Path, search: Callable[[str], list[Hit]]) -> tuple[float, float]:
    """The share of evidence pages among ten hits, and the same where a float counts only if it is itself the hit."""
    pages, elements = [], []
    for row in Log(folder / "reasoning_corpus_1.jsonl"):
        hits = search(row["question"])
        gold = {(e["paper"], e["page"], None if e["kind"] == "formula" else e["label"]) for e in row["evidence"]}
        found = {(hit.paper, hit.page, None if hit.kind == "formula" else hit.label) for hit in hits}
        pages.append(len({g[:2] for g in gold} & {f[:2] for f in found}) / len({g[:2] for g in gold}))
        elements.append(len(gold & found) / len(gold))
    return mean(pages), mean(elements)


def induction(folder: Path, index: Index) -> tuple[float, float]:
    """Recall@5 and nDCG@10."""
    recalls, gains = [], []
    for row in Log(folder / "induction_corpus_1.jsonl"):
        gold = {paper.get("id") or paper["title"] for paper in row["answer"]}
        right = [hit.paper in gold or hit.title in gold for hit in index.search_papers(row["question"], 10)]
        recalls.append(sum(right[:5]) / len(gold))
        ideal = sum(1 / log2(rank + 2) for rank in range(min(10, len(gold))))
        gains.append(sum(found / log2(rank + 2) for rank, found in enumerate(right)) / ideal)
    return mean(recalls), mean(gains)


def figures(folder: Path, index: Index) -> tuple[float, float]:
    """How often a figure is among five figures: for a description of its looks, and for a question that needs it."""

    def found(query: str, figure: dict[str, Any]) -> bool:
        return any(
            (hit.paper, hit.label) == (figure["paper"], figure["label"]) for hit in index.search(query, 5, ["figure"])
        )

    questions = Log(folder / "reasoning_corpus_1.jsonl")
    return (
        mean(found(row["query"], row) for row in Log(Path(__file__).with_name("retrieval_figures.jsonl"))),
        mean(found(row["question"], e) for row in questions for e in row["evidence"] if e["kind"] == "figure"),
    )


def measure(papers: Path, index: Index, abstracts: Path, other: Index) -> list[float | None]:
    pages, elements = evidence(papers, lambda question: index.search(question, 10))
    return [pages, elements, induction(papers, index)[0], induction(abstracts, other)[1], *figures(papers, index)]


def show(name: str, values: list[float | None]) -> None:
    print(f"| {name} |", *("|" if value is None else f"{value:.3f} |" for value in values), flush=True)


def rerank(papers: Path, index: Index) -> None:
    from sentence_transformers import CrossEncoder

    model, seconds = CrossEncoder(RERANKER), []

    @cache
    def reranked(question: str) -> tuple[list[Hit], list[int]]:
        hits, start = index.search(question, 20), time.perf_counter()
        ranked = model.rank(question, [f"{hit.title}. {hit.text}" for hit in hits], show_progress_bar=False)
        seconds.append(time.perf_counter() - start)
        return hits, [row["corpus_id"] for row in ranked]

    def search(question: str, first_weight: int) -> list[Hit]:
        hits, order = reranked(question)
        return [hits[at] for at in sorted(order, key=lambda at: order.index(at) + first_weight * at)[:10]]

    show("Top 20 reranked by a cross-encoder", [*evidence(papers, lambda q: search(q, 0)), *[None] * 4])
    show("The same, fused with the first ranks", [*evidence(papers, lambda q: search(q, 1)), *[None] * 4])
    print(f"\nReranking takes {mean(seconds):.2f} s a query.")


def remember_queries() -> None:
    for encoder in (QuantizedEncoder, ImageEncoder):
        remembered = cache(encoder.queries)
        patch.object(encoder, "queries", lambda self, texts, known=remembered: known(self, tuple(texts))).start()


def main(papers: Path, abstracts: Path, slow: bool) -> None:
    remember_queries()
    index, other = opened(papers), opened(abstracts)
    print("| |", *(f"{column} |" for column in COLUMNS))
    print("|---" * (len(COLUMNS) + 1) + "|")
    for name, change in ABLATIONS.items():
        index.params = other.params = replace(RankingParams(), **change)
        show(name, measure(papers, index, abstracts, other))
    index.params = other.params = RankingParams()
    with patch("paperscope.index.search.Shortlist", WithPages):
        show("With a page score", measure(papers, index, abstracts, other))
    if slow:
        with patch.multiple(passages, MOST_MENTIONS=0, VERSION=-passages.VERSION):
            show("No mentions with floats", measure(papers, opened(papers), abstracts, other))
        rerank(papers, index)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), "--slow" in sys.argv)
