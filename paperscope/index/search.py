"""Searching a built index by keywords and vectors together."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import bm25s
import faiss
import numpy as np
import Stemmer
from numpy.typing import NDArray

from paperscope.index.encoder import Encoder
from paperscope.records import Hit, Kind
from paperscope.storage import Log, read_json
from paperscope.text import encodable

FORMAT = 1


def terms(texts: list[str]) -> list[list[str]]:
    found: list[list[str]] = bm25s.tokenize(
        list(map(encodable, texts)), stemmer=Stemmer.Stemmer("english"), return_ids=False, show_progress=False
    )
    return found


class Index:
    def __init__(self, folder: Path, encoder: Encoder) -> None:
        self.identity: dict[str, Any] = read_json(folder / "index.json", FORMAT)["identity"]
        self._encoder = encoder
        self._passages = list(Log(folder / "passages.jsonl"))
        self._keywords = bm25s.BM25.load(str(folder / "keywords"), show_progress=False)
        # Through bytes, because FAISS cannot open a non-ASCII path on Windows.
        self._vectors = faiss.deserialize_index(np.frombuffer((folder / "vectors.faiss").read_bytes(), np.uint8))

    def search(self, query: str, k: int, kinds: Collection[Kind] = (), papers: Collection[str] = ()) -> list[Hit]:
        return [hit for hit, _ in zip(self._ranked(query, kinds, papers), range(k), strict=False)]

    def search_papers(
        self, query: str, k: int, kinds: Collection[Kind] = (), papers: Collection[str] = ()
    ) -> list[Hit]:
        """The best passage of each of the best papers."""
        best: dict[str, Hit] = {}
        for hit in self._ranked(query, kinds, papers):
            if len(best) == k:
                break
            best.setdefault(hit.paper, hit)
        return list(best.values())

    def _ranked(self, query: str, kinds: Collection[Kind], papers: Collection[str]) -> Any:
        count = len(self._passages)
        similarities, places = self._vectors.search(self._encoder.queries([query]), count)
        dense = np.empty(count, np.float32)
        dense[places[0]] = similarities[0]
        words = self._keywords.get_tokens_ids(terms([query])[0])
        keywords = self._keywords.get_scores_from_ids(words) if words else np.zeros(count)
        scores = (_standardised(dense) + _standardised(keywords)).round(4)
        # Passages are stored by paper id and then position, so a stable sort breaks ties the same way every time.
        for place in np.argsort(-scores, kind="stable"):
            passage = self._passages[place]
            if (not kinds or passage["kind"] in kinds) and (not papers or passage["paper"] in papers):
                yield Hit(**self._passages[place], score=float(scores[place]))


def _standardised(scores: NDArray[Any]) -> NDArray[np.float64]:
    scores = scores.astype(np.float64)
    return np.asarray((scores - scores.mean()) / max(scores.std(), 1e-4))
