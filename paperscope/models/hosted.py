"""Models behind an HTTP service, through LiteLLM."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any

from paperscope.environment import redact
from paperscope.errors import ContextOverflow, FatalServiceError, PaperScopeError, ServiceError
from paperscope.models.reply import Message, Reply, TransientError, Usage
from paperscope.models.settings import ModelSettings
from paperscope.terminal import warn

ASSUMED_WINDOW = 32_768
_OLLAMA = ("ollama", "ollama_chat")
_SPENT = ("insufficient_quota", "exceeded your current quota", "credit balance", "insufficient balance")
_TOO_LONG = ("context length", "context size", "context window", "prompt is too long", "too many tokens")
_NO_KEY = ("missing credentials", "api_key client option must be set", "api key not valid")


@cache
def load_litellm() -> Any:
    """LiteLLM, kept from fetching its own tables, reading `.env` and printing to stdout."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    import litellm

    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    return litellm


class HostedBackend:
    image_tokens = 1500  # the most that the large providers charge for an image 1,024 pixels wide

    def __init__(self, settings: ModelSettings) -> None:
        self._litellm = load_litellm()
        self._name = settings.name
        provider = self._provider()
        known = self._known(provider)
        self._free = provider in _OLLAMA
        self.context_window: int = settings.context_window or known.get("max_input_tokens") or ASSUMED_WINDOW
        self._window_is_assumed = not (settings.context_window or known.get("max_input_tokens"))
        self.reply_room = settings.max_tokens or min(8192, self.context_window // 4)
        self.vision = bool(known.get("supports_vision")) if settings.vision is None else settings.vision

        sampling = {"max_tokens": settings.max_tokens, "temperature": settings.temperature}
        self._options: dict[str, Any] = {name: value for name, value in sampling.items() if value is not None}
        if provider in _OLLAMA:
            self._options["num_ctx"] = self.context_window  # or Ollama silently cuts prompts to its own default
        self.identity = {"name": settings.name, "api_base": settings.api_base and redact(settings.api_base)}
        self.identity |= self._options
        self._options |= {"api_base": settings.api_base, "timeout": settings.timeout}
        self._options |= {"num_retries": 0, "max_retries": 0}  # the client retries
        if settings.api_base and provider == "openai" and not os.environ.get("OPENAI_API_KEY"):
            self._options["api_key"] = "none"  # a server of one's own needs no key, but the SDK insists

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
            warn(
                f"The context window of {self._name} is unknown, so {ASSUMED_WINDOW} is assumed. See --context-window."
            )
        return math.ceil(1.15 * len(self._litellm.encoding.encode(text, disallowed_special=())))

    async def complete(self, messages: Sequence[Message]) -> Reply:
        try:
            response = await self._litellm.acompletion(model=self._name, messages=list(messages), **self._options)
        except Exception as error:  # LiteLLM's errors have no common base
            raise self._classified(error) from None
        return self._reply(response)

    def _reply(self, response: Any) -> Reply:
        if not response.choices:
            raise TransientError(f"{self._name} sent a reply with no message.")
        choice = response.choices[0]
        message = choice.message.model_dump(exclude_none=True)
        extra = {key: value for key, value in message.pop("provider_specific_fields", {}).items() if value is not None}
        if extra:
            message["provider_specific_fields"] = extra
        # A refusal, or a reply whose reasoning used up its tokens, is an answer. Other null content is a fault.
        declined = (
            extra.get("refusal") or message.get("refusal") or choice.finish_reason in ("length", "content_filter")
        )
        if "content" not in message and not message.get("tool_calls") and not declined:
            raise TransientError(f"{self._name} sent a reply with no content.")
        tokens = getattr(response, "usage", None)
        cost = response._hidden_params.get("response_cost")
        usage = Usage(
            calls=1,
            input_tokens=getattr(tokens, "prompt_tokens", None) or 0,
            output_tokens=getattr(tokens, "completion_tokens", None) or 0,
            cost=0.0 if self._free else cost or None,
        )
        return Reply(message=message, usage=usage, truncated=choice.finish_reason == "length")

    def _classified(self, error: Exception) -> ServiceError:
        status = getattr(error, "status_code", None)
        lowered = str(error).casefold()
        said = redact(" ".join(str(error).split("\nTraceback")[0].split()))[:400]
        if isinstance(error, self._litellm.ContextWindowExceededError) or (
            status in (400, 413, 422) and any(phrase in lowered for phrase in _TOO_LONG)
        ):
            return ContextOverflow(f"The prompt is too long for {self._name}. Give its --context-window. ({said})")
        if status == 402 or any(phrase in lowered for phrase in _SPENT):
            return FatalServiceError(f"The account for {self._name} is out of credit. Top it up. ({said})")
        if status in (401, 403) or any(phrase in lowered for phrase in _NO_KEY):
            return FatalServiceError(
                f"{self._name} needs a valid key in its provider's variable, such as OPENAI_API_KEY. ({said})"
            )
        if status == 404:
            return FatalServiceError(f"{self._name} was not found. Check the name and the API base. ({said})")
        if (
            isinstance(status, int)
            and 400 <= status < 500
            and status not in (408, 409, 429)
            and not _came_as_200(error)
        ):
            return ServiceError(f"{self._name} rejected the request. ({said})")
        return TransientError(f"{self._name} did not answer. ({said})", _retry_after(error))

    def unload(self) -> None:
        pass

    async def close(self) -> None:
        await self._litellm.close_litellm_async_clients()


def _came_as_200(error: BaseException) -> bool:
    """LiteLLM makes up a 4xx status for an error in the body of a 200, and raises it from a bare Exception."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return type(error) is Exception


def _retry_after(error: Exception) -> float | None:
    headers = getattr(error, "litellm_response_headers", None) or {}
    value = str(headers.get("retry-after"))
    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        with suppress(TypeError, ValueError):
            return max(0.0, read(value))
    return None
