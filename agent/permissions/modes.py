"""Permission modes. The user can switch at any time, and each tool call uses the mode in which it started."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal

from agent.execution.sandbox.sandbox import Sandbox
from agent.permissions.readers import Readers
from indexer.common.errors import UsageError

Mode = Literal["ask", "auto", "plan", "yes"]

MODE_DESCRIPTIONS: dict[Mode, str] = {
    "ask": "Asks before each edit, and each command that does more than read",
    "auto": "Edits and runs commands without asking, in a sandbox",
    "plan": "Reads and proposes, and changes nothing",
    "yes": "Edits and runs commands without asking, with no sandbox",
}
_DEBOUNCE_SECONDS = 2.0


class Modes:
    def __init__(
        self, open_sandbox: Callable[[], Sandbox], readers: Readers, offers_yes: bool = False
    ) -> None:
        self.readers = readers
        self.offered = [mode for mode in MODE_DESCRIPTIONS if offers_yes or mode != "yes"]
        self.current: Mode = "yes" if offers_yes else "ask"
        self.after_plan: Mode = self.current  # The mode in which an accepted plan is carried out.
        self._open_sandbox = open_sandbox
        self._sandbox: Sandbox | None = None
        self._debounce_until = 0.0

    @property
    def sandbox(self) -> Sandbox | None:
        """The sandbox for a command that starts now, if the mode has one."""
        return self._sandbox if self.current == "auto" else None

    @property
    def hook_sandbox(self) -> Sandbox | None:
        """The sandbox for a repository's hooks. It outlasts `auto`, in which the model may have edited them."""
        return self._sandbox

    def switch(self, mode: Mode) -> None:
        """Change the mode. If `auto` cannot start a sandbox, raise `NoSandboxError` and keep the current mode."""
        if mode == "auto" and self._sandbox is None:
            self._sandbox = self._open_sandbox()
        self.current = mode

    def parse(self, name: str) -> Mode:
        for mode in self.offered:
            if mode == name.lower():
                return mode
        raise UsageError(f"The modes are {', '.join(self.offered)}.")

    def next_after(self, mode: Mode) -> Mode:
        """Return the next mode in the cycle. It skips `yes`, which must be chosen explicitly."""
        cycle = [other for other in self.offered if other != "yes"]
        return cycle[(cycle.index("ask" if mode == "yes" else mode) + 1) % len(cycle)]

    def start_debounce(self) -> None:
        """Delay tool calls briefly, because a user who cycles through the modes may not stay in this one."""
        self._debounce_until = time.monotonic() + _DEBOUNCE_SECONDS

    async def wait_for_debounce(self) -> None:
        while (left := self._debounce_until - time.monotonic()) > 0:
            await asyncio.sleep(left)

    def close(self) -> None:
        self.readers.close()
        if self._sandbox:
            self._sandbox.close()
