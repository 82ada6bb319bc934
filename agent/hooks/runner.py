"""Runs hooks, records what they change, and interprets their exit status and output as Claude Code does."""

import asyncio
import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from agent import prompts
from agent.conversation.history import Conversation
from agent.conversation.storage import conversation_file
from agent.errors import ToolError
from agent.events import Emit, Notice
from agent.execution.jobs import Job, Jobs
from agent.execution.sandbox.sandbox import Sandbox
from agent.hooks.calls import HookCall
from agent.hooks.config import Hook, HookEvent, Hooks
from agent.permissions.modes import Mode, Modes
from agent.undo.programs import recording_program
from agent.undo.recorder import UndoRecorder
from agent.workspace.workspace import Workspace
from indexer.common.errors import McError, describe_error
from indexer.common.lenient_json import LenientJson
from indexer.common.text import is_json, replace_surrogates, truncate_middle

_MODE_NAMES: dict[Mode, str] = {
    "ask": "default",
    "auto": "acceptEdits",
    "plan": "plan",
    "yes": "bypassPermissions",
}
_BLOCKING_STATUS = 2
_CANNOT_START_STATUSES = (126, 127)  # The shell's, for a file that is not executable or is missing.
_CONTEXT_EVENTS = ("UserPromptSubmit", "SessionStart")  # Their plain output is for the model.
_MAX_STOP_BLOCKS = 3
_MAX_MESSAGE_BYTES = 1000  # For the user.
_MAX_CONTEXT_BYTES = 10_000  # For the model.
_LATE_OUTPUT_SECONDS = 0.1  # A program that a hook leaves running keeps its pipes open.


class StoppedByHook(McError):
    """A hook has ended the turn."""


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


@dataclass
class HookRunner:
    hooks: Hooks
    conversation: Conversation
    modes: Modes
    recorder: UndoRecorder
    workspace: Workspace
    jobs: Jobs
    emit: Emit
    restrict: Callable[[Sandbox | None], Sandbox | None]  # To the paths that a subagent may change.
    stop_blocks: int = 0  # How often `Stop` hooks have continued the turn.

    async def on_session_start(self) -> HookResult:
        """Run the hooks if the conversation is new to this session, or has been summarised since they ran."""
        conversation, previous = self.conversation, self.hooks.started
        if previous == (conversation.id, len(conversation.archive)):
            return HookResult()
        if previous and previous[0] == conversation.id and conversation.messages:
            source = "compact"
        else:
            source = "resume" if conversation.messages else "clear" if previous else "startup"
        fields = {"source": source, "model": conversation.model}
        return await self._run(self.hooks.for_event("SessionStart", source), fields, HookResult())

    def mark_session_started(self) -> None:
        """Record that the conversation holds what `on_session_start` returned."""
        self.hooks.started = self.conversation.id, len(self.conversation.archive)

    async def on_prompt(self, text: str, result: HookResult) -> HookResult:
        return await self._run(self.hooks.for_event("UserPromptSubmit"), {"prompt": text}, result)

    async def on_request(self, question: str) -> list[str]:
        """Raise if a hook blocks the request that starts a turn. Otherwise return what hooks add to it."""
        result = await self.on_prompt(question, await self.on_session_start())
        if reasons := result.blocks + result.stops:
            raise StoppedByHook(f"The request was not sent. {self.for_user(reasons)}")
        return result.context

    async def on_stop(self, answer: str) -> list[str]:
        """Return why hooks want the turn to go on. If there is no reason, it may end."""
        fields = {"stop_hook_active": self.stop_blocks > 0, "last_assistant_message": answer}
        result = await self._run(self.hooks.for_event("Stop"), fields, HookResult())
        if reasons := result.stops or result.blocks:
            self.emit(Notice(self.for_user(reasons)))
        if result.stops or not result.blocks:
            return []
        if self.stop_blocks == _MAX_STOP_BLOCKS:
            self.emit(Notice(f"The turn ends, as hooks have continued it {_MAX_STOP_BLOCKS} times."))
            return []
        self.stop_blocks += 1
        return result.blocks + result.context

    async def before_call(self, call: HookCall, result: HookResult) -> dict[str, Any]:
        """Raise if a hook blocks the call. Otherwise return the arguments that hooks have updated."""
        result.updated_input = {}
        await self._run(self._for_call("PreToolUse", call), call.fields, result)
        if reasons := result.blocks or result.stops:
            result.blocks = []
            raise ToolError("Blocked. " + "\n".join(reasons))
        return call.own_arguments(result.updated_input)

    async def before_part(self, call: HookCall, result: HookResult) -> None:
        """Let hooks block one file or redirect of a call. They cannot approve or change the whole call."""
        allows = result.allows
        if await self.before_call(call, result):
            raise ToolError("Blocked, because a hook changes a part of this call. Do that part by itself.")
        result.allows = allows

    async def after_call(self, call: HookCall, output: str, result: HookResult) -> None:
        if hooks := self._for_call("PostToolUse", call):
            response = call.response(self.workspace.secrets.mask(output))
            await self._run(hooks, call.fields | {"tool_response": response}, result)

    def _for_call(self, event: HookEvent, call: HookCall) -> list[Hook]:
        hooks = self.hooks.for_event(event, call.name, call.own_name)
        return [hook for hook in hooks if call.matches_rule(hook.condition)]

    def for_user(self, texts: list[str]) -> str:
        return self._fit(texts, _MAX_MESSAGE_BYTES)

    def for_model(self, texts: list[str], max_bytes: int) -> str:
        return self._fit([f"[mc] {text}" for text in texts], min(max_bytes, _MAX_CONTEXT_BYTES))

    def _fit(self, texts: list[str], max_bytes: int) -> str:
        text = replace_surrogates("\n".join(map(str.strip, texts)))
        return truncate_middle(self.workspace.secrets.mask(text), max_bytes)

    async def _run(self, hooks: list[Hook], fields: dict[str, Any], result: HookResult) -> HookResult:
        if not hooks:
            return result
        result.has_run = True
        hooks = list({hook.command: hook for hook in hooks}.values())  # A repeated command runs once.
        payload = {
            "session_id": self.conversation.id,
            "transcript_path": str(conversation_file(self.conversation)),
            "cwd": str(self.workspace.root),
            "permission_mode": _MODE_NAMES[self.modes.current],
            "hook_event_name": hooks[0].event,
        }
        stdin = replace_surrogates(json.dumps(payload | fields, ensure_ascii=False)).encode() + b"\n"
        sandbox = self.restrict(self.modes.hook_sandbox)
        # Undo asks before it reverts a file that no command has named.
        named_file = shlex.quote(str(fields.get("tool_input", {}).get("file_path", "")))
        commands = " ".join([*(hook.command for hook in hooks), named_file])
        async with recording_program(commands, sandbox, self.recorder, self.jobs, self.emit) as run:
            for hook in hooks:
                await self._run_hook(hook, stdin, run.sandbox if hook.is_from_repository else None, result)
        if run.old_contents:
            paths = truncate_middle(", ".join(run.old_contents), _MAX_MESSAGE_BYTES)
            result.context.append(prompts.HOOK_CHANGED_FILES.format(paths=paths))
        while result.messages:
            self.emit(Notice(self.for_user([result.messages.pop(0)])))
        return result

    async def _run_hook(self, hook: Hook, stdin: bytes, sandbox: Sandbox | None, result: HookResult) -> None:
        root = self.workspace.root
        try:
            job = self.jobs.start(hook.command, root, sandbox, stdin, {"CLAUDE_PROJECT_DIR": str(root)})
        except (McError, OSError, ValueError) as error:
            result.add_failure(hook, f"could not start. {describe_error(error)}")
            return
        if hook.is_async:
            job.is_background = True
            return
        status = await self._wait(job, hook.timeout)
        if status is None:
            result.add_failure(hook, f"was stopped after {hook.timeout:g} s, its `timeout`.")
            return
        stdout, stderr = job.output.text.strip(), job.errors.text.strip() if job.errors else ""
        await self.workspace.secrets.refresh(hook.command, f"{stdout}\n{stderr}")
        # The model can edit a sandboxed hook's script, so that hook must not approve anything.
        result.add_output(hook, status, stdout, stderr, may_allow=sandbox is None)

    async def _wait(self, job: Job, timeout: float) -> int | None:
        """Return the shell's exit status, or None on a timeout. What it starts with `&` remains as a job."""
        try:
            while job.exit_code is None and job.age < timeout:
                await asyncio.sleep(0.005 if job.age < 0.2 else 0.05)
        finally:
            if (status := job.exit_code) is None:
                await job.stop()
        if job.is_running():
            await asyncio.sleep(_LATE_OUTPUT_SECONDS)
        job.is_background = job.is_running()
        if not job.is_background:
            del self.jobs[job.id]
        return status
