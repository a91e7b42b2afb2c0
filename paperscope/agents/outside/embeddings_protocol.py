"""OpenAI's embeddings as a server speaks them. The run's encoder answers, whichever model is asked for."""

import base64
from typing import Any

from paperscope.errors import PaperScopeError
from paperscope.models.backends.library import load_litellm
from paperscope.tools.corpus import Corpus

_MOST_TEXTS = 2048
"""As at OpenAI."""


async def embeddings(request: dict[str, Any], corpus: Corpus) -> dict[str, Any]:
    texts = _texts(request.get("input"))
    vectors = await corpus.embed(texts)
    if request.get("dimensions") not in (None, vectors.shape[1]):
        raise PaperScopeError(f"The run's encoder has {vectors.shape[1]} dimensions. Leave `dimensions` out.")
    as_text = request.get("encoding_format") == "base64"
    written = (base64.b64encode(row.astype("<f4").tobytes()).decode() if as_text else row.tolist() for row in vectors)
    return {
        "object": "list",
        "model": str(request.get("model")),
        "data": [{"object": "embedding", "index": at, "embedding": vector} for at, vector in enumerate(written)],
        "usage": {"prompt_tokens": 0, "total_tokens": 0},
    }


def _texts(given: object) -> list[str]:
    """LangChain sends each text as OpenAI's tokens."""
    inputs = [given] if isinstance(given, str) or _is_tokens(given) else given
    if not isinstance(inputs, list) or not all(isinstance(one, str) or _is_tokens(one) for one in inputs):
        raise PaperScopeError("`input` must be a text or a list of texts.")
    if len(inputs) > _MOST_TEXTS:
        raise PaperScopeError(f"A request may have at most {_MOST_TEXTS} texts.")
    try:
        return [one if isinstance(one, str) else load_litellm().decode("text-embedding-3-small", one) for one in inputs]
    except (KeyError, OverflowError):
        raise PaperScopeError("`input` holds a number that is none of OpenAI's tokens. Send texts.") from None


def _is_tokens(given: object) -> bool:
    return isinstance(given, list) and bool(given) and all(isinstance(token, int) for token in given)
