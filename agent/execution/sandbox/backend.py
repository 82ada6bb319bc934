"""What a sandbox of the operating system must offer."""

from pathlib import Path
from typing import Protocol

from agent.execution.sandbox.layout import Layout


class Backend(Protocol):
    name: str
    program: str
    advice: str  # How to get it working.
    has_own_loopback: bool  # Whether each command has one, which nothing else can reach.

    def arguments(self, layout: Layout, scratch: Path, folder: Path) -> list[str]:
        """The program's arguments, up to the command. `scratch` is TMPDIR, alone in a private folder."""
