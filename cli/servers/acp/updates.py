"""Translates a turn's events, or a saved conversation, into session updates."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp import schema

from agent import events
from agent.agent import Agent, ContextUsage
from agent.conversation.checklist import latest_checklist
from agent.conversation.messages import (
    CallPart,
    ResultPart,
    RetrievedPart,
    TextPart,
    ToolMessage,
    UserMessage,
    new_id,
)
from agent.models.cost import Bill
from agent.permissions.effects import Effect, TextChange
from indexer.common.source_names import labelled_path, split_label
from indexer.common.text import pluralize, truncate_middle
from indexer.passages import code_fence, render_context

SessionUpdate = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.UsageUpdate
    | schema.ConfigOptionUpdate
    | schema.SessionInfoUpdate
    | schema.SessionUpdateNotice
)

TOOL_KINDS: dict[Effect | None, schema.ToolKind] = {
    Effect.SEARCH: "search",
    Effect.READ: "read",
    Effect.DISPLAY: "think",
    Effect.EDIT: "edit",
    Effect.COMMAND: "execute",
    Effect.JOB: "execute",
    Effect.FETCH: "fetch",
}
_MAX_OUTPUT_SIZE = 8000


class EventTranslator:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._running_call_id = ""
        self._output = ""  # Of the running call. Each update replaces the last, so it holds all of it.
        self._subagents: dict[str, _SubagentTranslator] = {}  # Those of the running call.

    def updates_for(self, event: events.Event) -> Iterator[SessionUpdate]:
        match event:
            case events.SubagentEvent(name, inner):
                if name not in self._subagents:
                    self._subagents[name] = _SubagentTranslator(self._root, name)
                yield from self._subagents[name].updates_for(inner)
            case events.Text():
                yield _message(event.text)
            case events.Reasoning(text) if text:
                yield schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text))
            case events.TextDiscarded():
                yield _message(f"\n\n{event.message}\n\n")
            case events.Notice():
                yield _notice(event.message, "info" if isinstance(event, events.InfoNotice) else "warning")
            case events.Failure(finish_reason="length" | "refused"):  # Any other is the prompt's error.
                yield _notice(event.message, "info")
            case events.Steered():
                yield _user_message(event.text)
            case events.Retrieved():
                spans = [
                    (item["path"], item["start_line"], item["end_line"]) for item in event.context["passages"]
                ]
                if spans or event.terms:
                    yield self.retrieval_call(spans, event.terms)
                if event.is_answer:
                    yield _message(render_context(event.context) + "\n")
            case events.ToolCalled():
                self._subagents.clear()
                self._output = ""
                self._running_call_id = event.id
                yield self._call_start(event)
            case events.ToolApproved():
                yield schema.ToolCallProgress(tool_call_id=event.id, status="in_progress")
            case events.ChecklistUpdated():
                entries = [
                    schema.PlanEntry(content=step.text, priority="medium", status=step.status)
                    for step in event.steps
                ]
                yield schema.AgentPlanUpdate(entries=entries)
            case events.ToolOutput():
                self._output = truncate_middle(self._output + event.text, _MAX_OUTPUT_SIZE)
                yield schema.ToolCallProgress(tool_call_id=event.id, content=[literal_content(self._output)])
            case events.ToolResult():
                self._running_call_id = ""
                yield self._call_result(event)
            case events.Done():
                yield from self.fail_running_call()
                if event.stop_reason == "cancelled":
                    yield _notice("Stopped.", "info")
                unverified = [
                    f"`{labelled_path(item)}:{item['start_line']}`"
                    for item in event.citations
                    if not item["verified"]
                ]
                if unverified:
                    yield _message(
                        f"\n\nUnverified, as the model was not shown them: {', '.join(unverified)}"
                    )

    def fail_running_call(self) -> Iterator[SessionUpdate]:
        """End a call that has no result because its turn was cancelled."""
        if self._running_call_id:
            yield schema.ToolCallProgress(tool_call_id=self._running_call_id, status="failed")
            self._running_call_id = ""

    def finished_call(self, call: events.ToolCalled, result: ResultPart) -> schema.ToolCallStart:
        outcome = {
            "status": "failed" if result.failed else "completed",
            "content": [literal_content(truncate_middle(result.text, _MAX_OUTPUT_SIZE))],
        }
        return self._call_start(call).model_copy(update=outcome)

    def retrieval_call(self, spans: list[tuple[str, int, int]], terms: str = "") -> schema.ToolCallStart:
        locations = [
            schema.ToolCallLocation(path=str(self._root / path), line=start, field_meta={"endLine": end})
            for path, start, end in spans
        ]
        return schema.ToolCallStart(
            tool_call_id=f"context_{new_id()}",
            title=f"Context: {pluralize(len(locations), 'passage')}",
            kind="search",
            status="completed",
            locations=locations,
            content=[literal_content(f"Searched for: {terms}")] if terms else None,
        )

    def _call_start(self, call: events.ToolCalled) -> schema.ToolCallStart:
        path = call.arguments.get("path")
        is_in_repository = isinstance(path, str) and not (
            call.arguments.get("source") or split_label(self._root, path)[0]
        )
        has_path = is_in_repository and path != ""
        return schema.ToolCallStart(
            tool_call_id=call.id,
            title=f"{call.label} {call.subject}".strip(),
            kind=TOOL_KINDS.get(call.effect, "other"),
            status="pending" if call.effect and call.effect.needs_approval else "in_progress",
            locations=[self._location(str(path), call.arguments.get("start_line"))] if has_path else None,
            raw_input=call.arguments,
        )

    def _call_result(self, result: events.ToolResult) -> schema.ToolCallProgress:
        content: list[Any] = [diff_content(self._root, change) for change in result.changes]
        content.append(literal_content(truncate_middle(result.text, _MAX_OUTPUT_SIZE)))
        return schema.ToolCallProgress(
            tool_call_id=result.id, status="failed" if result.error else "completed", content=content
        )

    def _location(self, path: str, line: object) -> schema.ToolCallLocation:
        number = line if isinstance(line, int) and line > 0 else None
        return schema.ToolCallLocation(path=str(self._root / path), line=number)


class _SubagentTranslator:
    """Shows a subagent as a tool call that ends with its report. Its own calls carry its name."""

    def __init__(self, root: Path, name: str) -> None:
        self._name = name
        self._calls = EventTranslator(root)
        self._id = ""

    def updates_for(self, event: events.Event) -> Iterator[SessionUpdate]:
        for update in self._translate(event):
            update.field_meta = {"agent": self._name}
            yield update

    def _translate(self, event: events.Event) -> Iterator[SessionUpdate]:
        match event:
            case events.SubagentStatus() if not self._id:
                self._id = f"helper_{new_id()}"
                title = f"Helper {self._name}"
                yield schema.ToolCallStart(
                    tool_call_id=self._id, title=title, kind="other", status="in_progress"
                )
            case events.SubagentStatus("working" | "asking"):
                yield schema.ToolCallProgress(tool_call_id=self._id, status="in_progress")
            case events.SubagentStatus(state, text):
                yield from self._calls.fail_running_call()
                yield schema.ToolCallProgress(
                    tool_call_id=self._id,
                    status="completed" if state == "done" else "failed",
                    content=[literal_content(truncate_middle(text or state, _MAX_OUTPUT_SIZE))],
                )
            case events.Notice(message):
                yield _notice(f"{self._name}: {message}", "info")
            case events.Text() | events.Reasoning():
                pass  # Deltas from several subagents would mix in one message.
            case _:
                for update in self._calls.updates_for(event):
                    if isinstance(update, schema.ToolCallStart):
                        update.title = f"{self._name}: {update.title}"
                    yield update


def usage_update(usage: ContextUsage, bill: Bill) -> schema.UsageUpdate:
    cost = None if bill.is_partial else schema.Cost(amount=bill.total, currency="USD")
    return schema.UsageUpdate(used=usage.used, size=usage.size, cost=cost)


def _notice(text: str, severity: str) -> schema.SessionUpdateNotice:
    return schema.SessionUpdateNotice(title=text, severity=severity)


def notice_as_text(update: schema.SessionUpdateNotice) -> SessionUpdate:
    """Convert a notice for an editor that shows none. A minor one stays out of the answer."""
    if update.severity == "info":
        return schema.AgentThoughtChunk(content=schema.TextContentBlock(text=f"{update.title}\n"))
    return _message(f"{update.title}\n\n")


def diff_content(root: Path, change: TextChange) -> schema.FileEditToolCallContent:
    return schema.FileEditToolCallContent(
        path=str(root / change.path), old_text=change.before, new_text=change.after
    )


def literal_content(text: str) -> schema.ContentToolCallContent:
    """Wrap text in a code fence, since editors render content as Markdown."""
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=code_fence(text)))


def _message(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))


def _user_message(text: str) -> schema.UserMessageChunk:
    return schema.UserMessageChunk(content=schema.TextContentBlock(text=text))


def replay_updates(agent: Agent, translator: EventTranslator) -> Iterator[SessionUpdate]:
    """Yield the updates that an editor would have received for a saved conversation."""
    transcript = agent.conversation.transcript()
    results = {
        message.call_id: part
        for message in transcript
        for part in message.parts
        if isinstance(message, ToolMessage) and isinstance(part, ResultPart)
    }
    for message in transcript:
        if isinstance(message, UserMessage) and message.user_text:
            yield _user_message(message.user_text)
        for part in message.parts:
            if isinstance(part, RetrievedPart):
                shown = (item for item in agent.conversation.shown.ranges if item.part_id == part.id)
                if spans := [(item.path, item.start, item.end) for item in shown]:
                    yield translator.retrieval_call(spans)
            elif isinstance(part, TextPart) and part.text:
                yield from translator.updates_for(events.Text(f"{part.text}\n\n"))
            elif isinstance(part, CallPart) and part.id in results:
                yield translator.finished_call(agent.describe_call(part), results[part.id])
    if steps := latest_checklist(agent.conversation):
        yield from translator.updates_for(events.ChecklistUpdated(steps))
