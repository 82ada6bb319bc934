"""Detects a model that repeats the same call without making progress."""

import re
from collections import Counter
from typing import NamedTuple

from agent import prompts
from agent.conversation.messages import CallPart
from agent.tools.base import ToolOutcome


class _RepeatLimit(NamedTuple):
    warn_at: int
    stop_at: int
    warning: str  # For the model.
    description: str  # For the user.


_FAILURE_LIMIT = _RepeatLimit(2, 4, prompts.REPEATED_FAILURE, "failing call {times} times")
_SUCCESS_LIMIT = _RepeatLimit(3, 6, prompts.REPEATED_SUCCESS, "call {times} times, with the same result")
# Durations and clock times differ between runs that are otherwise the same.
_TIMING = re.compile(r"\d+(\.\d+)? ?m?s\b|\d+:\d\d:\d\d(\.\d+)?")


class _CallKey(NamedTuple):
    limit: _RepeatLimit
    name: str
    arguments: str
    output: str
    change_count: int  # After a file changes, the same call is no longer a repeat.


class RepeatDetector:
    def __init__(self) -> None:
        self._counts: Counter[_CallKey] = Counter()
        self._in_this_step: set[_CallKey] = set()

    def start_step(self) -> None:
        self._in_this_step.clear()

    def record(self, call: CallPart, result: ToolOutcome, change_count: int) -> str:
        """Count a call, and return a warning for the model if it has been repeated too often."""
        if result.skipped or result.job_is_running:
            return ""
        limit = _FAILURE_LIMIT if result.failed else _SUCCESS_LIMIT
        output = "" if result.failed else _TIMING.sub("", result.text)
        key = _CallKey(limit, call.name, "".join(call.arguments.split()), output, change_count)
        if key not in self._in_this_step:  # Once per step, so that a warning precedes the stop.
            self._in_this_step.add(key)
            self._counts[key] += 1
        return limit.warning if self._counts[key] >= limit.warn_at else ""

    def stuck_reason(self) -> str:
        """Return why the turn must stop, or "" if it may continue."""
        for key, times in self._counts.items():
            if times >= key.limit.stop_at:
                return f"Stopped: the model made the same {key.limit.description.format(times=times)}."
        return ""
