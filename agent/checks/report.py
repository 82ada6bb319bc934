"""The interface of an edit check, and the report that it returns."""

from enum import Enum, auto
from typing import NamedTuple, Protocol

from agent.conversation.quotes import Quote


class CheckReport(NamedTuple):
    text: str  # For the model. Empty if the report is only for the user.
    headline: str  # For the user.
    quotes: list[Quote]


class Trigger(Enum):
    """When a check runs, which decides how long the loop waits for it."""

    EDIT = auto()  # After a step that edited files.
    STEP_WITHOUT_EDIT = auto()
    ANSWER = auto()  # Before the turn ends.


class EditCheck(Protocol):
    """Finds problems in one turn's edits. It never blocks an edit: a slow result is reported later, or not at all."""

    def record_edit(self, path: str, before: str | None) -> None:
        """Remember that a file was edited. `before` is None for a new file."""

    async def reports(self, limit: int, trigger: Trigger) -> list[CheckReport]:
        """Return the problems that have not been reported yet, in about `limit` bytes."""

    def close(self) -> None:
        """Cancel any background work."""
