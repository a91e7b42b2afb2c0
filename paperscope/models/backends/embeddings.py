"""Embeddings from an HTTP service, through LiteLLM and the same client as a model."""

import base64
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from paperscope.environment import redact
from paperscope.errors import FatalServiceError, PaperScopeError, ServiceError
from paperscope.models.backends.encoder_weights import TEST_TEXT, EncoderWeights
from paperscope.models.backends.exchange import Exchange
from paperscope.models.backends.faults import classified
from paperscope.models.backends.hosted import connection_parameters
from paperscope.models.backends.keys import KeyGuard
from paperscope.models.backends.library import load_litellm
from paperscope.models.reply import Backend, Call, Message, Rates, Reply, TransientError, Usage
from paperscope.models.settings import ModelSettings

_CHARACTERS_IN_A_TOKEN = 4
_ROLE_PARAMETERS = {
    "cohere": ("input_type", "search_document", "search_query"),
    "voyage": ("input_type", "document", "query"),
    "gemini": ("task_type", "RETRIEVAL_DOCUMENT", "RETRIEVAL_QUERY"),
    "vertex_ai": ("task_type", "RETRIEVAL_DOCUMENT", "RETRIEVAL_QUERY"),
}
"""These providers embed a passage and a query differently: the parameter, and its value for each."""


def as_message(vectors: NDArray[Any]) -> Message:
    """In half precision, as the index keeps them."""
    return {"role": "assistant", "content": base64.b64encode(vectors.astype("<f2").tobytes()).decode()}


def vectors_in(reply: Reply, count: int) -> NDArray[np.float32]:
    return np.frombuffer(base64.b64decode(reply.text), "<f2").reshape(count, -1).astype(np.float32)


class EmbeddingBackend(Backend):
    """A call has a message for each text, and its reply holds their unit vectors."""

    context_window, reply_room, image_tokens = 8192, 0, 0
    longest_reply: int | None = 1
    vision = calls_tools = False
    concurrent = True
    most_texts = 64
    """In one request. It is lowered for a service that takes fewer."""

    def __init__(self, settings: ModelSettings) -> None:
        self._litellm = load_litellm()
        self._name, self._timeout = settings.name, settings.timeout
        try:
            self._provider = str(self._litellm.get_llm_provider(self._name)[1])
        except self._litellm.BadRequestError:
            raise PaperScopeError(
                f"LiteLLM cannot tell who serves {self._name!r}. Put the provider first, as in "
                f"--encoder api/openai/{self._name} (with --encoder-api-base for your own server)."
            ) from None
        self.rates = self.top_rates = self._list_price()
        variables = (f"{self._provider.upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
        endpoint = settings.api_base or next(filter(None, map(os.environ.get, variables)), None)
        self.identity: dict[str, Any] = {"name": f"api/{self._name}", "api_base": endpoint and redact(endpoint)}
        self._transport, self._keys = connection_parameters(settings, self._provider), KeyGuard(settings)
        is_free = not any(settings.price or ()) and self.rates in (None, Rates())
        is_on_own_server = is_free and (endpoint or self._provider == "ollama")
        self._weights = EncoderWeights(self.identity) if is_on_own_server else None

    async def identify_weights(self, *, may_ask: bool) -> None:
        """On a user's own server the next checkpoint may have the same name, and must get its own vectors and runs."""
        if self._weights:
            if may_ask:
                with suppress(ServiceError):
                    await self._test_once(self._weights)
                self.weights_are_pinned = self._weights.has_answered
            self.identity |= self._weights.identity

    def compare_weights(self, results: Path) -> None:
        if self._weights:
            self._weights.compare_with(results)
            self.identity |= self._weights.identity

    async def _test_once(self, weights: EncoderWeights) -> None:
        if not weights.has_answered:
            reply = await self._embed([TEST_TEXT], self.parameters(queries=False))
            weights.recognise(vectors_in(reply, 1)[0].tolist())

    def _list_price(self) -> Rates | None:
        if self._provider == "ollama":
            return Rates()
        with suppress(Exception):  # LiteLLM raises a bare Exception for some unknown models
            if price := self._litellm.get_model_info(self._name).get("input_cost_per_token"):
                return Rates(input_token=price)
        return None

    def parameters(self, *, queries: bool) -> dict[str, str]:
        if self._provider not in _ROLE_PARAMETERS:
            return {}
        name, for_passages, for_queries = _ROLE_PARAMETERS[self._provider]
        return {name: for_queries if queries else for_passages}

    def usage_of(self, tokens: int) -> Usage:
        """At the list price. No tokens mean that the service reported none."""
        is_known = tokens or self.rates == Rates()
        return Usage(input_tokens=tokens, cost=self.rates.of(tokens, 0) if self.rates and is_known else None)

    def count(self, text: str) -> int:
        return len(text) // _CHARACTERS_IN_A_TOKEN

    async def complete(self, call: Call, limit: int | None) -> Reply:
        if self._weights:
            await self._test_once(self._weights)
            if self._weights.identity.get("weights") != self.identity.get("weights"):
                raise FatalServiceError(f"{self._name} has come up with other weights than it had. Repeat the command.")
            self.weights_are_pinned = True
        return await self._embed([message["content"] for message in call.messages], call.parameters)

    async def _embed(self, texts: list[str], parameters: Mapping[str, Any]) -> Reply:
        exchange = Exchange(self._timeout, self._keys)
        try:
            async with exchange.running():
                response = await self._litellm.aembedding(self._name, texts, **parameters, **self._transport)
        except TimeoutError:
            raise TransientError(f"{self._name} took longer than {self._timeout:g} s. See --timeout.") from None
        except Exception as error:  # LiteLLM's errors have no common base
            raise classified(error, self._name, exchange) from None
        tokens = max(0, (response.usage and (response.usage.prompt_tokens or response.usage.total_tokens)) or 0)
        usage = self.usage_of(tokens).model_copy(update={"calls": 1})
        try:
            vectors = _unit_vectors(response.data, len(texts))
        except (ValueError, TypeError, KeyError):
            raise TransientError(f"{self._name} did not return a vector for each text.", usage=usage) from None
        return Reply(message=as_message(vectors), usage=usage)

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()


def _unit_vectors(entries: list[Any], count: int) -> NDArray[Any]:
    """A service may list them in any order, and as numbers or in base64."""
    by_place = sorted(entries, key=lambda entry: entry["index"] or 0)
    rows = [entry["embedding"] for entry in by_place]
    vectors = np.array([np.frombuffer(base64.b64decode(row), "<f4") if isinstance(row, str) else row for row in rows])
    lengths = np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
    if len(vectors) != count or not (np.isfinite(lengths) & (lengths > 0)).all():
        raise ValueError
    return np.asarray(vectors / lengths)
