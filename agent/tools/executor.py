"""Runs tool calls, and applies approval, sandboxing, undo recording and masking to every one."""

import asyncio
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

from agent import prompts
from agent.context.dependency_hints import traceback_hint
from agent.conversation.images import fit_image
from agent.conversation.messages import CallPart, new_id
from agent.errors import ToolError
from agent.events import ChecklistUpdated, Emit, Notice, ToolApproved, ToolCalled, ToolOutput, ToolResult
from agent.execution.jobs import Jobs
from agent.index import AsyncIndex
from agent.permissions.effects import Effect, Proposal
from agent.permissions.modes import Modes
from agent.permissions.policy import Policy
from agent.tasks import run_in_daemon_thread, run_to_completion
from agent.tools.arguments import coerce_arguments, parse_json_object
from agent.tools.base import AnyTool, EditPlan, EditTool, Tool, ToolContext, ToolOutcome, WriteRestriction
from agent.tools.builtin.shell import ExecuteCommand
from agent.tools.edits import add_command_edits, edit_result, validate_edit, write_edits
from agent.tools.error_locations import add_error_excerpts
from agent.tools.toolset import Toolset
from agent.undo.recorder import UndoRecorder
from agent.workspace.files import ReadLog
from agent.workspace.workspace import Workspace
from indexer.common.errors import describe_error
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
    conversation_id: str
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
            if isinstance(tool, EditTool) and results[0].failed:
                an_edit_failed = True

    async def run_internal_call(
        self, tool: AnyTool, arguments: dict[str, Any], max_bytes: int
    ) -> ToolOutcome:
        """Run a call that mc makes itself, of a tool that the model is not offered."""
        call = CallPart(f"{tool.name}_{new_id()}", tool.name, json.dumps(arguments))
        executor = replace(self, toolset=Toolset([tool]))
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
        try:
            result = await self._dispatch(call, self._make_context(call, max_bytes))
        except Exception as error:
            reason = describe_error(error)
            result = ToolOutcome(f"Error: {reason}", reason.partition("\n")[0], failed=True)
        result = replace(
            result, text=self._mask(replace_surrogates(result.text)), summary=self._mask(result.summary)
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

    def _make_context(self, call: CallPart, max_bytes: int) -> ToolContext:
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
            conversation_id=self.conversation_id,
        )

    async def _dispatch(self, call: CallPart, context: ToolContext) -> ToolOutcome:
        """Find the tool, validate the arguments, and run it as its effect requires."""
        tool = self.toolset.require(call.name)
        if not (tool.effect.runs_in_plan_mode or isinstance(tool, ExecuteCommand)):  # It may be a reader.
            self._reject_in_plan_mode()
        raw = parse_json_object(call.arguments)
        # These store or show their arguments.
        if tool.effect in (Effect.NOTE, Effect.DISPLAY, Effect.QUESTION, Effect.SUBAGENT):
            raw = call.masked_arguments(self._mask)
        arguments = tool.arguments.parse(coerce_arguments(raw, tool.spec()["parameters"]))
        path = None if getattr(arguments, "source", "") else getattr(arguments, "path", None)
        if tool.effect in (Effect.READ, Effect.EDIT) and isinstance(path, str):
            await context.files.refresh_buffer(path)
        if isinstance(tool, EditTool):
            return await self._apply_edit(call, await tool.plan(arguments, context), context)
        return await self._run_tool(call, tool, arguments, context)

    async def _apply_edit(self, call: CallPart, plan: EditPlan, context: ToolContext) -> ToolOutcome:
        paths = [edit.path for edit in plan.edits]
        if self.write_restriction:
            for path in paths:
                self.write_restriction.check_writable(path)
        if all(edit.data == edit.file.data for edit in plan.edits):
            return ToolOutcome(f"{plan.subject} already has that text.", "unchanged")
        changes = tuple(map(validate_edit, plan.edits))
        proposal = Proposal(Effect.EDIT, plan.subject, changes=changes, category="edits")
        if sandbox := context.sandbox:
            is_inside = all(map(sandbox.can_write, paths))
            proposal = replace(proposal, sandbox="inside" if is_inside else "outside")
        await self._require_approval(call, proposal)
        write_edits(plan.edits, context.files, self.reads, self.recorder)
        return await edit_result(plan, changes, self.workspace, context.max_bytes)

    async def _run_tool(
        self, call: CallPart, tool: Tool[Any], arguments: Any, context: ToolContext
    ) -> ToolOutcome:
        if isinstance(tool, ExecuteCommand) and self.modes.current in ("ask", "plan"):
            if script := await tool.reader_script(arguments, context, self.modes.readers):
                self.emit(ToolApproved(call.id))
                result = await tool.run(arguments, context, script)
                await self.workspace.secrets.refresh(_as_command(arguments), result.text)
                return result
            self._reject_in_plan_mode()
        is_sandboxed = tool.effect is Effect.JOB
        if tool.effect.needs_approval:
            proposal = tool.proposal(arguments, context)
            await self._require_approval(call, proposal)
            is_sandboxed = proposal.sandbox == "inside"
        if tool.may_change_files(arguments):
            result = await self._run_recorded(tool, arguments, context, is_sandboxed)
        else:
            result = await tool.run(arguments, context)
            if tool.effect is Effect.JOB:
                await self._quarantine_new_repositories()
        if tool.effect.runs_programs:
            # The program may have printed a credential file that is new, or is not in the work tree.
            await self.workspace.secrets.refresh(_as_command(arguments), result.text)
        return result

    async def _require_approval(self, call: CallPart, proposal: Proposal) -> None:
        if proposal.effect.runs_programs and MASK in proposal.subject:
            raise ToolError(f"{MASK} hides a secret and must not be written, run or passed on.")
        policy = replace(self.policy, yes=self.modes.current == "yes")
        await policy.require_approval(replace(proposal, call_id=call.id), self.workspace.root)
        self._reject_in_plan_mode()  # The user may have switched modes at the prompt.
        self.emit(ToolApproved(call.id))

    def _reject_in_plan_mode(self) -> None:
        if self.modes.current == "plan":
            raise ToolError(prompts.REFUSED_IN_PLAN_MODE)

    async def _run_recorded(
        self, tool: Tool[Any], arguments: Any, context: ToolContext, is_sandboxed: bool
    ) -> ToolOutcome:
        """Run a tool while recording every change to the working tree for undo."""
        sandbox = context.sandbox if is_sandboxed else None
        async with self.recorder.recording_command(_as_command(arguments)) as old_contents:
            if sandbox:
                paths = await run_to_completion(self.recorder.irreplaceable_paths)
                protected = sandbox.with_read_only(self.workspace.root / path for path in paths)
                context = replace(context, sandbox=protected)
            try:
                result = await tool.run(arguments, context)
            finally:
                notes = await self._quarantine_new_repositories()
        if any(not job.ports() for job in self.jobs.running()):
            self.recorder.keep_interval_open()
        result = replace(result, text="\n".join([result.text, *notes]))
        return await add_command_edits(result, old_contents, self.workspace)

    async def _quarantine_new_repositories(self) -> list[str]:
        """Tell the user of each `.git` that is renamed, and return the notes for the model."""
        notes = []
        for renamed in await self.jobs.quarantine_new_repositories():
            message = (
                f"A new .git was renamed to {renamed}, "
                "because its hooks or settings could run code outside the sandbox."
            )
            self.emit(Notice(f"{message} If you trust it, rename it back."))
            notes.append(f"[mc] {message} To make such a repository, use unsandboxed=true.")
        return notes


def _as_command(arguments: Any) -> str:
    return " ".join(map(str, arguments.model_dump().values()))
