"""The model's checklist. It is read from its last call of `update_plan`, so it outlasts compaction, and rewinds."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from agent.conversation.history import Conversation
from agent.conversation.messages import calls_in
from indexer.common.lenient_json import LenientJson

StepStatus = Literal["pending", "in_progress", "completed"]

PLAN_TOOL_NAME = "update_plan"
MAX_PLAN_STEPS = 30

_MARKS: dict[StepStatus, str] = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
_MARKED = re.compile(r"(?:[-*] |\d+[.)] )?(?:\[(?P<mark>.?)\])?(?P<text>.*)", re.S)
_LONGEST_STEP = 200


@dataclass(frozen=True)
class PlanStep:
    text: str
    status: StepStatus

    def __str__(self) -> str:
        return f"{_MARKS[self.status]} {self.text}"


def parse_steps(given: Any) -> list[PlanStep] | None:
    """None if it is no checklist. Models that know other agents' tools write each step as an object."""
    if isinstance(given, str):
        given = given.splitlines()
    if not isinstance(given, list) or len(given) > MAX_PLAN_STEPS:
        return None
    steps = [_read_step(LenientJson(item)) for item in given]
    return steps if all(step.text for step in steps) else None


def latest_checklist(conversation: Conversation) -> list[PlanStep]:
    for call in reversed(calls_in(conversation.transcript())):
        if call.name == PLAN_TOOL_NAME:
            steps = parse_steps(call.masked_arguments(lambda text: text).get("steps"))
            if steps is not None:
                return steps
    return []


def _read_step(item: LenientJson) -> PlanStep:
    words = (
        item.text
        or (item["text"] or item["step"] or item["content"] or item["title"] or item["description"]).text
    )
    marked = _MARKED.fullmatch(words.strip())
    assert marked
    said = (marked["mark"] or item["status"].text).lower()
    status: StepStatus = "pending"
    if said in ("x", "✓", "done", "complete", "completed") or item["done"].value is True:
        status = "completed"
    elif said in (">", "~", "doing", "active", "current") or "progress" in said:
        status = "in_progress"
    return PlanStep(" ".join(marked["text"].split())[:_LONGEST_STEP], status)
