"""A job's output and state, as the model reads them."""

import re
from pathlib import Path

from agent.execution.jobs import Job
from agent.tools.base import Result

LEADING_CD = re.compile(r"""\s*cd\s+(["']?)(?P<folder>[^;&|$`"']+?)\1\s*&&\s*""")
_HIDES_EXIT_CODE = re.compile(r"[|;\n]")  # As `pytest | tail` does.
_REPORTS_FAILURE = re.compile(
    r"^[ \t]*(Traceback \(most|FAIL|--- FAIL|panic: |error(\[\w+\])?: |Exception in |\w*Error: |E   )"
    r"|: (fatal )?error[: ]|\) panicked at |' panicked at ",
    re.M,
)
_WAY_OUT = "If it cannot be done inside, call execute_command with unsandboxed=true, which asks the user."
_UNREACHABLE = (
    "[mc] That port is inside the job's sandbox, where neither the user nor another command can reach it. "
    "To serve them, stop the job and start it with unsandboxed=true."
)


def job_result(job: Job) -> Result:
    is_running = job.is_running()  # Asked first: once a job has ended, its output is whole.
    output = job.output.text.strip("\n") or "(no output)"
    if is_running:
        state = job_state(job)
        text = f"{output}\n{state}. Use manage_job with job_id={job.id}."
        if job.has_own_loopback and job.ports():
            return Result(f"{text}\n{_UNREACHABLE}", f"{state}, in the sandbox")
        return Result(text, state)
    text = f"{output}\nExit code {job.exit_code}."
    summary = f"exit code {job.exit_code}"
    if stopped := _denials(job):
        text += f"\n[mc] The sandbox may have stopped this. {' '.join(stopped)} {_WAY_OUT}"
        summary += ", in the sandbox"
    failed = job.exit_code != 0
    hides_failure = _HIDES_EXIT_CODE.search(job.command) and _REPORTS_FAILURE.search(output)
    return Result(
        text, summary, failed=failed, failed_in=_folder_of(job) if failed or hides_failure else None
    )


def _denials(job: Job) -> list[str]:
    may_have_failed = job.exit_code != 0 or (_HIDES_EXIT_CODE.search(job.command) and job.output.text)
    if job.sandbox is None or not may_have_failed:
        return []
    return job.sandbox.denials(job.command, job.output.text, _folder_of(job))


def _folder_of(job: Job) -> Path:
    cd = LEADING_CD.match(job.command)
    return job.folder / cd["folder"] if cd else job.folder


def job_state(job: Job) -> str:
    if not job.is_running():
        return f"Job {job.id} ended with exit code {job.exit_code}"
    if ports := job.ports():
        return f"Job {job.id} is listening on port {', '.join(map(str, ports))}"
    return f"Job {job.id} is still running"
