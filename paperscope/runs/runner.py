"""The paid work of one command: its clients, its cap, progress, and what an interruption or a failure does."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import AsyncExitStack, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self, TypeVar

from paperscope.errors import FatalServiceError, ServiceError
from paperscope.models.batches.store import StoredBatch
from paperscope.models.client import Client
from paperscope.models.jobs import JobPool
from paperscope.models.reply import Backend, Usage
from paperscope.models.reply_scope import ReplyScope
from paperscope.models.settings import ModelSettings
from paperscope.models.spending.budget import Budget
from paperscope.models.spending.ledger import Ledger
from paperscope.runs.config.options import RunnerSettings
from paperscope.runs.store.lock import locked
from paperscope.terminal import progress, say, warn, warn_once
from paperscope.text import dollars

T = TypeVar("T")
REPORTED = "reported"
GRACE = 30
"""Seconds that calls in flight are given to end after an interruption."""
_SECONDS_BETWEEN_NOTES = 1


class Lane(NamedTuple):
    """For work that goes on beside other work under the same cap."""

    concurrency: int
    clients: Collection[Client]
    """Those that only this work uses. A fatal fault stops them, and leaves the others alone."""


class Runner:
    def __init__(
        self, settings: RunnerSettings, client_type: type[Client] = Client, scope: ReplyScope | None = None
    ) -> None:
        self._settings, self._scope = settings, scope or ReplyScope()
        self._client_type = client_type
        self._budget = None if settings.max_cost is None else Budget(settings.max_cost)
        self._clients: dict[str, Client] = {}
        self._was_interrupted = False
        self._open = AsyncExitStack()
        self.setup_ledgers: dict[Client, Ledger] = defaultdict(Ledger)
        """What each client spent before there was a run to charge: on a test of the key, or on an index."""

    async def __aenter__(self) -> Self:
        warn_once.cache_clear()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._open.aclose()

    @property
    def is_dry_run(self) -> bool:
        return self._client_type is not Client

    def scratch_folder(self) -> Path:
        """It lasts as long as the runner."""
        return Path(self._open.enter_context(TemporaryDirectory()))

    async def connect(
        self,
        model: ModelSettings,
        role: str,
        backend: Callable[..., Backend] | None = None,
        how: RunnerSettings | None = None,
        scope: ReplyScope | None = None,
    ) -> Client:
        """The same settings get the same client. `how` gives it its own concurrency, timeout and use of the cache."""
        how = how or self._settings
        model = model.model_copy(update={"timeout": how.timeout})
        key = repr((model, role, how.concurrency, how.no_cache, id(scope)))
        if key not in self._clients:
            client = self._client_type(
                model,
                how.concurrency,
                role=role,
                budget=self._budget,
                read_cache=not how.no_cache,
                backend=backend(model) if backend else None,
                scope=scope or self._scope,
            )
            self._clients[key] = await self._open.enter_async_context(client)
            if model.batch and client.batcher and not self.is_dry_run:
                await client.batcher.require_service()
        return self._clients[key]

    def charge_setup(self, clients: Iterable[Client], ledger: Ledger) -> None:
        """Move what these clients spent on setting up to a ledger, unless it has gone to another already."""
        for client in clients:
            if client in self.setup_ledgers:
                ledger.take_over(self.setup_ledgers.pop(client))

    def resume(self, folder: Path, ledger: Ledger, clients: Iterable[Client | None]) -> None:
        """Lock the folder for as long as the runner lasts, and count what was spent on it before."""
        self._open.enter_context(locked(folder))
        self.count_earlier(ledger, clients)

    def count_earlier(self, ledger: Ledger, clients: Iterable[Client | None]) -> None:
        """Count the ledger's spending against the cap, at today's prices where it knew none."""
        by_role = {client.role: client for client in clients if client}

        def cost_of(role: str, usage: Usage) -> float | None:
            return by_role[role].priced(usage).cost if usage.cost is None and role in by_role else usage.cost

        if self._budget:
            self._hold_for_batches(self._budget, ledger)
        if self._budget and (lost := self._budget.resume(ledger, cost_of)):
            warn(f"{lost} earlier calls got no reply, and may have been billed. --max-cost counts an estimate of them.")

    def _hold_for_batches(self, budget: Budget, ledger: Ledger) -> None:
        """What an earlier command left with a batch service will be billed, whether or not this one asks for it."""
        calls = ledger.in_batches()
        batches = {name: StoredBatch.open(name) for name in {call.batch for call in calls}}
        for call in calls:
            if (batch := batches[call.batch]) and batch.owes(call.key):
                budget.hold(call.key, call.at_most)

    def add_reported(self, cost: float, ledger: Ledger) -> None:
        """Count what an answer says that it cost."""
        usage = Usage(cost=cost)
        ledger.settle(REPORTED, usage, None)
        if self._budget:
            self._budget.pay(REPORTED, usage, cost)

    def warn_of_uncapped_calls(self) -> None:
        if self._budget:
            warn_once("Your code opens connections of its own. --max-cost does not cover what those cost.")

    def require_budget(self) -> None:
        """Calls that go elsewhere cannot be held back, but no new answer need start once they have used up the cap."""
        budget = self._budget
        if budget and budget.has_paid_for(REPORTED) and budget.spent >= budget.cap:
            raise FatalServiceError(
                f"Stopped by --max-cost {budget.cap:g}: {dollars(budget.spent)} is spent, "
                "self-reported costs included. Raise the cap to go on."
            )

    async def map(
        self,
        label: str,
        unit: str,
        items: Sequence[T],
        work: Callable[[T], Awaitable[str | None]],
        ledger: Ledger,
        lane: Lane | None = None,
    ) -> list[ServiceError]:
        """Work through the items, and return the errors of those on which a service failed.

        The progress line shows what `work` returns, and what has been spent on `ledger`. After any other error, or
        Ctrl-C, no new call starts, but those in flight, which are being paid for, may end.
        """
        lane = lane or Lane(self._settings.concurrency, self._clients.values())
        pool, failures, fatal = JobPool(lane.concurrency), list[ServiceError](), list[BaseException]()
        status = None

        def stop(error: BaseException, clients: Iterable[Client]) -> None:
            fatal.append(error)
            pool.stop()
            for client in clients:
                client.limiter.close(str(error))

        async def carry_out(item: T) -> None:
            nonlocal status
            try:
                with self._budget.job() if self._budget else nullcontext():
                    status = await work(item)
            except Exception as error:
                if isinstance(error, FatalServiceError) or not isinstance(error, ServiceError):
                    stop(error, lane.clients)
                    return
                status = None
                failures.append(error)
            bar.set_postfix_str(self._progress_note(status, ledger, len(failures)), refresh=False)
            bar.update()

        async def show_batches() -> None:
            shown = self._batch_notes()
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_NOTES)
                if shown != (shown := self._batch_notes()):
                    bar.set_postfix_str(self._progress_note(status, ledger, len(failures)))

        if self._budget:
            self._budget.start_jobs()
        with progress(label, len(items), unit) as bar:
            showing = asyncio.create_task(show_batches())
            try:
                await pool.run(carry_out, items)
            except asyncio.CancelledError as interruption:
                stop(interruption, self._clients.values())
                await self._let_calls_end(pool)
                raise
            finally:
                showing.cancel()
                pool.cancel()
        if fatal and isinstance(fatal[0], FatalServiceError):
            raise FatalServiceError(f"{fatal[0]}\nFinished work is kept, and the same command continues it.")
        if fatal:
            raise fatal[0]
        for cause, count in Counter(map(str, failures)).most_common(3):
            warn(f"{count} of {len(items)} {unit}s failed: {cause}")
        return failures

    def _progress_note(self, status: str | None, ledger: Ledger, failed: int) -> str:
        money = f"{'would spend' if self.is_dry_run else 'spent'} {dollars(ledger.new_cost)}"
        return ", ".join(filter(None, (status, *self._batch_notes(), money, f"failed {failed}")))

    def _batch_notes(self) -> list[str | None]:
        return [client.batcher.progress for client in self._clients.values() if client.batcher]

    async def _let_calls_end(self, pool: JobPool) -> None:
        if not self._was_interrupted:
            self._was_interrupted = True
            say(f"Stopping. Calls in flight get {GRACE} s to end; Ctrl-C again gives them up.")
        with suppress(TimeoutError):
            await asyncio.wait_for(pool.ended(), GRACE)
