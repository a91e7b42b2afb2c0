"""What a search must know of every paper, joined into one file: its terms and its one vector.

A corpus is covered by up to two such segments. So when a few papers come, go or change, the large one stays as it is.
A paper is known here by a key, which is made of its id and a hash of its content.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from paperscope.index.faiss_process import FaissProcess
from paperscope.index.stored import Array, Arrays, Shard, packed, read_arrays, read_header, starts, warn_of_damage
from paperscope.storage import fingerprint

SUFFIX = ".index"
_LEAST_COVER = 0.8
"""A stored segment is used again if it holds this share of the corpus, and this share of it is in the corpus."""
_MOST_COUNTED = np.iinfo(np.uint16).max


def segment_path(folder: Path, keys: Sequence[str]) -> Path:
    return folder / f"{fingerprint(keys)}{SUFFIX}"


def read_segment(folder: Path, keys: Sequence[str]) -> "Segment | None":
    """The stored segment of exactly these papers, if there is a sound one."""
    arrays = read_arrays(segment_path(folder, keys))
    return Segment(keys, arrays) if arrays else None


def closest_segment(folder: Path, keys: Sequence[str]) -> "Segment | None":
    """The stored segment of these papers, or else the one with most of them, if it has enough to be of use."""
    if exact := read_segment(folder, keys):
        return exact
    wanted = set(keys)
    listings = [_listed_keys(path) for path in sorted(folder.glob(f"*{SUFFIX}"))]
    for listed in sorted(listings, key=lambda listed: -len(wanted.intersection(listed))):
        if len(wanted.intersection(listed)) < _LEAST_COVER * max(len(listed), len(keys)):
            continue
        if segment := read_segment(folder, listed):
            return segment
        _remove_damaged(segment_path(folder, listed))
    return None


def _listed_keys(path: Path) -> list[str]:
    """The keys in a segment's header, or none if it is damaged. The file's name is their checksum."""
    with suppress(KeyError, TypeError, ValueError):
        keys: list[str] = json.loads(read_header(path)["__metadata__"]["papers"])
        if segment_path(path.parent, keys) == path:
            return keys
    if path.exists():
        warn_of_damage(path)
        _remove_damaged(path)
    return []


def _remove_damaged(path: Path) -> None:
    """It may be the segment of an earlier corpus, which nothing would write again."""
    with suppress(OSError):
        path.unlink()


def summary_of(shard: Shard) -> Arrays:
    """One paper's entries in each of a segment's arrays."""
    terms, counts = np.unique(shard.terms, return_counts=True)
    holders = np.repeat(np.arange(len(shard)), shard.lengths)
    once_a_passage, _ = np.unique(shard.terms.astype(np.int64) * len(shard) + holders, return_counts=True)
    _, passages = np.unique(once_a_passage // len(shard), return_counts=True)
    return {
        "terms": terms,
        "counts": counts.clip(max=_MOST_COUNTED).astype(np.uint16),
        "passages": passages.clip(max=_MOST_COUNTED).astype(np.uint16),
        "lengths": np.array([shard.lengths.sum()]),
        "sizes": np.array([len(shard)]),
        "kinds": np.array([np.bitwise_or.reduce(1 << shard.kinds)]),
        "vectors": shard.vector[None].copy(),
    }


def joined(summaries: dict[str, Arrays]) -> "Segment":
    """The segment of the papers with these keys. Their summaries are emptied on the way, to save memory."""

    def take(name: str) -> Array:
        return np.concatenate([summary.pop(name) for summary in summaries.values()])

    terms_of_each = [len(summary["terms"]) for summary in summaries.values()]
    terms = take("terms")
    order = np.argsort(terms, kind="stable")
    vocabulary, frequencies = np.unique(terms, return_counts=True)
    arrays = {name: take(name) for name in ("lengths", "sizes", "kinds", "vectors")}
    arrays |= {
        "vocabulary": vocabulary,
        "posting_starts": starts(frequencies),
        "posting_papers": np.repeat(np.arange(len(summaries), dtype=np.int32), terms_of_each)[order],
        "posting_counts": take("counts")[order],
        "posting_passages": take("passages")[order],
    }
    return Segment(list(summaries), arrays)


class Segment:
    def __init__(self, keys: Sequence[str], arrays: Arrays) -> None:
        self.keys, self._arrays = keys, arrays
        self.lengths, self.sizes, self.kinds = arrays["lengths"], arrays["sizes"], arrays["kinds"]
        self.vectors = arrays["vectors"]
        self._vocabulary, self._starts = arrays["vocabulary"], arrays["posting_starts"]
        self._papers, self._counts = arrays["posting_papers"], arrays["posting_counts"]
        self._passages = arrays["posting_passages"]

    def packed(self) -> bytes:
        return packed(self._arrays, {"papers": json.dumps(self.keys)})

    def postings(self, terms: Array, is_used: Array) -> tuple[Array, Array]:
        """How often each of its papers has each term, and how many passages of the papers in use have that term."""
        counts, passages = np.zeros((len(terms), len(self.keys)), np.float32), np.zeros(len(terms), np.int64)
        firsts, lasts = (self._starts[np.searchsorted(self._vocabulary, terms, side)] for side in ("left", "right"))
        for row, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
            papers = self._papers[first:last].astype(np.intp)
            counts[row][papers] = self._counts[first:last]
            passages[row] = (self._passages[first:last] * is_used[papers]).sum()
        return counts, passages


class AllPapers:
    """The segments of a corpus, as one. Arrays have an entry for each paper, in the order of `keys`."""

    def __init__(self, segments: Sequence[Segment], keys: Sequence[str]) -> None:
        place_of = {key: place for place, key in enumerate(keys)}
        self._segments = segments
        self._places = [np.array([place_of.get(key, -1) for key in segment.keys]) for segment in segments]
        """For each segment, the place of each of its papers in the corpus, or -1 for one that is not there."""
        self._order = np.argsort(np.concatenate(self._places))[-len(keys) :]
        self.faiss = FaissProcess([segment.vectors for segment in segments])
        self.dimensions = int(segments[0].vectors.shape[1])
        self.lengths = self._in_order([segment.lengths for segment in segments])
        self.passages = int(self._in_order([segment.sizes for segment in segments]).sum())
        self.kinds = self._in_order([segment.kinds for segment in segments])
        """A bit for each kind of passage that the paper has."""

    def __len__(self) -> int:
        return len(self._order)

    def postings(self, terms: Array) -> tuple[Array, Array]:
        """How often each paper (a column) has each term (a row), and how many passages have it."""
        pairs = zip(self._segments, self._places, strict=True)
        counts, passages = zip(*(segment.postings(terms, places >= 0) for segment, places in pairs), strict=True)
        return self._in_order(counts), np.sum(passages, axis=0)

    def nearest(self, vectors: Array, k: int, eligible: Array) -> Array:
        """A row of cosines for each vector. It has those of at least its `k` nearest eligible papers, and else 0."""
        cosines = np.zeros((len(vectors), len(self)), np.float32)
        for number, places in enumerate(self._places):
            wanted = (places >= 0) & eligible[places]
            if wanted.any():
                found, rows = self.faiss.nearest(number, vectors, min(k, int(wanted.sum())), wanted)
                np.put_along_axis(cosines, places[rows], found, axis=1)
        return cosines

    def _in_order(self, by_segment: Sequence[Array]) -> Array:
        if len(by_segment) == 1 and by_segment[0].shape[-1] == len(self):
            return by_segment[0]
        return np.concatenate(by_segment, axis=-1).take(self._order, axis=-1)
