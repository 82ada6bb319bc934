"""The options that `ask` and `chat` share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AgentOptions:
    """The options as given on the command line. None leaves a setting as it is."""

    model: str | None = None
    budget: int | None = None
    max_steps: int | None = None
    check: str | None = None
    files: tuple[str, ...] = ()
    images: tuple[str, ...] = ()
    effort: str | None = None
    max_cost: float | None = None
    auto: bool = False
    plan: bool = False
    yes: bool = False
    allow_risky: bool = False
    read_only: bool = False
    continue_last: bool = False
    resume: str | None = None
