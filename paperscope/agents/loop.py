"""The one agent loop: call the model, run its tools, and always end with an answer."""

import asyncio
import json
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from paperscope.agents.history import History, Turn
from paperscope.agents.tool_calling import NativeCalling, TextCalling, ToolCall, ToolCalling
from paperscope.errors import ContextOverflow, FatalServiceError, TooManyImages
from paperscope.models.fit import fit
from paperscope.models.model import Model, transcript_of
from paperscope.models.reply import MALFORMED_CALL, Call, Message, Reply, Usage, tokens_in
from paperscope.models.transcript import DRY_RUN_ANSWER, DRY_RUN_STEPS, MALFORMED, search_tool
from paperscope.records import Answer, Source
from paperscope.scoring.extract import final_answer, without_thinking
from paperscope.text import valid_unicode
from paperscope.tools.repeats import without_repeated_tables
from paperscope.tools.toolbox import ERROR, OFFICIAL_TOOL, Toolbox, context_of

T = TypeVar("T")

LAST_TURN = "You can call no more tools. Give your best final answer now, from what you have found, in the form asked."
NUDGE = "Call a tool, or give your final answer inside <answer></answer> tags."
REPEATED = f"{ERROR}You have made this very call already, and its result is above. Try something else, or answer."
MOST_CALLS_IN_A_TURN = 12
MOST_IDLE_TURNS = 3
_USUAL_REPLY = 100
"""In tokens. So much is set aside for a reply, until a longer one has been seen."""


async def run_agent(
    model: Model,
    toolbox: Toolbox,
    system: str,
    task: str,
    *,
    max_steps: int = 30,
    max_total_tokens: int | None = None,
    max_seconds: float | None = None,
    max_dollars: float | None = None,
    max_context: int | None = None,
    text_protocol: bool = False,
    sampling: Mapping[str, Any] | None = None,
) -> Answer:
    """Let the model call tools until it answers. At a limit it gets one last turn, which counts as a step.

    `max_seconds` is the model's own time: waits and failed tries do not count, or faults would change answers.
    `max_dollars` counts all the question's calls, those of other roles and sub-agents too, cached or not.
    At `max_context` tokens the agent must answer, where it would otherwise shorten old results.
    With `text_protocol`, tools are called in tagged text, and only an answer in tags ends the loop.
    """
    system, task = valid_unicode((system, task))  # a user's code may have written them
    agent = _Agent(model, toolbox, system, task, text_protocol, sampling or {})
    answer = await agent.run(_Limits(max_steps, max_total_tokens, max_seconds, max_dollars, max_context))
    is_over = max_total_tokens is not None and agent.tokens_used > max_total_tokens
    return answer.model_copy(update={"stopped": "over the token limit"}) if is_over else answer


async def gather_all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but an error waits for the rest, whose calls are being paid for."""
    results = await asyncio.gather(*work, return_exceptions=True)
    if errors := [result for result in results if isinstance(result, BaseException)]:
        raise max(errors, key=lambda error: isinstance(error, FatalServiceError))
    return [result for result in results if not isinstance(result, BaseException)]


class _Limits(NamedTuple):
    steps: int
    tokens: int | None
    seconds: float | None
    dollars: float | None
    context: int | None


class _Agent:
    def __init__(
        self, model: Model, toolbox: Toolbox, system: str, task: str, text_protocol: bool, sampling: Mapping[str, Any]
    ) -> None:
        self._model, self._toolbox, self._task = model, toolbox, task
        self._needs_tags, self._sampling = text_protocol, sampling
        self._transcript = transcript_of(model)
        self._backend = self._transcript.backend
        is_native = self._backend.calls_tools and not text_protocol
        self._calling: ToolCalling = NativeCalling() if is_native else TextCalling()
        self._schemas = toolbox.schemas
        opening = [
            {"role": "system", "content": self._calling.system(system, self._schemas)},
            {"role": "user", "content": task},
        ]
        self._history = History(opening, self._calling, lambda messages: tokens_in(Call(messages), self._backend))
        overhead = tokens_in(Call([{"content": LAST_TURN}], self._parameters(last=False)), self._backend)
        self._room = self._backend.context_window - self._backend.reply_room - overhead
        self._seconds = 0.0
        self._steps = self.tokens_used = self._idle = 0
        self._overhead, self._longest_reply = overhead, _USUAL_REPLY
        """In tokens. The first is what each prompt has besides the conversation, as the service counts it."""
        self._draft = ""
        """An answer that came alongside tool calls."""

    async def run(self, limits: _Limits) -> Answer:
        while not (limit := self._limit_reached(limits)):
            try:
                reply = await self._ask(self._history.messages(), last=False)
            except TooManyImages:
                if not self._history.limit_images(self._backend.max_images):
                    raise
                continue
            except ContextOverflow:
                self._room = self._history.tokens() * 2 // 3  # the service counts differently than we do
                continue
            message, calls = self._calling.read(reply)
            text = message.get("content") or ""
            tagged = _has_answer(text)
            in_prose = not self._needs_tags and not calls and not reply.truncated and without_thinking(reply.text)
            if (in_prose and reply.finish_reason != MALFORMED_CALL) or (tagged and (self._needs_tags or not calls)):
                return Answer(text=self._or_draft(text), stopped="answer")
            self._draft = text if tagged else self._draft
            results = await self._results(calls)
            self._idle = self._idle + 1 if all(result.text.startswith(ERROR) for result in results) else 0
            note = MALFORMED if reply.finish_reason == MALFORMED_CALL else NUDGE
            self._history.turns.append(Turn(message, calls, results, note))
            self._history.limit_images(self._backend.max_images)
        if limit == "context limit" and not self._steps:  # or a closed-book answer would pass for an agent's
            raise ContextOverflow(
                "The question and the tools do not fit the window. Raise --context-window, or lower --max-tokens."
            )
        return Answer(text=self._or_draft(await self._last_turn(limits.tokens)), stopped=limit)

    def _limit_reached(self, limits: _Limits) -> str | None:
        steps, tokens, seconds, dollars, context = limits
        if self._steps + 1 >= steps:
            return "step limit"
        if seconds is not None and self._seconds >= seconds:
            return "time limit"
        if dollars is not None and self._dollars_after_two_more_calls() > dollars:
            return "cost limit"
        if self._idle >= MOST_IDLE_TURNS:
            return "no progress"
        if context is None:
            self._make_room()
        if self._history.tokens() > min(self._room, context or self._room):
            return "context limit"
        # Two more prompts must be affordable: this one, and the last turn.
        if tokens is not None and self._affordable(tokens, calls=2) < self._history.tokens():
            return "token limit"
        return None

    def _dollars_after_two_more_calls(self) -> float:
        rates, spent = self._transcript.client.rates, self._transcript.usage.cost
        if not rates or spent is None:
            raise FatalServiceError("max_dollars needs the price of every model that is called. Give --price.")
        return spent + 2 * rates.of(self._history.tokens() + self._overhead, self._longest_reply)

    def _affordable(self, tokens: int, calls: int) -> int:
        """The longest conversation that so many more calls can send within the limit."""
        return (tokens - self.tokens_used) // calls - self._overhead - self._longest_reply

    def _make_room(self) -> None:
        if (before := self._history.tokens()) > self._room:
            # Well below the limit, so that the provider's prompt cache then holds for many steps.
            self._history.compact(self._room * 3 // 5, self._room)
            if self._history.tokens() < before:
                self._transcript.cuts.append({"tokens": before, "tokens_kept": self._history.tokens()})

    async def _results(self, calls: Sequence[ToolCall]) -> list[Source]:
        visible = {_signature(call) for turn in self._history.turns if not turn.compacted for call in turn.calls}

        async def result(place: int, call: ToolCall) -> Source:
            if place >= MOST_CALLS_IN_A_TURN:
                return Source(text=f"{ERROR}Only the first {MOST_CALLS_IN_A_TURN} calls of a turn are run.")
            if _signature(call) in visible:
                return Source(text=REPEATED)
            visible.add(_signature(call))
            return await self._toolbox.call(call.name, call.arguments)

        results = await gather_all(result(place, call) for place, call in enumerate(calls))
        is_official = any(call.name == OFFICIAL_TOOL for call in calls)  # its pages stay as the protocol gives them
        return results if is_official else without_repeated_tables(results)

    async def _last_turn(self, tokens: int | None) -> str:
        if tokens is not None:
            self._room = min(self._room, self._affordable(tokens, calls=1))
        self._make_room()
        if self._history.tokens() <= self._room:
            with suppress(ContextOverflow):
                reply = await self._ask(_ending_with(self._history.messages(), LAST_TURN), last=True)
                message, calls = self._calling.read(reply)
                text = message.get("content") or ""
                if not (calls or reply.said_nothing) or self._draft or _has_answer(text):
                    return text if reply.text else ""
        # The conversation cannot be made to fit, or the model gives no answer in it: ask afresh, with no tools.
        shown = list(context_of(self._toolbox).support.texts.items())[-max(self._room // 200, 1) :]
        notes = [Source(heading=f"[{paper}, p. {page}]", text=text) for (paper, page), text in shown]
        prompt = f"{self._task}\n\n{LAST_TURN}"
        if tokens is not None:
            room = tokens - self.tokens_used - self._longest_reply - self._backend.count(prompt)
            notes = fit(notes, room, self._backend).sources
        answer = await self._model.ask(prompt, notes if any(note.text for note in notes) else ())
        self.tokens_used += _tokens_of(self._transcript.replies[-1].usage)
        return answer

    async def _ask(self, messages: list[Message], *, last: bool) -> Reply:
        dry_run_reply = None
        if name := search_tool(self._schemas):
            search = self._calling.write(name, {"query": f"{self._steps} {self._task[:300]}"})
            dry_run_reply = DRY_RUN_ANSWER if last or self._steps + 1 >= DRY_RUN_STEPS else search
        parameters, edited = self._parameters(last=last), self._history.edited_before
        call = Call(messages, parameters, in_loop=True, edited_before=edited, dry_run_reply=dry_run_reply)
        reply = await self._transcript.call(call)
        latest_results = (result for turn in self._history.turns[-1:] for result in turn.results)
        context_of(self._toolbox).state.handouts.note_sent(latest_results)
        self._steps += 1
        self._seconds += reply.seconds
        self.tokens_used += _tokens_of(reply.usage) or self._history.tokens()
        self._overhead = max(self._overhead, reply.usage.input_tokens - self._history.tokens())
        self._longest_reply = max(self._longest_reply, reply.usage.output_tokens)
        return reply

    def _parameters(self, *, last: bool) -> dict[str, Any]:
        return {**self._sampling, **self._calling.parameters(self._schemas, last=last)}

    def _or_draft(self, text: str) -> str:
        return self._draft if self._draft and not _has_answer(text) else text


def _tokens_of(usage: Usage) -> int:
    return usage.input_tokens + usage.output_tokens


def _has_answer(text: str) -> bool:
    answer, rule = final_answer(text, "long")
    return bool(answer) and rule == "answer tag"


def _signature(call: ToolCall) -> str:
    arguments = call.arguments
    with suppress(ValueError, RecursionError):
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    return json.dumps([call.name, arguments], sort_keys=True)


def _ending_with(messages: list[Message], words: str) -> list[Message]:
    """Some services refuse a user turn after another, or after a tool result."""
    *earlier, last = messages
    if last["role"] not in ("user", "tool"):
        return [*messages, {"role": "user", "content": words}]
    if isinstance(last["content"], str):
        return [*earlier, last | {"content": f"{last['content'].removesuffix(NUDGE)}\n\n{words}".strip()}]
    return [*earlier, last | {"content": [*last["content"], {"type": "text", "text": words}]}]
