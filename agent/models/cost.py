"""Token prices, the running cost, and the limit that `--max-cost` sets."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from agent.events import Usage
from agent.models.errors import CostLimitError


@dataclass(frozen=True)
class TokenPrices:
    """US dollars per million tokens. The cache prices default to the input price."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def cost(self, usage: Usage) -> float:
        read, written = usage.cache_shares()
        cost = (usage.input_tokens - read - written) * self.input + usage.output_tokens * self.output
        cost += read * (self.input if self.cache_read is None else self.cache_read)
        cost += written * (self.input if self.cache_write is None else self.cache_write)
        return cost / 1e6


@dataclass
class Bill:
    """The total cost of one run of mc, in US dollars."""

    limit: float | None = None
    total: float = 0
    is_partial: bool = False  # Some requests had no known price.
    max_request_cost: float = 0
    _reserved: list[float] = field(default_factory=list)  # For each request in flight.
    _released: asyncio.Event = field(default_factory=asyncio.Event)

    @asynccontextmanager
    async def reserve(self, worst_cost: float) -> AsyncIterator[None]:
        """Wait while the requests in flight could reach the limit, so that at most one request goes over."""
        while self.limit is not None and self._reserved and self.total + sum(self._reserved) >= self.limit:
            self._released.clear()
            await self._released.wait()
        amount = max(worst_cost, self.max_request_cost)
        self._reserved.append(amount)
        try:
            yield
        finally:
            self._reserved.remove(amount)
            self._released.set()


@dataclass
class UsageMeter:
    """Sums the usage of one turn's requests, including failed ones, and adds their cost to the bill."""

    bill: Bill = field(default_factory=Bill)
    usage: Usage = field(default_factory=Usage)

    def check_cost_limit(self) -> None:
        limit = self.bill.limit
        if limit is not None and self.bill.total >= limit:
            raise CostLimitError(
                f"Stopped at {format_dollars(self.bill.total)}, as --max-cost is {format_dollars(limit)}. "
                "The conversation is kept: go on with --continue."
            )

    def add(self, usage: Usage) -> None:
        self.usage.add(usage)
        if usage.cost is None:
            self.bill.is_partial = True
        else:
            self.bill.total += usage.cost
            self.bill.max_request_cost = max(self.bill.max_request_cost, usage.cost)


def format_dollars(amount: float) -> str:
    """Format in whole cents, or with more digits if the amount is small."""
    if amount >= 0.1 or amount == 0:
        return f"${amount:,.2f}"
    return f"${amount:.4f}" if amount >= 0.0001 else f"${amount:.6f}"
