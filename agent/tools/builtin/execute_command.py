import os
from dataclasses import replace
from pathlib import Path

from pydantic.json_schema import SkipJsonSchema

from agent.errors import ToolError
from agent.execution.waiting import wait_for
from agent.permissions.effects import Effect, Proposal
from agent.permissions.risk import risk_of
from agent.tools.arguments import Arguments, Count
from agent.tools.base import Result, Tool, ToolContext
from agent.tools.job_results import LEADING_CD, job_result

_LONGEST_WAIT = 3600
_BACKGROUND_WAIT = 3  # Seconds in which a background job can show that it failed to start.
_SANDBOX = (
    " It runs in a sandbox: no network, and writes only to the repository, not .git. "
    "unsandboxed asks the user to let it out, as for an install, a commit or a dev server."
)


class CommandArguments(Arguments):
    command: str
    working_directory: str = ""
    timeout: Count = 0
    background: bool = False
    unsandboxed: SkipJsonSchema[bool] = False  # Not offered, but an earlier turn may have taught it.


class SandboxedArguments(CommandArguments):
    unsandboxed: bool = False


class ExecuteCommand(Tool[CommandArguments]):
    name = "execute_command"
    description = (
        "Run a shell command, with no input. "
        "A server, or one still running after timeout seconds, becomes a job."
    )
    arguments = CommandArguments
    effect = Effect.COMMAND
    label = "Run"

    def __init__(self, folder: str = "", is_sandboxed: bool = False) -> None:
        """`folder` is where a command runs unless the model names another."""
        self._folder = folder
        if folder:
            self.description += f" It runs in {folder}/ unless you give a working_directory, from the root."
        if is_sandboxed:
            self.description += _SANDBOX
            self.arguments = SandboxedArguments

    def proposal(self, arguments: CommandArguments, context: ToolContext) -> Proposal:
        place = context.files.resolve(arguments.working_directory or self._folder)
        folder = context.files.root / place
        if not folder.is_dir():
            raise ToolError(f"working_directory {arguments.working_directory} is not a folder.")
        command = _without_redundant_cd(arguments.command, context.files.root, folder)
        if not command.strip() or "\0" in command:
            raise ToolError("The command is empty, or holds a NUL character.")
        proposal = Proposal(self.effect, command, place, risk=risk_of(command, context.files.root, place))
        if context.sandbox is None:
            return proposal
        return replace(proposal, sandbox="outside" if arguments.unsandboxed else "inside")

    async def run(self, arguments: CommandArguments, context: ToolContext) -> Result:
        approved = self.proposal(arguments, context)
        sandbox = None if arguments.unsandboxed else context.sandbox
        job = context.jobs.start(approved.subject, context.files.root / approved.place, sandbox)
        seconds = min(arguments.timeout or context.settings.command_timeout, _LONGEST_WAIT)
        await wait_for(job, _BACKGROUND_WAIT if arguments.background else seconds, context.show_output)
        if not job.is_running() and not arguments.background:
            del context.jobs[job.id]
        return job_result(job)


def _without_redundant_cd(command: str, root: Path, folder: Path) -> str:
    """Models often give `cd web && …` beside working_directory=web. There may also be a real web/web."""
    cd = LEADING_CD.match(command)
    if cd and Path(os.path.realpath(root / cd["folder"])) == folder and not (folder / cd["folder"]).is_dir():
        return command[cd.end() :]
    return command
