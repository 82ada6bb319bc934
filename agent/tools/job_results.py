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


def job_result(job: Job) -> Result:
    is_running = job.is_running()  # Asked first: once a job has ended, its output is whole.
    output = job.output.text.strip("\n") or "(no output)"
    if is_running:
        state = job_state(job)
        return Result(f"{output}\n{state}. Use manage_job with job_id={job.id}.", state)
    failed = job.exit_code != 0
    hides_failure = _HIDES_EXIT_CODE.search(job.command) and _REPORTS_FAILURE.search(output)
    return Result(
        f"{output}\nExit code {job.exit_code}.",
        f"exit code {job.exit_code}",
        failed=failed,
        failed_in=_folder_of(job) if failed or hides_failure else None,
    )


def _folder_of(job: Job) -> Path:
    cd = LEADING_CD.match(job.command)
    return job.folder / cd["folder"] if cd else job.folder


def job_state(job: Job) -> str:
    if not job.is_running():
        return f"Job {job.id} ended with exit code {job.exit_code}"
    if ports := job.ports():
        return f"Job {job.id} is listening on port {', '.join(map(str, ports))}"
    return f"Job {job.id} is still running"
