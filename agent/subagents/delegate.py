"""The `delegate` tool: starts a team of subagents, waits for them, and returns their reports to the lead."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import WithJsonSchema

from agent.errors import ToolError
from agent.loop import Turn
from agent.permissions.effects import Effect
from agent.subagents.messaging import LEAD
from agent.subagents.ownership import PathOwners
from agent.subagents.team import Team
from agent.tools.arguments import ToolArguments, coerce_arguments
from agent.tools.base import Tool, ToolContext, ToolOutcome
from indexer.common.lenient_json import LenientJson

_MAX_SUBAGENTS = 4
_VALID_NAME = re.compile(r"\w[\w-]{0,23}")


class SubagentTask(ToolArguments):
    name: str
    task: str
    paths: list[str] = []  # noqa: RUF012


class DelegateArguments(ToolArguments):
    # The item schema is inlined, because some servers reject `$ref`.
    tasks: Annotated[Any, WithJsonSchema({"type": "array", "items": SubagentTask.short_schema()})]


class Delegate(Tool[DelegateArguments]):
    name = "delegate"
    description = (
        f"Run up to {_MAX_SUBAGENTS} parallel helpers, for large work or to explore. Each sees only its task, "
        "so state shared interfaces. paths: what it alone may edit."
    )
    arguments = DelegateArguments
    effect = Effect.SUBAGENT
    label = "Delegate"
    min_window = 16_000

    def __init__(self, current_turn: Callable[[], Turn | None]) -> None:
        self._current_turn = current_turn

    def subject(self, given: dict[str, Any]) -> str:
        tasks = LenientJson(coerce_arguments(given, self.spec()["parameters"]))["tasks"]
        return ", ".join(task["name"].text for task in tasks)

    async def run(self, arguments: DelegateArguments, context: ToolContext) -> ToolOutcome:
        lead = self._current_turn()
        assert lead
        tasks = _parse_tasks(arguments.tasks)
        session = lead.session
        if any(task.paths for task in tasks) and (session.read_only or session.modes.current == "plan"):
            raise ToolError("Nothing can be edited now, so helpers can only read. Leave out paths.")
        owners = PathOwners.parse({task.name: task.paths for task in tasks}, context.files)
        return await Team(lead, {task.name: task.task for task in tasks}, owners, context.max_bytes).run()


def _parse_tasks(value: Any) -> list[SubagentTask]:
    is_list = isinstance(value, list) and all(isinstance(item, dict) for item in value)
    if not (is_list and 0 < len(value) <= _MAX_SUBAGENTS):
        raise ToolError(
            f"`tasks` must be a list of 1 to {_MAX_SUBAGENTS} objects, each with name, task and optional paths."
        )
    tasks = [SubagentTask.parse(coerce_arguments(item, SubagentTask.short_schema())) for item in value]
    used_names = {LEAD}
    for task in tasks:
        if not _VALID_NAME.fullmatch(task.name) or task.name.casefold() in used_names:
            raise ToolError(
                f"{task.name!r} cannot name a helper. Give each its own short word, such as front, and not {LEAD}."
            )
        if not task.task.strip():
            raise ToolError(f"The task of {task.name} is empty. Say all that it needs to know.")
        used_names.add(task.name.casefold())
    return tasks
