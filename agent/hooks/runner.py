"""Runs the hooks of one turn, records what they change, and masks what they say."""

import asyncio
import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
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
from agent.hooks.results import HookResult
from agent.permissions.modes import Mode, Modes
from agent.undo.programs import recording_program
from agent.undo.recorder import UndoRecorder
from agent.workspace.workspace import Workspace
from indexer.common.errors import McError, describe_error
from indexer.common.text import replace_surrogates, truncate_middle

_MODE_NAMES: dict[Mode, str] = {
    "ask": "default",
    "auto": "acceptEdits",
    "plan": "plan",
    "yes": "bypassPermissions",
}
_MAX_MESSAGE_BYTES = 1000  # For the user.
_MAX_CONTEXT_BYTES = 10_000  # For the model.
_LATE_OUTPUT_SECONDS = 0.1  # A program that a hook leaves running keeps its pipes open.


class StoppedByHook(McError):
    """A hook has ended the turn."""


@dataclass(frozen=True)
class HookRunner:
    hooks: Hooks
    conversation: Conversation
    modes: Modes
    recorder: UndoRecorder
    workspace: Workspace
    jobs: Jobs
    emit: Emit
    restrict: Callable[[Sandbox], Sandbox] | None  # To the paths that a subagent may change.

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

    async def on_prompt(self, text: str) -> HookResult:
        return await self._run(self.hooks.for_event("UserPromptSubmit"), {"prompt": text}, HookResult())

    async def on_stop(self, answer: str, has_continued: bool) -> HookResult:
        fields = {"stop_hook_active": has_continued, "last_assistant_message": answer}
        return await self._run(self.hooks.for_event("Stop"), fields, HookResult())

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
        sandbox = self.modes.hook_sandbox
        if sandbox and self.restrict:
            sandbox = self.restrict(sandbox)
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
