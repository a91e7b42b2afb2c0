"""One question's calls to one model: making them, charging them to its ledger, and recording them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from paperscope.errors import FatalServiceError, NotCached, PaperScopeError, Refused, ServiceError
from paperscope.models.reply import (
    MALFORMED_CALL,
    Backend,
    Call,
    Message,
    Reply,
    TransientError,
    Usage,
    tool_call,
    total,
)
from paperscope.models.spending.ledger import Ledger
from paperscope.text import valid_unicode

if TYPE_CHECKING:
    from paperscope.models.client import Client

MAIN_ROLE = "model"
_NUDGES = 2
NOTHING = "(nothing)"  # stands for an empty turn, which providers refuse
GO_ON = "Your last message was empty. Please go on."
MALFORMED = "Your last function call was malformed, and was not run. Make it again with valid arguments, or answer."
DRY_RUN_STEPS = 8
"""The model calls that a dry run takes a tool loop to make."""
DRY_RUN_ANSWER = {"role": "assistant", "content": f"<answer>{'word ' * 100}</answer>"}


class AnsweredCall(NamedTuple):
    sent: list[int]
    """The places of its messages in `Transcript.messages`."""
    parameters: Mapping[str, Any]
    reply: Reply
    role: str = MAIN_ROLE


class Transcript:
    def __init__(self, client: Client | None, ledger: Ledger, rollout: int = 0) -> None:
        """`client` is None for a baseline that declared no need of a model."""
        self._client, self._ledger, self._rollout = client, ledger, rollout
        self._role = MAIN_ROLE
        self._faults: list[ServiceError] = []
        self._billed: list[tuple[str, Usage]] = []
        """By role, with the unusable replies."""
        self._requests: list[tuple[Client | None, list[int], Mapping[str, Any]]] = []
        self.messages: list[Message] = []
        """Every message that was sent or received, once."""
        self.calls: list[AnsweredCall] = []
        self.cuts: list[dict[str, int]] = []
        self.ignored: set[str] = set()
        """Parameters that an outside program asked for, and that were not sent."""
        self.program_variables: Mapping[str, str] = {}
        """What `--env` hands to an outside program."""
        self.stderr: str | None = None
        """The end of what an outside program wrote there."""
        self.program_connected = False
        """An outside program was seen to connect to something other than the harness."""
        self.reads_unseen = False
        """An outside program had the PDFs and used no MCP, so nothing is known of which papers it read."""

    def for_role(self, role: str, client: Client | None) -> Self:
        """One that adds to the same record. With no client of its own, the role is played by this one's."""
        view = copy(self)
        view._role, view._client = role, client or self._client
        return view

    @property
    def has_model(self) -> bool:
        return self._client is not None

    @property
    def client(self) -> Client:
        if not self._client:
            raise PaperScopeError('This baseline calls the model, so its @uses(…) must name "model".')
        return self._client

    @property
    def backend(self) -> Backend:
        return self.client.backend

    async def call(self, call: Call) -> Reply:
        """Make the call and record it. Asking the same thing twice gets two replies, as it would with no cache."""
        call = replace(call, messages=valid_unicode(list(call.messages)))  # a user's code may have written them
        sent = [self._place(message) for message in call.messages]
        draw = (self._rollout, self._requests.count((self._client, sent, call.parameters)))
        self._requests.append((self._client, sent, call.parameters))
        try:
            reply = await self._send(replace(call, draw=draw) if any(draw) else call)
        except (FatalServiceError, TransientError, NotCached) as error:
            self._faults.append(error)
            if isinstance(error, TransientError) and error.usage:
                self._billed.append((self._role, error.usage))
            raise
        self._place(reply.message)
        self.calls.append(AnsweredCall(sent, call.parameters, reply, self._role))
        self._billed += [(self._role, usage) for usage in (reply.usage, reply.earlier_tries) if usage]
        if reply.refusal:
            raise Refused(f"{self.client.settings.name} refused. {reply.refusal}")
        return reply

    async def call_retrying_empty_reply(self, call: Call) -> Reply:
        reply = await self.call(call)
        for _ in range(_NUDGES):
            if not reply.said_nothing:
                break
            words = MALFORMED if reply.finish_reason == MALFORMED_CALL else GO_ON
            nudge = [{"role": "assistant", "content": NOTHING}, {"role": "user", "content": words}]
            call = replace(call, messages=[*call.messages, *nudge])
            reply = await self.call(call)
        return reply

    def dry_run_turn(self, messages: Sequence[Message], tools: Sequence[dict[str, Any]]) -> Message | None:
        """What a dry run takes the next reply to be: searches and then an answer, if a tool takes just a query."""
        step = len(self.calls) + 1
        if not (name := search_tool(tools)):
            return None
        if step % DRY_RUN_STEPS == 0:
            return DRY_RUN_ANSWER
        return tool_call(name, {"query": f"{step} {str(messages[0].get('content'))[:300]}"})

    def raise_fault(self) -> None:
        """A plug-in may have caught a service's fault and guessed, and that guess must not be scored."""
        if self._faults:
            raise next((fault for fault in self._faults if isinstance(fault, FatalServiceError)), self._faults[-1])

    @property
    def replies(self) -> list[Reply]:
        return [call.reply for call in self.calls]

    @property
    def unanswered_calls(self) -> int:
        """How many calls got no reply, as one that is too long for the model does not."""
        return len(self._requests) - len(self.calls)

    @property
    def dropped(self) -> tuple[str, ...]:
        return tuple(sorted({name for reply in self.replies for name in reply.dropped} | self.ignored))

    @property
    def served(self) -> tuple[str, ...]:
        return tuple(sorted({reply.served for reply in self.replies if reply.served}))

    @property
    def truncated(self) -> bool:
        return any(reply.truncated for reply in self.replies)

    @property
    def usage(self) -> Usage:
        """Of all that was billed, unusable replies included."""
        return total(usage for _, usage in self._billed)

    @property
    def usage_by_role(self) -> dict[str, Usage]:
        """Empty unless a role was called."""
        roles = dict.fromkeys(role for role, _ in self._billed)
        by_role = {role: total(usage for other, usage in self._billed if other == role) for role in roles}
        return by_role if roles.keys() - {MAIN_ROLE} else {}

    async def _send(self, call: Call) -> Reply:
        return await self.client.call(call, self._ledger)

    def _place(self, message: Message) -> int:
        if message not in self.messages:
            self.messages.append(dict(message))
        return self.messages.index(message)


def search_tool(tools: Sequence[dict[str, Any]]) -> str | None:
    """The first that needs just a query, which a dry run can make up."""
    functions = (tool.get("function", {}) for tool in tools)
    return next((f["name"] for f in functions if f.get("parameters", {}).get("required") == ["query"]), None)
