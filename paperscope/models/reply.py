"""What passes between the client and the backends that do the calling."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from paperscope.errors import ServiceError
from paperscope.records import Record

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

    @property
    def text(self) -> str:
        return str(self.message.get("content") or "")


class TransientError(ServiceError):
    """A fault that another try may not meet. `wait` is the pause that the service asked for, in seconds."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Backend(Protocol):
    context_window: int
    reply_room: int
    """The tokens of the window that are kept free for the reply."""
    vision: bool
    image_tokens: int
    identity: dict[str, Any]
    """Everything, besides the messages, that shapes a reply. It holds no secret."""

    def count(self, text: str) -> int: ...

    async def complete(self, messages: Sequence[Message]) -> Reply: ...

    def unload(self) -> None:
        """Free the memory that the next model may need."""

    async def close(self) -> None: ...
