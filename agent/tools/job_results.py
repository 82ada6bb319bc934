"""A job's output and state, as the model reads them."""

from agent.execution.jobs import Job
from agent.tools.base import Result


def job_result(job: Job) -> Result:
    is_running = job.is_running()  # Asked first: once a job has ended, its output is whole.
    output = job.output.text.strip("\n") or "(no output)"
    if is_running:
        state = job_state(job)
        return Result(f"{output}\n{state}. Use manage_job with job_id={job.id}.", state)
    return Result(
        f"{output}\nExit code {job.exit_code}.", f"exit code {job.exit_code}", failed=job.exit_code != 0
    )


def job_state(job: Job) -> str:
    if not job.is_running():
        return f"Job {job.id} ended with exit code {job.exit_code}"
    if ports := job.ports():
        return f"Job {job.id} is listening on port {', '.join(map(str, ports))}"
    return f"Job {job.id} is still running"
