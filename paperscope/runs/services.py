"""The paid services of one command, under one cap."""

from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import NamedTuple, Self

from paperscope.models.client import Client
from paperscope.models.money import Budget, Ledger
from paperscope.models.reply import Backend, Usage
from paperscope.models.settings import ModelSettings


class Spending(NamedTuple):
    concurrency: int = 8
    max_cost: float | None = None
    read_cache: bool = True


class Services:
    def __init__(self, spending: Spending, client_type: type[Client] = Client) -> None:
        self.spending = spending
        self._client_type = client_type
        self._budget = None if spending.max_cost is None else Budget(spending.max_cost)
        self._clients: list[Client] = []
        self._open = AsyncExitStack()
        self._ledger = Ledger()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._open.aclose()

    async def connect(self, settings: ModelSettings, role: str, backend: Backend | None = None) -> Client:
        concurrency, _, read_cache = self.spending
        client = self._client_type(
            settings, concurrency, role=role, budget=self._budget, read_cache=read_cache, backend=backend
        )
        client.ledger = self._ledger
        self._clients.append(await self._open.enter_async_context(client))
        return client

    def count_earlier(self, ledger: Ledger, clients: Iterable[Client | None]) -> None:
        """Set against the cap what was spent in earlier commands, at the clients' prices if those knew none."""
        by_role = {client.role: client for client in clients if client}

        def priced(role: str, usage: Usage) -> Usage:
            return by_role[role].priced(usage) if usage.cost is None and role in by_role else usage

        if self._budget:
            self._budget.spent += ledger.so_far(priced)

    def charge_to(self, ledger: Ledger) -> None:
        self._ledger = ledger
        for client in self._clients:
            client.ledger = ledger

    def stop(self, why: str) -> None:
        """Let no new call start."""
        for client in self._clients:
            client.gate.close(why)
