"""What passes between the client and the backends that do the calling."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from paperscope.errors import ServiceError
from paperscope.records import Record
from paperscope.text import encodable

Message = dict[str, Any]
"""A chat message in OpenAI's shape."""


class Usage(Record):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars, or None where a price is unknown."""


def total(usages: Iterable[Usage]) -> Usage:
    parts = list(usages)
    costs = [part.cost for part in parts if part.cost is not None]
    return Usage(
        calls=sum(part.calls for part in parts),
        input_tokens=sum(part.input_tokens for part in parts),
        output_tokens=sum(part.output_tokens for part in parts),
        cost=round(sum(costs), 10) if len(costs) == len(parts) else None,
    )


class Reply(Record):
    message: Message
    usage: Usage
    truncated: bool = False
    """It stopped at the token limit."""
    seconds: float = 0
    """How long the try that brought it took."""
    dropped: tuple[str, ...] = ()
    """Parameters that were left out because the model refuses them."""

    @property
    def text(self) -> str:
        return str(self.message.get("content") or "")


@dataclass(frozen=True)
class Call:
    messages: Sequence[Message]
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Tools and sampling for this call. What the user set takes precedence."""
    draw: tuple[object, ...] = ()
    """Tells apart equal requests that must each get a reply of their own, as rollouts must."""
    in_loop: bool = False
    """The next call will repeat these messages, so the provider should cache them."""
    keep: Callable[[Reply], bool] | None = None
    """Whether the reply is fit to be cached."""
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


@dataclass(frozen=True)
class Rates:
    """US dollars."""

    input_token: float = 0
    output_token: float = 0
    call: float = 0


class Backend(Protocol):
    context_window: int
    reply_room: int
    """The tokens of the window that are kept free for the reply."""
    longest_reply: int | None
    vision: bool
    image_tokens: int
    calls_tools: bool
    concurrent: bool
    rates: Rates | None
    """The usual price, if it is known."""
    top_rates: Rates | None
    """The dearest tier, which long prompts and cache writes pay."""
    identity: dict[str, Any]
    """Everything, besides the call, that shapes a reply. It holds no secret."""

    def count(self, text: str) -> int: ...

    async def complete(self, call: Call, limit: int | None) -> Reply:
        """`limit` is a bound on the reply's tokens that must be kept to."""

    def unload(self) -> None:
        """Free the memory that the next model may need."""

    async def close(self) -> None: ...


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
    return sum(backend.count(encodable(text)) + 8 for text in texts + tools) + images * backend.image_tokens
