"""What mc finds wrong after the model's edits, in the form in which the loop passes it on."""

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple, Protocol

from agent.conversation.quotes import Quote
from agent.sizes import byte_size

LINE_WIDTH = 160  # Characters that a report shows of a line of code.


class CheckReport(NamedTuple):
    text: str  # For the model. Empty if this concerns only the user.
    headline: str  # For the user.
    quotes: list[Quote]


class Trigger(Enum):
    """When reports are asked for, which decides how long they may take."""

    EDIT = auto()  # After a step that edited files.
    STEP = auto()  # After any other step.
    ANSWER = auto()  # The turn would end now.


class EditCheck(Protocol):
    """Judges the edits of one turn. It never fails them: what it cannot say in time, it says later or not at all."""

    def record_edit(self, path: str, before: str | None) -> None:
        """`before` is None for a new file."""

    async def reports(self, limit: int, moment: Trigger) -> list[CheckReport]:
        """What has not been told yet, in about `limit` bytes."""


def rows_that_fit(rows: Iterable[str], room: int) -> list[str]:
    """The first rows that fit in `room` bytes, and at least one."""
    kept: list[str] = []
    for row in rows:
        room -= byte_size(row) + 1
        if room < 0 and kept:
            break
        kept.append(row)
    return kept
