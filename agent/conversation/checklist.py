"""The model's checklist. It is read from the last `update_plan` call, so it survives compaction and rewinding."""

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
_LIST_ITEM = re.compile(r"(?:[-*] |\d+[.)] )?(?:\[(?P<mark>.?)\])?(?P<text>.*)", re.S)
_TEXT_KEYS = ("text", "step", "content", "title", "description")
_MAX_STEP_CHARACTERS = 200


@dataclass(frozen=True)
class ChecklistStep:
    text: str
    status: StepStatus

    def __str__(self) -> str:
        return f"{_MARKS[self.status]} {self.text}"


def parse_steps(value: Any) -> list[ChecklistStep] | None:
    """Parse a checklist, or return None. Steps may also be objects, as in other agents' tools."""
    if isinstance(value, str):
        value = value.splitlines()
    if not isinstance(value, list) or len(value) > MAX_PLAN_STEPS:
        return None
    steps = [_parse_step(LenientJson(item)) for item in value]
    return steps if all(step.text for step in steps) else None


def latest_checklist(conversation: Conversation) -> list[ChecklistStep]:
    for call in reversed(calls_in(conversation.transcript())):
        if call.name == PLAN_TOOL_NAME:
            steps = parse_steps(call.masked_arguments(lambda text: text).get("steps"))
            if steps is not None:
                return steps
    return []


def _parse_step(item: LenientJson) -> ChecklistStep:
    text = item.text or next(filter(None, (item[key].text for key in _TEXT_KEYS)), "")
    match = _LIST_ITEM.fullmatch(text.strip())
    assert match
    marker = (match["mark"] or item["status"].text).lower()
    status: StepStatus = "pending"
    if marker in ("x", "✓", "done", "complete", "completed") or item["done"].value is True:
        status = "completed"
    elif marker in (">", "~", "doing", "active", "current") or "progress" in marker:
        status = "in_progress"
    return ChecklistStep(" ".join(match["text"].split())[:_MAX_STEP_CHARACTERS], status)
