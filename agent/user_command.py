"""A command that the user types in the chat. It is theirs, so it asks nothing, has no sandbox and is not undone."""

from agent.events import Emit, ToolCalled, ToolOutput, ToolResult
from agent.execution.jobs import wait_for_job
from agent.permissions.effects import Effect
from agent.session import Session
from agent.tools.builtin.shell import job_result
from indexer.common.errors import UsageError

_CALL_ID = "user"


async def run_user_command(session: Session, command: str, emit: Emit) -> str:
    """Run it where the user stands. Returns the command and its output, masked, for the model."""
    if not command or "\0" in command:
        raise UsageError("Give a command after the !, as in `!git status`.")
    secrets = session.workspace.secrets
    emit(
        ToolCalled(
            _CALL_ID, "execute_command", {"command": command}, "$", " ".join(command.split()), Effect.COMMAND
        )
    )
    job = session.jobs.start(command, session.workspace.root / session.folder, sandbox=None)
    await wait_for_job(job, session.settings.command_timeout, lambda text: emit(ToolOutput(_CALL_ID, text)))
    if not job.is_running():
        del session.jobs[job.id]
    await secrets.refresh()
    result = job_result(job)
    emit(ToolResult(_CALL_ID, "execute_command", result.text, result.failed, result.summary))
    place = f" in {session.folder}/" if session.folder else ""
    return secrets.mask(f"The user ran this{place}:\n$ {command}\n{result.text}")
