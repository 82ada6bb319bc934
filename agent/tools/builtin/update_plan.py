"""The update_plan tool, which shows the user the model's checklist."""

from typing import Annotated, Any

from pydantic import WithJsonSchema

from agent.conversation.checklist import MAX_PLAN_STEPS, PLAN_TOOL_NAME, parse_steps
from agent.errors import ToolError
from agent.permissions.effects import Effect
from agent.tools.arguments import ToolArguments
from agent.tools.base import Tool, ToolContext, ToolOutcome


class PlanArguments(ToolArguments):
    steps: Annotated[Any, WithJsonSchema({"type": "array", "items": {"type": "string"}})]


class UpdatePlan(Tool[PlanArguments]):
    name = PLAN_TOOL_NAME
    description = (
        "Show your whole checklist for long work. Prefix [x] if done, [>] if current. Batch it with others."
    )
    arguments = PlanArguments
    effect = Effect.DISPLAY
    label = "Plan"
    min_window = 8000

    def subject(self, raw: dict[str, Any]) -> str:
        return ""

    async def run(self, arguments: PlanArguments, context: ToolContext) -> ToolOutcome:
        steps = parse_steps(arguments.steps)
        if steps is None:
            raise ToolError(
                f'`steps` must be a list of up to {MAX_PLAN_STEPS} strings, such as "[>] Add the test".'
            )
        progress = f"{sum(step.status == 'completed' for step in steps)} of {len(steps)} done"
        return ToolOutcome(f"The checklist is shown: {progress}.", progress, checklist=steps)
