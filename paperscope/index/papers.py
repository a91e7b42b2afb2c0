"""The papers of an index. Each of a paper's files is made when it is first needed or found damaged, and then kept.

A search reads the bytes that are stored, even if it has just made them, so its results do not depend on what was
there before.
"""

import errno
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NoReturn

import numpy as np

from paperscope.environment import cores, home
from paperscope.errors import FatalServiceError
from paperscope.index.encoder import Encoder
from paperscope.index.shards import (
    FAILURE,
    PaidVectorsLost,
    PaperFault,
    PaperText,
    ShardBuilder,
    as_paper_fault,
    document_of,
    packed_vectors,
)
from paperscope.index.stored import (
    Array,
    Arrays,
    Shard,
    is_damaged,
    read_arrays,
    read_header,
    seems_stored,
    unpacked,
)
from paperscope.parse.document import Document
from paperscope.parse.library import Library
from paperscope.parse.workers import Workers, on_all_cores
from paperscope.terminal import warn_once

_PAPERS_KEPT_IN_MEMORY = 1000
_TEXTS_KEPT_IN_MEMORY = 200
_READ_ONLY = (errno.EROFS, errno.EACCES, errno.EPERM)


class Papers:
    """A paper is known by its place in the order of the ids.

    If one of a paper's files cannot be made, the library counts the paper as missing, and `PaperFault` is raised.
    """

    def __init__(self, library: Library, builder: ShardBuilder, *, must_store: bool) -> None:
        """Unless it `must_store` them, files that a read-only home refuses are used without being kept."""
        self.library, self.builder, self._must_store = library, builder, must_store
        self.listed = sorted(library.present, key=lambda paper: paper.id)
        self.content_keys = [library.content_key(paper) for paper in self.listed]
        self.keys = [f"{paper.id} {key}" for paper, key in zip(self.listed, self.content_keys, strict=True)]
        """What a segment knows each paper by."""
        self.shard = lru_cache(_PAPERS_KEPT_IN_MEMORY)(self.read_shard)
        self._vectors_so_far = lru_cache(_PAPERS_KEPT_IN_MEMORY)(self._read_vectors_so_far)
        self._texts_to_embed = lru_cache(_TEXTS_KEPT_IN_MEMORY)(self._read_texts_to_embed)
        self.embeds_singly = isinstance(builder.encoder, Encoder) and builder.encoder.embeds_singly
        self._filling = threading.Lock()
        self._figures: dict[int, Array] = {}

    def read_shard(self, place: int) -> Shard:
        paper, key = self.listed[place], self.content_keys[place]
        path = self.builder.shard_path(key)
        return Shard(self._read_or_make(place, path, lambda document: self.builder.shard(key, paper.title, document)))

    def figure_vectors(self, places: Sequence[int]) -> dict[int, Array]:
        """For each of these papers, which have PDFs, a row for each figure."""
        with Workers() as workers:
            for place in places:
                if place not in self._figures:
                    self._figures[place] = self._read_figures(place, workers)
        return {place: self._figures[place] for place in places}

    def lacks_figures(self, place: int) -> bool:
        is_wanted = place not in self._figures and self.listed[place].id not in self.library.missing
        return is_wanted and not seems_stored(self._figures_path(place))

    def encode_figures(self, place: int, workers: Workers) -> None:
        """Get a paper's figures ready for `figure_vectors`, with workers that serve many papers."""
        if self.lacks_figures(place):  # another search may have done it meanwhile
            with suppress(PaperFault):
                self._figures[place] = self._read_figures(place, workers)

    def vectors(self, passages: Mapping[int, Array]) -> Array:
        """A row for each of these passages of each of these papers. Those that are not stored are made on all cores."""
        known = {place: self._vectors_so_far(place) for place in passages}
        lacking = {place: wanted[~known[place][wanted].any(axis=1)] for place, wanted in passages.items()}
        if lacking := {place: wanted for place, wanted in lacking.items() if len(wanted)}:
            self._embed(lacking, known)
        with self._filling:
            return np.concatenate([known[place][wanted] for place, wanted in passages.items()]).astype(np.float32)

    def embed_more(self, place: int, most: int) -> bool:
        """Embed some of the passages that a paper still lacks, and say whether it lacked any."""
        lacking = np.flatnonzero(~self._vectors_so_far(place).any(axis=1))[:most]
        self.vectors({place: lacking})
        return bool(len(lacking))

    def _embed(self, passages: Mapping[int, Array], vectors: Mapping[int, Array]) -> None:
        """Fill in these rows of each paper's `vectors`, and store them."""

        def embed(place: int, passage: int, text: str) -> None:
            with self._giving_up_on(place):
                vector = self.builder.passage_vector(text)
            with self._filling:
                vectors[place][passage] = vector

        with ThreadPoolExecutor(cores()) as pool:
            jobs = [
                pool.submit(embed, place, passage, self._texts_to_embed(place)[passage])
                for place, wanted in passages.items()
                for passage in wanted.tolist()
            ]
        for job in jobs:
            job.result()
        for place in passages:
            with self._filling:
                content = packed_vectors(vectors[place])
            self.store(self.builder.some_vectors_path(self.content_keys[place]), content)

    def build_all(self, with_figures: Sequence[int]) -> None:
        """Check every file, and make those that are absent or damaged. Figures that ran into a limit are retried."""

        def build_text(place: int) -> None:
            self.read_shard(place)
            self._read_vectors(place)
            superseded = self.builder.some_vectors_path(self.content_keys[place])
            with suppress(OSError):  # it is absent, or the home is read-only
                superseded.unlink()

        self.for_each("Embedding passages", build_text, range(len(self.listed)))
        for path in map(self._figures_path, with_figures):
            if FAILURE in read_header(path):
                path.unlink(missing_ok=True)
        with Workers() as workers:
            self.for_each("Embedding figures", lambda place: self._read_figures(place, workers), with_figures)

    def for_each(self, description: str, work: Callable[[int], object], places: Iterable[int]) -> None:
        """Work on all cores, with a progress bar, and go on past the papers that turn out to be faulty."""

        def work_unless_faulty(place: int) -> None:
            with suppress(PaperFault):
                work(place)

        present = [place for place in places if self.listed[place].id not in self.library.missing]
        on_all_cores(description, work_unless_faulty, present)

    def store(self, path: Path, content: bytes) -> None:
        try:
            self.builder.write(path, content)
        except OSError as error:
            if self._must_store or error.errno not in _READ_ONLY:
                raise
            warn_once(f"{home()} cannot be written to, so what its index lacks is made for this command only.")

    def _read_vectors(self, place: int) -> Array:
        paper, key = self.listed[place], self.content_keys[place]

        def make(document: Document) -> bytes:
            return self.builder.passage_vectors(key, paper.title, document)

        return self._read_or_make(place, self.builder.vectors_path(key), make)["vectors"]

    def _read_vectors_so_far(self, place: int) -> Array:
        """A row for each passage, which is zero if it has yet to be made. Most encoders make a paper's all at once."""
        key = self.content_keys[place]
        if not self.embeds_singly or self.builder.vectors_path(key).exists():
            return self._read_vectors(place)
        if arrays := read_arrays(self.builder.some_vectors_path(key)):
            return arrays["vectors"].copy()
        shard = self.shard(place)
        return np.zeros((len(shard), len(shard.vector)), np.float16)

    def _read_texts_to_embed(self, place: int) -> list[str]:
        paper = self.listed[place]
        with self._giving_up_on(place), as_paper_fault("it could not be indexed"):
            return PaperText(paper.title, document_of(self.library, paper.id)).texts_to_embed

    def _read_figures(self, place: int, workers: Workers) -> Array:
        def make(document: Document) -> bytes:
            return self.builder.figure_vectors(self.library.pdfs[self.listed[place].id], document, workers)

        arrays = self._read_or_make(place, self._figures_path(place), make)
        if FAILURE in arrays:
            self._give_up(place, f"{arrays[FAILURE].tobytes().decode()}; `paperscope index` tries again")
        return arrays["vectors"].astype(np.float32)

    def _read_or_make(self, place: int, path: Path, make: Callable[[Document], bytes]) -> Arrays:
        if arrays := read_arrays(path):
            return arrays
        try:
            with self._giving_up_on(place):
                content = make(document_of(self.library, self.listed[place].id))
        except PaidVectorsLost:
            if arrays := read_arrays(path):  # another process has just made it
                return arrays
            self._stop_to_buy_again(path)
        self.store(path, content)
        return unpacked(content)

    @contextmanager
    def _giving_up_on(self, place: int) -> Iterator[None]:
        try:
            yield
        except PaperFault as fault:
            self._give_up(place, str(fault))

    def _give_up(self, place: int, cause: str) -> NoReturn:
        self.library.mark_unreadable(self.listed[place].id, cause)
        raise PaperFault(cause)

    def _stop_to_buy_again(self, lost: Path) -> NoReturn:
        """Only the start of a command buys vectors for the index. All damaged files go, so one repeat is enough."""
        lost.unlink(missing_ok=True)
        for key in self.content_keys:
            for path in filter(is_damaged, (self.builder.shard_path(key), self.builder.vectors_path(key))):
                path.unlink(missing_ok=True)
        raise FatalServiceError(
            f"{lost} is damaged or gone, and the reply cache no longer has its vectors from the hosted encoder. "
            "Run the same command again to buy them."
        )

    def _figures_path(self, place: int) -> Path:
        return self.builder.figures_path(self.library.hashes[self.listed[place].id])
