"""Interprets a hook's exit status and output, as Claude Code does."""

import json
from dataclasses import dataclass, field
from typing import Any

from agent.hooks.config import Hook
from indexer.common.lenient_json import LenientJson
from indexer.common.text import is_json

_BLOCKING_STATUS = 2
_CANNOT_START_STATUSES = (126, 127)  # The shell's, for a file that is not executable or is missing.
_CONTEXT_EVENTS = ("UserPromptSubmit", "SessionStart")  # Their plain output is for the model.


@dataclass
class HookResult:
    """What one or more hooks have decided and said."""

    blocks: list[str] = field(default_factory=list)  # Why they block the action.
    stops: list[str] = field(default_factory=list)  # Why they end the turn.
    questions: list[str] = field(default_factory=list)  # Why they want the user to be asked.
    allows: bool = False
    has_run: bool = False
    updated_input: dict[str, Any] = field(default_factory=dict)
    context: list[str] = field(default_factory=list)  # For the model.
    messages: list[str] = field(default_factory=list)  # For the user.

    def add_failure(self, hook: Hook, problem: str) -> None:
        """Record a hook that hung or could not start. A call that it should have checked is blocked."""
        (self.blocks if hook.event == "PreToolUse" else self.messages).append(f"{hook.label} {problem}")

    def add_output(self, hook: Hook, status: int, stdout: str, stderr: str, may_allow: bool) -> None:
        if status in _CANNOT_START_STATUSES:
            self.add_failure(hook, f"could not start. {stderr}")
        elif status == _BLOCKING_STATUS and hook.event != "SessionStart":
            reply = LenientJson(json.loads(stdout) if is_json(stdout) else None)
            self.blocks.append(hook.said(stderr or _reason(reply)))
        elif stdout.startswith("{") and is_json(stdout):
            self._add_reply(hook, LenientJson(json.loads(stdout)), may_allow and not status)
        elif status:
            self.messages.append(f"{hook.label} failed with exit status {status}. {stderr}")
        elif stdout and hook.event in _CONTEXT_EVENTS:
            self.context.append(hook.said(stdout))
        elif stdout.startswith("{"):
            self.messages.append(f"{hook.label} printed invalid JSON, which is ignored.")

    def _add_reply(self, hook: Hook, reply: LenientJson, may_allow: bool) -> None:
        specific = reply["hookSpecificOutput"]
        decision = (specific["permissionDecision"].text or reply["decision"].text).lower()
        if decision in ("block", "deny"):
            self.blocks.append(hook.said(_reason(reply)))
        elif decision in ("allow", "approve"):
            self.allows |= may_allow
        elif decision:
            self.questions.append(f"{hook.label} asks for your approval. {_reason(reply)}")
        self.updated_input |= specific["updatedInput"].fields
        if context := specific["additionalContext"].text or reply["additionalContext"].text:
            self.context.append(hook.said(context))
        if message := reply["systemMessage"].text:
            self.messages.append(hook.said(message))
        if reply["continue"].value is False:
            self.stops.append(f"{hook.label} ended the turn. {reply['stopReason'].text}")


def _reason(reply: LenientJson) -> str:
    return reply["hookSpecificOutput"]["permissionDecisionReason"].text or reply["reason"].text
