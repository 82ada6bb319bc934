from dataclasses import replace
from typing import Any, Literal

from agent.errors import ToolError
from agent.execution.jobs import Job, Jobs
from agent.execution.waiting import wait_for
from agent.permissions.effects import Effect
from agent.sizes import truncate_middle
from agent.tools.arguments import Arguments, Count
from agent.tools.base import Result, Tool, ToolContext
from agent.tools.job_results import job_result, job_state

_NO_JOBS = "There are no jobs."


class JobArguments(Arguments):
    action: Literal["list", "logs", "wait", "stop"]
    job_id: Count = 0


class ManageJob(Tool[JobArguments]):
    name = "manage_job"
    description = "List jobs with their ports, read one's output, wait for it, or stop it."
    arguments = JobArguments
    effect = Effect.JOB
    label = "Job"

    def subject(self, given: dict[str, Any]) -> str:
        return f"{given.get('action', '')} {given.get('job_id', '')}"

    def may_change_files(self, arguments: JobArguments) -> bool:
        return arguments.action == "wait"

    async def run(self, arguments: JobArguments, context: ToolContext) -> Result:
        if arguments.action == "list":
            return Result(_listing(context.jobs) or _NO_JOBS, f"{len(context.jobs.running())} running")
        job = _find(context.jobs, arguments.job_id)
        if arguments.action == "stop":
            await job.stop()
            return Result(f"Job {job.id} is stopped.", "stopped")
        if arguments.action == "wait":
            await wait_for(job, context.settings.command_timeout, context.show_output)
            return replace(job_result(job), is_waiting=job.is_running())
        return job_result(job)


def _find(jobs: Jobs, job_id: int) -> Job:
    if job_id in jobs:
        return jobs[job_id]
    if not job_id and len(jobs) == 1:
        return next(iter(jobs.values()))
    raise ToolError(f"Give the job_id of one of these:\n{_listing(jobs)}" if jobs else _NO_JOBS)


def _listing(jobs: Jobs) -> str:
    return "\n".join(f"{job_state(job)}. {truncate_middle(job.command, 200)}" for job in jobs.values())
