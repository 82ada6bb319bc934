"""The messages of one team, and who waits for whom."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from agent.checks.report import CheckReport
from indexer.common.passages import fenced

LEAD = "lead"


class Letter(NamedTuple):
    sender: str  # Empty for mc itself.
    news: CheckReport


@dataclass
class Mailbox:
    letters: list[Letter] = field(default_factory=list)
    state: Literal["working", "resting", "ended"] = (
        "working"  # It rests after a report, until a letter comes.
    )
    waits_for: str = ""
    reports: list[str] = field(default_factory=list)


class Post:
    def __init__(self, names: Iterable[str]) -> None:
        self.boxes = {name: Mailbox() for name in names}
        self.for_lead: list[tuple[str, str]] = []  # Each with its sender.
        self._changed = asyncio.Event()

    def deliver(self, to: str, letter: Letter) -> bool:
        """Returns False if the helper has ended. One that rests is woken."""
        box = self.boxes[to]
        if box.state == "ended":
            return False
        box.letters.append(letter)
        box.state = "working"
        if box.waits_for == letter.sender:
            box.waits_for = ""
        self._changed.set()
        return True

    def send(self, sender: str, to: str, text: str, is_waiting: bool = False) -> bool:
        """Returns False if the message must go to the lead instead."""
        if to == LEAD:
            self.for_lead.append((sender, text))
            return True
        message = f"[mc] A message from the helper {sender}, not from the user:\n{fenced(text)}"
        if is_waiting:
            message += f"\n[mc] {sender} waits for your next message to it, or else for your report."
        if self.deliver(to, Letter(sender, CheckReport(message, "", []))):
            return True
        self.for_lead.append((f"{sender}, meant for {to}", text))
        return False

    def take(self, name: str, sender: str | None = None) -> list[CheckReport]:
        """A helper's unread letters, or only those of one sender."""
        box = self.boxes[name]
        taken = [letter for letter in box.letters if sender in (None, letter.sender)]
        box.letters = [letter for letter in box.letters if letter not in taken]
        return [letter.news for letter in taken]

    def circle(self, name: str, other: str) -> list[str]:
        """The helpers that would wait for each other for ever, were `name` to wait for `other`."""
        chain = [other]
        while chain[-1] not in ("", name):
            chain.append(self.boxes[chain[-1]].waits_for)
        return chain[:-1] if chain[-1] else []

    async def wait(self, name: str, other: str) -> list[CheckReport]:
        """The other's next messages. There are none if it finishes or fails first."""
        box = self.boxes[name]
        if not any(letter.sender == other for letter in box.letters):
            box.waits_for = other
            await self._until(lambda: not box.waits_for)
        return self.take(name, other)

    async def rest(self, name: str) -> bool:
        """Returns True once a letter comes, and False once nobody is left to write one."""
        box = self.boxes[name]
        self.stop(name, "resting")
        await self._until(lambda: box.state == "working" or self._is_quiet())
        return box.state == "working"

    def stop(self, name: str, state: Literal["resting", "ended"]) -> None:
        """Whoever waits for this helper goes on. What it has left unread goes to the lead."""
        box = self.boxes[name]
        box.state = state
        box.waits_for = ""
        self.for_lead += [(f"mc, as {name} never read it", news.text) for news in self.take(name)]
        for other in self.boxes.values():
            if other.waits_for == name:
                other.waits_for = ""
        self._changed.set()

    def _is_quiet(self) -> bool:
        return all(box.state != "working" for box in self.boxes.values())

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()
