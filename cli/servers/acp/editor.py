"""What a session sends to the editor: ordered updates, permission requests, questions and reads of unsaved buffers."""

import asyncio
from pathlib import Path
from typing import Any

import acp
from acp import schema

from agent.conversation.messages import new_id
from agent.permissions.effects import Effect, Proposal
from agent.permissions.policy import Decision, Question
from cli.render.plain import escape_controls
from cli.servers.acp.updates import TOOL_KINDS, SessionUpdate, diff_content, literal_content, notice_as_text

_READ_TIMEOUT = 5  # Seconds.
_DECISIONS = {
    "yes": Decision(approved=True),
    "always": Decision(approved=True, always="conversation"),
    "repository": Decision(approved=True, always="repository"),
}


class EditorClient:
    def __init__(
        self, client: acp.Client, capabilities: schema.ClientCapabilities, session_id: str, root: Path
    ) -> None:
        self.has_buffers = bool(capabilities.fs and capabilities.fs.read_text_file)
        self._has_notices = bool(capabilities.session and capabilities.session.notices)
        self._has_forms = bool(capabilities.elicitation and capabilities.elicitation.form)
        self._client = client
        self._session_id = session_id
        self._root = root
        self._outbox: list[SessionUpdate] = []
        self._sender: asyncio.Task[None] | None = None

    def post(self, update: SessionUpdate) -> None:
        """Queue an update to be sent in order, without waiting."""
        if isinstance(update, schema.SessionUpdateNotice) and not self._has_notices:
            update = notice_as_text(update)
        self._outbox.append(update)
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_outbox())

    async def flush(self) -> None:
        if self._sender:
            await asyncio.shield(self._sender)

    async def ask_user(self, proposal: Proposal) -> Decision:
        prefix = f"{proposal.agent}: " if proposal.agent else ""
        paths = [str(self._root / change.path) for change in proposal.changes]
        call = schema.ToolCallUpdate(
            tool_call_id=proposal.call_id,
            title=prefix + _permission_title(proposal),
            field_meta={"agent": proposal.agent} if proposal.agent else None,
            kind=TOOL_KINDS.get(proposal.effect, "other"),
            status="pending",
            content=self._permission_content(proposal),
            locations=[schema.ToolCallLocation(path=path) for path in paths] or None,
        )
        choice = await self._choose(call, _permission_options(proposal))
        return _DECISIONS.get(choice, Decision(approved=False))

    async def ask_question(self, question: Question) -> str:
        """Ask with a form. An editor without forms can only offer the options, as if they were permissions."""
        if self._has_forms:
            await self.flush()
            form = schema.ElicitationFormSessionMode(
                session_id=self._session_id, requested_schema=_question_form(question)
            )
            response = await self._client.create_elicitation(message=question.text, mode=form)
            fields = response.model_dump().get("content") or {}
            return str(fields.get("answer") or fields.get("choice") or "")
        options = [
            schema.PermissionOption(option_id=text, name=text, kind="allow_once") for text in question.options
        ]
        skip = schema.PermissionOption(option_id=new_id(), name="Skip", kind="reject_once")
        call = schema.ToolCallUpdate(tool_call_id=f"question_{new_id()}", title=question.text, kind="other")
        choice = await self._choose(call, [*options, skip])
        return choice if choice in question.options else ""

    async def read_buffer(self, file: Path) -> str | None:
        try:
            async with asyncio.timeout(_READ_TIMEOUT):
                response = await self._client.read_text_file(session_id=self._session_id, path=str(file))
        except (acp.RequestError, TimeoutError, ValueError):  # Some editors refuse a file that is not open.
            return None
        return response.content

    async def _send_outbox(self) -> None:
        while self._outbox:
            await self._client.session_update(session_id=self._session_id, update=self._outbox.pop(0))

    async def _choose(self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]) -> str:
        await self.flush()  # The editor must know of a call before it is asked about it.
        response = await self._client.request_permission(
            session_id=self._session_id, tool_call=call, options=options
        )
        if not isinstance(response.outcome, schema.AllowedOutcome):
            raise asyncio.CancelledError  # The editor has cancelled the turn.
        return response.outcome.option_id

    def _permission_content(self, proposal: Proposal) -> list[Any]:
        diffs = [diff_content(self._root, change) for change in proposal.changes]
        place = "the root" if proposal.location == "." else self._root / proposal.location
        folder = [f"(in {place})"] if proposal.effect is Effect.COMMAND else []
        lines = proposal.warnings if diffs else [proposal.subject, *folder, *proposal.warnings]
        return [*diffs, literal_content(escape_controls("\n".join(lines)))] if lines else diffs


def _question_form(question: Question) -> schema.ElicitationSchema:
    choice = schema.ElicitationStringPropertySchema(title="Options", enum=list(question.options))
    answer = schema.ElicitationStringPropertySchema(title="Your own answer")
    return schema.ElicitationSchema(
        properties={"choice": choice, "answer": answer} if question.options else {"answer": answer}
    )


def _permission_title(proposal: Proposal) -> str:
    subject = " ".join(proposal.subject.split())
    if proposal.changes:
        first = proposal.changes[0]
        verb = "Create" if first.before is None else "Edit" if first.path == proposal.subject else "Change"
        return f"{verb} {subject}"
    if proposal.effect is Effect.COMMAND:
        return f"Run {subject}" + ("" if proposal.location == "." else f" (in {proposal.location})")
    return f"Remember {subject}" if proposal.effect is Effect.NOTE else subject


def _permission_options(proposal: Proposal) -> list[schema.PermissionOption]:
    options = [schema.PermissionOption(option_id="yes", name="Allow", kind="allow_once")]
    always = f"Always allow {proposal.grants_text}"
    if proposal.grants:
        options.append(schema.PermissionOption(option_id="always", name=always, kind="allow_always"))
    if proposal.can_save_grants:
        name = f"{always} in this repository"
        options.append(schema.PermissionOption(option_id="repository", name=name, kind="allow_always"))
    return [*options, schema.PermissionOption(option_id="no", name="Reject", kind="reject_once")]
