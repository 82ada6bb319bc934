"""Tools that run commands and look after them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from agent.conversation.messages import clip
from agent.execution.jobs import Job
from agent.permissions.policy import Proposal
from agent.permissions.shell import risk_of
from agent.tools.base import Bench, Result, Running
from agent.workspace.files import ToolError
from indexer.base.secrets import MASK

_LONGEST_WAIT = 3600
_BACKGROUND_GRACE = 3  # Seconds in which a background job can show that it failed to start.
_LEADING_CD = re.compile(r"""\s*cd\s+(["']?)([^;&|$`"']+?)\1\s*&&\s*""")


def execute_command(
    bench: Bench, command: str, working_directory: str = ".", timeout: int = 0, background: bool = False
) -> Running:
    """Run a shell command, with no input. A server, or one still running after timeout seconds, becomes a job."""
    place = bench.files.resolve(working_directory)
    folder = bench.files.root / place
    if not folder.is_dir():
        raise ToolError(f"working_directory {working_directory} is not a folder.")
    command = _without_redundant_cd(command, bench.files.root, folder)
    if not command.strip() or "\0" in command:
        raise ToolError("The command is empty, or holds a NUL character.")
    if MASK in command:
        raise ToolError(f"{MASK} hides a secret and must not be written or run.")
    bench.approvals.require(Proposal(bench.call_id, "command", command, place=place, risk=risk_of(command)))
    seconds = (
        _BACKGROUND_GRACE if background else min(timeout or bench.settings.command_timeout, _LONGEST_WAIT)
    )
    with bench.recorder.command():
        job = bench.jobs.start(command, folder)
        yield from _follow(bench, job, seconds, until_listening=True)
    if not job.is_running() and not background:
        del bench.jobs[job.id]
    return _report(bench, job)


def manage_job(bench: Bench, action: Literal["list", "logs", "wait", "stop"], job_id: int = 0) -> Running:
    """List jobs with their ports, read one's output, wait for it, or stop it."""
    listing = "\n".join(f"{_state(job)} {clip(job.command, 200)}" for job in bench.jobs.values())
    if action == "list":
        return Result(listing or "There are no jobs.", f"{len(bench.jobs.running())} running")
    job = bench.jobs.get(job_id or (max(bench.jobs) if len(bench.jobs) == 1 else 0))
    if job is None:
        raise ToolError(f"Give the job_id of one of these:\n{listing}" if listing else "There are no jobs.")
    if action == "stop":
        job.stop()
        return Result(f"Job {job.id} is stopped.", "stopped")
    if action == "wait":
        with bench.recorder.command():
            yield from _follow(bench, job, bench.settings.command_timeout, until_listening=True)
    return _report(bench, job)


def run_check(bench: Bench, command: str) -> Running:
    """The user's own command, so it needs no approval. One that does not end in time has failed."""
    with bench.recorder.command():
        job = bench.jobs.start(command, bench.files.root)
        yield from _follow(bench, job, bench.settings.command_timeout, until_listening=False)
        timed_out = job.exit_code is None
        job.stop()
    del bench.jobs[job.id]
    result = _report(bench, job)
    if timed_out:
        result.text += f"\nIt was stopped after {bench.settings.command_timeout} s (command_timeout)."
    result.failed |= timed_out
    return result


def _follow(bench: Bench, job: Job, seconds: float, until_listening: bool) -> Iterator[str]:
    try:
        for text in job.follow(seconds, bench.cancel, until_listening):
            bench.recorder.heartbeat()
            if text:
                yield text
    except BaseException:  # Ctrl-C, or mc ending.
        job.stop()
        raise
    bench.recorder.job_runs_on = any(not job.ports() for job in bench.jobs.running())


def _report(bench: Bench, job: Job) -> Result:
    bench.files.find_secrets()  # The command may have just made a `.env` file, and printed it.
    running = job.is_running()
    output = clip(bench.files.masker.mask(job.output).strip("\n"), bench.limit - 200) or "(no output)"
    if running:
        return Result(
            f"{output}\n{_state(job)} Use manage_job with job_id={job.id}.", _state(job).rstrip(".")
        )
    return Result(
        f"{output}\nExit code {job.exit_code}.", f"exit code {job.exit_code}", failed=job.exit_code != 0
    )


def _state(job: Job) -> str:
    if not job.is_running():
        return f"Job {job.id} ended with exit code {job.exit_code}."
    ports = ", ".join(map(str, job.ports()))
    return f"Job {job.id} is " + (f"listening on port {ports}." if ports else "still running.")


def _without_redundant_cd(command: str, root: Path, folder: Path) -> str:
    """Models often give `cd web && …` beside working_directory=web. There may also be a real web/web."""
    leading = _LEADING_CD.match(command)
    if leading and Path(os.path.realpath(root / leading[2])) == folder and not (folder / leading[2]).is_dir():
        return command[leading.end() :]
    return command
