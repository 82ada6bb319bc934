"""A turn's events, as the Agent Client Protocol's updates."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp import schema

from agent import events
from agent.connection import Connection
from agent.conversation.messages import ResultPart, new_id
from agent.permissions.effects import Effect, TextChange
from agent.sizes import truncate_middle
from indexer.common.passages import Context, fenced, render_context
from indexer.common.source_names import labelled_path, split_label

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.UsageUpdate
)

KINDS: dict[Effect | None, schema.ToolKind] = {
    Effect.SEARCH: "search",
    Effect.READ: "read",
    Effect.DISPLAY: "think",
    Effect.EDIT: "edit",
    Effect.COMMAND: "execute",
    Effect.JOB: "execute",
}
_SHOWN_OUTPUT = 8000


class EventTranslator:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._open_call = ""
        self._output = ""  # Of the running call. Each update replaces the last, so it holds all of it.
        self._helpers: dict[str, _HelperTranslator] = {}  # Those of the running call.

    def updates_for(self, event: events.Event) -> Iterator[Update]:
        match event:
            case events.SubagentEvent(name, inner):
                if name not in self._helpers:
                    self._helpers[name] = _HelperTranslator(self._root, name)
                yield from self._helpers[name].updates_for(inner)
            case events.Text():
                yield _message(event.text)
            case events.Reasoning(text) if text:
                yield schema.AgentThoughtChunk(content=schema.TextContentBlock(text=text))
            case events.TextDiscarded():
                yield _message(f"\n\n{event.message}\n\n")
            case events.InfoNotice():
                yield thought(event.message)
            case events.Notice():
                yield _message(f"{event.message}\n\n")
            case events.Retrieved():
                yield self._retrieval(event.context)
                if event.is_answer:
                    yield _message(render_context(event.context) + "\n")
            case events.ToolCalled():
                self._helpers.clear()
                self._output = ""
                self._open_call = event.id
                yield self._call(event)
            case events.ToolApproved():
                yield schema.ToolCallProgress(tool_call_id=event.id, status="in_progress")
            case events.Plan():
                entries = [
                    schema.PlanEntry(content=step.text, priority="medium", status=step.status)
                    for step in event.steps
                ]
                yield schema.AgentPlanUpdate(entries=entries)
            case events.ToolOutput():
                self._output = truncate_middle(self._output + event.text, _SHOWN_OUTPUT)
                yield schema.ToolCallProgress(tool_call_id=event.id, content=[literal_content(self._output)])
            case events.ToolResult():
                self._open_call = ""
                yield self._result(event)
            case events.Done():
                if self._open_call:  # The turn was cancelled.
                    yield schema.ToolCallProgress(tool_call_id=self._open_call, status="failed")
                    self._open_call = ""
                unverified = [
                    f"`{labelled_path(item)}:{item['start_line']}`"
                    for item in event.citations
                    if not item["verified"]
                ]
                if unverified:
                    yield _message(
                        f"\n\nUnverified, as the model was not shown them: {', '.join(unverified)}"
                    )

    def finished_call(self, call: events.ToolCalled, result: ResultPart) -> schema.ToolCallStart:
        ending = {
            "status": "failed" if result.failed else "completed",
            "content": [literal_content(truncate_middle(result.text, _SHOWN_OUTPUT))],
        }
        return self._call(call).model_copy(update=ending)

    def _retrieval(self, context: Context) -> schema.ToolCallStart:
        places = [self._place(passage["path"], passage["start_line"]) for passage in context["passages"]]
        return schema.ToolCallStart(
            tool_call_id=f"context_{new_id()}",
            title=f"Context: {len(places)} passages",
            kind="search",
            status="completed",
            locations=places,
        )

    def _call(self, call: events.ToolCalled) -> schema.ToolCallStart:
        path = call.arguments.get("path")
        is_own = isinstance(path, str) and not (
            call.arguments.get("source") or split_label(self._root, path)[0]
        )
        has_path = is_own and path != ""
        return schema.ToolCallStart(
            tool_call_id=call.id,
            title=f"{call.label} {call.subject}".strip(),
            kind=KINDS.get(call.effect, "other"),
            status="pending" if call.effect and call.effect.needs_approval else "in_progress",
            locations=[self._place(str(path), call.arguments.get("start_line"))] if has_path else None,
            raw_input=call.arguments,
        )

    def _result(self, result: events.ToolResult) -> schema.ToolCallProgress:
        content: list[Any] = [literal_content(truncate_middle(result.text, _SHOWN_OUTPUT))]
        if result.change:
            content.insert(0, diff_content(self._root, result.change))
        return schema.ToolCallProgress(
            tool_call_id=result.id, status="failed" if result.error else "completed", content=content
        )

    def _place(self, path: str, line: object) -> schema.ToolCallLocation:
        number = line if isinstance(line, int) and line > 0 else None
        return schema.ToolCallLocation(path=str(self._root / path), line=number)


class _HelperTranslator:
    """A helper is shown as a call that ends with its report. Its own calls carry its name."""

    def __init__(self, root: Path, name: str) -> None:
        self._name = name
        self._calls = EventTranslator(root)
        self._id = ""

    def updates_for(self, event: events.Event) -> Iterator[Update]:
        for update in self._unnamed_updates(event):
            update.field_meta = {"agent": self._name}
            yield update

    def _unnamed_updates(self, event: events.Event) -> Iterator[Update]:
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
                yield from self._calls.updates_for(
                    events.Done("cancelled")
                )  # Ends a call that is still open.
                yield schema.ToolCallProgress(
                    tool_call_id=self._id,
                    status="completed" if state == "done" else "failed",
                    content=[literal_content(truncate_middle(text or state, _SHOWN_OUTPUT))],
                )
            case events.Notice(message):
                yield thought(f"{self._name}: {message}")
            case events.Text() | events.Reasoning():
                pass  # The pieces of several streams would mix in one message.
            case _:
                for update in self._calls.updates_for(event):
                    if isinstance(update, schema.ToolCallStart):
                        update.title = f"{self._name}: {update.title}"
                    yield update


def usage_update(connection: Connection) -> schema.UsageUpdate:
    bill = connection.session.bill
    cost = None if bill.is_partial else schema.Cost(amount=bill.total, currency="USD")
    return schema.UsageUpdate(used=connection.used_tokens(), size=connection.window.size, cost=cost)


def thought(text: str) -> schema.AgentThoughtChunk:
    """A line that stays out of the answer."""
    return schema.AgentThoughtChunk(content=schema.TextContentBlock(text=f"{text}\n"))


def diff_content(root: Path, change: TextChange) -> schema.FileEditToolCallContent:
    return schema.FileEditToolCallContent(
        path=str(root / change.path), old_text=change.before, new_text=change.after
    )


def literal_content(text: str) -> schema.ContentToolCallContent:
    """Text in a fence, since editors render content as Markdown."""
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=fenced(text)))


def _message(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))
