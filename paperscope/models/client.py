"""One model for a whole command: its cache, retries, concurrency and spending."""

import asyncio
import hashlib
import json
import random
import sqlite3
import time
from typing import Any, Self

from paperscope.errors import FatalServiceError, PaperScopeError, ServiceError
from paperscope.models.cache import ReplyCache
from paperscope.models.cost import Budget, Ledger, at_price
from paperscope.models.hosted import HostedBackend
from paperscope.models.limiter import Limiter
from paperscope.models.local import PREFIX, LocalBackend
from paperscope.models.reply import Backend, Call, Rates, Reply, TransientError, Usage, texts_and_images, tokens_in
from paperscope.models.settings import ModelSettings
from paperscope.terminal import say

ATTEMPTS = 6
ATTEMPTS_WHILE_OTHERS_SUCCEED = 20
FAILURES_IN_A_ROW = 10
FIRST_BACKOFF = 0.5
LONGEST_WAIT = 600
PROBE = "Reply with OK."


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
        given = Rates(settings.price[0] / 1e6, settings.price[1] / 1e6) if settings.price else None
        self.rates = given or self.backend.rates
        self._top_rates = given or self.backend.top_rates
        if budget and not self._top_rates:
            flag = "--judge-price" if role == "judge" else "--price"
            remedy = "Leave it out." if role == "search" else f"Give it with {flag} IN,OUT (dollars a million tokens)."
            raise PaperScopeError(f"--max-cost needs the price of {settings.name}, which is unknown. {remedy}")
        self._budget = budget if self._top_rates != Rates() else None
        self.ledger = Ledger()
        """Where spending is written: the ledger of the run at hand."""
        self.limiter = Limiter(concurrency if self.backend.concurrent else 1)
        self._cache = ReplyCache()
        self._read_cache = read_cache
        self._in_flight: dict[str, asyncio.Event] = {}
        self._successes = self._failures_in_a_row = self._longest_seen = 0

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.backend.close()
        self._cache.close()

    @property
    def identity(self) -> dict[str, Any]:
        """Everything about the model that shapes an answer."""
        return self.backend.identity | {"context_window": self.backend.context_window, "vision": self.backend.vision}

    async def call(self, call: Call) -> Reply:
        """The cached reply, or a new one."""
        key = self._key(call)
        while same_call := self._in_flight.get(key):
            await same_call.wait()
        if not (reply := self._read_cache and self._cache.get(key)):
            self._in_flight[key] = asyncio.Event()
            try:
                reply = await self._with_retries(call)
            finally:
                self._in_flight.pop(key).set()
        return reply.model_copy(update={"usage": self.priced(reply.usage)}) if self.settings.price else reply

    def cached(self, call: Call) -> Reply | None:
        return self._cache.get(self._key(call)) if self._read_cache else None

    async def probe(self, occasion: str) -> None:
        """Find a wrong key, name or address with one tiny call, made once for each occasion and day."""
        if not self.backend.concurrent:
            return
        today = time.strftime("%F")
        try:
            await self.call(Call([{"role": "user", "content": PROBE}], {"max_tokens": 16}, draw=(occasion, today)))
        except TransientError as error:
            raise FatalServiceError(str(error)) from None
        except FatalServiceError:
            raise
        except ServiceError:
            pass  # it knows the key and the model, and dislikes only this request

    def priced(self, usage: Usage) -> Usage:
        return at_price(usage, self.settings.price)

    def _key(self, call: Call) -> str:
        request = [self.backend.identity, call.messages, call.parameters, call.draw]
        return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()

    async def _with_retries(self, call: Call) -> Reply:
        tries, tries_without_progress, successes = 0, 0, self._successes
        while True:
            try:
                if reply := await self._attempt(call):
                    return reply
            except TransientError as error:
                tries += 1
                if successes == self._successes:  # no other call has come through meanwhile
                    tries_without_progress += 1
                successes = self._successes
                if tries_without_progress == ATTEMPTS or tries == ATTEMPTS_WHILE_OTHERS_SUCCEED:
                    self._failures_in_a_row += 1
                    if self._failures_in_a_row >= FAILURES_IN_A_ROW:
                        self.limiter.close(f"{FAILURES_IN_A_ROW} calls in a row failed. The last: {error}")
                    raise
                await self._back_off(error, tries_without_progress)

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

    async def _attempt(self, call: Call) -> Reply | None:
        async with self.limiter.slot():
            started = time.monotonic()
            try:
                reply = await (self._within_budget(call, self._budget) if self._budget else self._unbounded(call))
            except FatalServiceError as error:
                self.limiter.close(str(error))
                raise
            except TransientError as error:
                if error.busy:
                    self.limiter.narrow(started)
                raise
            self.limiter.widen()
            self._successes, self._failures_in_a_row = self._successes + 1, 0
            return reply

    async def _complete(self, call: Call, limit: int | None, call_id: str | None) -> Reply:
        started = time.monotonic()
        try:
            reply = await self.backend.complete(call, limit)
        except TransientError as error:
            if error.usage:
                self.ledger.settle(self.role, self.priced(error.usage), call_id)
            raise
        return reply.model_copy(update={"seconds": round(time.monotonic() - started, 3)})

    async def _unbounded(self, call: Call) -> Reply:
        reply = await self._complete(call, None, None)
        self._store(call, reply)
        self.ledger.settle(self.role, self.priced(reply.usage), None)
        return reply

    async def _within_budget(self, call: Call, budget: Budget) -> Reply | None:
        """None if the cap cut the reply short: that is not the model's answer, and needs a try with more room."""
        assert self._top_rates
        texts, images = texts_and_images(call.messages)
        # No tokenizer makes more tokens than there are bytes.
        prompt = sum(len(text.encode(errors="replace")) + 50 for text in [*texts, str(call.parameters)])
        prompt += images * self.backend.image_tokens
        ceiling = call.parameters.get("max_tokens") or self.backend.longest_reply or self.backend.context_window
        if ceiling + prompt > self.backend.context_window:  # a server may refuse more than its window has left
            left = self.backend.context_window - tokens_in(call, self.backend) * 11 // 10 - 64
            ceiling = min(ceiling, max(left, self.backend.reply_room))
        least = min(ceiling, max(16, 2 * self._longest_seen))
        enough = min(ceiling, max(self.backend.reply_room, 4 * self._longest_seen))
        most = ceiling if self.backend.longest_reply else enough
        reserved, limit = await budget.reserve(
            self._top_rates, prompt, least=least, enough=enough, most=most, concurrency=int(self.limiter.width)
        )
        cost = 0.0
        try:
            await self.limiter.wait(0)
            call_id = self.ledger.note_sent(self.role, reserved)
            cost = reserved
            try:
                reply = await self._complete(call, limit, call_id)
            except ServiceError as error:
                if isinstance(error, TransientError) and error.usage:
                    cost = self.priced(error.usage).cost or reserved
                elif not (isinstance(error, TransientError) and error.billed):
                    cost = 0.0
                    self.ledger.settle(self.role, Usage(), call_id)
                raise
            usage = self.priced(reply.usage)
            cost = reserved if usage.cost is None else usage.cost
            cut_by_cap = reply.truncated and limit < ceiling
            self._longest_seen = max(self._longest_seen, limit if cut_by_cap else usage.output_tokens)
            if not cut_by_cap:
                self._store(call, reply)
            self.ledger.settle(self.role, usage, call_id)
            return None if cut_by_cap else reply
        finally:
            budget.settle(reserved, cost)

    def _store(self, call: Call, reply: Reply) -> None:
        try:
            if not call.keep or call.keep(reply):
                self._cache.put(self._key(call), self.settings.name, reply)
        except sqlite3.Error as error:  # this reply can still reach the run folder, but no more should be bought
            self.limiter.close(f"Replies cannot be saved in {self._cache.path}: {error}.")
