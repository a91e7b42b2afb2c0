"""Reading a hosted model's response: its message, what it cost, and how it ended."""

from collections.abc import Callable
from typing import Any

from paperscope.environment import redact
from paperscope.models.reply import MALFORMED_CALL, Message, Rates, Reply, TransientError, Usage
from paperscope.text import valid_unicode

_BROKEN_OFF = {"error", "abort", "insufficient_system_resource", "network_error"}
_MALFORMED = {MALFORMED_CALL, "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"}
_NATURAL_ENDS = {"end_turn", "stop_sequence", "STOP"}
"""With these finish reasons of Claude and Gemini, an empty message is a valid reply and not a fault."""


def read_reply(response: Any, body: dict[str, Any], name: str, rates: Rates | None) -> Reply:
    """`response` is LiteLLM's. `body` is the service's own JSON, or empty where the transport did not see it."""
    usage, served = usage_of(response, body, rates), _served_model(response, body)
    billed = usage if usage.input_tokens else None
    if blocked := (body.get("promptFeedback") or {}).get("blockReason"):
        return refusal(f"The prompt was blocked: {blocked}", usage, served)
    if not response.choices:
        raise TransientError(f"{name} sent a reply with no message.", usage=billed)

    choice = _Choice(response.choices[0], body)
    reply = Reply(
        message=choice.message, usage=usage, truncated=choice.is_truncated, finish_reason=choice.ending, served=served
    )
    if choice.ending in _MALFORMED:
        return reply.model_copy(update={"finish_reason": MALFORMED_CALL})
    if choice.is_broken_off and not choice.is_truncated:
        raise TransientError(f"{name} broke off its reply with an error.", usage=billed)
    if reason := choice.refusal() or choice.stop_by_filter():
        return refusal(reason, usage, served)
    if choice.is_empty and not choice.is_truncated and choice.ending not in _NATURAL_ENDS:
        raise TransientError(f"{name} sent a reply with no content.", usage=billed)
    return reply


def failed_tool_call(body: dict[str, Any], count: Callable[[str], int]) -> Reply:
    """Groq's `tool_use_failed`, an error in place of the reply. It comes with no usage, so the output is counted."""
    pieces = (body.get("partial_message") or {}).values()
    written = " ".join(text for text in (*pieces, body["error"].get("failed_generation")) if isinstance(text, str))
    usage = Usage(calls=1, output_tokens=count(written), cost=None)
    return Reply(message={"role": "assistant"}, usage=usage, finish_reason=MALFORMED_CALL)


def refusal(reason: str, usage: Usage, served: str | None = None) -> Reply:
    message = {"role": "assistant", "content": ""}
    reason = redact(valid_unicode(reason))[:500]
    return Reply(message=message, usage=usage, refusal=reason, finish_reason="refusal", served=served)


class _Choice:
    """A response's message and how it ended, from both LiteLLM's account and the service's own."""

    def __init__(self, choice: Any, body: dict[str, Any]) -> None:
        self._body, self._litellm_ending = body, choice.finish_reason
        self._provider_fields = getattr(choice, "provider_specific_fields", None) or {}
        self._gemini_candidate = (body.get("candidates") or [{}])[0]
        self.message = _message(choice)
        self.ending = valid_unicode(str(self._native_ending() or choice.finish_reason))

    def _native_ending(self) -> object:
        """Claude's, Gemini's, or the one that OpenRouter passes on."""
        return (
            self._body.get("stop_reason")
            or self._gemini_candidate.get("finishReason")
            or (self._body.get("choices") or [{}])[0].get("native_finish_reason")
            or self._provider_fields.get("native_finish_reason")
        )

    @property
    def is_empty(self) -> bool:
        return "content" not in self.message and not self.message.get("tool_calls")

    @property
    def is_truncated(self) -> bool:
        return bool(self._litellm_ending == "length" or self.ending == "MAX_TOKENS")

    @property
    def is_broken_off(self) -> bool:
        return bool(self._provider_fields.get("error") or {self._litellm_ending, self.ending} & _BROKEN_OFF)

    def refusal(self) -> str | None:
        """The model's own words, if it declined."""
        provider_fields = self.message.get("provider_specific_fields", {})
        words = provider_fields.get("refusal") or self.message.get("refusal") or _refusal_part(self._body)
        return str(words) if words else None

    def stop_by_filter(self) -> str | None:
        """The reason, if the service's filter stopped the reply. Gemini has many names for that."""
        gemini_stopped = self._gemini_candidate and self.is_empty and self.ending not in ("STOP", "MAX_TOKENS")
        if self._litellm_ending != "content_filter" and not gemini_stopped:
            return None
        details = (self._body.get("stop_details") or {}).get("explanation")
        details = details or self._gemini_candidate.get("finishMessage") or ""
        return f"The reply was stopped: {self.ending}. {details}".strip()


def _message(choice: Any) -> Message:
    message: Message = choice.message.model_dump(exclude_none=True)
    provider_fields = message.pop("provider_specific_fields", {})
    if filled := {key: value for key, value in provider_fields.items() if value is not None}:
        message["provider_specific_fields"] = filled
    return valid_unicode(message)


def _served_model(response: Any, body: dict[str, Any]) -> str | None:
    return valid_unicode(str(body.get("model") or body.get("modelVersion") or response.model or ""))[:200] or None


def _refusal_part(body: dict[str, Any]) -> str | None:
    """OpenAI's Responses API puts a refusal among the parts of the output."""
    parts = (part for item in body.get("output") or () for part in item.get("content") or ())
    return next((part["refusal"] for part in parts if part.get("type") == "refusal"), None)


def usage_of(response: Any, body: dict[str, Any], rates: Rates | None) -> Usage:
    def count(holder: object, name: str) -> int:
        return max(0, int(getattr(holder, name, None) or 0))

    tokens = getattr(response, "usage", None)
    read, written = count(tokens, "prompt_tokens"), count(tokens, "completion_tokens")
    reasoning = count(getattr(tokens, "completion_tokens_details", None), "reasoning_tokens")
    cost = 0.0 if rates == Rates() else max(0, response._hidden_params.get("response_cost") or 0) or None
    if body.get("type") == "message" and "output_tokens_details" not in body.get("usage", {}):
        reasoning = 0  # Claude gave no count, and LiteLLM counted only the summary of its thinking
    uncounted = count(tokens, "total_tokens") - read - written
    if read and uncounted > 0:  # xAI counts reasoning only in the total
        written, reasoning = written + uncounted, reasoning or uncounted
        cost = cost + uncounted * rates.output_token if cost and rates else cost
    cached = min(read, count(getattr(tokens, "prompt_tokens_details", None), "cached_tokens"))
    return Usage(
        calls=1,
        input_tokens=read,
        output_tokens=written,
        cached_tokens=cached,
        cache_write_tokens=min(read - cached, count(tokens, "cache_creation_input_tokens")),
        reasoning_tokens=reasoning,
        cost=cost,
    )
