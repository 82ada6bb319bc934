"""Runs tool calls, and applies hooks, approval, sandboxing, undo recording and masking to every one."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from agent import prompts
from agent.context.dependency_hints import traceback_hint
from agent.context.shown_lines import ShownLines
from agent.conversation.images import fit_image
from agent.conversation.messages import CallPart, new_id
from agent.errors import ToolError
from agent.events import ChecklistUpdated, Emit, Notice, ToolApproved, ToolOutput, ToolResult
from agent.hooks.calls import HookCall
from agent.hooks.config import Hooks
from agent.hooks.runner import HookResult, StoppedByHook
from agent.index import AsyncIndex
from agent.permissions.effects import Effect, Proposal
from agent.session import Session
from agent.tasks import run_in_daemon_thread
from agent.tools.arguments import parse_json_object
from agent.tools.base import AnyTool, EditPlan, EditTool, PlannedEdit, Tool, ToolContext, ToolOutcome
from agent.tools.builtin.shell import ExecuteCommand
from agent.tools.edits import add_command_edits, edit_result, validate_edit, write_edits
from agent.tools.error_locations import add_error_excerpts
from agent.tools.toolset import Toolset
from agent.undo.programs import quarantine_new_repositories, recording_program
from agent.undo.recorder import UndoRecorder
from indexer.common.errors import McError, describe_error
from indexer.common.secrets.masking import MASK
from indexer.common.text import byte_size, replace_surrogates, truncate_middle

OnResult = Callable[[CallPart, ToolOutcome], None]

_MIN_RESULT_BYTES = 400
# These store or show their arguments.
_MASKED_ARGUMENTS = (Effect.NOTE, Effect.DISPLAY, Effect.QUESTION, Effect.SUBAGENT)
# These would test, commit or announce a change that is only half made.
_SKIPPED_AFTER_FAILED_EDIT = (Effect.COMMAND, Effect.EXTERNAL, Effect.SUBAGENT)
_SKIPPED_TEXT = "Not run, because an edit before it failed. Fix that edit, then make this call again."


@dataclass(frozen=True)
class Executor:
    """Runs the tool calls of one turn. Every call gets a result, even if it raises."""

    session: Session
    toolset: Toolset
    recorder: UndoRecorder
    index: AsyncIndex
    emit: Emit

    async def run_calls(self, calls: list[CallPart], max_bytes: int, on_result: OnResult) -> None:
        """Run the calls of one reply, whose results share `max_bytes`. Pass each to `on_result`, in order.

        Consecutive read-only calls run concurrently, and every other call runs alone.
        """
        # More than an equal share, because few results use all of theirs.
        bytes_per_call = max(int(max_bytes / len(calls) ** 0.8), _MIN_RESULT_BYTES)
        an_edit_failed = False
        for effect, group in groupby(calls, self._effect_of):
            if effect is Effect.READ:
                await self._run_concurrently(list(group), bytes_per_call, on_result)
                continue
            for call in group:
                if an_edit_failed and effect in _SKIPPED_AFTER_FAILED_EDIT:
                    skipped = ToolOutcome(_SKIPPED_TEXT, "skipped", failed=True, skipped=True)
                    self.emit(self.toolset.describe(call, self.session.mask))
                    self._deliver(call, skipped, on_result)
                    continue
                await self.session.modes.wait_for_debounce()
                (result,) = await self._run_concurrently([call], bytes_per_call, on_result)
                an_edit_failed |= effect is Effect.EDIT and result.failed

    async def run_internal_call(self, tool: AnyTool, arguments: dict[str, str], limit: int) -> ToolOutcome:
        """Run a call that mc makes itself, of a tool that neither the model nor hooks know."""
        call = CallPart(f"{tool.name}_{new_id()}", tool.name, json.dumps(arguments))
        executor = replace(self, session=replace(self.session, hooks=Hooks()), toolset=Toolset([tool]))
        results: list[ToolOutcome] = []
        await executor.run_calls([call], limit, on_result=lambda _, result: results.append(result))
        return results[0]

    def _effect_of(self, call: CallPart) -> Effect:
        """Return the call's effect, or `READ` for any call that changes nothing."""
        tool = self.toolset.find(call.name)
        return Effect.READ if tool is None or tool.effect.is_read_only else tool.effect

    async def _run_concurrently(
        self, calls: list[CallPart], max_bytes: int, on_result: OnResult
    ) -> list[ToolOutcome]:
        runs = [_CallRun(self, call, max_bytes) for call in calls]
        tasks = [asyncio.create_task(run.result()) for run in runs]
        try:
            for call, task in zip(calls, tasks, strict=True):
                self.emit(self.toolset.describe(call, self.session.mask))
                self._deliver(call, await task, on_result)
        finally:
            for task in tasks:
                task.cancel()
        for run in runs:
            if run.hooked.stops:
                raise StoppedByHook(run.hooks.for_user(run.hooked.stops))
        return [task.result() for task in tasks]

    def _deliver(self, call: CallPart, result: ToolOutcome, on_result: OnResult) -> None:
        on_result(call, result)
        self.emit(ToolResult(call.id, call.name, result.text, result.failed, result.summary, result.changes))
        if result.checklist is not None:
            self.emit(ChecklistUpdated(result.checklist))


class _CallRun:
    """One call, from its arguments as JSON to the result that the model is sent."""

    def __init__(self, executor: Executor, call: CallPart, max_bytes: int) -> None:
        session = self._session = executor.session
        self._toolset = executor.toolset
        self._recorder = executor.recorder
        self._emit = executor.emit
        self._call = call
        self.hooks = session.hook_runner(executor.recorder, executor.emit)
        self.hooked = HookResult()  # What all of this call's hooks have said so far.
        self._context = ToolContext(
            files=session.workspace.files,
            reads=session.reads,
            index=executor.index,
            jobs=session.jobs,
            sandbox=session.restricted(session.modes.sandbox),
            settings=session.settings,
            max_bytes=max_bytes,
            show_output=lambda text: executor.emit(ToolOutput(call.id, session.mask(text))),
            conversation_id=session.conversation.id,
            typed_urls=session.conversation.typed_urls,
            mask=session.mask,
            approve=self._approve_fetch,
        )

    async def result(self) -> ToolOutcome:
        """Run the call. Turn an exception into a failed result, then mask the result and fit it to size."""
        try:
            result = await self._dispatch()
        except Exception as error:
            reason = describe_error(error)
            result = ToolOutcome(f"Error: {reason}", reason.partition("\n")[0], failed=True)
        if self.hooked.blocks:  # Those of `PostToolUse`, which are feedback on a call that has run.
            self._emit(Notice(self.hooks.for_user(self.hooked.blocks)))
        max_bytes = self._context.max_bytes
        result = replace(
            result,
            text=self._session.mask(replace_surrogates(result.text)),
            summary=self._session.mask(result.summary),
            hook_output=self.hooks.for_model(self.hooked.blocks + self.hooked.context, max_bytes // 2),
        )
        if result.failed_command_cwd:
            return await self._add_failure_context(result, max_bytes)
        images = [fit_image(image, max_bytes // len(result.images)) for image in result.images]
        return replace(result, text=truncate_middle(result.text, max_bytes), images=images)

    async def _dispatch(self) -> ToolOutcome:
        """Find the tool, validate the arguments, and run it between its hooks."""
        tool = self._toolset.require(self._call.name)
        if not (tool.effect.runs_in_plan_mode or isinstance(tool, ExecuteCommand)):  # It may be a reader.
            self._reject_in_plan_mode()
        raw = parse_json_object(self._call.arguments)
        if tool.effect in _MASKED_ARGUMENTS:
            raw = self._call.masked_arguments(self._session.mask)
        arguments = tool.parse(raw)
        tool, arguments = tool.target(arguments) or (tool, arguments)
        hook_call = self._hook_call(tool.full_name, arguments.model_dump(exclude_unset=True))
        if updated := await self.hooks.before_call(hook_call, self.hooked):
            arguments = _update_arguments(tool, arguments, updated)
            hook_call = self._hook_call(tool.full_name, arguments.model_dump(exclude_unset=True))
            self.hooked.context.append(prompts.HOOK_CHANGED_ARGUMENTS.format(arguments=json.dumps(updated)))
        path = None if getattr(arguments, "source", "") else getattr(arguments, "path", None)
        if tool.effect in (Effect.READ, Effect.EDIT) and isinstance(path, str):
            await self._context.files.refresh_buffer(path)
        if isinstance(tool, EditTool):
            return await self._apply_edit(await tool.plan(arguments, self._context), hook_call)
        result = await self._run_tool(tool, arguments)
        if tool.effect.runs_programs:
            # The program may have printed a credential file that is new, or is not in the work tree.
            await self._session.workspace.secrets.refresh(_as_command(arguments), result.text)
        if not result.failed:
            await self.hooks.after_call(hook_call, result.text, self.hooked)
        return result

    def _hook_call(self, name: str, arguments: dict[str, Any]) -> HookCall:
        return HookCall.translate(name, arguments, self._call.id, self._session.root)

    # Edits.

    async def _apply_edit(self, plan: EditPlan, hook_call: HookCall) -> ToolOutcome:
        session, context = self._session, self._context
        paths = [edit.path for edit in plan.edits]
        if session.write_restriction:
            for path in paths:
                session.write_restriction.check_writable(path)
        if all(edit.data == edit.file.data for edit in plan.edits):
            return ToolOutcome(f"{plan.subject} already has that text.", "unchanged")
        changes = tuple(map(validate_edit, plan.edits))
        file_calls = hook_call.for_each_file(changes, session.root)
        for file_call in file_calls:
            await self.hooks.before_part(file_call, self.hooked)
        proposal = Proposal(Effect.EDIT, plan.subject, changes=changes, category="edits")
        if context.sandbox:
            is_inside = all(map(context.sandbox.can_write, paths))
            proposal = replace(proposal, sandbox="inside" if is_inside else "outside")
        await self._require_approval(proposal)
        write_edits(plan.edits, context.files, context.reads, self._recorder)
        for finished in (*file_calls, hook_call):
            await self.hooks.after_call(finished, "", self.hooked)
        if self.hooked.has_run:
            plan = replace(plan, edits=list(map(self._as_hooks_left_it, plan.edits)))
            texts = (edit.file.decode(edit.data) for edit in plan.edits)
            changes = tuple(replace(change, after=text) for change, text in zip(changes, texts, strict=True))
        return await edit_result(plan, changes, session.workspace, context.max_bytes)

    def _as_hooks_left_it(self, edit: PlannedEdit) -> PlannedEdit:
        """Count what a hook such as a formatter has changed in the file as part of the edit."""
        files, reads = self._context.files, self._context.reads
        with suppress(McError, OSError, UnicodeError):
            data = files.read_bytes(files.resolve(edit.path))
            edit.file.decode(data)
            if reads.has_seen(edit.path, edit.data):
                reads.record_write(edit.path, data)
            return replace(edit, data=data)
        return edit

    # Other tools.

    async def _run_tool(self, tool: Tool[Any], arguments: Any) -> ToolOutcome:
        """Run a tool once it is approved. If it may change files, record the changes for undo."""
        context, modes = self._context, self._session.modes
        if isinstance(tool, ExecuteCommand) and modes.current in ("ask", "plan"):
            script = await tool.reader_script(arguments, context, modes.readers)
            if script and not self.hooked.questions:
                self._emit(ToolApproved(self._call.id))
                return await tool.run(arguments, context, script)
            self._reject_in_plan_mode()
        is_sandboxed = tool.effect is Effect.JOB
        if tool.effect.needs_approval or (self.hooked.questions and tool.effect is not Effect.FETCH):
            proposal = tool.proposal(arguments, context)
            await self._require_approval(proposal)
            is_sandboxed |= proposal.sandbox == "inside"
        if not tool.may_change_files(arguments):
            result = await tool.run(arguments, context)
            if tool.effect is Effect.JOB:
                await quarantine_new_repositories(context.jobs, self._emit)
            return result
        command, sandbox = _as_command(arguments), context.sandbox if is_sandboxed else None
        async with recording_program(command, sandbox, self._recorder, context.jobs, self._emit) as run:
            result = await tool.run(arguments, replace(context, sandbox=run.sandbox or context.sandbox))
        result = replace(result, text="\n".join([result.text, *run.notes]))
        return await add_command_edits(result, run.old_contents, self._session.workspace)

    async def _add_failure_context(self, result: ToolOutcome, max_bytes: int) -> ToolOutcome:
        """Add the code at a failed command's error locations, and a hint if it failed in a dependency."""
        workspace, conversation = self._session.workspace, self._session.conversation
        hint = await run_in_daemon_thread(traceback_hint, result.text, workspace.files.sources)
        suffix = f"\n\n{hint}" if hint and 2 * byte_size(hint) < max_bytes else ""
        shown = ShownLines(conversation.shown, workspace.files.lines).synced_copy(conversation.live_parts())
        result = add_error_excerpts(result, workspace, shown.in_context(), max_bytes - byte_size(suffix))
        return replace(result, text=result.text + suffix)

    # Approval.

    async def _approve_fetch(self, proposal: Proposal) -> None:
        if proposal.location:  # A redirect, which the hooks have not seen.
            self.hooked.allows = False
            redirect = self._hook_call(self._call.name, {"url": proposal.subject})
            await self.hooks.before_part(redirect, self.hooked)
        await self._require_approval(proposal)

    async def _require_approval(self, proposal: Proposal) -> None:
        if proposal.effect.runs_programs and MASK in proposal.subject:
            raise ToolError(f"{MASK} hides a secret and must not be written, run or passed on.")
        proposal = replace(
            proposal,
            call_id=self._call.id,
            is_allowed=proposal.is_allowed or self.hooked.allows,
            hook_questions=self.hooks.for_user(self.hooked.questions),
        )
        self.hooked.questions = []
        modes = self._session.modes
        is_yes = modes.current == "yes" or (modes.current == "plan" and modes.after_plan == "yes")
        await replace(self._session.policy, yes=is_yes).require_approval(proposal, self._session.root)
        if not proposal.effect.runs_in_plan_mode:
            self._reject_in_plan_mode()  # The user may have switched modes at the prompt.
        self._emit(ToolApproved(self._call.id))

    def _reject_in_plan_mode(self) -> None:
        if self._session.modes.current == "plan":
            raise ToolError(prompts.REFUSED_IN_PLAN_MODE)


def _update_arguments(tool: AnyTool, arguments: Any, updated: dict[str, Any]) -> Any:
    """Apply a hook's input. Keys that only Claude Code's tool has, such as `description`, are dropped."""
    if tool.effect is not Effect.EXTERNAL:
        updated = {name: value for name, value in updated.items() if name in tool.arguments.model_fields}
    return tool.parse(arguments.model_dump(exclude_unset=True) | updated)


def _as_command(arguments: Any) -> str:
    return " ".join(map(str, arguments.model_dump().values()))
