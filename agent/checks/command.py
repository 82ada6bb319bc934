"""The user's `--check` command. mc runs it itself, so the model is not offered it."""

from dataclasses import replace

from agent.execution.jobs import wait_for_job
from agent.permissions.effects import Effect
from agent.tools.arguments import ToolArguments
from agent.tools.base import Result, Tool, ToolContext
from agent.tools.builtin.shell import job_result


class CheckArguments(ToolArguments):
    command: str


class CheckCommand(Tool[CheckArguments]):
    name = "check"
    description = "Run the user's check. One that does not end in time has failed."
    arguments = CheckArguments
    effect = Effect.JOB
    label = "Check"

    async def run(self, arguments: CheckArguments, context: ToolContext) -> Result:
        seconds = context.settings.command_timeout
        job = context.jobs.start(arguments.command, context.files.root, context.sandbox)
        await wait_for_job(job, seconds, context.show_output, may_run_on=False)
        timed_out = job.exit_code is None
        await job.stop()
        del context.jobs[job.id]
        result = job_result(job)
        if timed_out:
            return replace(
                result,
                text=f"{result.text}\nIt was stopped after {seconds} s (command_timeout).",
                failed=True,
            )
        return result
