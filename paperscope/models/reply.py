"""What passes between the client and the backends that do the calling."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Field

from paperscope.errors import ServiceError
from paperscope.records import Record

Message = dict[str, Any]
"""A chat message in OpenAI's shape."""
MALFORMED_CALL = "MALFORMED_FUNCTION_CALL"
"""Gemini's finish reason for a tool call that its service could not parse, and did not pass on."""
BATCH_SHARE = 0.5
"""What a batch service charges, as a share of the standard price."""


class Usage(Record):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars, or None where a price is unknown."""
    cached_tokens: int = 0
    """Of the input tokens, those read from the provider's prompt cache."""
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    """Of the output tokens."""
    batched: "Usage | None" = Field(default=None, exclude_if=lambda usage: usage is None)
    """The part of all this that went through a batch service."""


_COUNTS = [name for name in Usage.model_fields if name not in ("cost", "batched")]


def total(usages: Iterable[Usage]) -> Usage:
    parts = list(usages)
    costs = [part.cost for part in parts if part.cost is not None]
    counts = {name: sum(getattr(part, name) for part in parts) for name in _COUNTS}
    batched = [part.batched for part in parts if part.batched]
    cost = round(sum(costs), 10) if len(costs) == len(parts) else None
    return Usage(**counts, cost=cost, batched=total(batched) if batched else None)


class Reply(Record):
    message: Message
    usage: Usage
    truncated: bool = False
    """It stopped at the token limit."""
    seconds: float = 0
    """How long the try that brought it took."""
    dropped: tuple[str, ...] = ()
    """Parameters that were left out because the model refuses them."""
    finish_reason: str | None = None
    """In the service's own word."""
    served: str | None = None
    """The model and version that the service says it used."""
    refusal: str | None = None
    """Why the model or its service declined."""
    earlier_tries: Usage | None = Field(default=None, exclude_if=lambda usage: usage is None)
    """What was billed for this call's unusable replies. It is apart from `usage`, which may steer an agent."""
    cached_at: float | None = Field(default=None, exclude=True)
    """When it was saved, if it now comes from the reply cache."""

    @property
    def text(self) -> str:
        return str(self.message.get("content") or "")

    @property
    def said_nothing(self) -> bool:
        """It ended its turn with no message at all, and will only go on if it is given a new one."""
        return self.message.get("content") is None and not (self.message.get("tool_calls") or self.truncated)


def with_usage(reply: Reply, **figures: Any) -> Reply:
    return reply.model_copy(update={"usage": reply.usage.model_copy(update=figures)})


@dataclass(frozen=True)
class Call:
    messages: Sequence[Message]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Tools and sampling for this call. What the user set takes precedence."""
    draw: tuple[object, ...] = ()
    """Tells apart equal requests that must each get a reply of their own, as rollouts must."""
    in_loop: bool = False
    """The next call will repeat these messages, so the provider should cache them."""
    edited_before: int = 0
    """The conversation was last edited when it had this many messages, which voids their thinking's signatures."""
    keep: Callable[[Reply], bool] | None = None
    """Whether the reply is fit to be cached."""
    is_urgent: bool = False
    """It never waits for a batch."""
    dry_run_reply: Message | None = None
    """What a dry run takes the reply to be."""


class TransientError(ServiceError):
    """A fault that another try may not meet."""

    def __init__(
        self,
        message: str,
        *,
        wait: float | None = None,
        busy: bool = False,
        billed: bool = True,
        usage: Usage | None = None,
        unfinished: bool = False,
        lacks_capacity: bool = False,
    ) -> None:
        super().__init__(message)
        self.wait = wait
        """The pause that the service asked for, in seconds."""
        self.busy = busy
        """The service wants fewer calls."""
        self.usage = usage
        """What an unusable reply cost, where the service said."""
        self.billed = billed
        """The service may have done the work, though no reply came."""
        self.unfinished = unfinished
        """It was writing a reply, which it will bill, when the time ran out or the stream broke."""
        self.lacks_capacity = lacks_capacity
        """The flex tier is full, which may last for many minutes."""


@dataclass(frozen=True)
class Rates:
    """US dollars."""

    input_token: float = 0
    output_token: float = 0
    call: float = 0
    cache_shares: tuple[float, float] | None = None
    """What reading and writing the prompt cache cost, as shares of the price of input."""

    def of(self, read: int, written: int) -> float:
        return self.call + read * self.input_token + written * self.output_token

    def in_a_batch(self) -> "Rates":
        return Rates(BATCH_SHARE * self.input_token, BATCH_SHARE * self.output_token)


class Backend(ABC):
    context_window: int
    reply_room: int
    """The tokens of the window that are kept free for the reply."""
    longest_reply: int | None
    """The model's own limit."""
    reply_limit: int | None = None
    """The user's."""
    keeps_limit = True
    """It is known to bill no more tokens than a limit allows, reasoning included."""
    may_reason_in_secret = False
    """Its replies need not show all the tokens that are billed."""
    smallest_limit = 16
    """A lower limit on a reply would be refused, or would change its thinking."""
    vision: bool
    vision_is_unknown = False
    streams: bool | None = None
    """Unknown until a reply has come."""
    max_images = 20
    """In one request. Above this, the large providers refuse it or demand smaller images."""
    image_tokens: int
    calls_tools: bool
    concurrent: bool
    service = "this machine"
    """Who answers. The models of one service take turns, and different services work at the same time."""
    rates: Rates | None
    """The usual price, if it is known."""
    top_rates: Rates | None
    """The dearest tier, which long prompts and cache writes pay."""
    identity: dict[str, Any]
    """Everything, besides the call, that shapes a reply. It holds no secret."""
    other_identities: Sequence[dict[str, Any]] = ()
    """Those under which the same replies may have been cached."""
    weights_are_pinned = True
    """Otherwise other weights may answer under the same identity tomorrow."""

    @abstractmethod
    def count(self, text: str) -> int: ...

    @abstractmethod
    async def complete(self, call: Call, limit: int | None) -> Reply:
        """`limit` is the cap's bound on the reply's tokens."""

    @abstractmethod
    async def close(self) -> None: ...

    def expect_calls(self) -> None:  # noqa: B027
        """Start to get ready in the background."""

    def get_ready(self) -> None:  # noqa: B027
        """Load what a call needs, so that this does not count as the call's time."""

    def former_identities(self) -> list[dict[str, Any]]:
        """Each way in which an earlier release may have recorded `system.model` otherwise. None stands for no field."""
        return []

    def compare_weights(self, results: Path) -> None:  # noqa: B027
        """Take another identity if this one stands for other weights in the results folder."""

    def forget_weights(self) -> None:  # noqa: B027
        """Go on as if the server had said nothing of its weights."""

    def unload(self) -> None:  # noqa: B027
        """Free the memory that the next model may need."""


def tool_call(name: str, arguments: dict[str, Any]) -> Message:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": "call", "type": "function", "function": function}]}


def texts_and_images(messages: Iterable[Message]) -> tuple[list[str], int]:
    """All that a model reads in the messages: their texts, and how many images."""
    texts, images = [], 0
    for message in messages:
        content = message.get("content") or ""
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        texts += [part["text"] for part in parts if part["type"] == "text"]
        images += sum(part["type"] != "text" for part in parts)
        texts += [str(message[key]) for key in ("tool_calls", "reasoning_content") if message.get(key)]
    return texts, images


def tokens_in(call: Call, backend: Backend) -> int:
    texts, images = texts_and_images(call.messages)
    tools = [json.dumps(tool) for tool in call.parameters.get("tools", ())]
    return sum(backend.count(text) + 8 for text in texts + tools) + images * backend.image_tokens
