"""How freely the agent acts. The user can change that at any time, and each call goes by the mode that it starts in."""

import asyncio
import time
from collections.abc import Callable
from typing import Literal

from agent.execution.sandbox.sandbox import Sandbox
from indexer.common.errors import UsageError

Mode = Literal["ask", "auto", "plan", "yes"]

MODE_DESCRIPTIONS: dict[Mode, str] = {
    "ask": "Asks before each edit and command",
    "auto": "Edits and runs commands unasked, in a sandbox",
    "plan": "Reads and proposes, and changes nothing",
    "yes": "Edits and runs commands unasked, with no sandbox",
}
_SETTLING_SECONDS = 2.0


class Modes:
    def __init__(self, open_sandbox: Callable[[], Sandbox], offers_yes: bool = False) -> None:
        self.offered = [mode for mode in MODE_DESCRIPTIONS if offers_yes or mode != "yes"]
        self.current: Mode = "yes" if offers_yes else "ask"
        self.after_plan: Mode = self.current  # In which an accepted plan is carried out.
        self._open_sandbox = open_sandbox
        self._sandbox: Sandbox | None = None
        self._settles_at = 0.0

    @property
    def sandbox(self) -> Sandbox | None:
        """The one that confines a command which starts now."""
        return self._sandbox if self.current == "auto" else None

    def switch(self, mode: Mode) -> None:
        """Where no sandbox starts, `auto` raises, and the mode stays as it is."""
        if mode == "auto" and self._sandbox is None:
            self._sandbox = self._open_sandbox()
        self.current = mode

    def parse(self, name: str) -> Mode:
        for mode in self.offered:
            if mode == name.lower():
                return mode
        raise UsageError(f"The modes are {', '.join(self.offered)}.")

    def next_after(self, mode: Mode) -> Mode:
        """The next in a round that leaves `yes` out, since nobody should get there by passing through."""
        cycle = [other for other in self.offered if other != "yes"]
        return cycle[(cycle.index("ask" if mode == "yes" else mode) + 1) % len(cycle)]

    def start_debounce(self) -> None:
        """The user is stepping through the modes, and may not mean to stay in this one."""
        self._settles_at = time.monotonic() + _SETTLING_SECONDS

    async def wait_for_debounce(self) -> None:
        while (left := self._settles_at - time.monotonic()) > 0:
            await asyncio.sleep(left)

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()
