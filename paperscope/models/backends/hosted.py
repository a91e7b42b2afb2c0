"""Models behind an HTTP service, through LiteLLM."""

import math
import os
import re
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import asdict, replace
from functools import cached_property
from threading import Thread
from typing import TYPE_CHECKING, Any

from paperscope.environment import redact
from paperscope.errors import ContextOverflow, FatalServiceError, PaperScopeError, ServiceError, TooManyImages
from paperscope.key_values import recorded_parameters
from paperscope.models.backends.counting import believable
from paperscope.models.backends.dialect import Dialect
from paperscope.models.backends.exchange import Exchange
from paperscope.models.backends.faults import (
    classified,
    detail_of,
    is_blocked,
    is_rejection,
    most_images,
    refused_parameters,
)
from paperscope.models.backends.keys import PLACEHOLDER, KeyGuard
from paperscope.models.backends.library import (
    OLLAMA,
    close_connections,
    facts_of,
    load_litellm,
    openai_tokenizer,
    start_loading,
)
from paperscope.models.backends.parameters import Parameters
from paperscope.models.backends.prices import BATCH, PriceList
from paperscope.models.backends.responses import failed_tool_call, read_reply, refusal
from paperscope.models.reply import Backend, Call, Rates, Reply, TransientError, Usage, with_usage
from paperscope.models.settings import ModelSettings
from paperscope.terminal import warn, warn_once

if TYPE_CHECKING:
    import httpx

    from paperscope.models.backends.own_server import OwnServer
    from paperscope.models.backends.shortcut import Shortcut

ASSUMED_WINDOW = 32_768
_TIMEOUT_MARGIN = 5  # LiteLLM's timeout is so many seconds longer than ours, so that ours fires first
_OLLAMA_ADDRESS = "http://localhost:11434"
_SELF_HOSTED = ("hosted_vllm", "llamafile", "lm_studio", *OLLAMA)
_BUDGET_OF_ANY_EFFORT = 16_384  # the largest budget that LiteLLM turns an effort into, for an older Claude
_NOT_OPENAI_COMPATIBLE = ("anthropic", "bedrock", "gemini", "vertex_ai", *OLLAMA)
_REASONING = {"reasoning_effort", "thinking", "reasoning"}
_STALE_SIGNATURE = re.compile(r"invalid .?signature.? in .?thinking", re.IGNORECASE)
_BAD_SCHEMA = re.compile(r"invalid schema for (function|response_format)", re.IGNORECASE)
_FLEX_SILENCE = 900
"""Seconds. OpenAI advises this timeout for the flex tier."""


def _has_listeners() -> bool:
    """Whether the user's code has given LiteLLM a callback, which must hear of every call."""
    litellm = load_litellm()
    # Its code for Gemini registers the callback `cache`, which does nothing unless the user has set up a cache.
    return any(one != "cache" or litellm.cache for one in litellm.logging_callback_manager.get_all_callbacks())


def _without_call_log() -> AbstractContextManager[object]:
    """LiteLLM prepares a log of each call even if nobody listens, which takes a fifth of its time."""
    if _has_listeners():
        return nullcontext()
    # The switch is one of LiteLLM's internals. If a release drops it, calls are only slower.
    return getattr(getattr(load_litellm(), "_internal_context", None), "internal_sub_call", nullcontext)()


def connection_parameters(settings: ModelSettings, provider: str) -> dict[str, Any]:
    """For LiteLLM. The client retries, so LiteLLM must not."""
    parameters = {"api_base": settings.api_base, "num_retries": 0, "max_retries": 0}
    if settings.api_key_env:
        return parameters | {"api_key": settings.api_key()}
    if settings.api_base and provider == "openai" and not os.environ.get("OPENAI_API_KEY"):
        return parameters | {"api_key": PLACEHOLDER}  # a server of one's own needs no key, but the SDK insists
    return parameters


def _dialect_in(form: dict[str, Any]) -> Dialect:
    return Dialect(**form["dialect"] | {"refused_fields": tuple(form["dialect"]["refused_fields"])})


class SendAgain(Exception):
    """A request was refused for its form, which costs nothing. It can now be sent in one that the service takes."""

    def __init__(self, call: Call, limit: int | None) -> None:
        self.call, self.limit = call, limit


class Unread(FatalServiceError):
    """LiteLLM failed before it came to a batch's result, as it does without a key."""


class _Kept(Exception):
    """The request has been written, and was not sent."""


class HostedBackend(Backend):
    image_tokens = 1500  # the most that the large providers charge for an image 1,024 pixels wide
    calls_tools = True
    concurrent = True

    def __init__(self, settings: ModelSettings) -> None:
        if not (facts := facts_of(settings.name)):
            raise PaperScopeError(
                f"LiteLLM cannot tell who serves {settings.name!r}. Put the provider first, as in "
                f"openai/{settings.name} (with --api-base for your own server), or use local/{settings.name} for a "
                "Hugging Face model."
            )
        self._loading: Thread | None = None
        self.settings, self._name, self._timeout = settings, settings.name, settings.timeout
        if settings.service_tier == "flex" and settings.timeout == ModelSettings.model_fields["timeout"].default:
            self._timeout = _FLEX_SILENCE
        self._model, self._spellings = facts.model, facts.spellings
        self.provider = provider = facts.provider
        self._known = known = facts.known
        variables = (f"{provider.removesuffix('_chat').upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
        endpoint = settings.api_base or next(filter(None, map(os.environ.get, variables)), None)
        self._dialect, self._keys, self._may_stream = Dialect.of(settings.name, provider), KeyGuard(settings), True
        self.longest_reply, self.reply_limit = known.get("max_output_tokens"), settings.max_tokens
        is_claude = self._dialect.is_claude
        self._parameters = Parameters(settings, provider, is_claude=is_claude, longest_reply=self.longest_reply)
        self._server = self._own_server(endpoint)
        self._find_window(endpoint)
        if self._parameters.thinks_within_limit:
            budget_of_effort = 0 if known.get("supports_adaptive_thinking") else _BUDGET_OF_ANY_EFFORT
            self.smallest_limit += settings.thinking_budget or budget_of_effort
        self.vision = not settings.no_images and (settings.vision or bool(known.get("supports_vision")))
        self.vision_is_unknown = not (self.vision or settings.no_images or known)
        self.may_reason_in_secret = not known or bool(known.get("supports_reasoning"))
        self._prices = PriceList(known, settings.service_tier)
        self.batch_prices = PriceList(known, BATCH)
        # A request for flex may be served, and billed, by the standard tier.
        dearest = PriceList(known) if settings.service_tier == "flex" else self._prices
        self.rates, self.top_rates = self._prices.usual(), dearest.dearest()
        if provider in OLLAMA:
            self.rates = self.top_rates = Rates()
            # Or Ollama silently cuts prompts to its default.
            self._parameters.basic["num_ctx"] = settings.context_window or ASSUMED_WINDOW
        self.keeps_limit = bool(known) and not endpoint and "grok" not in settings.name.casefold()
        self.address = endpoint and redact(endpoint).rstrip("/")
        self.service = self.address or provider
        self._weights_server = self._server if self._weights_may_change(endpoint) else None
        self.identity = {"name": settings.name} | self._find_weights() | self._parameters.basic | settings.advanced()
        self.other_identities = self._other_identities()
        self._transport = connection_parameters(settings, provider) | {"timeout": self._timeout + _TIMEOUT_MARGIN}
        reasoning = sorted(self._parameters.advanced.keys() & _REASONING)
        if reasoning and not known and provider not in _NOT_OPENAI_COMPATIBLE:
            self._transport["allowed_openai_params"] = reasoning  # or LiteLLM refuses them for an unknown model

    def _own_server(self, endpoint: str | None) -> "OwnServer | None":
        endpoint = endpoint or (_OLLAMA_ADDRESS if self.provider in OLLAMA else None)
        if not endpoint or (self._known.get("max_input_tokens") and self.provider not in _SELF_HOSTED):
            return None
        from paperscope.models.backends.own_server import OwnServer

        return OwnServer(self.settings, self.provider, self._model, endpoint)

    def _weights_may_change(self, endpoint: str | None) -> bool:
        """A provider's name for a model pins its weights, as does `--model-revision`. A user's own name does not."""
        is_free_and_unknown = bool(endpoint) and not self._known and not any(self.settings.price or ())
        return not self.settings.model_revision and (self.provider in _SELF_HOSTED or is_free_and_unknown)

    def _find_weights(self) -> dict[str, Any]:
        """The part of the identity that says which weights answer."""
        if revision := self.settings.model_revision:
            return {"model_revision": revision}
        if not (server := self._weights_server):
            return {"api_base": self.address}
        server.find_weights()
        self.weights_are_pinned = bool(server.weights) and server.has_answered
        return {"api_base": self.address} | ({"weights": server.weights} if server.weights else {})

    def _find_window(self, endpoint: str | None) -> None:
        stated = self.settings.context_window or self._known.get("max_input_tokens")
        served = self._server.find_window() if self._server and endpoint and not stated else None
        if self.provider in OLLAMA and served and served > ASSUMED_WINDOW:
            served = None  # Ollama takes memory for all the window that it is asked for
        self._window_is_served, self._window_is_assumed = bool(served), not (stated or served)
        self.context_window = stated or served or ASSUMED_WINDOW

    @property
    def reply_room(self) -> int:  # type: ignore[override]
        settings = self.settings
        return settings.max_tokens or min(8192, self.context_window // 4) + (settings.thinking_budget or 0)

    def _other_identities(self) -> list[dict[str, Any]]:
        forms = [self.identity, *([self.identity | tier] if (tier := self._tier_as_once_recorded()) else [])]
        others = (form | {"name": name} for name in self._spellings for form in forms)
        return [other for other in others if other != self.identity]

    def _tier_as_once_recorded(self) -> dict[str, Any]:
        return {"param": recorded_parameters(self.settings.param)} if self.settings.service_tier else {}

    def former_identities(self) -> list[dict[str, Any]]:
        changes = [self._tier_as_once_recorded()]
        if self._window_is_served:
            changes += [change | {"context_window": ASSUMED_WINDOW} for change in changes]
        if (server := self._weights_server) and server.weights and server.has_its_first_weights:
            changes += [change | {"weights": None} for change in changes]
        return list(filter(None, changes))

    def forget_weights(self) -> None:
        self.identity = {name: value for name, value in self.identity.items() if name != "weights"}
        self.other_identities, self.weights_are_pinned = self._other_identities(), False

    def count(self, text: str) -> int:
        """OpenAI's count with a margin, since other tokenizers split numbers and formulas more finely."""
        if self._window_is_assumed:
            self._window_is_assumed = False
            warn_once(
                f"{self._name}'s context window is unknown, so {ASSUMED_WINDOW} is assumed. See --context-window."
            )
        return math.ceil(1.15 * self._tokens_of(text))

    def _tokens_of(self, text: str) -> int:
        return len(openai_tokenizer().encode_ordinary(text))

    def expect_calls(self) -> None:
        self._loading = self._loading or start_loading()

    def get_ready(self) -> None:
        load_litellm()

    async def complete(self, call: Call, limit: int | None) -> Reply:
        while True:
            exchange = self._new_exchange()
            try:
                reply = await self._try(call, limit, exchange)
            except SendAgain as again:
                call, limit = again.call, again.limit
            else:
                self._may_stream, self.streams = exchange.may_stream, exchange.streamed
                if self._weights_server:
                    await self._weights_server.require_same_weights()
                return reply

    @property
    def form(self) -> dict[str, Any]:
        """What the service's errors have taught about the form of a request, as JSON."""
        dialect = asdict(self._dialect) | {"refused_fields": list(self._dialect.refused_fields)}
        return {"dialect": dialect, "refused": sorted(self._parameters.refused)}

    @form.setter
    def form(self, form: dict[str, Any]) -> None:
        self._dialect, self._parameters.refused = _dialect_in(form), set(form["refused"])

    async def request_for(self, call: Call, limit: int | None) -> "httpx.Request":
        """What `complete` would send."""
        while True:
            exchange = self._new_exchange()
            exchange.stays_here = True
            try:
                await self._try(call, limit, exchange)
            except SendAgain as again:
                call, limit = again.call, again.limit
                continue
            except _Kept:
                if exchange.request:
                    return exchange.request
            raise FatalServiceError(f"{self._name} has no batch service. Leave out {self.settings.batch_flag}.")

    async def read_batched(
        self, call: Call, limit: int | None, response: "httpx.Response", form: dict[str, Any]
    ) -> Reply:
        """A batch's result, read as `complete` would read it. `form` is the one in which its request was sent."""
        if response.status_code in (400, 422) and form != self.form:
            raise SendAgain(call, limit)
        self._parameters.refused |= set(form["refused"])  # or LiteLLM may refuse the call before it reads the result
        exchange = self._new_exchange()
        exchange.stored_response = response
        try:
            reply = await self._try(call, limit, exchange, _dialect_in(form))
        except (ServiceError, SendAgain) as error:
            if exchange.status is None:
                raise Unread(f"A batch's results for {self._name} are kept, but cannot be read. {error}") from None
            if isinstance(error, TransientError):
                error.usage = error.usage and self._at_batch_price(error.usage)
            raise
        return reply.model_copy(update={"usage": self._at_batch_price(reply.usage)})

    def _at_batch_price(self, usage: Usage) -> Usage:
        usage = usage.model_copy(update={"cost": usage.cost and self.batch_prices.cost(usage)})
        return usage.model_copy(update={"batched": usage})

    def _new_exchange(self) -> Exchange:
        self.get_ready()  # before its time starts to run
        return Exchange(self._timeout, self._keys, self._may_stream, self._parameters.missing_from)

    async def _try(self, call: Call, limit: int | None, exchange: Exchange, dialect: Dialect | None = None) -> Reply:
        sent, dropped = self._parameters.of(call, limit)
        dialect = dialect or replace(self._dialect)
        try:
            response = await self._request(dialect, call, sent, exchange)
        except TimeoutError:
            message = f"{self._name} was silent for {self._timeout:g} s. See --timeout."
            raise TransientError(message, unfinished=True) from None
        except Exception as error:  # LiteLLM's errors have no common base
            if name := exchange.missing_parameter:
                raise self._parameters.refusal(name, "LiteLLM does not pass it on to this model") from None
            if exchange.was_kept:
                raise _Kept from None
            if exchange.error.get("code") == "tool_use_failed":
                return self._with_true_usage(call, failed_tool_call(exchange.body, self._tokens_of), warns=False)
            if is_blocked(error, exchange):
                return refusal(detail_of(error), Usage(calls=1, cost=None if exchange.was_writing else 0))
            if not is_rejection(error):
                raise classified(error, self._name, exchange) from None
            self._dialect.work_around(str(error))
            if _STALE_SIGNATURE.search(str(error)) and call.edited_before < len(call.messages):
                self._dialect.drops_stale_thinking = True
                call = replace(call, edited_before=len(call.messages))
            elif dialect == self._dialect:
                limit = self._adapt(error, exchange, sent, limit)
            raise SendAgain(call, limit) from None
        reply = read_reply(response, exchange.body, self._name, self.rates)
        return self._with_true_usage(call, reply.model_copy(update={"dropped": dropped}))

    def _with_true_usage(self, call: Call, reply: Reply, *, warns: bool = True) -> Reply:
        """A reply with no usage at all keeps its unknown cost."""
        usage = reply.usage
        if not (usage.input_tokens or usage.output_tokens):
            return reply if self.rates == Rates() else with_usage(reply, cost=None)
        if (counted := believable(call, reply, self._tokens_of, self.image_tokens)) == usage:
            return reply
        if warns:
            warn_once(f"{self._name} reports fewer tokens than there are, so its tokens and cost are counted here.")
        cost = 0 if self.rates == Rates() else self._prices.cost(counted)
        return with_usage(reply.model_copy(update={"usage": counted}), cost=cost)

    async def _request(self, dialect: Dialect, call: Call, sent: dict[str, Any], exchange: Exchange) -> Any:
        name = self._name
        if dialect.uses_responses and "tools" in sent:
            name = f"{self.provider}/responses/{name.removeprefix(f'{self.provider}/')}"

        async def ask_litellm() -> Any:
            with _without_call_log():
                return await load_litellm().acompletion(
                    name, dialect.messages(call), **self._transport | deepcopy(sent)
                )

        is_batched = exchange.stays_here or exchange.stored_response
        async with exchange.running():
            if is_batched or name != self._name or _has_listeners() or not self._shortcut:
                return await ask_litellm()
            return await self._shortcut.complete(dialect.messages(call), sent, exchange, ask_litellm)

    @cached_property
    def _shortcut(self) -> "Shortcut | None":
        from paperscope.models.backends.shortcut import PROVIDERS, Shortcut

        return Shortcut(self._prices) if self.provider in PROVIDERS else None

    def _adapt(self, error: Exception, exchange: Exchange, sent: dict[str, Any], limit: int | None) -> int | None:
        """Mend what the error names, or raise. Returns the limit for the next try."""
        fault = classified(error, self._name, exchange)
        if (most := most_images(error)) is not None:
            if most < self.max_images:
                warn(f"{self._name} takes at most {most} images in a request, so the rest are left out.")
            self.max_images = min(most, self.max_images)
            raise TooManyImages(f"{self._name} takes at most {most} images in a request.") from None
        if isinstance(fault, FatalServiceError):
            raise fault from None
        named = refused_parameters(error, sent)
        if _BAD_SCHEMA.search(str(error)) or self._parameters.is_callers_format(named):
            raise fault from None  # only this call's schema is at fault, and its caller may ask another way
        if named:
            self._parameters.give_up(named, detail_of(error))
            return limit
        if limit:  # the cap's limit may exceed the server's. Without it, the server's lower one applies
            return None
        if not isinstance(fault, ContextOverflow) and (name := self._parameters.required_in(str(error))):
            raise self._parameters.refusal(name, detail_of(error)) from None
        raise fault from None

    async def close(self) -> None:
        if self._server:
            self._server.close()
        if self._loading:
            self._loading.join()
        await close_connections()
