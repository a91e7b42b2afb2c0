"""The measures of the search that docs/internals/search.md reports.

DATA is a folder with the datasets papers/, mmlongbench/ and scifact/, and others.tar.xz: parsed papers that crowd
papers/ to the benchmark's size. A model wrote the rows in questions/, about those other papers, and described the
figures in retrieval_figures.jsonl from a random sample of crops. A text item's `span` is its element and characters.
"""

import asyncio
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from math import log2
from pathlib import Path
from statistics import fmean

from guard import Row, read_rows
from paperscope.baselines.rag import SHORT_HIT, fitting, with_further_papers  # type: ignore[import-not-found]

from paperscope.data.dataset import open_dataset
from paperscope.fetch.supply import open_library
from paperscope.index.build import open_index
from paperscope.index.ranking import RankingParams
from paperscope.index.search import Index
from paperscope.index.settings import IndexSettings
from paperscope.records import Hit
from paperscope.tools.corpus import Corpus
from paperscope.tools.corpus_state import CorpusState

HERE = Path(__file__).parent
FLOATS = ("figure", "table", "algorithm")
ROOM = 39_000
"""What `rag` has left for its hits, beside a question."""
LETTERS_OF_A_PAGE = 300


def opened(folder: Path) -> Index:
    return open_index(open_library(open_dataset(folder, "corpus_1", None)), IndexSettings())


def letters(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())


def evidence_pages(index: Index, rows: Sequence[Row]) -> float:
    shares = []
    for row in rows:
        needed = {(item["paper"], item["page"]) for item in row["evidence"]}
        shares.append(len(needed & {(hit.paper, hit.page) for hit in index.search(row["question"], 10)}) / len(needed))
    return fmean(shares)


def items_sent(index: Index, rows: Sequence[Row]) -> list[list[bool]]:
    """For each question, whether each item of its evidence is in `rag`'s prompt."""
    document = cache(index.papers.library.document)

    def is_sent(item: Row, hits: list[Hit]) -> bool:
        own = [hit for hit in hits if hit.paper == item["paper"]]
        if item["kind"] in FLOATS and item.get("label"):
            return any(hit.label == item["label"] for hit in own)
        on_page = [hit for hit in own if hit.page == item["page"] and hit.kind not in FLOATS]
        if "span" in item:
            element, start, end = item["span"]
            quote = letters(document(item["paper"]).elements[element].text[start:end])
            return any(quote in letters(first.text + second.text) for first in on_page for second in on_page)
        is_formula = any(hit.kind == item["kind"] == "formula" for hit in on_page)
        return is_formula or sum(len(letters(hit.text)) for hit in on_page) >= LETTERS_OF_A_PAGE

    def hits_sent(question: str) -> list[Hit]:
        corpus = Corpus(CorpusState(library=index.papers.library, index=index))
        hits = asyncio.run(with_further_papers(question, index.search(question, ROOM // SHORT_HIT), corpus))
        return list(fitting(hits, ROOM))

    prompts = (hits_sent(row["question"]) for row in rows)
    return [[is_sent(item, hits) for item in row["evidence"]] for row, hits in zip(rows, prompts, strict=True)]


def paper_ranks(index: Index, rows: Sequence[Row]) -> Iterator[tuple[list[int], int]]:
    """For each question, the ranks of its gold papers among the first ten, and how many it has."""
    for row in rows:
        gold = {paper.get("id") or paper["title"] for paper in row["answer"]}
        hits = index.search_papers(row["question"], 10)
        yield [rank for rank, hit in enumerate(hits, 1) if gold & {hit.paper, hit.title}], len(gold)


def recall_at_5(index: Index, rows: Sequence[Row]) -> float:
    return fmean(sum(rank <= 5 for rank in ranks) / gold for ranks, gold in paper_ranks(index, rows))


def ndcg_at_10(index: Index, rows: Sequence[Row]) -> float:
    def gain(ranks: Sequence[int]) -> float:
        return sum(1 / log2(rank + 1) for rank in ranks)

    return fmean(gain(ranks) / gain(range(1, min(gold, 10) + 1)) for ranks, gold in paper_ranks(index, rows))


def by_looks(index: Index) -> float:
    return fmean(
        any((hit.paper, hit.label) == (row["paper"], row["label"]) for hit in index.search(row["query"], 5, ["figure"]))
        for row in read_rows(HERE / "retrieval_figures.jsonl")
    )


def by_label(index: Index) -> float:
    library = index.papers.library
    labels = {(p.id, e.label) for p in library.present for e in library.document(p.id).elements if e.kind in FLOATS}
    named = [(paper, label) for paper, label in labels if label]
    return fmean(index.search(f"What does {own} show?", 1, papers=[paper])[0].label == own for paper, own in named)


class Sets:
    """Each is indexed when it is first measured, which takes minutes."""

    def __init__(self, data: Path, scratch: Path) -> None:
        self._data, self._scratch, self._opened = data, scratch, cache(opened)

    @cached_property
    def _crowded(self) -> Path:
        with tarfile.open(self._data / "others.tar.xz") as archive:
            archive.extractall(self._scratch, filter="data")
        with (self._scratch / "corpus_1.jsonl").open("ab") as listed:
            listed.write((self._data / "papers" / "corpus_1.jsonl").read_bytes())
        shutil.copytree(self._data / "papers" / "pdfs", self._scratch / "pdfs")
        return self._scratch

    def measures(self, params: RankingParams) -> dict[str, Callable[[], float]]:
        """By their names in the docs."""

        def index(name: str) -> Index:
            own = self._opened(self._crowded if name == "crowded" else self._data / name)
            own.params = params
            return own

        def rows(name: str, task: str) -> list[Row]:
            if name in ("tuning", "held_out"):
                return read_rows(HERE / "questions" / f"{name}_{task}.jsonl")
            return read_rows(self._data / name / f"{task}_corpus_1.jsonl")

        @cache
        def sent(name: str) -> list[list[bool]]:
            return items_sent(index("crowded"), rows(name, "reasoning"))

        return {
            "Complete prompts, tuned": lambda: fmean(map(all, sent("papers"))),
            "Items sent, tuned": lambda: fmean(seen for row in sent("papers") for seen in row),
            "Complete prompts, others": lambda: fmean(map(all, sent("held_out"))),
            "Items sent, others": lambda: fmean(seen for row in sent("held_out") for seen in row),
            "Evidence pages, tuned": lambda: evidence_pages(index("papers"), rows("papers", "reasoning")),
            "Evidence pages, others": lambda: evidence_pages(index("crowded"), rows("held_out", "reasoning")),
            "Recall@5, tuned": lambda: recall_at_5(index("papers"), rows("papers", "induction")),
            "Recall@5, others": lambda: recall_at_5(index("crowded"), rows("held_out", "induction")),
            "MMLongBench-Doc": lambda: evidence_pages(index("mmlongbench"), rows("mmlongbench", "reasoning")),
            "SciFact": lambda: ndcg_at_10(index("scifact"), rows("scifact", "induction")),
            "Figure by looks": lambda: by_looks(index("papers")),
            "Float by label": lambda: by_label(index("papers")),
        }
