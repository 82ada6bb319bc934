"""Token prices, the running cost, and the limit that `--max-cost` sets."""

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


def format_dollars(amount: float) -> str:
    """Format in whole cents, or with more digits if the amount is small."""
    if amount >= 0.1 or amount == 0:
        return f"${amount:,.2f}"
    return f"${amount:.4f}" if amount >= 0.0001 else f"${amount:.6f}"
