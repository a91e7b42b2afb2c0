"""Repeating what LiteLLM was just seen to do, since working it out anew takes most of a call's CPU time.

LiteLLM makes the first call of each kind. A later request with the same parameters is a copy of that one with other
messages, if LiteLLM passed such messages on unchanged. Its reply is read here, if doing so gave LiteLLM's result for
such a reply. Any other reply, and every error, is handed to LiteLLM as if it had sent the request.
"""

import json
import math
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from copy import deepcopy
from typing import Any

import httpx
from cachetools import TTLCache

from paperscope.models.backends.exchange import Exchange
from paperscope.models.backends.library import load_litellm
from paperscope.models.backends.prices import PriceList
from paperscope.models.backends.responses import usage_of
from paperscope.models.reply import Message

PROVIDERS = ("openai", "hosted_vllm")
"""For these, what LiteLLM does to a message depends on its shape, and not on its text or its neighbours."""
_SECONDS = 60
"""How long an observation holds. LiteLLM renews its connections, and a price may depend on the hour."""
_MOST_KEPT = 256
_NAMES = {"role", "type", "model", "service_tier", "finish_reason"}
"""Fields whose value, and not only whose presence, decides what LiteLLM does."""
_TOKENS_OF_A_BAND = 8000
"""A price changes only at a multiple of so many tokens in the prompt."""
_COST_HEADER = "x-litellm-response-cost"
"""A LiteLLM gateway states there what it charged, which may be the list price for one call and not for the next."""


class Pattern:
    """A request that LiteLLM wrote, and the transport that it gave it to."""

    def __init__(self, transport: httpx.AsyncBaseTransport, request: httpx.Request) -> None:
        self._transport, self._url, self._extensions = transport, request.url, request.extensions
        self._headers = [(name, value) for name, value in request.headers.raw if name.lower() != b"content-length"]
        self._body = json.loads(request.content)
        self.messages = self._body["messages"]

    async def send(self, messages: list[Message]) -> httpx.Response:
        content = json.dumps(self._body | {"messages": messages}).encode()
        request = httpx.Request("POST", self._url, headers=self._headers, content=content, extensions=self._extensions)
        return await self._transport.handle_async_request(request)


class Shortcut:
    def __init__(self, prices: PriceList) -> None:
        self._prices = prices
        self._patterns: TTLCache[str, Pattern] = TTLCache(_MOST_KEPT, _SECONDS)
        self._passed_unchanged: TTLCache[Hashable, bool] = TTLCache(_MOST_KEPT, _SECONDS)
        self._read_alike: TTLCache[Hashable, bool] = TTLCache(_MOST_KEPT, _SECONDS)

    async def complete(
        self,
        messages: list[Message],
        parameters: dict[str, Any],
        exchange: Exchange,
        ask_litellm: Callable[[], Awaitable[Any]],
    ) -> Any:
        """LiteLLM's response, or one like it."""
        messages = [{name: value for name, value in message.items() if value is not None} for message in messages]
        key, shapes = repr(parameters), set(map(_shape, messages))
        pattern = self._patterns.get(key)
        if pattern and all(map(self._passed_unchanged.get, shapes)):
            await self._send_copy(pattern, messages, exchange)
            if exchange.status != 200:
                self._patterns.pop(key, None)
            elif self._may_read(exchange) and (response := self._read(exchange.body)):
                return response
            response = await ask_litellm()
        else:
            response = await ask_litellm()
            self._note_request(key, messages, shapes, exchange)
        self._note_reply(response, exchange.body)
        return response

    async def _send_copy(self, pattern: Pattern, messages: list[Message], exchange: Exchange) -> None:
        try:
            exchange.stored_response = await pattern.send(messages)
        except Exception as error:  # the transport beneath is LiteLLM's, and its errors have no common base
            exchange.stored_error = error

    def _may_read(self, exchange: Exchange) -> bool:
        states_its_cost = exchange.stored_response and _COST_HEADER in exchange.stored_response.headers
        return not states_its_cost and self._read_alike.get(_kind_of_reply(exchange.body), False)

    def _read(self, body: dict[str, Any]) -> Any:
        """By LiteLLM's own converter, at the list price. None if that fails."""
        litellm = load_litellm()
        with suppress(Exception):  # it raises a bare Exception for a malformed reply
            response = litellm.utils.convert_to_model_response_object(deepcopy(body), litellm.ModelResponse())
            response._hidden_params["response_cost"] = self._prices.cost(usage_of(response, body, None))
            return response
        return None

    def _note_request(self, key: str, messages: list[Message], shapes: set[Hashable], exchange: Exchange) -> None:
        if exchange.was_redirected:  # the last address may serve that call alone
            return
        if not (exchange.transport and exchange.request and exchange.request.url.path.endswith("/chat/completions")):
            return
        pattern = Pattern(exchange.transport, exchange.request)
        if pattern.messages == messages:
            self._patterns[key] = pattern
            self._passed_unchanged.update(dict.fromkeys(shapes, True))

    def _note_reply(self, theirs: Any, body: dict[str, Any]) -> None:
        if (kind := _kind_of_reply(body)) not in self._read_alike:
            ours = self._read(body)
            self._read_alike[kind] = bool(ours) and _are_alike(ours, theirs, body)


def _are_alike(ours: Any, theirs: Any, body: dict[str, Any]) -> bool:
    readings, costs = [], []
    for response in (ours, theirs):
        usage = usage_of(response, body, None)
        choices = [choice.model_dump(exclude_none=True) for choice in response.choices]
        readings.append((choices, usage.model_dump(exclude={"cost"}), body.get("model") or response.model))
        costs.append(usage.cost or 0)
    return readings[0] == readings[1] and math.isclose(*costs)


def _kind_of_reply(body: dict[str, Any]) -> Hashable:
    usage = body.get("usage")
    prompt = usage.get("prompt_tokens") if isinstance(usage, dict) else None
    return _shape(body), math.ceil(prompt / _TOKENS_OF_A_BAND) if isinstance(prompt, int) else None


def _shape(value: object, field: str = "") -> Hashable:
    """A JSON value with each text and number reduced to its type and whether it is empty."""
    if isinstance(value, dict):
        return frozenset((name, _shape(item, name)) for name, item in value.items())
    if isinstance(value, list):
        return "list", frozenset(map(_shape, value))
    if isinstance(value, str) and field in _NAMES:
        return value
    if isinstance(value, str) and field == "url":
        return value[: value.find(":")]  # LiteLLM may download an image that is not in the request
    return type(value).__name__, bool(value)
