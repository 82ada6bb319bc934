"""Runs the user's `--check` command. It is a tool so that the executor records and masks it."""

from dataclasses import replace

from agent.execution.jobs import wait_for_job
from agent.permissions.effects import Effect
from agent.tools.arguments import ToolArguments
from agent.tools.base import Tool, ToolContext, ToolOutcome
from agent.tools.builtin.shell import job_result


class CheckArguments(ToolArguments):
    command: str


class CheckCommand(Tool[CheckArguments]):
    """Only mc calls this tool. The model is not offered it."""

    name = "check"
    description = "Run the user's check. A timeout counts as a failure."
    arguments = CheckArguments
    effect = Effect.JOB
    label = "Check"

    async def run(self, arguments: CheckArguments, context: ToolContext) -> ToolOutcome:
        timeout = context.settings.command_timeout
        job = context.jobs.start(arguments.command, context.files.root, context.sandbox)
        await wait_for_job(job, timeout, context.show_output, detect_background=False)
        timed_out = job.exit_code is None
        await job.stop()
        del context.jobs[job.id]
        result = job_result(job, is_check=True)
        if timed_out:
            text = f"{result.text}\nIt was stopped after {timeout} s (command_timeout)."
            return replace(result, text=text, failed=True)
        return result
