"""Records the changes of a command, MCP tool or hook, and protects what undo could not restore."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from agent.events import Emit, Notice
from agent.execution.jobs import Jobs
from agent.execution.sandbox.sandbox import Sandbox
from agent.tasks import run_to_completion
from agent.undo.recorder import UndoRecorder


@dataclass
class ProgramRun:
    sandbox: Sandbox | None  # The one to run the program in.
    # These are filled in when the program has ended.
    old_contents: dict[str, bytes | None]  # Of the source files that it changed. None for a new one.
    notes: list[str] = field(default_factory=list)  # For the model.


@asynccontextmanager
async def recording_program(
    command: str, sandbox: Sandbox | None, recorder: UndoRecorder, jobs: Jobs, emit: Emit
) -> AsyncIterator[ProgramRun]:
    async with recorder.recording_command(command) as old_contents:
        if sandbox:
            sandbox = sandbox.with_read_only(await run_to_completion(recorder.irreplaceable_paths))
        run = ProgramRun(sandbox, old_contents)
        try:
            yield run
        finally:
            run.notes = await quarantine_new_repositories(jobs, emit)
    if any(not job.ports() for job in jobs.running()):
        recorder.keep_interval_open()


async def quarantine_new_repositories(jobs: Jobs, emit: Emit) -> list[str]:
    """Tell the user of each `.git` that is renamed, and return the notes for the model."""
    notes = []
    for renamed in await jobs.quarantine_new_repositories():
        message = (
            f"A new .git was renamed to {renamed}, "
            "because its hooks or settings could run code outside the sandbox."
        )
        emit(Notice(f"{message} If you trust it, rename it back."))
        notes.append(f"[mc] {message} To make such a repository, use unsandboxed=true.")
    return notes
