"""Models behind an HTTP service, through LiteLLM."""

import asyncio
import copy
import gc
import math
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from paperscope.environment import redact
from paperscope.errors import FatalServiceError, PaperScopeError
from paperscope.models.faults import classified, refused_parameter
from paperscope.models.reply import Call, Message, Rates, Reply, TransientError, Usage
from paperscope.models.settings import ModelSettings
from paperscope.terminal import warn

ASSUMED_WINDOW = 32_768
_OLLAMA = ("ollama", "ollama_chat")
_BROKEN_OFF = {"error", "abort", "insufficient_system_resource"}
_INPUT_RATE = re.compile(r"(input_cost_per_token|cache_creation_input_token_cost)(_above_\d+k_tokens)?")
_OUTPUT_RATE = re.compile(r"output_cost_per(_reasoning)?_token(_above_\d+k_tokens)?")


@cache
def load_litellm() -> Any:
    """LiteLLM, kept from fetching its own tables, reading `.env` and printing to stdout."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    # The import makes a million objects that live for good, and the collector would walk them again and again.
    collecting = gc.isenabled()
    gc.disable()
    try:
        import litellm
    finally:
        gc.freeze()
        if collecting:
            gc.enable()
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    return litellm


class HostedBackend:
    image_tokens = 1500  # the most that the large providers charge for an image 1,024 pixels wide
    calls_tools = True
    concurrent = True

    def __init__(self, settings: ModelSettings) -> None:
        self._litellm = load_litellm()
        self._name, self._timeout = settings.name, settings.timeout
        provider = self._provider()
        known = self._known(provider)
        self._free = provider in _OLLAMA
        self._marks_cache = "claude" in settings.name.casefold() and provider not in ("openai", "hosted_vllm")
        self.context_window: int = settings.context_window or known.get("max_input_tokens") or ASSUMED_WINDOW
        self._window_is_assumed = not (settings.context_window or known.get("max_input_tokens"))
        self.reply_room = settings.max_tokens or min(8192, self.context_window // 4)
        self.longest_reply: int | None = settings.max_tokens or known.get("max_output_tokens")
        self.vision = not settings.no_images and (settings.vision or bool(known.get("supports_vision")))
        self.rates, self.top_rates = (Rates(), Rates()) if self._free else _rates(known)

        chosen = {"max_tokens": settings.max_tokens, "temperature": settings.temperature}
        self._chosen: dict[str, Any] = {name: value for name, value in chosen.items() if value is not None}
        if provider in _OLLAMA:
            self._chosen["num_ctx"] = self.context_window  # or Ollama silently cuts prompts to its own default
        variables = (f"{provider.removesuffix('_chat').upper()}_{suffix}" for suffix in ("BASE_URL", "API_BASE"))
        endpoint = settings.api_base or next(filter(None, map(os.environ.get, variables)), None)
        self.identity = {"name": settings.name, "api_base": endpoint and redact(endpoint).rstrip("/")}
        self.identity |= self._chosen
        self._refused: set[str] = set()
        self._refuses_user_after_tool = False
        self._transport: dict[str, Any] = {"api_base": settings.api_base, "timeout": settings.timeout}
        self._transport |= {"num_retries": 0, "max_retries": 0}  # the client retries
        if settings.api_base and provider == "openai" and not os.environ.get("OPENAI_API_KEY"):
            self._transport["api_key"] = "none"  # a server of one's own needs no key, but the SDK insists

    def _provider(self) -> str:
        try:
            return str(self._litellm.get_llm_provider(self._name)[1])
        except self._litellm.BadRequestError:
            raise PaperScopeError(
                f"LiteLLM cannot tell who serves {self._name!r}. Put the provider first, as in openai/{self._name} "
                f"(with --api-base for your own server), or use local/{self._name} for a Hugging Face model."
            ) from None

    def _known(self, provider: str) -> dict[str, Any]:
        if provider not in _OLLAMA:  # that look-up calls Ollama's default address, whatever --api-base says
            with suppress(Exception):  # LiteLLM raises a bare Exception for some unknown models
                return dict(self._litellm.get_model_info(self._name))
        return {}

    def count(self, text: str) -> int:
        """OpenAI's count with a margin, since other tokenizers split numbers and formulas more finely."""
        if self._window_is_assumed:
            self._window_is_assumed = False
            warn(f"{self._name}'s context window is unknown, so {ASSUMED_WINDOW} is assumed. See --context-window.")
        return math.ceil(1.15 * len(self._litellm.encoding.encode(text, disallowed_special=())))

    async def complete(self, call: Call, limit: int | None) -> Reply:
        wanted = {**call.parameters, **self._chosen}
        if limits := list(filter(None, (limit, call.parameters.get("max_tokens"), self._chosen.get("max_tokens")))):
            wanted["max_tokens"] = min(limits)
        while True:
            sent, dropped = self._accepted(wanted)
            if "tools" in dropped:
                raise FatalServiceError(f"{self._name} does not take tools. Use --baseline react, which needs none.")
            if limit and "max_tokens" in dropped:
                raise FatalServiceError(f"{self._name} takes no limit on its reply, so --max-cost cannot be kept.")
            # Copies, since some of LiteLLM's providers rewrite the messages in place.
            messages = copy.deepcopy(list(call.messages))
            spaced = self._refuses_user_after_tool
            messages = _with_spacers(messages) if spaced else messages
            if call.in_loop and self._marks_cache:
                _mark_for_cache(messages)
            try:
                async with asyncio.timeout(self._timeout):  # LiteLLM's own timeout restarts with every byte
                    response = await self._litellm.acompletion(self._name, messages, **sent, **self._transport)
            except TimeoutError:
                raise TransientError(f"{self._name} took longer than {self._timeout:g} s. See --timeout.") from None
            except Exception as error:  # LiteLLM's errors have no common base
                if not spaced and "after role 'tool'" in str(error).replace("\\", ""):
                    self._refuses_user_after_tool = True
                    continue
                if not (refused := refused_parameter(error, sent)):
                    raise classified(error, self._name) from None
                if refused not in self._refused and refused not in ("max_tokens", "tools"):
                    warn(f"{self._name} refuses the parameter {refused}, so it is left out.")
                self._refused.add(refused)
            else:
                return self._reply(response, dropped)

    def _accepted(self, wanted: dict[str, Any]) -> tuple[dict[str, Any], tuple[str, ...]]:
        """The parameters to send, and the names of those that must be left out."""
        names = {name: name for name in wanted}
        if "max_tokens" in wanted and "max_tokens" in self._refused:
            names["max_tokens"] = "max_completion_tokens"
        sent = {names[name]: value for name, value in wanted.items() if names[name] not in self._refused}
        return sent, tuple(sorted(name for name in wanted if names[name] not in sent))

    def _reply(self, response: Any, dropped: tuple[str, ...]) -> Reply:
        if not response.choices:
            raise TransientError(f"{self._name} sent a reply with no message.")
        choice = response.choices[0]
        message = choice.message.model_dump(exclude_none=True)
        extra = {key: value for key, value in message.pop("provider_specific_fields", {}).items() if value is not None}
        if extra:
            message["provider_specific_fields"] = extra
        tokens = getattr(response, "usage", None)
        usage = Usage(
            calls=1,
            input_tokens=getattr(tokens, "prompt_tokens", None) or 0,
            output_tokens=getattr(tokens, "completion_tokens", None) or 0,
            cost=0.0 if self._free else response._hidden_params.get("response_cost") or None,
        )
        billed = usage if usage.input_tokens else None
        native = getattr(choice, "provider_specific_fields", None) or {}
        if native.get("error") or {choice.finish_reason, native.get("native_finish_reason")} & _BROKEN_OFF:
            raise TransientError(f"{self._name} broke off its reply with an error.", usage=billed)
        # A refusal, or a reply whose reasoning used up its tokens, is an answer. Other null content is a fault.
        refusal = extra.get("refusal") or message.get("refusal")
        declined = refusal or choice.finish_reason in ("length", "content_filter")
        if "content" not in message and not message.get("tool_calls") and not declined:
            raise TransientError(f"{self._name} sent a reply with no content.", usage=billed)
        return Reply(message=message, usage=usage, truncated=choice.finish_reason == "length", dropped=dropped)

    def unload(self) -> None:
        pass

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()


def _rates(known: dict[str, Any]) -> tuple[Rates | None, Rates | None]:
    def dearest(pattern: re.Pattern[str]) -> float:
        return float(max(rate or 0 for name, rate in known.items() if pattern.fullmatch(name)))

    usual = known.get("input_cost_per_token"), known.get("output_cost_per_token")
    if not any(usual):
        return None, None
    return Rates(usual[0] or 0, usual[1] or 0), Rates(dearest(_INPUT_RATE), dearest(_OUTPUT_RATE))


def _with_spacers(messages: Sequence[Message]) -> list[Message]:
    """Mistral takes a user turn, and so an image, only after one of its own."""
    spaced: list[Message] = []
    for message in messages:
        if spaced and (spaced[-1]["role"], message["role"]) == ("tool", "user"):
            spaced.append({"role": "assistant", "content": "Go on."})
        spaced.append(message)
    return spaced


def _mark_for_cache(messages: Sequence[Message]) -> None:
    """Claude caches a prompt up to a mark. Other providers cache prefixes unasked."""
    for message in (messages[0], messages[-1]):
        last = message["content"][-1] if isinstance(message["content"], list) else message
        last["cache_control"] = {"type": "ephemeral"}
