"""Making one paper's files of the index: its shard, and the vectors of its passages and of its figures.

They are named by a hash of the paper's content, so corpora share them.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from paperscope.environment import home
from paperscope.errors import PaperScopeError
from paperscope.index import passages, structure
from paperscope.index.encoder import Encoder
from paperscope.index.images import SIDE, ImageEncoder
from paperscope.index.passages import Passage
from paperscope.index.query import label_key
from paperscope.index.stored import packed, starts, vectors_without_checksum
from paperscope.index.terms import terms
from paperscope.parse.abstract import abstract_of
from paperscope.parse.document import Document, OverLimit, UnreadablePdf
from paperscope.parse.library import Library
from paperscope.parse.pdf import render_all
from paperscope.parse.workers import Workers
from paperscope.records import Kind
from paperscope.storage import fingerprint, write_bytes, write_rebuildable

if TYPE_CHECKING:
    from paperscope.index.encoder import TextEncoder, Vectors
    from paperscope.index.hosted_encoder import HostedEncoder

FORMAT = 1
FAILURE = "failure"
"""In a file of figure vectors, the array that says why there are none."""
KINDS: tuple[Kind, ...] = get_args(Kind)
_NOT_EMBEDDED = "its passages could not be embedded"
_MENTIONS_EMBEDDED, _CONTENT_EMBEDDED = 400, 300
"""The characters of a float that are embedded with its caption."""
_CITATION = re.compile(r" ?(\([^()]{0,300}\b(19|20)\d\d[a-z]?\)|\[\d[\d,–\- ]{0,60}\])")
_WORD = re.compile(r"(?<![\w\\])[^\W\d_][\w-]{2,}")
_LATEX_MARK = re.compile(r"\\(?:text|math|operatorname|left|right|quad)[a-z]*|[\\{}^_$]")


class PaperFault(Exception):
    """One paper cannot be indexed, though others can. The message is the cause, for `Library.mark_unreadable`."""


class PaidVectorsLost(Exception):
    """Neither the index nor the reply cache has the vectors that a hosted encoder gave for a paper."""


@dataclass(frozen=True)
class ShardBuilder:
    """Makes the files and names them. It holds no loaded model, so it can be sent to another machine."""

    parser: str
    encoder: "TextEncoder"
    image_encoder: ImageEncoder | None

    @property
    def text_identity(self) -> dict[str, Any]:
        return {"parser": self.parser, "passages": passages.VERSION, "encoder": self.encoder.identity}

    @cached_property
    def text_key(self) -> str:
        """The name of the folders of shards and segments. A dry run's made-up vectors get separate folders."""
        return fingerprint(FORMAT, self.text_identity, self._is_made_up)

    @property
    def encoder_name(self) -> object:
        """Names the encoder in a corpus's usage notes, so that one encoder's note does not replace another's."""
        return self.encoder.identity, self._is_made_up

    @property
    def _is_made_up(self) -> bool:
        return not isinstance(self.encoder, Encoder) and self.encoder.dry_run

    @property
    def image_identity(self) -> dict[str, Any] | None:
        return self.image_encoder.identity if self.image_encoder else None

    def shard_path(self, content_key: str) -> Path:
        return home() / "shards" / self.text_key / f"{content_key}.terms"

    def vectors_path(self, content_key: str) -> Path:
        return self.shard_path(content_key).with_suffix(".vectors")

    def some_vectors_path(self, content_key: str) -> Path:
        """The vectors of those passages that searches have needed so far. The rows of the others are zero."""
        return self.shard_path(content_key).with_suffix(".some-vectors")

    def figures_path(self, sha256: str) -> Path:
        return home() / "shards" / fingerprint(FORMAT, self.parser, self.image_identity) / f"{sha256}.figures"

    def note_use(self, library: Library) -> None:
        library.note_use(("shards", self.encoder_name), [self.shard_path("any").parent], passages=passages.VERSION)
        if self.image_encoder:
            library.note_use(("figures", self.image_encoder.weights.name), [self.figures_path("any").parent])

    def write(self, path: Path, content: bytes) -> None:
        """Only files that were paid for wait for the disk. A checksum finds what a power cut does to the others."""
        write = write_rebuildable if isinstance(self.encoder, Encoder) or self._is_made_up else write_bytes
        write(path, content)

    def shard(self, content_key: str, title: str, document: Document) -> bytes:
        with as_paper_fault("it could not be indexed", self._local_encoder):
            text = PaperText(title, document)
            if isinstance(self.encoder, Encoder):
                return text.shard(self.encoder.passages([text.opening])[0])
            return text.shard(_paid_vectors(self.encoder, [text.opening], self.shard_path(content_key))[0])

    def passage_vectors(self, content_key: str, title: str, document: Document) -> bytes:
        with as_paper_fault(_NOT_EMBEDDED, self._local_encoder):
            texts = PaperText(title, document).texts_to_embed
            if isinstance(self.encoder, Encoder):
                return packed_vectors(self.encoder.for_bulk().passages(texts))
            return packed_vectors(_paid_vectors(self.encoder, texts, self.vectors_path(content_key)))

    def passage_vector(self, text: str) -> "Vectors":
        """The very row that `passage_vectors` would have, from an encoder that `embeds_singly`."""
        assert isinstance(self.encoder, Encoder)
        with as_paper_fault(_NOT_EMBEDDED, self.encoder):
            return self.encoder.for_bulk().passages([text]).ravel()

    def figure_vectors(self, pdf: Path, document: Document, workers: Workers) -> bytes:
        """A vector for each figure. If drawing runs into a limit, the file records that, so no search waits again."""
        assert self.image_encoder
        places = [(element.page, element.bbox) for element in document.elements if element.kind == "figure"]
        try:
            pngs = workers.call(render_all, pdf.absolute(), places, SIDE) if places else []
        except UnreadablePdf as error:
            cause = f"its figures could not be drawn ({error})"
            if not isinstance(error, OverLimit):
                raise PaperFault(cause) from None
            return packed({FAILURE: np.frombuffer(cause.encode(errors="replace"), np.uint8)})
        with as_paper_fault("its figures could not be embedded", self.image_encoder):
            return packed_vectors(self.image_encoder.images(pngs) if pngs else np.empty((0, 0), np.float32))

    @property
    def _local_encoder(self) -> Encoder | None:
        return self.encoder if isinstance(self.encoder, Encoder) else None


def document_of(library: Library, paper_id: str) -> Document:
    """Raises `PaperFault` if the paper turns out to be unreadable, as when its stored parse is gone."""
    try:
        return library.document(paper_id)
    except PaperScopeError:
        if paper_id not in library.missing:
            raise
        raise PaperFault(library.missing[paper_id]) from None


@contextmanager
def as_paper_fault(problem: str, encoder: Encoder | ImageEncoder | None = None) -> Iterator[None]:
    """Turn an unexpected error into a `PaperFault`, unless the machine, a service or the encoder is to blame."""
    try:
        yield
    except (PaperScopeError, PaperFault, PaidVectorsLost, MemoryError, ImportError):
        raise
    except Exception as error:  # an odd paper can break any library in any way
        if isinstance(error, OSError) and error.errno:  # Pillow's errors about a picture have no number
            raise
        if encoder:
            _require_working(encoder)
        raise PaperFault(f"{problem} ({type(error).__name__}: {error})") from None


def _require_working(encoder: Encoder | ImageEncoder) -> None:
    """A broken model would otherwise make every paper count as missing."""
    try:
        encoder.queries(["test"])
    except Exception as error:
        raise PaperScopeError(
            f"The model {encoder.weights.name} does not work ({type(error).__name__}: {error}). "
            "If its files are damaged, delete them from the Hugging Face cache."
        ) from None


def _paid_vectors(encoder: "HostedEncoder", texts: list[str], path: Path) -> "Vectors":
    """A hosted encoder's vectors, to make the file at `path` again without paying for them a second time."""
    vectors = encoder.cached_passages(texts)
    if vectors is None:
        vectors = vectors_without_checksum(path)
    if vectors is None or len(vectors) != len(texts):
        raise PaidVectorsLost
    return vectors


def packed_vectors(vectors: "Vectors") -> bytes:
    return packed({"vectors": vectors.astype(np.float16)})


def passages_of(title: str, document: Document) -> list[Passage]:
    """A paper with no passages, such as one of references alone, gets its title as its only passage."""
    return passages.passages(document) or [passages.title_only(title)]


class PaperText:
    """A paper cut into passages: the texts to embed, and the shard to store."""

    def __init__(self, title: str, document: Document) -> None:
        self._title, self._document, self._chunks = title, document, passages_of(title, document)
        self.opening = f"{title}. {abstract_of(document)}"
        """The text of the one vector that stands for the whole paper."""

    @cached_property
    def texts_to_embed(self) -> list[str]:
        """The title is left out, because a passage is compared only with others of the same paper."""
        if len(self._chunks) == 1:  # an abstract alone: reusing its text means that a hosted encoder is paid once
            return [self.opening]
        return [_text_to_embed(chunk) or self._title for chunk in self._chunks]

    def shard(self, vector: "Vectors") -> bytes:
        elements = [chunk.element for chunk in self._chunks]
        words = [f"{chunk.element.section or ''} {chunk.element.text} {chunk.context}" for chunk in self._chunks]
        of_passages = [terms(text) for text in (f"{self._title} {words[0]}", *words[1:])]
        records = [element.model_dump_json(exclude_none=True).encode() for element in elements]
        links = list(structure.links(elements, self._document))
        arrays = {
            "records": np.frombuffer(b"".join(records), np.uint8),
            "record_starts": starts(list(map(len, records))),
            "kinds": np.array([KINDS.index(element.kind) for element in elements], np.uint8),
            "pages": np.array([element.page for element in elements], np.int32),
            "labels": np.array([label_key(element.label) for element in elements], np.uint32),
            "traits": np.array(structure.traits(elements, self._document, links), np.uint16),
            "links": np.array(links, np.int32).reshape(-1, 3),
            "terms": np.fromiter(chain.from_iterable(of_passages), np.uint32),
            "title_terms": np.array(terms(self._title), np.uint32),
            "lengths": np.array(list(map(len, of_passages)), np.int32),
            "vector": vector.astype(np.float16),
        }
        return packed(arrays)


def _text_to_embed(passage: Passage) -> str:
    """Citations, digits and LaTeX's marks take many tokens and mean little to an encoder. Keywords find those."""
    text = passage.element.text
    if passage.element.kind not in ("text", "formula"):
        caption, _, content = text.partition("\n")
        words = " ".join(dict.fromkeys(_WORD.findall(content)))
        text = f"{caption} {words[:_CONTENT_EMBEDDED]} {passage.context[:_MENTIONS_EMBEDDED]}"
    return " ".join(_LATEX_MARK.sub(" ", _CITATION.sub("", text)).split())
