"""Text encoders."""

import asyncio
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

from paperscope.environment import cores
from paperscope.errors import PaperScopeError
from paperscope.hub import Weights, find_weights
from paperscope.index.settings import DEFAULT_ENCODER, HOSTED
from paperscope.models.reply import Usage

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from paperscope.index.hosted_encoder import HostedEncoder

    Vectors = NDArray[np.float32]
    TextEncoder: TypeAlias = "Encoder | HostedEncoder"

_QUANTIZED_DEFAULT = "Xenova/all-MiniLM-L6-v2"
_DEFAULT_TOKENS, _BULK_TOKENS = 256, 128
"""The most tokens that the default model reads, and the shorter length that it was trained on."""
_BATCH = 32
TORCH_LOCK = threading.Lock()
"""Allows one call at a time: PyTorch uses all cores by itself, and its tokenizers are not thread-safe."""
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Encoder:
    """Unit vectors, through sentence-transformers. The model is loaded when the first one is needed."""

    weights: Weights
    embeds_singly: ClassVar[bool] = False
    """Whether a text's vector is the same to the last bit, whichever texts are embedded with it."""

    @property
    def identity(self) -> dict[str, str]:
        return {"name": self.weights.name, "revision": self.weights.revision}

    def passages(self, texts: Sequence[str]) -> "Vectors":
        return self._encode(texts, "encode_document")

    def queries(self, texts: Sequence[str]) -> "Vectors":
        return self._encode(texts, "encode_query")

    def for_bulk(self) -> "Encoder":
        """The encoder to use for the passages of whole papers, which take most of the time. It may be faster."""
        return self

    async def embed(self, texts: Sequence[str], *, queries: bool) -> "tuple[Vectors, Usage]":
        """The vectors, made on all cores at no cost."""
        import numpy as np

        encode = self.queries if queries else self.passages
        parts = (asyncio.to_thread(encode, texts[at : at + _BATCH]) for at in range(0, len(texts), _BATCH))
        return np.concatenate(await asyncio.gather(*parts)), Usage()

    def _encode(self, texts: Sequence[str], method: str) -> "Vectors":
        with TORCH_LOCK:
            encode = getattr(sentence_transformer(self.weights), method)
            vectors: Vectors = encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
        return vectors


@dataclass(frozen=True)
class QuantizedEncoder(Encoder):
    """The default model in 8 bits, through ONNX Runtime. Each calling thread uses one core."""

    tokens: int = _DEFAULT_TOKENS
    embeds_singly: ClassVar[bool] = True

    def for_bulk(self) -> Encoder:
        return replace(self, tokens=_BULK_TOKENS)

    def queries(self, texts: Sequence[str]) -> "Vectors":
        """A search waits for these, so a query and its clauses are encoded side by side."""
        import numpy as np

        if len(texts) == 1:
            return super().queries(texts)
        with ThreadPoolExecutor(cores()) as pool:
            return np.concatenate(list(pool.map(lambda text: self._encode([text], "encode_query"), texts)))

    def _encode(self, texts: Sequence[str], method: str) -> "Vectors":
        import numpy as np

        with _LOADING:
            tokenizer, session = _tokenizer(self.weights, self.tokens), _session(self.weights)
        vectors = []
        # No batches: they need padding, and share one quantization scale, so a vector would depend on other texts.
        for text in texts:
            ids = np.array([tokenizer.encode(text).ids], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            mean = session.run(None, inputs)[0][0].mean(axis=0)
            vectors.append(mean / np.linalg.norm(mean))
        return np.array(vectors, np.float32)


@cache
def sentence_transformer(weights: Weights) -> Any:
    from sentence_transformers import SentenceTransformer

    return weights.load(SentenceTransformer)


@cache
def _tokenizer(weights: Weights, tokens: int) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(weights.file("tokenizer.json").read_text(encoding="utf-8"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(tokens)
    return tokenizer


@cache
def _session(weights: Weights) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = weights.file("onnx/model_quantized.onnx")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def load_encoder(name: str) -> Encoder:
    """The model at full precision, which gives the same vectors on every machine."""
    if name.startswith(HOSTED):
        raise PaperScopeError(f"Only search can use {name}. For this command, give --encoder a local model.")
    return Encoder(find_weights(name))


def fastest_encoder(name: str) -> Encoder:
    if name == DEFAULT_ENCODER and not has_cuda():
        return QuantizedEncoder(find_weights(_QUANTIZED_DEFAULT))
    return load_encoder(name)


def has_cuda() -> bool:
    if not shutil.which("nvidia-smi"):  # importing PyTorch just to ask takes seconds
        return False
    import torch

    return bool(torch.cuda.is_available())
