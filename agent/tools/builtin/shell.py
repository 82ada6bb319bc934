"""The tools that run shell commands, execute_command and manage_job, and the result that reports a job."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic.json_schema import SkipJsonSchema

from agent.errors import ToolError
from agent.execution.jobs import Job, Jobs, wait_for_job
from agent.models.providers import KEY_VARIABLES
from agent.permissions.effects import Effect, Proposal
from agent.permissions.readers import Readers
from agent.permissions.risk import assess_risk
from agent.tasks import run_in_daemon_thread
from agent.tools.arguments import Count, ToolArguments
from agent.tools.base import Tool, ToolContext, ToolOutcome
from indexer.common.paths import real_path
from indexer.common.text import truncate_middle

_MAX_WAIT_SECONDS = 3600
_BACKGROUND_WAIT_SECONDS = 3  # Long enough to see a background job fail at startup.
_LEADING_CD = re.compile(r"""\s*cd\s+(["']?)(?P<folder>[^;&|$`"']+?)\1\s*&&\s*""")
_HIDES_EXIT_CODE = re.compile(r"[|;\n]")  # As `pytest | tail` does.
_FAILURE_OUTPUT = re.compile(
    r"^[ \t]*(Traceback \(most|FAIL|--- FAIL|panic: |error(\[\w+\])?: |Exception in |\w*Error: |E   )"
    r"|: (fatal )?error[: ]|\) panicked at |' panicked at ",
    re.M,
)
_SKIPPED_TESTS = re.compile(r"[1-9]\d* (skip|ignored|pending)|skip\w*[:= ]+[1-9]|(?-i:SKIP)", re.I)
_SANDBOX_DESCRIPTION = (
    " Its sandbox has only localhost, and writes only to the repository, not .git. "
    "unsandboxed asks to leave it, to install or commit."
)
_UNSANDBOXED_HINT = (
    "If it cannot be done inside, call execute_command with unsandboxed=true, which asks the user."
)
_PRIVATE_PORT_HINT = (
    "[mc] Any port that it opens is inside the sandbox. {others} it. The user's browser cannot: "
    "tell them so, or stop the job and start it with unsandboxed=true."
)
_WITHHELD_HINT = "as mc withholds secrets. A test may fail or skip for that."
_NO_JOBS = "There are no jobs."


class CommandArguments(ToolArguments):
    command: str
    working_directory: str = ""
    timeout: Count = 0
    background: bool = False
    unsandboxed: SkipJsonSchema[bool] = False  # Accepted, as an earlier turn may have had a sandbox.


class SandboxedCommandArguments(CommandArguments):
    unsandboxed: bool = False


class ExecuteCommand(Tool[CommandArguments]):
    name = "execute_command"
    description = (
        "Run a shell command, with no stdin. A server, or one that outlives timeout seconds, becomes a job."
    )
    arguments = CommandArguments
    effect = Effect.COMMAND
    label = "Run"

    def __init__(self, folder: str = "", is_sandboxed: bool = False) -> None:
        """Create the tool. `folder` is the default working directory, relative to the root."""
        self._folder = folder
        if folder:
            self.description += f" It runs in {folder}/ unless you give a working_directory, from the root."
        if is_sandboxed:
            self.description += _SANDBOX_DESCRIPTION
            self.arguments = SandboxedCommandArguments

    def proposal(self, arguments: CommandArguments, context: ToolContext) -> Proposal:
        root = context.files.root
        folder = context.files.resolve(arguments.working_directory or self._folder)
        if not (root / folder).is_dir():
            raise ToolError(f"working_directory {arguments.working_directory} is not a folder.")
        command = _strip_redundant_cd(arguments.command, root, root / folder)
        if not command.strip() or "\0" in command:
            raise ToolError("The command is empty, or holds a NUL character.")
        proposal = Proposal(self.effect, command, folder, risk=assess_risk(command, root, folder))
        if context.sandbox is None:
            return proposal
        return replace(proposal, sandbox="outside" if arguments.unsandboxed else "inside")

    async def reader_script(
        self, arguments: CommandArguments, context: ToolContext, readers: Readers
    ) -> str | None:
        """Return the `script` with which a command that only reads can run unasked, or None for any other."""
        proposal = self.proposal(arguments, context)
        folder = context.files.root / proposal.location
        if arguments.unsandboxed:
            return None
        return await run_in_daemon_thread(readers.script, proposal.subject, folder)

    async def run(self, arguments: CommandArguments, context: ToolContext, script: str = "") -> ToolOutcome:
        proposal = self.proposal(arguments, context)
        sandbox = None if arguments.unsandboxed or script else context.sandbox
        job = context.jobs.start(script or proposal.subject, context.files.root / proposal.location, sandbox)
        job.command = proposal.subject
        timeout = min(arguments.timeout or context.settings.command_timeout, _MAX_WAIT_SECONDS)
        wait = _BACKGROUND_WAIT_SECONDS if arguments.background else timeout
        await wait_for_job(job, wait, context.show_output, is_expected_to_end=arguments.timeout > 0)
        if not job.is_running() and not arguments.background:
            del context.jobs[job.id]
        return job_result(job)


def _strip_redundant_cd(command: str, root: Path, folder: Path) -> str:
    """Remove `cd web &&` if the command already runs in web, unless web/web exists. Models often give both."""
    cd = _LEADING_CD.match(command)
    if cd and real_path(root / cd["folder"]) == folder and not (folder / cd["folder"]).is_dir():
        return command[cd.end() :]
    return command


class JobArguments(ToolArguments):
    action: Literal["list", "logs", "wait", "stop"]
    job_id: Count = 0


class ManageJob(Tool[JobArguments]):
    name = "manage_job"
    description = "List jobs and ports, or read, wait for or stop one."
    arguments = JobArguments
    effect = Effect.JOB
    label = "Job"

    def subject(self, raw: dict[str, Any]) -> str:
        return f"{raw.get('action', '')} {raw.get('job_id', '')}"

    def may_change_files(self, arguments: JobArguments) -> bool:
        return arguments.action == "wait"

    async def run(self, arguments: JobArguments, context: ToolContext) -> ToolOutcome:
        if arguments.action == "list":
            return ToolOutcome(_list_jobs(context.jobs) or _NO_JOBS, f"{len(context.jobs.running())} running")
        job = _find_job(context.jobs, arguments.job_id)
        if arguments.action == "stop":
            await job.stop()
            return ToolOutcome(f"Job {job.id} is stopped.", "stopped")
        if arguments.action == "wait":
            timeout = context.settings.command_timeout
            await wait_for_job(job, timeout, context.show_output, detect_background=False)
            return replace(job_result(job), job_is_running=job.is_running())
        return job_result(job)


def _find_job(jobs: Jobs, job_id: int) -> Job:
    if job_id in jobs:
        return jobs[job_id]
    if not job_id and len(jobs) == 1:
        return next(iter(jobs.values()))
    raise ToolError(f"Give the job_id of one of these:\n{_list_jobs(jobs)}" if jobs else _NO_JOBS)


def _list_jobs(jobs: Jobs) -> str:
    return "\n".join(f"{_describe_state(job)}. {truncate_middle(job.command, 200)}" for job in jobs.values())


def job_result(job: Job, is_check: bool = False) -> ToolOutcome:
    """Report a job's output and state to the model."""
    is_running = job.is_running()  # Checked first, so that an ended job's output is complete.
    output = job.output.text.strip("\n") or "(no output)"
    if is_running:
        state = _describe_state(job)
        text = f"{output}\n{state}. Use manage_job with job_id={job.id}."
        if job.sandbox and job.has_private_network:  # A slow server has no port yet.
            others = "No other command reaches" if job.sandbox.isolates_commands else "Your commands reach"
            text += f"\n{_PRIVATE_PORT_HINT.format(others=others)}"
            state += ", in the sandbox"
        return ToolOutcome(text, state)
    text = f"{output}\nExit code {job.exit_code}."
    summary = f"exit code {job.exit_code}"
    failed = job.exit_code != 0
    may_hide_failure = _HIDES_EXIT_CODE.search(job.command) and job.output.text
    cd = _LEADING_CD.match(job.command)
    folder = job.folder / cd["folder"] if cd else job.folder
    sandbox = job.sandbox if failed or may_hide_failure else None
    if sandbox and (denials := sandbox.explain_denials(job.command, job.output.text, folder)):
        text += f"\n[mc] The sandbox may have stopped this. {' '.join(denials)} {_UNSANDBOXED_HINT}"
        summary += ", in the sandbox"
    if withheld := ", ".join(_relevant_withheld_variables(job, output, is_check)):
        text += f"\n[mc] This ran without {withheld}, {_WITHHELD_HINT}"
        summary += f", without {withheld}"
    shows_failure = failed or (may_hide_failure and _FAILURE_OUTPUT.search(output))
    return ToolOutcome(text, summary, failed=failed, failed_command_cwd=folder if shows_failure else None)


def _describe_state(job: Job) -> str:
    if not job.is_running():
        return f"Job {job.id} ended with exit code {job.exit_code}"
    if ports := job.ports():
        return f"Job {job.id} is listening on port {', '.join(map(str, ports))}"
    return f"Job {job.id} is still running"


def _relevant_withheld_variables(job: Job, output: str, is_check: bool) -> list[str]:
    """Return the withheld variables that may have changed a job's result. A check can pass silently without one."""
    words = set(re.findall(r"\w+", f"{job.command} {output}"))
    may_have_skipped = is_check or _SKIPPED_TESTS.search(output)
    return [
        name
        for name in job.withheld_secrets
        if name in words or (may_have_skipped and name not in KEY_VARIABLES)
    ]
