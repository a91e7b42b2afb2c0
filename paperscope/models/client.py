"""One model for a whole command: its cache, retries, concurrency and spending."""

import asyncio
import hashlib
import json
import random
import time
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from paperscope.errors import FatalServiceError, NotCached, PaperScopeError, ServiceError
from paperscope.models.backends.hosted import HostedBackend, SendAgain, Unread
from paperscope.models.backends.local import PREFIX, LocalBackend
from paperscope.models.batches.store import note_cut
from paperscope.models.cache import ReplyCache
from paperscope.models.jobs import waiting_for_a_batch
from paperscope.models.limiter import Limiter
from paperscope.models.reply import Backend, Call, Rates, Reply, TransientError, Usage
from paperscope.models.reply_scope import ReplyScope
from paperscope.models.settings import ModelSettings
from paperscope.models.spending.batch_cap import BatchCap
from paperscope.models.spending.budget import Budget
from paperscope.models.spending.capped import CappedModel, Permit, cut_short
from paperscope.models.spending.ledger import Ledger, at_price, with_cache_prices
from paperscope.models.tries import Tries
from paperscope.plugins.watching import unwatched
from paperscope.terminal import say, warn_once

if TYPE_CHECKING:
    from paperscope.models.batches.batcher import Batcher

FAILURES_IN_A_ROW = 10
FIRST_BACKOFF = 0.5
LONGEST_WAIT = 600
WAITS_FOR_FLEX, LONGEST_WAIT_FOR_FLEX = 90, 60
"""Together they come to about an hour."""
PROBE = "Reply with OK."
_TO_GIVE_A_PRICE = {
    "judge": "Give it with --judge-price IN,OUT (dollars a million tokens).",
    "encoder": "Give it with --encoder-price (dollars a million tokens).",
    "search": "Leave it out.",
}


class Client:
    def __init__(
        self,
        settings: ModelSettings,
        concurrency: int = 8,
        *,
        role: str = "model",
        budget: Budget | None = None,
        read_cache: bool = True,
        backend: Backend | None = None,
        scope: ReplyScope | None = None,
    ) -> None:
        self.settings = settings
        self.role = role
        backend_type = LocalBackend if settings.name.startswith(PREFIX) else HostedBackend
        self.backend: Backend = backend or backend_type(settings)
        if self.backend.reply_room >= self.backend.context_window:
            raise PaperScopeError(
                f"--max-tokens {self.backend.reply_room} leaves no room for a prompt in a context window of "
                f"{self.backend.context_window}. Lower it, or raise --context-window."
            )
        self.price = settings.price and with_cache_prices(settings.price, self.backend.rates)
        self.rates, dearest = self.backend.rates, self.backend.top_rates
        if self.price:
            self.rates = Rates(self.price[0] / 1e6, self.price[1] / 1e6)
            dearest = Rates(max(self.price[:1] + self.price[2:]) / 1e6, self.price[1] / 1e6)
        self._cap = None
        if budget and not (self.rates and dearest):
            flag = "--price " if role == "model" else f"--role {role}.price="
            remedy = _TO_GIVE_A_PRICE.get(role, f"Give it with {flag}IN,OUT (dollars a million tokens).")
            raise PaperScopeError(f"--max-cost needs the price of {settings.name}, which is unknown. {remedy}")
        if budget and self.rates and dearest and dearest != Rates():
            self._cap = CappedModel(settings.name, role, self.backend, budget, self.rates, dearest)
        self.batcher = self._batcher(dearest)
        self._direct_try = asyncio.Lock()
        self.limiter = Limiter(concurrency if self.backend.concurrent else 1)
        self._cache, self._scope = ReplyCache(), scope or ReplyScope()
        self._read_cache = read_cache
        self._in_flight: dict[str, asyncio.Event] = {}
        self._successes = self._failures_in_a_row = 0
        self._as_first_recorded: dict[str, Any] = {}

    def _batcher(self, dearest: Rates | None) -> "Batcher | None":
        """With `--batch`, `rates` become those of the batch service."""
        from paperscope.models.batches.batcher import Batcher
        from paperscope.models.batches.tracking import PROVIDERS

        backend, settings = self.backend, self.settings
        if not isinstance(backend, HostedBackend) or backend.provider not in PROVIDERS:
            if settings.batch:
                raise PaperScopeError(
                    f"{settings.batch_flag} works with the batch services of OpenAI, Anthropic and Gemini, "
                    f"and {settings.name} is on none of them. Leave it out."
                )
            return None
        usual, top = backend.batch_prices.usual(), backend.batch_prices.dearest()
        if self.price and self.rates and dearest:
            usual, top = self.rates.in_a_batch(), dearest.in_a_batch()
        if settings.batch:
            self.rates = usual
        return Batcher(backend, self.role, BatchCap(self._cap, usual, top) if self._cap and usual and top else None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self.batcher:
            await self.batcher.close()
        await self.backend.close()

    @property
    def identity(self) -> dict[str, Any]:
        """Everything about the model that shapes an answer."""
        fitting = {"context_window": self.backend.context_window, "vision": self.backend.vision}
        return self.backend.identity | fitting | self._as_first_recorded

    def identity_with(self, changes: dict[str, Any]) -> dict[str, Any]:
        """`changes` is one of the backend's `former_identities`."""
        kept = {name: value for name, value in self.identity.items() if name not in changes}
        return kept | {name: value for name, value in changes.items() if value is not None}

    def former_identities(self) -> list[dict[str, Any]]:
        """A run with no record of its weights may be today's only if it is older than the folder's scope."""
        known = self.backend.former_identities()
        return [
            changes for changes in known if "weights" not in changes or self._scope.asked_before(self.settings.name)
        ]

    def mark_scope(self) -> None:
        """Before a run begins, or it would pass for one whose replies an earlier release cached with no scope."""
        if not self.backend.weights_are_pinned or self.backend.identity.keys() & {"weights", "model_revision"}:
            self._scope.id()

    def take_former_identity(self, changes: dict[str, Any]) -> None:
        """Be the model that an earlier release recorded, so that its runs continue."""
        if "weights" in changes:
            self.backend.forget_weights()
        self._as_first_recorded = {name: value for name, value in changes.items() if value is not None}
        self.backend.context_window = self.identity["context_window"]

    async def call(self, call: Call, ledger: Ledger) -> Reply:
        """The cached reply, or a new one, which is charged to the ledger."""
        key, *_ = keys = self._keys(call)
        while same_call := self._in_flight.get(key):
            with waiting_for_a_batch() if self.settings.batch else nullcontext():
                await same_call.wait()
        reply = self._first_cached(keys) if self._read_cache or not ledger.may_spend else None
        if not reply and not ledger.may_spend:
            raise NotCached(f"{self.settings.name} was sent a request that has no cached reply ({key[:8]}).")
        if not reply:
            self._in_flight[key] = asyncio.Event()
            try:
                with unwatched():
                    reply = await self._buy(call, keys, ledger)
            finally:
                self._in_flight.pop(key).set()
        if not self.settings.price:
            return reply
        earlier_tries = reply.earlier_tries and self.priced(reply.earlier_tries)
        return reply.model_copy(update={"usage": self.priced(reply.usage), "earlier_tries": earlier_tries})

    def cached(self, call: Call) -> Reply | None:
        return self._first_cached(self._keys(call)) if self._read_cache else None

    def cached_despite_no_cache(self, call: Call) -> Reply | None:
        """For an encoder. It also serves while the server is down, with the vectors of the weights that it had last."""
        return self._first_cached(self._keys(call, scopes=[{}]))

    def keep(self, call: Call, reply: Reply) -> None:
        """Cache a part of a batch's reply, as if it had been asked for alone."""
        self._store(self._keys(call)[0], reply)

    async def check_connection(self, cache_key: str, ledger: Ledger) -> None:
        """Find a wrong key, name or address with one tiny call, made once for each `cache_key` and day."""
        if not self.backend.concurrent:
            return
        today = time.strftime("%F")
        short = {} if self.settings.advanced() else {"max_tokens": 16}  # a limit may have to exceed a thinking budget
        probe = Call([{"role": "user", "content": PROBE}], short, draw=(cache_key, today), is_urgent=True)
        try:
            await self.call(probe, ledger)
        except TransientError as error:
            raise FatalServiceError(str(error)) from None
        except FatalServiceError:
            raise
        except ServiceError:
            pass  # it knows the key and the model, and dislikes only this request
        await self.limiter.wait(0)  # its reply may have shown that the cap cannot be kept

    def priced(self, usage: Usage) -> Usage:
        return at_price(usage, self.price)

    def _keys(self, call: Call, scopes: list[dict[str, str]] | None = None) -> list[str]:
        """The one under which a new reply is cached, and then any others that the same reply may have."""
        request = json.dumps([call.messages, call.parameters, call.draw], sort_keys=True).removeprefix("[")
        spellings = (self.backend.identity, *self.backend.other_identities)
        models = (json.dumps(one | scope, sort_keys=True) for scope in scopes or self._scopes() for one in spellings)
        return [hashlib.sha256(f"[{model}, {request}".encode()).hexdigest() for model in models]

    def _scopes(self) -> list[dict[str, str]]:
        """Giving or dropping `--price` may pin a model or unpin it, and that must not lose its replies."""
        if self.backend.weights_are_pinned:
            used = self._scope.id_if_used()
            return [{}, {"scope": used}] if used else [{}]
        is_unscoped_too = "weights" not in self.backend.identity and self._scope.asked_before(self.settings.name)
        return [{"scope": self._scope.id()}, *([{}] if is_unscoped_too else [])]

    def _first_cached(self, keys: list[str]) -> Reply | None:
        cached = next(filter(None, map(self._cache.get, keys)), None)
        return cached.reply.model_copy(update={"cached_at": cached.created}) if cached else None

    async def _buy(self, call: Call, keys: list[str], ledger: Ledger) -> Reply:
        self.backend.get_ready()
        batcher = self.batcher if self.settings.batch and not call.is_urgent else None
        if batcher and batcher.needs_direct_try(call) and not batcher.owes(keys):
            async with self._direct_try:
                if batcher.needs_direct_try(call):
                    reply = await self._try_until_answered(replace(call, is_urgent=True), keys, ledger)
                    batcher.note_direct_try(call)
                    return reply
        return await self._try_until_answered(call, keys, ledger)

    async def _try_until_answered(self, call: Call, keys: list[str], ledger: Ledger) -> Reply:
        """Or until trying again is hopeless."""
        tries = Tries(self._successes)
        while True:
            try:
                if not self.batcher or not (self.batcher.owes(keys) or (self.settings.batch and not call.is_urgent)):
                    return await self._attempt(call, keys[0], ledger, tries)
                if reply := await self._attempt_in_a_batch(self.batcher, call, keys, ledger, tries):
                    return reply
            except SendAgain as again:
                call = again.call
                tries.add(TransientError(""), self._successes)
                if tries.are_hopeless:
                    raise ServiceError(f"{self.settings.name} rejected the request in every form.") from None
            except TransientError as error:
                if error.lacks_capacity:
                    await self._wait_for_flex(tries)
                    continue
                tries.add(error, self._successes)
                if tries.are_hopeless:
                    self._failures_in_a_row += 1
                    if self._failures_in_a_row >= FAILURES_IN_A_ROW:
                        self.limiter.close(f"{FAILURES_IN_A_ROW} calls in a row failed. The last: {error}")
                    error.usage = tries.billed and self.priced(tries.billed)
                    raise
                await self._back_off(error, tries.without_progress)

    async def _wait_for_flex(self, tries: Tries) -> None:
        name = self.settings.name
        tries.waits_for_flex += 1
        if tries.waits_for_flex > WAITS_FOR_FLEX:
            self.limiter.close(
                f"{name} has had no capacity in the flex tier for about an hour. Try later, or leave out "
                "service_tier=flex to go on at the standard price."
            )
        warn_once(f"{name} has no capacity in the flex tier just now. Waiting for it costs nothing.")
        wait = min(LONGEST_WAIT_FOR_FLEX, FIRST_BACKOFF * 2**tries.waits_for_flex)
        await self.limiter.wait(random.uniform(0.5, 1) * wait)

    async def _back_off(self, error: TransientError, tries_without_progress: int) -> None:
        wait = random.uniform(0.5, 1) * FIRST_BACKOFF * 2 ** max(tries_without_progress - 1, 0)
        if error.wait is None and error.busy:
            self.limiter.pause(wait * 2 ** min(tries_without_progress, 2))  # a quota by the minute must be outlasted
        elif error.wait is None:
            await self.limiter.wait(wait)
        elif error.wait > LONGEST_WAIT:
            self.limiter.close(f"{self.settings.name} asks for a pause of {error.wait / 60:.0f} minutes.")
        else:
            if error.wait >= 10:
                say(f"{self.settings.name} asks for a pause of {error.wait:.0f} s.")
            self.limiter.pause(error.wait)

    async def _attempt(self, call: Call, key: str, ledger: Ledger, tries: Tries) -> Reply:
        async with self._cap.permit(call) if self._cap else nullcontext() as permit, self.limiter.slot():
            started = time.monotonic()
            call_id = ledger.note_sent(self.role, permit.if_lost) if permit else None
            try:
                reply = await self.backend.complete(call, permit.limit if permit else None)
            except ServiceError as error:
                self._account_for_failure(error, permit, call_id, ledger)
                if isinstance(error, FatalServiceError):
                    self.limiter.close(str(error))
                elif isinstance(error, TransientError) and error.busy:
                    self.limiter.narrow(started)
                raise
            seconds = round(time.monotonic() - started, 3)
            reply = reply.model_copy(update={"seconds": seconds, "earlier_tries": tries.billed})
            is_cut = permit is not None and cut_short(reply, permit.limit)
            if not is_cut and (not call.keep or call.keep(reply)):
                self._store(key, reply)
            self._pay(reply.usage, reply, permit, call_id, ledger)
            if self._cap and is_cut:
                raise self._cap.stop()
            self.limiter.widen()
            self._successes, self._failures_in_a_row = self._successes + 1, 0
            return reply

    async def _attempt_in_a_batch(
        self, batcher: "Batcher", call: Call, keys: list[str], ledger: Ledger, tries: Tries
    ) -> Reply | None:
        """None if the request is to be sent again, through no fault of the service's."""
        await self.limiter.wait(0)
        if not (delivery := await batcher.deliver(call, keys, ledger)):
            reply = self._first_cached(keys)  # another command has just collected it
            return reply and reply.model_copy(update={"cached_at": None})
        permit = batcher.permit(call, delivery)

        def settle(usage: Usage, reply: Reply | None = None) -> None:
            self._pay(usage, reply, permit, delivery.call_id, ledger)
            batcher.finish(delivery)

        try:
            reply = await batcher.read(call, delivery)
        except Unread:
            raise
        except (ServiceError, SendAgain) as error:
            settle((isinstance(error, TransientError) and error.usage) or Usage())
            if isinstance(error, FatalServiceError):
                self.limiter.close(str(error))
            raise
        if not reply:
            settle(Usage())
        elif delivery.limit and cut_short(reply, delivery.limit):
            note_cut(keys[0], delivery.limit)
            tries.add_bill(reply.usage)
            settle(reply.usage, reply)
        else:
            reply = reply.model_copy(update={"earlier_tries": tries.billed})
            if (not call.keep or call.keep(reply)) and not self._store(keys[0], reply):
                await self.limiter.wait(0)  # it has been closed, and the result stays for the next command
            settle(reply.usage, reply)
            self._successes, self._failures_in_a_row = self._successes + 1, 0
            return reply
        return None

    def _pay(
        self, usage: Usage, reply: Reply | None, permit: Permit | None, call_id: str | None, ledger: Ledger
    ) -> None:
        usage = self.priced(usage)
        estimate = self._cap.pay(permit, usage, reply) if self._cap and permit else None
        ledger.settle(self.role, usage, call_id, estimate)
        if self._cap and self._cap.cannot_be_kept:
            self.limiter.close(self._cap.cannot_be_kept)

    def _account_for_failure(
        self, error: ServiceError, permit: Permit | None, call_id: str | None, ledger: Ledger
    ) -> None:
        if isinstance(error, TransientError) and error.usage:
            self._pay(error.usage, None, permit, call_id, ledger)
        elif isinstance(error, TransientError) and (error.billed or error.unfinished):
            if self._cap and permit:
                self._cap.lose(permit)
            if error.unfinished and self.rates != Rates():
                ledger.settle(self.role, Usage(calls=1, cost=None), call_id)
        elif call_id:
            ledger.settle(self.role, Usage(), call_id)

    def _store(self, key: str, reply: Reply) -> bool:
        try:
            self._cache.put(key, self.settings.name, reply)
        except OSError as error:  # this reply can still reach the run folder, but no more should be bought
            self.limiter.close(f"Replies cannot be saved in {self._cache.path}: {error}.")
            return False
        return True
