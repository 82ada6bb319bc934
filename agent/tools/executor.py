"""The one place where calls are run. It applies permission, sandbox, undo record and masking, so no tool has to."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

from agent.context.dependency_hints import traceback_hint
from agent.conversation.images import fit_image
from agent.conversation.messages import CallPart, new_id
from agent.errors import ToolError
from agent.events import Emit, Notice, Plan, ToolApproved, ToolCalled, ToolOutput, ToolResult
from agent.execution.jobs import Jobs
from agent.execution.sandbox.git import can_run_programs, set_aside
from agent.execution.sandbox.sandbox import Sandbox
from agent.index import AsyncIndex
from agent.permissions.effects import Effect, Proposal
from agent.permissions.modes import Modes
from agent.permissions.policy import Policy
from agent.sizes import byte_size, truncate_middle
from agent.tasks import run_in_daemon_thread, run_to_completion
from agent.tools import edits
from agent.tools.arguments import coerce_arguments, parse_json_object
from agent.tools.base import AnyTool, EditTool, PlannedEdit, Result, Tool, ToolContext, WriteRestriction
from agent.tools.error_locations import add_error_excerpts
from agent.tools.toolset import Toolset
from agent.undo.recorder import UndoRecorder
from agent.workspace.files import ReadLog
from agent.workspace.workspace import Workspace
from indexer.api import LineRange
from indexer.common.errors import describe_error
from indexer.common.secrets.masking import MASK
from indexer.common.settings import Settings
from indexer.common.text import replace_surrogates


@asynccontextmanager
async def disarming_new_repositories(sandbox: Sandbox | None, emit: Emit) -> AsyncIterator[list[str]]:
    """Set aside each new `.git` that would have git run a program. The list then holds lines for the model."""
    notes: list[str] = []
    if sandbox is None:
        yield notes
        return
    known = set((await run_to_completion(sandbox.repositories)).values())
    try:
        yield notes
    finally:
        for dot_git, inode in (await run_to_completion(sandbox.repositories)).items():
            # The end of another helper's command may just have set it aside.
            if inode not in known and os.path.lexists(dot_git) and can_run_programs(dot_git):
                message = (
                    f"A new .git was renamed to {set_aside(dot_git)}, "
                    "because its hooks or settings could run code outside the sandbox."
                )
                emit(Notice(f"{message} If you trust it, rename it back."))
                notes.append(f"[mc] {message} To make such a repository, use unsandboxed=true.")


KeepResult = Callable[[CallPart, Result], None]

_SMALLEST_RESULT = 400
# These would test, commit or announce a change that is only half made.
_SKIPPED_AFTER_A_FAILED_EDIT = (Effect.COMMAND, Effect.EXTERNAL, Effect.SUBAGENT)
_SKIPPED = Result(
    "Not run, because an edit before it failed. Mend that edit, then make this call again.",
    "skipped",
    failed=True,
    skipped=True,
)


@dataclass(frozen=True)
class Executor:
    """Runs the calls of one turn. Every call gets a result, whatever goes wrong in it."""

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
    held_lines: Callable[[], tuple[LineRange, ...]]  # What the model has of the files as they are now.
    conversation: str  # Its id.
    bounds: WriteRestriction | None = None

    async def run_calls(self, calls: list[CallPart], limit: int, on_result: KeepResult) -> None:
        """Run one step's calls, whose results share `limit` bytes. `keep` gets each result, in order."""
        share = max(int(limit / len(calls) ** 0.8), _SMALLEST_RESULT)  # Few results use all of theirs.
        an_edit_failed = False
        for batch in self._batches(calls):
            tool = self.toolset.find(batch[0].name)
            if an_edit_failed and tool and tool.effect in _SKIPPED_AFTER_A_FAILED_EDIT:
                self.emit(self._describe(batch[0]))
                self._deliver(batch[0], _SKIPPED, on_result)
                continue
            if not self._is_read_only(batch[0]):
                await self.modes.wait_for_debounce()
            results = await self._run_side_by_side(batch, share, on_result)
            if isinstance(tool, EditTool) and results[0].failed:
                an_edit_failed = True

    async def run_internal_call(self, tool: AnyTool, arguments: dict[str, Any], limit: int) -> Result:
        """Run a call that mc makes itself, of a tool that the model is not offered."""
        call = CallPart(f"{tool.name}_{new_id()}", tool.name, json.dumps(arguments))
        executor = replace(self, toolset=Toolset([tool]))
        results: list[Result] = []
        await executor.run_calls([call], limit, on_result=lambda _, result: results.append(result))
        return results[0]

    def _batches(self, calls: list[CallPart]) -> Iterator[list[CallPart]]:
        """Neighbouring read-only calls make one batch. Any other call is alone in its own."""
        for is_read_only, group in groupby(calls, self._is_read_only):
            if is_read_only:
                yield list(group)
            else:
                yield from ([call] for call in group)

    def _is_read_only(self, call: CallPart) -> bool:
        tool = self.toolset.find(call.name)
        return tool is None or tool.effect.is_read_only

    async def _run_side_by_side(
        self, calls: list[CallPart], limit: int, on_result: KeepResult
    ) -> list[Result]:
        tasks = [asyncio.create_task(self._result_of(call, limit)) for call in calls]
        try:
            for call, task in zip(calls, tasks, strict=True):
                self.emit(self._describe(call))
                self._deliver(call, await task, on_result)
            return [task.result() for task in tasks]
        finally:
            for task in tasks:
                task.cancel()

    def _deliver(self, call: CallPart, result: Result, on_result: KeepResult) -> None:
        on_result(call, result)
        self.emit(ToolResult(call.id, call.name, result.text, result.failed, result.summary, result.change))
        if result.checklist is not None:
            self.emit(Plan(result.checklist))

    def _describe(self, call: CallPart) -> ToolCalled:
        return self.toolset.describe(call, self.workspace.secrets.mask)

    async def _result_of(self, call: CallPart, limit: int) -> Result:
        try:
            result = await self._perform(call, self._context_for(call, limit))
        except Exception as error:
            reason = describe_error(error)
            result = Result(f"Error: {reason}", reason.partition("\n")[0], failed=True)
        mask = self.workspace.secrets.mask
        result = replace(result, text=mask(replace_surrogates(result.text)), summary=mask(result.summary))
        if result.failure_folder:
            hint = await run_in_daemon_thread(
                partial(traceback_hint, result.text, self.workspace.files.sources)
            )
            ending = f"\n\n{hint}" if hint and 2 * byte_size(hint) < limit else ""
            result = add_error_excerpts(result, self.workspace, self.held_lines(), limit - byte_size(ending))
            return replace(result, text=result.text + ending)
        images = [fit_image(image, limit // len(result.images)) for image in result.images]
        return replace(result, text=truncate_middle(result.text, limit), images=images)

    def _context_for(self, call: CallPart, limit: int) -> ToolContext:
        def show_output(text: str) -> None:
            self.emit(ToolOutput(call.id, self.workspace.secrets.mask(text)))

        sandbox = self.modes.sandbox
        if sandbox and self.bounds:
            sandbox = self.bounds.restrict_sandbox(sandbox)
        return ToolContext(
            self.workspace.files,
            self.reads,
            self.index,
            self.jobs,
            sandbox,
            self.settings,
            limit,
            show_output,
            self.conversation,
        )

    async def _perform(self, call: CallPart, context: ToolContext) -> Result:
        tool = self.toolset.require(call.name)
        if not tool.effect.runs_in_plan_mode:
            self._refuse_if_planning()
        given = parse_json_object(call.arguments)
        if tool.effect in (
            Effect.NOTE,
            Effect.DISPLAY,
            Effect.SUBAGENT,
        ):  # Their arguments are stored, or shown.
            given = call.masked_arguments(self.workspace.secrets.mask)
        arguments = tool.arguments.parse(coerce_arguments(given, tool.spec()["parameters"]))
        path = None if getattr(arguments, "source", "") else getattr(arguments, "path", None)
        if tool.effect in (Effect.READ, Effect.EDIT) and isinstance(path, str):
            await self.workspace.files.consult_editor(path)
        if isinstance(tool, EditTool):
            return await self._write(call, tool.plan(arguments, context), context)
        is_sandboxed = tool.effect is Effect.JOB
        if tool.effect.needs_approval:
            proposal = tool.proposal(arguments, context)
            await self._approve(call, proposal)
            is_sandboxed = proposal.sandbox == "inside"
        if tool.may_change_files(arguments):
            result = await self._run_recorded(tool, arguments, context, is_sandboxed)
        else:
            result = await tool.run(arguments, context)
        if tool.effect.runs_programs:
            await self.workspace.secrets.refresh()  # The program may have made a `.env` file, and printed it.
        return result

    async def _approve(self, call: CallPart, proposal: Proposal) -> None:
        if proposal.effect.runs_programs and MASK in proposal.subject:
            raise ToolError(f"{MASK} hides a secret and must not be written, run or passed on.")
        policy = replace(self.policy, yes=self.modes.current == "yes")
        await policy.require_approval(replace(proposal, call_id=call.id), self.workspace.root)
        self._refuse_if_planning()  # The user may have changed the mode while they were asked.
        self.emit(ToolApproved(call.id))

    def _refuse_if_planning(self) -> None:
        if self.modes.current == "plan":
            raise ToolError("Plan mode changes nothing and runs nothing. Put this in your plan instead.")

    async def _run_recorded(
        self, tool: Tool[Any], arguments: Any, context: ToolContext, is_sandboxed: bool
    ) -> Result:
        sandbox = context.sandbox if is_sandboxed else None
        async with self.recorder.recording_command(), disarming_new_repositories(sandbox, self.emit) as notes:
            result = await tool.run(arguments, context)
        if any(not job.ports() for job in self.jobs.running()):
            self.recorder.keep_watching()
        return replace(result, text="\n".join([result.text, *notes]))

    async def _write(self, call: CallPart, edit: PlannedEdit, context: ToolContext) -> Result:
        if self.bounds:
            self.bounds.check_writable(edit.path)
        if edit.data == edit.file.data:
            return Result(f"{edit.path} already has that text.", "unchanged")
        change = edits.checked_change(edit)
        proposal = Proposal(Effect.EDIT, edit.path, change=change, category="edits")
        if sandbox := context.sandbox:
            proposal = replace(proposal, sandbox="inside" if sandbox.can_write(edit.path) else "outside")
        await self._approve(call, proposal)
        with self.recorder.recording_write(edit.path, edit.file.data, edit.data, edit.file.mode):
            edits.write(edit, self.workspace.files, self.reads)
        return await edits.report(edit, change, self.workspace, context.max_bytes)
