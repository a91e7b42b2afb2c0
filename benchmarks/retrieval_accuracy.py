"""Recompute the "Default" row of the accuracy table in docs/index.md, and fail if a figure has fallen.

usage: retrieval_accuracy.py PAPERS SCIFACT

PAPERS is a dataset with induction rows, and reasoning rows that list their `evidence`. SCIFACT is an induction dataset.
Both are indexed on first use, which takes many minutes. retrieval_ablation.py recomputes the table's other rows.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from math import log2
from pathlib import Path
from statistics import fmean

from guard import Figure, Row, check, paperscope, read_rows

COLUMNS = "Evidence pages", "Evidence elements", "Recall@5", "SciFact nDCG@10", "Figure by looks", "Figure by question"
# The 8-bit encoder rounds differently on different processors, which can swap two close hits.
FIGURES = PAGES, ELEMENTS, RECALL, NDCG, BY_LOOKS, BY_QUESTION = [
    Figure("index.md", "Default", column, tolerance=0.015) for column in COLUMNS
]
DESCRIPTIONS = Path(__file__).with_name("retrieval_figures.jsonl")


def search(data: Path, queries: Sequence[str], *flags: object) -> list[list[Row]]:
    """Each query's hits."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "queries.txt")
        file.write_text("\n".join(query.replace("\n", " ") for query in queries), encoding="utf-8")
        return [line["hits"] for line in paperscope("search", "--data", data, "--queries", file, *flags)]


def page(place: Row) -> tuple[object, ...]:
    return place["paper"], place["page"]


def element(place: Row) -> tuple[object, ...]:
    """A float is known by its label. Text and formulas are known by their page alone."""
    return *page(place), None if place["kind"] == "formula" else place["label"]


def evidence_recall(data: Path) -> Iterator[tuple[Figure, float]]:
    rows = read_rows(data / "reasoning_corpus_1.jsonl")
    results = search(data, [row["question"] for row in rows], "--k", 10)
    for figure, identify in ((PAGES, page), (ELEMENTS, element)):
        shares = []
        for row, hits in zip(rows, results, strict=True):
            needed = set(map(identify, row["evidence"]))
            shares.append(len(needed.intersection(map(identify, hits))) / len(needed))
        yield figure, fmean(shares)


def paper_ranks(data: Path) -> Iterator[tuple[list[int], int]]:
    """For each induction question, the ranks of its gold papers among the first ten, and how many it has."""
    rows = read_rows(data / "induction_corpus_1.jsonl")
    results = search(data, [row["question"] for row in rows], "--papers", "--k", 10)
    for row, hits in zip(rows, results, strict=True):
        gold = {paper.get("id") or paper["title"] for paper in row["answer"]}
        yield [rank for rank, hit in enumerate(hits, 1) if gold & {hit["paper"], hit["title"]}], len(gold)


def recall_at_5(data: Path) -> float:
    return fmean(sum(rank <= 5 for rank in ranks) / gold for ranks, gold in paper_ranks(data))


def ndcg_at_10(data: Path) -> float:
    def gain(ranks: Sequence[int]) -> float:
        return sum(1 / log2(rank + 1) for rank in ranks)

    return fmean(gain(ranks) / gain(range(1, min(gold, 10) + 1)) for ranks, gold in paper_ranks(data))


def figure_recall(data: Path, wanted: Sequence[Row]) -> float:
    """How often the figure with a row's `paper` and `label` is among five figures for its `query`."""
    results = search(data, [row["query"] for row in wanted], "--kind", "figure", "--k", 5)
    return fmean(
        any((hit["paper"], hit["label"]) == (row["paper"], row["label"]) for hit in hits)
        for row, hits in zip(wanted, results, strict=True)
    )


def measure(papers: Path, scifact: Path) -> Iterator[tuple[Figure, float]]:
    yield from evidence_recall(papers)
    yield RECALL, recall_at_5(papers)
    yield NDCG, ndcg_at_10(scifact)
    yield BY_LOOKS, figure_recall(papers, read_rows(DESCRIPTIONS))
    needed = [
        {"query": row["question"], **place}
        for row in read_rows(papers / "reasoning_corpus_1.jsonl")
        for place in row["evidence"]
        if place["kind"] == "figure"
    ]
    yield BY_QUESTION, figure_recall(papers, needed)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    check(measure(*map(Path, sys.argv[1:])))
