"""What a command line asks for. Reading the line and running the command are separate steps."""

from collections.abc import Callable
from typing import NamedTuple


class Invocation(NamedTuple):
    directory: str  # From -C. Empty for the current folder.
    command: Callable[..., int | None]  # Returns the exit status, or None for success.
    arguments: dict[str, object]
