"""Runs tool calls, and applies hooks, approval, sandboxing, undo recording and masking to every one."""

import asyncio
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

from agent import prompts
from agent.context.dependency_hints import traceback_hint
from agent.conversation.history import Conversation
from agent.conversation.images import fit_image
from agent.conversation.messages import CallPart, new_id
from agent.errors import ToolError
from agent.events import ChecklistUpdated, Emit, Notice, ToolApproved, ToolCalled, ToolOutput, ToolResult
from agent.execution.jobs import Jobs
from agent.hooks.calls import HookCall
from agent.hooks.config import Hooks
from agent.hooks.results import HookResult
from agent.hooks.runner import HookRunner, StoppedByHook
from agent.index import AsyncIndex
from agent.permissions.effects import Effect, Proposal
from agent.permissions.modes import Modes
from agent.permissions.policy import Policy
from agent.tasks import run_in_daemon_thread
from agent.tools.arguments import coerce_arguments, parse_json_object
from agent.tools.base import (
    AnyTool,
    EditPlan,
    EditTool,
    PlannedEdit,
    Tool,
    ToolContext,
    ToolOutcome,
    WriteRestriction,
)
from agent.tools.builtin.shell import ExecuteCommand
from agent.tools.edits import add_command_edits, edit_result, validate_edit, write_edits
from agent.tools.error_locations import add_error_excerpts
from agent.tools.toolset import Toolset
from agent.undo.programs import quarantine_new_repositories, recording_program
from agent.undo.recorder import UndoRecorder
from agent.workspace.files import ReadLog
from agent.workspace.workspace import Workspace
from indexer.common.errors import McError, describe_error
from indexer.common.secrets.masking import MASK
from indexer.common.settings import Settings
from indexer.common.text import byte_size, replace_surrogates, truncate_middle
from indexer.protocol import LineRange

OnResult = Callable[[CallPart, ToolOutcome], None]

_MIN_RESULT_BYTES = 400
# These would test, commit or announce a change that is only half made.
_SKIPPED_AFTER_FAILED_EDIT = (Effect.COMMAND, Effect.EXTERNAL, Effect.SUBAGENT)
_SKIPPED_RESULT = ToolOutcome(
    "Not run, because an edit before it failed. Fix that edit, then make this call again.",
    "skipped",
    failed=True,
    skipped=True,
)


@dataclass(frozen=True)
class Executor:
    """Runs the tool calls of one turn. Every call gets a result, even if it raises."""

    toolset: Toolset
    policy: Policy
    modes: Modes
    recorder: UndoRecorder
    workspace: Workspace
    reads: ReadLog
    jobs: Jobs
    index: AsyncIndex
    settings: Settings
    emit: Emit
    shown_lines: Callable[[], tuple[LineRange, ...]]  # The lines that the model has seen and are unchanged.
    conversation: Conversation
    hooks: HookRunner
    write_restriction: WriteRestriction | None = None

    async def run_calls(self, calls: list[CallPart], max_bytes: int, on_result: OnResult) -> None:
        """Run the calls of one reply, whose results share `max_bytes`. Pass each to `on_result`, in order."""
        # More than an equal share, because few results use all of theirs.
        bytes_per_call = max(int(max_bytes / len(calls) ** 0.8), _MIN_RESULT_BYTES)
        an_edit_failed = False
        for batch in self._batches(calls):
            tool = self.toolset.find(batch[0].name)
            if an_edit_failed and tool and tool.effect in _SKIPPED_AFTER_FAILED_EDIT:
                self.emit(self._describe(batch[0]))
                self._deliver(batch[0], _SKIPPED_RESULT, on_result)
                continue
            if not self._is_read_only(batch[0]):
                await self.modes.wait_for_debounce()
            results = await self._run_concurrently(batch, bytes_per_call, on_result)
            if reason := next((result.hook_stop for result in results if result.hook_stop), ""):
                raise StoppedByHook(reason)
            if isinstance(tool, EditTool) and results[0].failed:
                an_edit_failed = True

    async def run_internal_call(
        self, tool: AnyTool, arguments: dict[str, Any], max_bytes: int
    ) -> ToolOutcome:
        """Run a call that mc makes itself, of a tool that the model is not offered."""
        call = CallPart(f"{tool.name}_{new_id()}", tool.name, json.dumps(arguments))
        executor = replace(self, toolset=Toolset([tool]), hooks=replace(self.hooks, hooks=Hooks()))
        results: list[ToolOutcome] = []
        await executor.run_calls([call], max_bytes, on_result=lambda _, result: results.append(result))
        return results[0]

    def _batches(self, calls: list[CallPart]) -> Iterator[list[CallPart]]:
        """Group consecutive read-only calls. Every other call is a batch of its own."""
        for is_read_only, group in groupby(calls, self._is_read_only):
            if is_read_only:
                yield list(group)
            else:
                yield from ([call] for call in group)

    def _is_read_only(self, call: CallPart) -> bool:
        tool = self.toolset.find(call.name)
        return tool is None or tool.effect.is_read_only

    async def _run_concurrently(
        self, calls: list[CallPart], max_bytes: int, on_result: OnResult
    ) -> list[ToolOutcome]:
        tasks = [asyncio.create_task(self._run_call(call, max_bytes)) for call in calls]
        try:
            for call, task in zip(calls, tasks, strict=True):
                self.emit(self._describe(call))
                self._deliver(call, await task, on_result)
            return [task.result() for task in tasks]
        finally:
            for task in tasks:
                task.cancel()

    def _describe(self, call: CallPart) -> ToolCalled:
        return self.toolset.describe(call, self._mask)

    def _deliver(self, call: CallPart, result: ToolOutcome, on_result: OnResult) -> None:
        on_result(call, result)
        self.emit(ToolResult(call.id, call.name, result.text, result.failed, result.summary, result.changes))
        if result.checklist is not None:
            self.emit(ChecklistUpdated(result.checklist))

    def _mask(self, text: str) -> str:
        return self.workspace.secrets.mask(text)

    async def _run_call(self, call: CallPart, max_bytes: int) -> ToolOutcome:
        """Run one call. Turn an exception into a failed result, then mask the result and fit it to size."""
        hooked = HookResult()
        try:
            result = await self._dispatch(call, self._make_context(call, max_bytes, hooked), hooked)
        except Exception as error:
            reason = describe_error(error)
            result = ToolOutcome(f"Error: {reason}", reason.partition("\n")[0], failed=True)
        if hooked.blocks:  # Those of `PostToolUse`, which are feedback on a call that has run.
            self.emit(Notice(self.hooks.for_user(hooked.blocks)))
        result = replace(
            result,
            text=self._mask(replace_surrogates(result.text)),
            summary=self._mask(result.summary),
            hook_output=self.hooks.for_model(hooked.blocks + hooked.context, max_bytes // 2),
            hook_stop=self.hooks.for_user(hooked.stops),
        )
        if result.failed_command_cwd:
            return await self._add_failure_context(result, max_bytes)
        images = [fit_image(image, max_bytes // len(result.images)) for image in result.images]
        return replace(result, text=truncate_middle(result.text, max_bytes), images=images)

    async def _add_failure_context(self, result: ToolOutcome, max_bytes: int) -> ToolOutcome:
        """Add the code at a failed command's error locations, and a hint if it failed in a dependency."""
        files = self.workspace.files
        hint = await run_in_daemon_thread(partial(traceback_hint, result.text, files.sources))
        suffix = f"\n\n{hint}" if hint and 2 * byte_size(hint) < max_bytes else ""
        result = add_error_excerpts(result, self.workspace, self.shown_lines(), max_bytes - byte_size(suffix))
        return replace(result, text=result.text + suffix)

    def _make_context(self, call: CallPart, max_bytes: int, hooked: HookResult) -> ToolContext:
        sandbox = self.modes.sandbox
        if sandbox and self.write_restriction:
            sandbox = self.write_restriction.restrict_sandbox(sandbox)
        return ToolContext(
            files=self.workspace.files,
            reads=self.reads,
            index=self.index,
            jobs=self.jobs,
            sandbox=sandbox,
            settings=self.settings,
            max_bytes=max_bytes,
            show_output=lambda text: self.emit(ToolOutput(call.id, self._mask(text))),
            conversation_id=self.conversation.id,
            typed_urls=self.conversation.typed_urls,
            mask=self._mask,
            approve=partial(self._approve_fetch, call, hooked),
        )

    async def _dispatch(self, call: CallPart, context: ToolContext, hooked: HookResult) -> ToolOutcome:
        """Find the tool, validate the arguments, and run it between its hooks."""
        tool = self.toolset.require(call.name)
        if not (tool.effect.runs_in_plan_mode or isinstance(tool, ExecuteCommand)):  # It may be a reader.
            self._reject_in_plan_mode()
        raw = parse_json_object(call.arguments)
        # These store or show their arguments.
        if tool.effect in (Effect.NOTE, Effect.DISPLAY, Effect.QUESTION, Effect.SUBAGENT):
            raw = call.masked_arguments(self._mask)
        arguments = _parse_arguments(tool, raw)
        tool, arguments = tool.target(arguments) or (tool, arguments)
        hook_call = self._hook_call(call, tool, arguments)
        if updated := await self.hooks.before_call(hook_call, hooked):
            arguments = _update_arguments(tool, arguments, updated)
            hook_call = self._hook_call(call, tool, arguments)
            hooked.context.append(prompts.HOOK_CHANGED_ARGUMENTS.format(arguments=json.dumps(updated)))
        path = None if getattr(arguments, "source", "") else getattr(arguments, "path", None)
        if tool.effect in (Effect.READ, Effect.EDIT) and isinstance(path, str):
            await context.files.refresh_buffer(path)
        if isinstance(tool, EditTool):
            plan = await tool.plan(arguments, context)
            return await self._apply_edit(call, plan, context, hook_call, hooked)
        result = await self._run_tool(call, tool, arguments, context, hooked)
        if not result.failed:
            await self.hooks.after_call(hook_call, result.text, hooked)
        return result

    def _hook_call(self, call: CallPart, tool: AnyTool, arguments: Any) -> HookCall:
        given = arguments.model_dump(exclude_unset=True)
        return HookCall.translate(tool.full_name, given, call.id, self.workspace.root)

    async def _apply_edit(
        self, call: CallPart, plan: EditPlan, context: ToolContext, hook_call: HookCall, hooked: HookResult
    ) -> ToolOutcome:
        paths = [edit.path for edit in plan.edits]
        if self.write_restriction:
            for path in paths:
                self.write_restriction.check_writable(path)
        if all(edit.data == edit.file.data for edit in plan.edits):
            return ToolOutcome(f"{plan.subject} already has that text.", "unchanged")
        changes = tuple(map(validate_edit, plan.edits))
        file_calls = hook_call.for_each_file(changes, self.workspace.root)
        for file_call in file_calls:
            await self.hooks.before_part(file_call, hooked)
        proposal = Proposal(Effect.EDIT, plan.subject, changes=changes, category="edits")
        if sandbox := context.sandbox:
            is_inside = all(map(sandbox.can_write, paths))
            proposal = replace(proposal, sandbox="inside" if is_inside else "outside")
        await self._require_approval(call, proposal, hooked)
        write_edits(plan.edits, context.files, self.reads, self.recorder)
        for finished in (*file_calls, hook_call):
            await self.hooks.after_call(finished, "", hooked)
        if hooked.has_run:
            plan = replace(plan, edits=list(map(self._as_hooks_left_it, plan.edits)))
            texts = (edit.file.decode(edit.data) for edit in plan.edits)
            changes = tuple(replace(change, after=text) for change, text in zip(changes, texts, strict=True))
        return await edit_result(plan, changes, self.workspace, context.max_bytes)

    def _as_hooks_left_it(self, edit: PlannedEdit) -> PlannedEdit:
        """Count what a hook such as a formatter has changed in the file as part of the edit."""
        files = self.workspace.files
        with suppress(McError, OSError, UnicodeError):
            data = files.read_bytes(files.resolve(edit.path))
            edit.file.decode(data)
            if self.reads.has_seen(edit.path, edit.data):
                self.reads.record_write(edit.path, data)
            return replace(edit, data=data)
        return edit

    async def _run_tool(
        self, call: CallPart, tool: Tool[Any], arguments: Any, context: ToolContext, hooked: HookResult
    ) -> ToolOutcome:
        if isinstance(tool, ExecuteCommand) and self.modes.current in ("ask", "plan"):
            script = await tool.reader_script(arguments, context, self.modes.readers)
            if script and not hooked.questions:
                self.emit(ToolApproved(call.id))
                result = await tool.run(arguments, context, script)
                await self.workspace.secrets.refresh(_as_command(arguments), result.text)
                return result
            self._reject_in_plan_mode()
        is_sandboxed = tool.effect is Effect.JOB
        if tool.effect.needs_approval or (hooked.questions and tool.effect is not Effect.FETCH):
            proposal = tool.proposal(arguments, context)
            await self._require_approval(call, proposal, hooked)
            is_sandboxed |= proposal.sandbox == "inside"
        if tool.may_change_files(arguments):
            result = await self._run_recorded(tool, arguments, context, is_sandboxed)
        else:
            result = await tool.run(arguments, context)
            if tool.effect is Effect.JOB:
                await quarantine_new_repositories(self.jobs, self.emit)
        if tool.effect.runs_programs:
            # The program may have printed a credential file that is new, or is not in the work tree.
            await self.workspace.secrets.refresh(_as_command(arguments), result.text)
        return result

    async def _approve_fetch(self, call: CallPart, hooked: HookResult, proposal: Proposal) -> None:
        if proposal.location:  # A redirect, which the hooks have not seen.
            hooked.allows = False
            redirect = HookCall.translate(call.name, {"url": proposal.subject}, call.id, self.workspace.root)
            await self.hooks.before_part(redirect, hooked)
        await self._require_approval(call, proposal, hooked)

    async def _require_approval(self, call: CallPart, proposal: Proposal, hooked: HookResult) -> None:
        if proposal.effect.runs_programs and MASK in proposal.subject:
            raise ToolError(f"{MASK} hides a secret and must not be written, run or passed on.")
        proposal = replace(
            proposal,
            call_id=call.id,
            is_allowed=proposal.is_allowed or hooked.allows,
            hook_questions=self.hooks.for_user(hooked.questions),
        )
        hooked.questions = []
        mode = self.modes.current
        is_yes = mode == "yes" or (mode == "plan" and self.modes.after_plan == "yes")
        await replace(self.policy, yes=is_yes).require_approval(proposal, self.workspace.root)
        if not proposal.effect.runs_in_plan_mode:
            self._reject_in_plan_mode()  # The user may have switched modes at the prompt.
        self.emit(ToolApproved(call.id))

    def _reject_in_plan_mode(self) -> None:
        if self.modes.current == "plan":
            raise ToolError(prompts.REFUSED_IN_PLAN_MODE)

    async def _run_recorded(
        self, tool: Tool[Any], arguments: Any, context: ToolContext, is_sandboxed: bool
    ) -> ToolOutcome:
        """Run a tool while recording every change to the working tree for undo."""
        command, sandbox = _as_command(arguments), context.sandbox if is_sandboxed else None
        async with recording_program(command, sandbox, self.recorder, self.jobs, self.emit) as run:
            result = await tool.run(arguments, replace(context, sandbox=run.sandbox or context.sandbox))
        result = replace(result, text="\n".join([result.text, *run.notes]))
        return await add_command_edits(result, run.old_contents, self.workspace)


def _parse_arguments(tool: AnyTool, raw: dict[str, Any]) -> Any:
    return tool.arguments.parse(coerce_arguments(raw, tool.spec()["parameters"]))


def _update_arguments(tool: AnyTool, arguments: Any, updated: dict[str, Any]) -> Any:
    """Apply a hook's input. Keys that only Claude Code's tool has, such as `description`, are dropped."""
    if tool.effect is not Effect.EXTERNAL:
        updated = {name: value for name, value in updated.items() if name in tool.arguments.model_fields}
    return _parse_arguments(tool, arguments.model_dump(exclude_unset=True) | updated)


def _as_command(arguments: Any) -> str:
    return " ".join(map(str, arguments.model_dump().values()))
