"""Text vectors, through sentence-transformers."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from paperscope.hub import find_weights
from paperscope.text import encodable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]


class Encoder:
    """Unit vectors. The model is loaded when the first one is needed."""

    def __init__(self, name: str) -> None:
        self._weights = find_weights(name)
        self.identity = {"name": name, "revision": self._weights.revision}

    def passages(self, texts: Sequence[str]) -> "Vectors":
        return self._encode(self._model.encode_document, texts)

    def queries(self, texts: Sequence[str]) -> "Vectors":
        return self._encode(self._model.encode_query, texts)

    @staticmethod
    def _encode(encode: Any, texts: Sequence[str]) -> "Vectors":
        vectors: Vectors = encode(list(map(encodable, texts)), normalize_embeddings=True, show_progress_bar=False)
        return vectors

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer

        return self._weights.load(SentenceTransformer)


@cache
def load_encoder(name: str) -> Encoder:
    return Encoder(name)
