"""The `delegate` tool: starts a team of subagents, waits for them, and returns their reports to the lead."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from pydantic import WithJsonSchema

from agent import prompts
from agent.context.citations import format_unverified
from agent.conversation.quotes import Quote
from agent.errors import ToolError
from agent.events import Citation, Notice
from agent.loop import Turn
from agent.permissions.effects import Effect
from agent.subagents.audit import WriteAudit
from agent.subagents.messaging import LEAD, MessageBus
from agent.subagents.ownership import PathOwners
from agent.subagents.subagent import Subagent
from agent.tools.arguments import ToolArguments, coerce_arguments
from agent.tools.base import Tool, ToolContext, ToolOutcome
from indexer.common.errors import McError
from indexer.common.lenient_json import LenientJson
from indexer.common.text import pluralize, truncate_middle
from indexer.passages import code_fence

_MAX_SUBAGENTS = 4
_VALID_NAME = re.compile(r"\w[\w-]{0,23}")

# Limits on the tool's result. What the fractions leave is for lists of files.
_REPORTS_FRACTION = 0.55
_MESSAGES_FRACTION = 0.25
_MAX_REPORT_BYTES = 6000
_MAX_LIST_BYTES = 400
_MAX_MESSAGES = 12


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
        return await Team(lead, tasks, owners, context.max_bytes).run()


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


class Team:
    """The subagents of one `delegate` call."""

    def __init__(self, lead: Turn, tasks: list[SubagentTask], owners: PathOwners, limit: int) -> None:
        self._lead = lead
        self._session = lead.session
        self._tracker = lead.connection.tracker
        self._limit = limit  # Bytes for the result.
        self._bus = MessageBus(task.name for task in tasks)
        self._audit = WriteAudit(lead.session.root, owners)
        self._steering: list[str] = []
        self._subagents = [
            Subagent(
                task.name,
                task.task,
                lead,
                owners,
                self._audit,
                self._bus,
                self._forward_steering,
                self._save_progress,
            )
            for task in tasks
        ]

    async def run(self) -> ToolOutcome:
        try:
            await _wait_for_all([asyncio.create_task(subagent.run()) for subagent in self._subagents])
        finally:
            self._lead.inbox.lines[:0] = self._steering  # The lead gets them too, at its next step.
            self._audit.scan()
            self._save_progress()
        self._session.conversation.progress = ""
        for warning in self._stray_write_warnings():
            self._lead.emit(Notice(self._session.mask(warning)))
        citations = {subagent.name: subagent.citations() for subagent in self._subagents}
        for cited in citations.values():
            self._allow_lead_to_cite(cited)
        states = Counter(subagent.state for subagent in self._subagents)
        return ToolOutcome(
            self._report(citations) + (prompts.TEAM_GOT_STEERING if self._steering else ""),
            ", ".join(f"{number} {state}" for state, number in sorted(states.items())),
            failed=not states["done"],
            indirect_edits=[edit for subagent in self._subagents for edit in subagent.edits],
        )

    def _forward_steering(self) -> None:
        """Send what the user has typed to every subagent, since the lead takes no step while they run."""
        inbox = self._lead.inbox
        while inbox.has_steering:
            line = inbox.lines.pop(0)
            self._steering.append(line)
            for subagent in self._subagents:
                subagent.inbox.lines.append(line)
            self._lead.emit(Notice(f"Passed on to the helpers: {self._session.mask(line)}"))

    def _save_progress(self) -> None:
        """Save the reports so far. They become the call's result if mc is interrupted or killed."""
        progress = prompts.TEAM_INTERRUPTED + self._report(citations={})
        conversation = self._session.conversation
        if progress != conversation.progress:
            conversation.progress = progress
            with suppress(McError, OSError):  # If the failure persists, the lead's next save reports it.
                self._lead.save()

    def _allow_lead_to_cite(self, citations: list[Citation]) -> None:
        """Record the verified citations as lines that the lead was shown, but that are not in its context."""
        files = self._session.workspace.files
        for citation in citations:
            if citation["verified"]:
                path, start = citation["path"], citation["start_line"]
                lines = (files.lines(path) or [])[start - 1 : citation["end_line"]]
                self._tracker.shown_lines.record(Quote(path, start, lines), part_id="")

    def _stray_write_warnings(self) -> list[str]:
        warnings = []
        for suspects, paths in self._audit.stray_writes.items():
            files = f"{pluralize(len(paths), 'file')} ({truncate_middle(', '.join(sorted(paths)), _MAX_LIST_BYTES)})"
            match suspects:
                case ():
                    warnings.append(f"A background job or another program changed {files} meanwhile.")
                case (name,):
                    warnings.append(f"While {name} ran a command, {files} changed outside its paths.")
                case _:
                    warnings.append(f"{' or '.join(suspects)} changed {files}, perhaps outside its paths.")
        return warnings

    def _report(self, citations: dict[str, list[Citation]]) -> str:
        """Return each subagent's report, followed by the messages for the lead."""
        limit = min(int(self._limit * _REPORTS_FRACTION) // len(self._subagents), _MAX_REPORT_BYTES)
        sections = self._stray_write_warnings() + [
            _describe(subagent, limit, citations.get(subagent.name, [])) for subagent in self._subagents
        ]
        messages = self._bus.for_lead[-_MAX_MESSAGES:]
        if omitted := len(self._bus.for_lead) - len(messages):
            sections.append(f"Left out: {pluralize(omitted, 'earlier message')}.")
        for sender, text in messages:
            shortened = truncate_middle(text, int(self._limit * _MESSAGES_FRACTION) // len(messages))
            sections.append(f"A message from {sender}:\n{code_fence(shortened)}")
        return "\n\n".join(sections)


def _describe(subagent: Subagent, limit: int, citations: list[Citation]) -> str:
    outcomes = {"done": "is done.", "failed": f"failed. {subagent.failure}"}
    lines = [f"{subagent.name} {outcomes.get(subagent.state, 'had not finished.')}"]
    if edited := dict.fromkeys(edit.path for edit in subagent.edits):
        lines.append(f"It edited {truncate_middle(', '.join(edited), _MAX_LIST_BYTES)}.")
    if subagent.report:
        lines += ["Its report:", code_fence(truncate_middle(subagent.report, limit))]
    if unverified := format_unverified(citations):
        listed = truncate_middle(", ".join(unverified), _MAX_LIST_BYTES)
        lines.append(f"Unverified, because it was not shown these lines or they have changed: {listed}.")
    if len(unverified) < len(citations):
        lines.append(f"Its {'other ' if unverified else ''}citations are verified, and you may cite them.")
    return "\n".join(lines)


async def _wait_for_all(tasks: list[asyncio.Task[None]]) -> None:
    """Wait for the tasks. On any cancellation, cancel them all, and wait until each has cleaned up."""
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            if not task.cancelling():
                task.cancel()
        while not all(task.done() for task in tasks):
            with suppress(asyncio.CancelledError):
                await asyncio.wait(tasks)
