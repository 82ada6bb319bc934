"""Notices a model that makes the same failing call again and again."""

from collections import Counter

from agent.conversation.parts import CallPart

STUCK_AT = 4
_NUDGE_AT = 2
_NUDGE = "[mc] This same call has failed before. Try another way, or tell the user."


class RepeatedFailures:
    def __init__(self) -> None:
        self._failures: Counter[tuple[str, str, int]] = Counter()

    @property
    def is_stuck(self) -> bool:
        return max(self._failures.values(), default=0) >= STUCK_AT

    def note(self, call: CallPart, change_count: int) -> str:
        """Count a failure, and return the notice that is due, if any. After a change to a file, a call is new."""
        attempt = (call.name, "".join(call.arguments.split()), change_count)
        self._failures[attempt] += 1
        return _NUDGE if self._failures[attempt] >= _NUDGE_AT else ""
