"""What has been spent, and what may still be."""

import asyncio
import uuid
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from paperscope.errors import FatalServiceError
from paperscope.models.reply import Rates, Usage, total
from paperscope.models.settings import Price
from paperscope.storage import Log

_CALLS_AHEAD = 8
"""A call leaves enough of the cap for each worker to make this many like it."""


def at_price(usage: Usage, price: Price | None) -> Usage:
    """The usage at the price that the user gave, if any. A service that reports no tokens has no known cost."""
    if not price or not usage.input_tokens:
        return usage
    return usage.model_copy(update={"cost": (usage.input_tokens * price[0] + usage.output_tokens * price[1]) / 1e6})


class Ledger:
    """A line for every call that a run paid for, whether or not an answer came of it."""

    def __init__(self, log: Log | None = None) -> None:
        self._log = log
        self.new: dict[str, Usage] = defaultdict(Usage)
        """What this process has spent, by role."""

    def note_sent(self, role: str, most: float) -> str:
        """Note a call before it is sent. If it is never settled, it may have cost `most`."""
        name = uuid.uuid4().hex[:12]
        self._write({"call": name, "role": role, "at_most": most})
        return name

    def settle(self, role: str, usage: Usage, call: str | None) -> None:
        self.new[role] = total((self.new[role], usage))
        self._write({"call": call, "role": role, "usage": usage.model_dump()})

    def so_far(self, priced: Callable[[str, Usage], Usage]) -> float:
        """The most that all the run's processes can have spent."""
        spent, unsettled = 0.0, {}
        for line in self._log or ():
            if "at_most" in line:
                unsettled[line["call"]] = line["at_most"]
            elif (cost := priced(line["role"], Usage(**line["usage"])).cost) is not None:
                spent += cost
                unsettled.pop(line["call"], None)
        return spent + float(sum(unsettled.values()))

    def _write(self, line: dict[str, Any]) -> None:
        try:
            if self._log:
                self._log.append(line)
        except OSError as error:
            raise FatalServiceError(f"Spending cannot be recorded: {error}.") from None


class Budget:
    """A cap on spending. Each call first sets aside the most that it can cost."""

    def __init__(self, cap: float) -> None:
        self.cap = cap
        self.spent = 0.0
        self._held = 0.0
        self._in_flight = 0
        self._settled = asyncio.Event()

    async def reserve(
        self, rates: Rates, prompt: int, *, least: int, enough: int, most: int, concurrency: int
    ) -> tuple[float, int]:
        """The dollars set aside and the reply tokens they cover: `enough` to `most`, or for a lone call `least`."""
        fixed = rates.call + prompt * rates.input_token
        while True:
            free = self.cap - self.spent - self._held - fixed
            affordable = int(free / rates.output_token) if rates.output_token else most
            needed = enough if self._in_flight else least
            if free >= 0 and affordable >= needed:
                fair_share = affordable // (_CALLS_AHEAD * concurrency)
                tokens = min(most, affordable, max(enough, fair_share))
                amount = fixed + tokens * rates.output_token
                self._held += amount
                self._in_flight += 1
                return amount, tokens
            if not self._in_flight:
                raise FatalServiceError(
                    f"Stopped by --max-cost {self.cap:g}: ${self.spent:.4f} is spent or may have been, "
                    f"and the next call could cost "
                    f"${fixed + least * rates.output_token:.4f} or more. Raise the cap to go on."
                )
            await self._settled.wait()

    def settle(self, reserved: float, cost: float) -> None:
        self._in_flight -= 1
        self._held = self._held - reserved if self._in_flight else 0.0
        self.spent += cost
        self._settled.set()
        self._settled = asyncio.Event()
