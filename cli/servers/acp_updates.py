"""A turn's events, as the Agent Client Protocol's updates."""

from pathlib import Path
from typing import Any

from acp import schema

from agent import events
from agent.conversation.messages import clip, new_id
from agent.permissions.policy import Proposal
from cli.views.calls import describe_call
from indexer.base.passages import fenced

_KINDS: dict[str, Any] = {
    **dict.fromkeys(("search_code", "find_symbol", "grep"), "search"),
    **dict.fromkeys(("read_file", "list_directory"), "read"),
    **dict.fromkeys(("write_file", "edit_file"), "edit"),
    **dict.fromkeys(("execute_command", "manage_job", "check"), "execute"),
}
_SHOWN_OUTPUT = 8000


def said(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(content=schema.TextContentBlock(text=text))


class Updates:
    def __init__(self, root: Path) -> None:
        self._root, self._output = root, ""
        self._diffs: dict[str, list[Any]] = {}

    def of(self, event: events.Event) -> Any:
        match event:
            case events.Text(text):
                return said(text)
            case events.Notice(message):
                return said(f"{message}\n\n")
            case events.Retrieved(context):
                places = [
                    self._place(passage["path"], passage["start_line"]) for passage in context["passages"]
                ]
                title, name = f"Context: {len(places)} passages", f"context_{new_id()}"
                return schema.ToolCallStart(
                    tool_call_id=name, title=title, kind="search", status="completed", locations=places
                )
            case events.ToolCalled(call_id, name, arguments):
                self._output, path, line = "", arguments.get("path"), arguments.get("start_line")
                return schema.ToolCallStart(
                    tool_call_id=call_id,
                    title=" ".join(describe_call(name, arguments)).strip(),
                    kind=_KINDS.get(name, "other"),
                    status="in_progress",
                    locations=[self._place(path, line)] if isinstance(path, str) and path else None,
                    raw_input=arguments,
                )
            case events.ToolOutput(call_id, text):
                self._output = clip(self._output + text, _SHOWN_OUTPUT)
                return schema.ToolCallProgress(tool_call_id=call_id, content=[_literal(self._output)])
            case events.ToolResult(call_id, _, text, error):
                diff = self._diffs.pop(call_id, [])
                content = [*([] if error else diff), _literal(clip(text, _SHOWN_OUTPUT))]
                return schema.ToolCallProgress(
                    tool_call_id=call_id, status="failed" if error else "completed", content=content
                )
            case events.Done(citations=citations):
                unseen = [
                    f"`{item['path']}:{item['start_line']}`" for item in citations if not item["verified"]
                ]
                return (
                    said(f"\n\nUnverified, as the model was not shown them: {', '.join(unseen)}")
                    if unseen
                    else None
                )
        return None

    def note_proposal(self, proposal: Proposal) -> None:
        if proposal.kind == "edit":
            path = str(self._root / proposal.subject)
            diff = schema.FileEditToolCallContent(
                path=path, old_text=proposal.before, new_text=proposal.after
            )
            self._diffs[proposal.call_id] = [diff]

    def permission(self, proposal: Proposal) -> dict[str, Any]:
        """The arguments of a request for the user's approval."""
        warning = f"\nCareful: this command {proposal.risk}." if proposal.risk else ""
        content = self._diffs.get(proposal.call_id) or [_literal(proposal.subject + warning)]
        options = [
            schema.PermissionOption(option_id="yes", name="Allow", kind="allow_once"),
            schema.PermissionOption(
                option_id="always", name=f"Always allow {proposal.kind}s", kind="allow_always"
            ),
            schema.PermissionOption(option_id="no", name="Reject", kind="reject_once"),
        ]
        return {
            "tool_call": schema.ToolCallUpdate(
                tool_call_id=proposal.call_id, status="pending", content=content
            ),
            "options": [option for option in options if not (proposal.risk and option.option_id == "always")],
        }

    def _place(self, path: str, line: object) -> schema.ToolCallLocation:
        return schema.ToolCallLocation(
            path=str(self._root / path), line=line if isinstance(line, int) and line > 0 else None
        )


def _literal(text: str) -> schema.ContentToolCallContent:
    """Editors render content as Markdown."""
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=fenced(text)))
