"""The model's checklist."""

from rich.text import Text

from agent.conversation.checklist import PlanStep, StepStatus
from cli.views.plain import inert

_LOOKS: dict[StepStatus, tuple[str, str]] = {
    "completed": ("✓", "dim"),
    "in_progress": ("▸", "bold"),
    "pending": ("○", ""),
}


def is_open(steps: list[PlanStep]) -> bool:
    return any(step.status != "completed" for step in steps)


def checklist_lines(steps: list[PlanStep], most: int | None = None) -> list[Text]:
    """With `most`, only so many steps, from just before the first that is open."""
    first_open = next((position for position, step in enumerate(steps) if step.status != "completed"), 0)
    start = max(min(first_open - 1, len(steps) - most), 0) if most else 0
    lines = []
    for step in steps[start:][:most]:
        mark, style = _LOOKS[step.status]
        lines.append(Text(f"  {mark} {inert(step.text)}", style, no_wrap=True, overflow="ellipsis"))
    if left_out := len(steps) - len(lines):
        lines.append(Text(f"    and {left_out} more", "dim"))
    return lines
