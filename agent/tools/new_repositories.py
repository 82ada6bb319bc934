"""The executor's step for a `.git` that a sandboxed command makes. No mount can guard what is not there yet."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agent.events import Emit, Notice
from agent.execution.sandbox.repositories import can_run_programs, set_aside
from agent.execution.sandbox.sandbox import Sandbox
from agent.tasks import run_to_completion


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
