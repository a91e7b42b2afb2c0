"""One attempt at a question, in which a trainer writes the model's turns.

The baseline itself runs, as it does in `eval`, and each of its calls to the model waits for the next `step`. So the two
cannot drift apart.
"""

import asyncio
import json
import pickle
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar, cast

from paperscope.errors import PaperScopeError, ServiceError
from paperscope.models.client import Client
from paperscope.models.reply import Call, Message, Reply, Usage
from paperscope.models.spending.ledger import Ledger
from paperscope.models.transcript import Transcript
from paperscope.records import Answer, Question, Record
from paperscope.runs.answers.answerer import Answerer, Outcome
from paperscope.text import valid_unicode

T = TypeVar("T")


class Score(Record):
    score: float
    """The task's main metric, from 0 to 100."""
    metrics: dict[str, float]


class _Turn(NamedTuple):
    call: Call
    reply: asyncio.Future[Reply]


class _Policy(Transcript):
    """It puts each call in a queue. Only a role that has a model of its own is really called."""

    def __init__(self, client: Client | None, ledger: Ledger) -> None:
        super().__init__(client, ledger)
        self._policy = client
        self.turns = asyncio.Queue[_Turn | None]()
        """None follows the last."""

    async def _send(self, call: Call) -> Reply:
        if self.client is not self._policy:
            return await super()._send(call)
        turn = _Turn(call, asyncio.get_running_loop().create_future())
        self.turns.put_nowait(turn)
        return await turn.reply


class Episode:
    """Give `messages` and `tools` to your model, and its reply to `step`, until it is `done`."""

    def __init__(
        self, question: Question, answerer: Answerer, ledger: Ledger, score: Callable[[Outcome], Awaitable[Score]]
    ) -> None:
        self.question = question
        self.messages: list[Message] = []
        """What the model is sent next, in OpenAI's shape. At the end, its last reply follows."""
        self.tools: list[dict[str, Any]] = []
        self.tool_choice: str | None = None
        """It is "none" on the last turn, in which the model must answer."""
        self.done = False
        self.answer: Answer | None = None
        self.metrics: dict[str, float] = {}
        self.reward: float | None = None
        """From 0 to 1. None until the answer has been scored."""
        self._score = score
        self._turn: _Turn | None = None
        policy = _Policy(answerer.client, ledger)
        self._turns = turns = policy.turns
        state = replace(answerer.new_state(question, 0, ledger), transcript=policy)
        self.attempt = asyncio.create_task(answerer.answer(state))
        self.attempt.add_done_callback(lambda _: turns.put_nowait(None))

    async def step(self, message: Mapping[str, Any] | str) -> list[Message]:
        """Take the model's reply, run its tool calls, and return the messages that now follow it.

        If old results had to be shortened, or the model is asked afresh, only `messages` has the whole prompt.
        """
        if not self._turn:
            raise PaperScopeError("This episode is over, or is still at its last step. Start another with `reset`.")
        reply = _as_reply(message, len(self.messages))
        turn, self._turn = self._turn, None
        turn.reply.set_result(reply)
        await self.advance()
        if self.done:
            self.messages = [*_copy_of(list(turn.call.messages)), _copy_of(reply.message)]
            await self._finish()
            return []
        replies = [at for at, one in enumerate(self.messages) if one["role"] == "assistant"]
        return self.messages[replies[-1] + 1 :] if replies else list(self.messages)

    async def advance(self) -> None:
        """Wait for the baseline's next call, or for its end."""
        self._turn = await self._turns.get()
        self.done = self._turn is None
        if self._turn:
            parameters = self._turn.call.parameters
            self.messages, self.tools = _copy_of((list(self._turn.call.messages), list(parameters.get("tools", ()))))
            self.tool_choice = parameters.get("tool_choice")
        elif not self.attempt.result().answered.answer:
            raise ServiceError(f"The episode failed: {self.attempt.result().answered.error}")

    async def _finish(self) -> None:
        """The answer is there before the judge is asked, so that it can be scored again if the judge fails."""
        outcome = self.attempt.result()
        self.answer = outcome.answered.answer
        scored = await self._score(outcome)
        self.metrics, self.reward = scored.metrics, scored.score / 100


def _copy_of(value: T) -> T:
    """A trainer may change what it is given. This is several times as fast as `deepcopy`."""
    return cast(T, pickle.loads(pickle.dumps(value)))


def _as_reply(given: Any, number: int) -> Reply:
    """Clients give an object, and chat templates give calls with no id and with arguments that are no JSON text."""
    if hasattr(given, "model_dump"):
        given = given.model_dump(exclude_none=True)
    given = {"content": given} if isinstance(given, str) else given
    if not isinstance(given, Mapping) or not isinstance(given.get("content") or "", str):
        raise PaperScopeError("`step` takes the model's reply: its text, or a message with `content` or `tool_calls`.")
    message = {"role": "assistant"} | {name: value for name, value in given.items() if value not in (None, [])}
    if calls := given.get("tool_calls"):
        message["tool_calls"] = [_as_call(call, f"call_{number}_{at}") for at, call in enumerate(calls)]
    return Reply(message=valid_unicode(_copy_of(message)), usage=Usage())


def _as_call(call: Mapping[str, Any], new_id: str) -> dict[str, Any]:
    function = call.get("function", call)
    arguments = function.get("arguments", {})
    written = {
        "name": function.get("name"),
        "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
    }
    return {"id": call.get("id") or new_id, "type": "function", "function": written}
