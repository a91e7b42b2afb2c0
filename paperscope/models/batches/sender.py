"""Turning a round's calls into batches, and submitting them."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

import httpx

from paperscope.errors import FatalServiceError, ServiceError
from paperscope.models.backends.faults import is_about_billing
from paperscope.models.backends.hosted import HostedBackend
from paperscope.models.batches.quota import Quota
from paperscope.models.batches.service import BatchService, Refusal, Unreachable
from paperscope.models.batches.store import BatchRecord, StoredBatch, new_name
from paperscope.models.batches.tracking import service_for
from paperscope.models.jobs import JobPool
from paperscope.models.reply import Call, Usage
from paperscope.models.spending.batch_cap import Need
from paperscope.models.spending.ledger import Ledger, batched_call


@dataclass(eq=False)
class Queued:
    """A call that is in no batch yet."""

    call: Call
    keys: list[str]
    ledger: Ledger
    pool: JobPool | None
    need: Need | None
    """Under a cap."""
    tokens: float
    limit: int | None = None
    left: asyncio.Future[None] = field(default_factory=asyncio.Future)
    """It is set when the call leaves the queue."""

    @property
    def key(self) -> str:
        return self.keys[0]

    def leave(self, error: Exception | None = None) -> None:
        if not self.left.done():
            self.left.set_exception(error) if error else self.left.set_result(None)


@dataclass
class Draft:
    service: BatchService
    calls: list[Queued] = field(default_factory=list)
    lines: list[bytes] = field(default_factory=list)
    size: int = 0

    def has_room_for(self, line: bytes) -> bool:
        return len(self.lines) < self.service.most_requests and self.size + len(line) <= self.service.most_bytes

    def add(self, queued: Queued, line: bytes) -> None:
        self.calls.append(queued)
        self.lines.append(line)
        self.size += len(line) + 1


class Sender:
    def __init__(self, backend: HostedBackend, role: str, http: Callable[[], httpx.AsyncClient]) -> None:
        self._backend, self._role, self._http = backend, role, http
        self.quota = Quota()
        self.last_fault = "it never arrived"
        """Why a batch did not run."""

    def service(self, single_call: httpx.Request) -> BatchService:
        return service_for(self._backend.provider, self._http(), single_call)

    async def drafts(self, calls: list[Queued]) -> AsyncIterator[Draft]:
        """Each as soon as it is full, since a round with images may not fit in memory twice."""
        filling: dict[object, Draft] = {}
        for queued in calls:
            try:
                request = await self._backend.request_for(queued.call, queued.limit)
            except ServiceError as error:
                queued.leave(error)
                continue
            route = request.url, request.headers.get("anthropic-beta")
            draft = filling.setdefault(route, Draft(self.service(request)))
            body = {name: value for name, value in json.loads(request.content).items() if name != "stream"}
            line = json.dumps(draft.service.line(queued.key, body)).encode()
            if len(line) > draft.service.most_bytes:
                queued.leave(ServiceError(f"A request of {len(line) / 1e6:.0f} MB is too large for a batch."))
                continue
            if not draft.has_room_for(line):
                yield draft
                draft = filling[route] = Draft(draft.service)
            draft.add(queued, line)
        for draft in filling.values():
            if draft.calls:
                yield draft

    async def submit(self, draft: Draft) -> StoredBatch | None:
        """The batch is recorded before it is created. Returns None if it is certain not to have been."""
        name, service, batch = new_name(), draft.service, None
        self.quota.note_sent(sum(queued.tokens for queued in draft.calls))
        try:
            body = await service.prepare(name, draft.lines)
            batch = self._record(name, draft, await service.newest())
            batch.save(id=await service.create(body))
        except (Unreachable, ValueError, LookupError) as fault:
            self.last_fault = str(fault)
        except Refusal as refusal:
            if batch:
                self._withdraw(batch, draft)
            self._note(refusal)
            return None
        return batch

    def _record(self, name: str, draft: Draft, newest_before: str | None) -> StoredBatch:
        settings = self._backend.settings
        record = BatchRecord(
            model=settings.name,
            api_base=self._backend.address,
            api_key_env=settings.api_key_env,
            created=time.time(),
            form=self._backend.form,
            limits={queued.key: queued.limit for queued in draft.calls},
            newest_before=newest_before,
        )
        batch = StoredBatch(name, record)
        batch.save()
        for queued in draft.calls:
            queued.ledger.note_batched(
                self._role, name, queued.key, queued.need.cost(queued.limit) if queued.need else 0
            )
        return batch

    def _withdraw(self, batch: StoredBatch, draft: Draft) -> None:
        batch.remove()
        for queued in draft.calls:
            queued.ledger.settle(self._role, Usage(), batched_call(batch.name, queued.key))

    def _note(self, refusal: Refusal) -> None:
        self.last_fault = str(refusal)
        if refusal.status not in (413, 429) or is_about_billing(str(refusal)):
            raise FatalServiceError(
                f"The batch service of {self._backend.settings.name} refuses the batch. ({refusal})"
            )
        self.quota.note_no_room(str(refusal))
