"""The facts about a model, and a price as a function of what was used."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from agent.events import Usage

Price = Callable[[Usage], float]  # Gives US dollars.


class Facts(NamedTuple):
    """What one source knows, or all of them together. An empty value is one that is not known."""

    window: int = 0  # In tokens, as is the next.
    output_limit: int = 0
    price: Price | None = None
    lacks: tuple[str, ...] = ()  # "tools" or "images".
    usual_window: int = 0  # A guess, for when no source knows the window.
    is_self_hosted: bool = False  # So a provider's figures for a model of this name do not apply.
    assumed: str = ""  # For the user, if the model is unknown.

    def over(self, other: "Facts") -> "Facts":
        """These facts, with the gaps filled from others."""
        return Facts._make(mine or theirs for mine, theirs in zip(self, other, strict=True))


@dataclass(frozen=True)
class Rates:
    """US dollars for a million tokens. Cached ones cost as much as the others, unless a rate says otherwise."""

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None

    def __call__(self, usage: Usage) -> float:
        read, written = usage.cache_shares()
        cost = (usage.input_tokens - read - written) * self.input + usage.output_tokens * self.output
        cost += read * (self.input if self.cached is None else self.cached)
        cost += written * (self.input if self.cache_write is None else self.cache_write)
        return cost / 1e6
