"""Running the user's code again on stored answers, with the recorded replies and no paid call.

The record of the files that code has read can miss an edit: to a variable, an object, or another process's files.
Whatever the edit was, it shows here as another request or another answer.
"""

import asyncio
import json
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any, Literal, NamedTuple

from paperscope.errors import FatalServiceError
from paperscope.models.client import Client
from paperscope.models.reply import Backend, Call, Reply
from paperscope.models.spending.ledger import Ledger
from paperscope.models.transcript import Transcript
from paperscope.plugins.dates import without_dates_around
from paperscope.plugins.watching import Activity
from paperscope.runs.answers.answerer import Outcome
from paperscope.runs.prepare import PreparedRun
from paperscope.runs.store.answered import Answered
from paperscope.runs.store.costs import made_calls
from paperscope.runs.store.images import with_images_named
from paperscope.runs.store.logs import Line
from paperscope.runs.store.records import now
from paperscope.runs.store.run import Run, hits_in
from paperscope.runs.store.traces import Trace

FEWEST_REPLAYED = 8
_MOST_RETRIES, _SECONDS_FOR_RETRIES = 12, 2
"""For telling random code from edited code. A choice between two prompts needs several tries to show."""
_CLOCK_TICK = 1.05
"""In seconds. The last try waits for this, so that a prompt with the time in it differs too."""
_EXCERPT = 70
_FIRST_ANSWERS = 64


@dataclass
class Replay:
    verdict: Literal["same", "differs", "random", "may cost money", "cannot be replayed"]
    difference: str = ""
    activity: Activity = field(default_factory=Activity)
    """What the code read meanwhile."""


class _Try(NamedTuple):
    difference: str | None
    """The first, in words."""
    behaviour: str
    """All that it did otherwise than the stored attempt, for comparing two tries."""


async def replay(prepared: PreparedRun, run: Run, deadline: float) -> Replay:
    """The first few answers are always replayed, and further ones until the monotonic clock reaches `deadline`."""
    asked = {item.question.id for item in prepared.plan.usable}
    stored = [answered for answered in run.answers().values() if answered.answer and answered.id in asked]
    if any(map(_may_have_paid_elsewhere, stored)) or (stored and prepared.plan.program and not made_calls(stored)):
        return Replay("may cost money")
    replayer, replayed = _Replayer(prepared, run), 0
    # A call that was rejected is not in the trace, so nothing is known of what it should be.
    queue = (pair for pair in ((one, run.trace(one.key)) for one in _spread(stored)) if not pair[1].unanswered_calls)
    while replayed < FEWEST_REPLAYED or time.monotonic() < deadline:
        if not (batch := list(islice(queue, min(FEWEST_REPLAYED, prepared.plan.settings.concurrency)))):
            break
        replayed += len(batch)
        for (answered, trace), first in zip(
            batch, await asyncio.gather(*(replayer.once(*pair) for pair in batch)), strict=True
        ):
            if first.difference:
                is_random = await replayer.differs_from_itself(answered, trace, first)
                difference = f"On the question {answered.id}, {first.difference}"
                return Replay("random" if is_random else "differs", difference, replayer.activity)
    return Replay("cannot be replayed" if stored and not replayed else "same", activity=replayer.activity)


def _may_have_paid_elsewhere(answered: Answered) -> bool:
    connected = answered.used_other_service or answered.part_used_other_service or answered.program_connected
    return connected or answered.reported_cost is not None


def _spread(answers: Sequence[Answered]) -> Iterator[Answered]:
    """In an order whose every beginning covers the subtasks, and the run's life from its first answer to its last."""
    by_subtask = defaultdict(list)
    for answered in answers:
        by_subtask[answered.subtask].append(answered)
    orders = []
    for group in by_subtask.values():
        places = sorted(range(len(group) - 1), key=lambda place: f"{place:032b}"[::-1])  # 0, the middle, the quarters
        orders.append([group[place] for place in (len(group) - 1, *places)])
    return filter(None, chain.from_iterable(zip_longest(*orders)))


class _Replayer:
    def __init__(self, prepared: PreparedRun, run: Run) -> None:
        self._answerer, self._run = prepared.answerer, run
        self._questions = {item.question.id: item.question for item in prepared.plan.usable}
        self.activity = Activity()
        self._served: list[Line] = []
        self._keeps_files = any(not dependency.sha256 for dependency in run.dependencies())

    @cached_property
    def _first_answers(self) -> list[tuple[Trace, str]]:
        """A call whose reply the code keeps for all questions is in the trace of one of the first."""
        first = islice(self._run.answers().values(), _FIRST_ANSWERS)
        return [(self._run.trace(one.key), self._time_of(one)) for one in first]

    def _time_of(self, answered: Answered) -> str:
        return answered.finished or self._run.manifest.created

    async def once(self, answered: Answered, trace: Trace) -> _Try:
        ledger, answered_at = Ledger(may_spend=False), self._time_of(answered)
        transcript = _RecordedReplies(self._answerer.client, ledger, trace, answered_at, lambda: self._first_answers)
        transcript.served_calls = self._served
        state = self._answerer.new_state(self._questions[answered.id], answered.rollout, ledger)
        state = replace(state, transcript=transcript, activity=Activity(may_connect=False))
        try:
            outcome = await self._answerer.answer(state)
        except _NotRecorded as stop:
            return _Try(str(stop), json.dumps(sorted(transcript.unrecorded)))
        finally:
            self.activity.reads |= state.activity.reads
        if state.activity.connected:
            return _Try("it now calls a service of its own.", "")
        # Code may keep a reply in memory or in a file, and then has no need to ask again.
        skipped = [call for call in transcript.unused if call not in self._served and not self._keeps_files]
        difference = _difference(Outcome(answered, trace), outcome, answered_at, len(skipped))
        return _Try(difference, json.dumps([difference, _answer_text(outcome.answered)]))

    async def differs_from_itself(self, answered: Answered, trace: Trace, first: _Try) -> bool:
        """The last try is by the baseline loaded anew, in case it draws a number or reads the clock only then."""
        start = time.monotonic()
        for _ in range(_MOST_RETRIES):
            if await self.once(answered, trace) != first:
                return True
            if time.monotonic() - start > _SECONDS_FOR_RETRIES:
                break
        await asyncio.sleep(start + _CLOCK_TICK - time.monotonic())
        baseline = self._answerer.baseline
        self._answerer = replace(self._answerer, baseline=replace(baseline, plugin=baseline.plugin.loaded_anew()))
        return await self.once(answered, trace) != first


class _NotRecorded(FatalServiceError):
    """The code made a request that the stored attempt did not."""


class _RecordedReplies(Transcript):
    def __init__(
        self,
        client: Client | None,
        ledger: Ledger,
        trace: Trace,
        answered_at: str,
        other_traces: Callable[[], list[tuple[Trace, str]]],
    ) -> None:
        super().__init__(client, ledger)
        self._trace, self._answered_at, self._other_traces = trace, answered_at, other_traces
        self._main_client = client
        self.unused = list(trace.calls)
        self.served_calls: list[Line] = []
        self.unrecorded: list[str] = []

    @property
    def backend(self) -> Backend:
        """With the limit on images that the service had been found to have."""
        backend = copy(self.client.backend)
        if self.client is self._main_client and self._trace.max_images is not None:
            backend.max_images = self._trace.max_images
        return backend

    async def _send(self, call: Call) -> Reply:
        request = json.loads(json.dumps([list(map(with_images_named, call.messages)), dict(call.parameters)]))
        trace, recorded = self._trace, _call_like(request, self._trace, self.unused, self._answered_at)
        if recorded:
            self.unused.remove(recorded)
        else:
            trace, recorded = self._of_another_question(request)
        self.served_calls.append(recorded)
        facts = {name: value for name, value in recorded.items() if name in Reply.model_fields}
        return Reply(message=trace.reply_of(recorded), **facts)

    def _of_another_question(self, request: list[Any]) -> tuple[Trace, Line]:
        for trace, answered_at in self._other_traces():
            if trace != self._trace and (recorded := _call_like(request, trace, trace.calls, answered_at)):
                return trace, recorded
        text = _as_text(request, now())
        self.unrecorded.append(text)
        stored = (_as_text(_request_of(call, self._trace, request), self._answered_at) for call in self.unused)
        closest = max(stored, key=lambda old: _common_start(old, text), default=None)
        raise _NotRecorded(_contrast("a request", closest, text) if closest else "it makes one more call.")


def _call_like(request: list[Any], trace: Trace, calls: Sequence[Line], answered_at: str) -> Line | None:
    if same := next((call for call in calls if _request_of(call, trace, request) == request), None):
        return same
    text = _as_text(request, now())
    return next((call for call in calls if _as_text(_request_of(call, trace, request), answered_at) == text), None)


def _request_of(recorded: Line, trace: Trace, asked: list[Any]) -> list[Any]:
    """A run from format 1 has no record of tools and parameters, so those that are `asked` for now are taken."""
    tools = trace.conversations[recorded["conversation"]].tools
    parameters = recorded["parameters"] | ({"tools": tools} if tools else {}) if "parameters" in recorded else asked[1]
    return [trace.request_of(recorded), parameters]


def _difference(stored: Outcome, new: Outcome, answered_at: str, skipped_calls: int) -> str | None:
    if new.answered.error:
        return f"it now fails: {new.answered.error}"
    if skipped_calls:
        return f"it makes {len(new.trace.calls)} calls, and not {len(stored.trace.calls)}."
    before = without_dates_around(_answer_text(stored.answered), answered_at)
    after = without_dates_around(_answer_text(new.answered), now())
    if before != after:
        return _contrast("the answer", before, after)
    if stored.trace.calls:  # the requests show whatever mattered of the hits
        return None
    found_before, found = (" ".join(f"[{hit.paper}, p. {hit.page}]" for hit in hits_in(o.trace)) for o in (stored, new))
    return None if found_before == found else _contrast("what its searches find", found_before, found)


def _answer_text(answered: Answered) -> str:
    return " ".join([answered.answer.text, *answered.answer.papers]) if answered.answer else ""


def _as_text(request: list[Any], made_at: str) -> str:
    return without_dates_around(json.dumps(request, sort_keys=True, ensure_ascii=False), made_at)


def _common_start(a: str, b: str) -> int:
    return len(os.path.commonprefix([a, b]))  # noqa: RUF071


def _contrast(what: str, before: str, after: str) -> str:
    start = max(0, _common_start(before, after) - _EXCERPT // 2)
    lead = "…" if start else ""
    stored, new = (lead + " ".join(text[start : start + _EXCERPT].split()) for text in (before, after))
    hint = "\nOnly the order differs, as it does if it comes from a set." if sorted(before) == sorted(after) else ""
    return f"{what} differs.\n  Stored: {stored}\n  Now:    {new}{hint}"
