"""The tool with which the lead starts helpers."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import WithJsonSchema

from agent.errors import ToolError
from agent.loop import Turn
from agent.permissions.effects import Effect
from agent.subagents.messaging import LEAD
from agent.subagents.ownership import Owners
from agent.subagents.team import Team
from agent.tools.arguments import ToolArguments, coerce_arguments
from agent.tools.base import Result, Tool, ToolContext
from indexer.common.lenient_json import LenientJson

_MOST_HELPERS = 4
_NAME = re.compile(r"\w[\w-]{0,23}")
_USAGE = f"`tasks` must be a list of 1 to {_MOST_HELPERS} objects, each with name, task and optional paths."


class Task(ToolArguments):
    name: str
    task: str
    paths: list[str] = []  # noqa: RUF012


class DelegateArguments(ToolArguments):
    # Spelled out in place, since some servers take no `$ref`.
    tasks: Annotated[Any, WithJsonSchema({"type": "array", "items": Task.short_schema()})]


class Delegate(Tool[DelegateArguments]):
    name = "delegate"
    description = (
        f"Run up to {_MOST_HELPERS} helpers side by side, for large work or to explore. Each sees only its task, "
        "so state shared interfaces. paths: what it may edit, with no overlap. They can wait for each other."
    )
    arguments = DelegateArguments
    effect = Effect.SUBAGENT
    label = "Delegate"
    min_window = 16_000

    def __init__(self, current_turn: Callable[[], Turn | None]) -> None:
        self._current_turn = current_turn

    def subject(self, given: dict[str, Any]) -> str:
        return ", ".join(
            task["name"].text
            for task in LenientJson(coerce_arguments(given, self.spec()["parameters"]))["tasks"]
        )

    async def run(self, arguments: DelegateArguments, context: ToolContext) -> Result:
        lead = self._current_turn()
        assert lead
        tasks = _read_tasks(arguments.tasks)
        session = lead.connection.session
        if any(task.paths for task in tasks) and (
            session.toolset.read_only or session.modes.current == "plan"
        ):
            raise ToolError("Nothing can be edited now, so helpers can only read. Leave out paths.")
        owners = Owners.read({task.name: task.paths for task in tasks}, context.files)
        return await Team(lead, {task.name: task.task for task in tasks}, owners, context.max_bytes).run()


def _read_tasks(given: Any) -> list[Task]:
    is_list = isinstance(given, list) and all(isinstance(item, dict) for item in given)
    if not (is_list and 0 < len(given) <= _MOST_HELPERS):
        raise ToolError(_USAGE)
    tasks = [Task.parse(coerce_arguments(item, Task.short_schema())) for item in given]
    taken = {LEAD}
    for task in tasks:
        if not _NAME.fullmatch(task.name) or task.name.casefold() in taken:
            raise ToolError(
                f"{task.name!r} cannot name a helper. Give each its own short word, such as front, and not {LEAD}."
            )
        if not task.task.strip():
            raise ToolError(f"The task of {task.name} is empty. Say all that it needs to know.")
        taken.add(task.name.casefold())
    return tasks
