"""The default image encoder, SigLIP (Zhai et al., arXiv:2303.15343), in NumPy.

Importing PyTorch and Transformers and loading the model takes over a gigabyte, and longer than a few papers' figures
do. Here each matrix is read from the model's file when its turn comes, and is not kept.
"""

import math
import string
from collections.abc import Sequence

import numpy as np
from PIL import Image
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from paperscope.errors import PaperScopeError
from paperscope.hub import Weights
from paperscope.index.stored import Array, read_header

_SIDE, _PATCH, _TOKENS, _WIDTH, _HEADS, _LAYERS = 224, 16, 64, 768, 12, 12
_END_OF_TEXT = 1
_EPSILON = 1e-6
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
"""The model was trained without any. Transformers removes it all, and the tokenizer's file keeps `/`, `<` and `>`."""


class Siglip:
    """Its vectors do not have unit length."""

    def __init__(self, weights: Weights) -> None:
        self._path = weights.file("model.safetensors")
        try:
            with safe_open(self._path, "numpy"):  # it checks that the file is whole
                self._header = read_header(self._path)
        except SafetensorError as error:
            raise PaperScopeError(f"{self._path} is damaged ({error}). Delete it, to download it again.") from None
        self._start = self._path.stat().st_size - max(one.get("data_offsets", [0])[-1] for one in self._header.values())
        self._tokenizer = Tokenizer.from_str(weights.file("tokenizer.json").read_text(encoding="utf-8"))
        self._tokenizer.enable_truncation(_TOKENS)
        self._tokenizer.enable_padding(length=_TOKENS, pad_id=_END_OF_TEXT)  # the model reads the last position

    def images(self, images: Sequence[Image.Image]) -> Array:
        patches = np.array([_patches(image) for image in images])
        states = self._linear("vision_model.embeddings.patch_embedding", patches)
        states = self._normalised("vision_model.post_layernorm", self._through_layers("vision_model", states))
        head = "vision_model.head"
        weights, biases = (np.split(self._read(f"{head}.attention.in_proj_{part}"), 3) for part in ("weight", "bias"))
        inputs = self._read(f"{head}.probe"), states, states
        pooled = self._linear(f"{head}.attention.out_proj", _attention(*map(_affine, inputs, weights, biases)))
        return np.asarray(pooled + self._perceptron(f"{head}.mlp", self._normalised(f"{head}.layernorm", pooled)))[:, 0]

    def texts(self, texts: Sequence[str]) -> Array:
        ids = np.array([self._tokenizer.encode(text.lower().translate(_NO_PUNCTUATION)).ids for text in texts])
        states = self._through_layers("text_model", self._read("text_model.embeddings.token_embedding.weight")[ids])
        return self._linear("text_model.head", self._normalised("text_model.final_layer_norm", states[:, -1]))

    def _through_layers(self, tower: str, states: Array) -> Array:
        states += self._read(f"{tower}.embeddings.position_embedding.weight")
        for layer in (f"{tower}.encoder.layers.{number}" for number in range(_LAYERS)):
            inputs = self._normalised(f"{layer}.layer_norm1", states)
            attended = _attention(*(self._linear(f"{layer}.self_attn.{role}_proj", inputs) for role in "qkv"))
            states += self._linear(f"{layer}.self_attn.out_proj", attended)
            states += self._perceptron(f"{layer}.mlp", self._normalised(f"{layer}.layer_norm2", states))
        return states

    def _perceptron(self, name: str, states: Array) -> Array:
        return self._linear(f"{name}.fc2", _gelu(self._linear(f"{name}.fc1", states)))

    def _linear(self, name: str, states: Array) -> Array:
        return _affine(states, self._read(f"{name}.weight"), self._read(f"{name}.bias"))

    def _normalised(self, name: str, states: Array) -> Array:
        centred = states - states.mean(axis=-1, keepdims=True)
        centred /= np.sqrt(np.square(centred).mean(axis=-1, keepdims=True) + _EPSILON)
        return np.asarray(centred * self._read(f"{name}.weight") + self._read(f"{name}.bias"))

    def _read(self, name: str) -> Array:
        """Each array is mapped apart. If the whole file were, all that was ever read would stay in memory."""
        entry = self._header[name]
        return np.asarray(np.memmap(self._path, "<f4", "r", self._start + entry["data_offsets"][0], entry["shape"]))


def _patches(image: Image.Image) -> Array:
    """A row for each square of the image, with its pixels from -1 to 1, colour by colour."""
    pixels = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC), np.float32) / 127.5 - 1
    count = _SIDE // _PATCH
    return pixels.reshape(count, _PATCH, count, _PATCH, 3).transpose(0, 2, 4, 1, 3).reshape(count**2, -1)


def _affine(states: Array, weight: Array, bias: Array) -> Array:
    product = states.reshape(-1, states.shape[-1]) @ weight.reshape(len(weight), -1).T
    product += bias
    return np.asarray(product.reshape(*states.shape[:-1], -1))


def _attention(queries: Array, keys: Array, values: Array) -> Array:
    def by_head(states: Array) -> Array:
        return states.reshape(*states.shape[:2], _HEADS, -1).swapaxes(1, 2)

    shares = by_head(queries / math.sqrt(_WIDTH / _HEADS)) @ by_head(keys).swapaxes(2, 3)
    shares -= shares.max(axis=-1, keepdims=True)
    np.exp(shares, out=shares)
    attended = shares @ by_head(values) / shares.sum(axis=-1, keepdims=True)
    return np.asarray(attended.swapaxes(1, 2).reshape(len(keys), -1, _WIDTH))


def _gelu(states: Array) -> Array:
    """In place, and one input at a time, which stays in the processor's cache."""
    for one in states:
        one *= 0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * one * (1 + 0.044715 * one * one))
    return states
