"""A parsed command line."""

from collections.abc import Callable
from typing import NamedTuple


class Invocation(NamedTuple):
    """A command and its arguments, ready to run."""

    directory: str  # From -C. Empty for the current folder.
    command: Callable[..., int | None]  # Returns the exit status, or None for success.
    arguments: dict[str, object]


class AgentOptions(NamedTuple):
    """The options that `mc ask` and `mc chat` share. None means "use the setting"."""

    model: str | None = None
    check: str | None = None
    max_steps: int | None = None
    effort: str | None = None
    max_cost: float | None = None
    files: list[str] | None = None
    images: list[str] | None = None
    budget: int | None = None
    continue_last: bool = False
    resume: str | None = None
    worktree: str | None = None
    plan: bool = False
    auto: bool = False
    yes: bool = False
    allow_risky: bool = False
    read_only: bool = False
