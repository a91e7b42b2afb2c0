"""Vectors of figures as pictures, and of queries to compare with them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from paperscope.errors import PaperScopeError
from paperscope.hub import Weights
from paperscope.index.encoder import TORCH_LOCK, has_cuda, sentence_transformer
from paperscope.index.settings import DEFAULT_IMAGE_ENCODER

if TYPE_CHECKING:
    from paperscope.index.siglip import Siglip

VERSION = 1
"""Raise it whenever a figure would be drawn or encoded differently."""
SIDE = 448
_BATCH = 8
# SigLIP reads the last of 64 positions, so a query that is not padded to 64 gets a wrong vector, with no error.
_SIGLIP_TEXT = {"padding": "max_length", "max_length": 64, "truncation": True}


@dataclass(frozen=True)
class ImageEncoder:
    weights: Weights

    @property
    def identity(self) -> dict[str, Any]:
        return {"name": self.weights.name, "revision": self.weights.revision, "version": VERSION}

    def images(self, pngs: Sequence[bytes]) -> NDArray[np.float32]:
        return self._encode([Image.open(io.BytesIO(png)).convert("RGB") for png in pngs])

    def queries(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._encode(list(texts))

    def _encode(self, inputs: list[Any]) -> NDArray[np.float32]:
        with TORCH_LOCK:  # NumPy uses all cores too
            if self.weights.name == DEFAULT_IMAGE_ENCODER and not has_cuda():
                return self._through_numpy(inputs)
            return self._through_torch(inputs)

    def _through_numpy(self, inputs: list[Any]) -> NDArray[np.float32]:
        model = _siglip(self.weights)
        encode = model.texts if isinstance(inputs[0], str) else model.images
        vectors = np.concatenate([encode(inputs[at : at + _BATCH]) for at in range(0, len(inputs), _BATCH)])
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)

    def _through_torch(self, inputs: list[Any]) -> NDArray[np.float32]:
        model = sentence_transformer(self.weights)
        if not {"image", "text"} <= set(model.modalities):
            raise PaperScopeError(
                f"{self.weights.name} does not encode both images and text. "
                "Give --image-encoder a SigLIP or CLIP model, or none."
            )
        siglip = "siglip" in type(model.transformers_model).__name__.lower()
        options = {"processing_kwargs": {"text": _SIGLIP_TEXT}} if siglip else {}
        vectors = model.encode(inputs, batch_size=_BATCH, normalize_embeddings=True, show_progress_bar=False, **options)
        return np.asarray(vectors, np.float32)


@cache
def _siglip(weights: Weights) -> "Siglip":
    from paperscope.index.siglip import Siglip

    return Siglip(weights)
