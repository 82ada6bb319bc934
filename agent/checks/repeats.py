"""Notices a model that makes the same call again and again, and gets no further by it."""

import re
from collections import Counter
from typing import NamedTuple

from agent.conversation.messages import CallPart
from agent.tools.base import Result


class _Rule(NamedTuple):
    nudge_at: int
    stop_at: int
    nudge: str
    reason: str


_FAILING = _Rule(
    2,
    4,
    "[mc] This same call has failed before. Try another way, or tell the user.",
    "Stopped: the model made the same failing call {times} times.",
)
_SUCCEEDING = _Rule(
    3,
    6,
    "[mc] You have made this same call before, with the same result. Use that result, and go on or answer.",
    "Stopped: the model made the same call {times} times, with the same result.",
)
_TIMING = re.compile(
    r"\d+(\.\d+)? ?m?s\b|\d+:\d\d:\d\d(\.\d+)?"
)  # It differs between two runs that are alike.

_Attempt = tuple[_Rule, str, str, str, int]


class Repeats:
    def __init__(self) -> None:
        self._counts: Counter[_Attempt] = Counter()
        self._in_this_step: set[_Attempt] = set()

    def begin_step(self) -> None:
        """A call counts once in a step, so that the model has read a nudge before it is stopped."""
        self._in_this_step.clear()

    def why_stuck(self) -> str:
        for (rule, *_), times in self._counts.items():
            if times >= rule.stop_at:
                return rule.reason.format(times=times)
        return ""

    def note(self, call: CallPart, result: Result, change_count: int) -> str:
        """Count a call, and return the notice that is due, if any. After a change to a file, a call is new."""
        if result.skipped or result.job_is_running:
            return ""
        rule = _FAILING if result.failed else _SUCCEEDING
        outcome = "" if result.failed else _TIMING.sub("", result.text)
        attempt = (rule, call.name, "".join(call.arguments.split()), outcome, change_count)
        if attempt not in self._in_this_step:
            self._in_this_step.add(attempt)
            self._counts[attempt] += 1
        return rule.nudge if self._counts[attempt] >= rule.nudge_at else ""
