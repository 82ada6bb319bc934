"""What requests cost, and the limit that `--max-cost` sets."""

from dataclasses import dataclass, field

from agent.events import Usage
from agent.models.errors import CostLimit


@dataclass
class Bill:
    """All that one run of mc has spent, in US dollars."""

    limit: float | None = None
    total: float = 0
    is_partial: bool = False  # Some requests had no known price.


@dataclass
class Meter:
    """Counts one turn's requests, those that failed too, and adds them to the bill."""

    bill: Bill = field(default_factory=Bill)
    usage: Usage = field(default_factory=Usage)

    def require_allowance(self) -> None:
        limit = self.bill.limit
        if limit is not None and self.bill.total >= limit:
            raise CostLimit(
                f"Stopped at {dollars(self.bill.total)}, as --max-cost is {dollars(limit)}. "
                "The conversation is kept: go on with --continue."
            )

    def add(self, usage: Usage) -> None:
        self.usage.add(usage)
        if usage.cost is None:
            self.bill.is_partial = True
        else:
            self.bill.total += usage.cost


def dollars(amount: float) -> str:
    """Whole cents, or enough digits to tell a small amount from nothing."""
    if amount >= 0.1 or amount == 0:
        return f"${amount:,.2f}"
    return f"${amount:.4f}" if amount >= 0.0001 else f"${amount:.6f}"
