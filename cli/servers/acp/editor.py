"""What a session sends to the editor: ordered updates, permission requests and reads of unsaved buffers."""

import asyncio
from pathlib import Path

import acp
from acp import schema

from agent.permissions.effects import Effect, Proposal
from agent.permissions.policy import Decision
from cli.servers.acp.updates import TOOL_KINDS, SessionUpdate, diff_content, literal_content

_READ_TIMEOUT = 5  # Seconds.
_DECISIONS = {
    "yes": Decision(approved=True),
    "always": Decision(approved=True, always="conversation"),
    "repository": Decision(approved=True, always="repository"),
}


class EditorClient:
    def __init__(self, client: acp.Client, session_id: str, root: Path) -> None:
        self._client = client
        self._session_id = session_id
        self._root = root
        self._outbox: list[SessionUpdate] = []
        self._sender: asyncio.Task[None] | None = None

    def post(self, update: SessionUpdate) -> None:
        """Queue an update to be sent in order, without waiting."""
        self._outbox.append(update)
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_outbox())

    async def flush(self) -> None:
        if self._sender:
            await asyncio.shield(self._sender)

    async def ask_user(self, proposal: Proposal) -> Decision:
        await self.flush()  # The editor must know of a call before it is asked about it.
        call = schema.ToolCallUpdate(
            tool_call_id=proposal.call_id,
            title=f"{proposal.agent}: {_permission_title(proposal)}"
            if proposal.agent
            else _permission_title(proposal),
            field_meta={"agent": proposal.agent} if proposal.agent else None,
            kind=TOOL_KINDS.get(proposal.effect, "other"),
            status="pending",
            content=[self._permission_content(proposal)],
            locations=[schema.ToolCallLocation(path=str(self._root / proposal.subject))]
            if proposal.change
            else None,
        )
        response = await self._client.request_permission(
            session_id=self._session_id, tool_call=call, options=_permission_options(proposal)
        )
        if not isinstance(response.outcome, schema.AllowedOutcome):
            raise asyncio.CancelledError  # The editor has cancelled the turn.
        return _DECISIONS.get(response.outcome.option_id, Decision(approved=False))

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

    def _permission_content(
        self, proposal: Proposal
    ) -> schema.FileEditToolCallContent | schema.ContentToolCallContent:
        if proposal.change:
            return diff_content(self._root, proposal.change)
        folder = [f"in {self._root / proposal.location}"] if proposal.effect is Effect.COMMAND else []
        return literal_content("\n".join([proposal.subject, *folder, *proposal.warnings]))


def _permission_title(proposal: Proposal) -> str:
    subject = " ".join(proposal.subject.split())
    if proposal.change:
        return f"{'Create' if proposal.change.before is None else 'Edit'} {subject}"
    if proposal.effect is Effect.COMMAND:
        return f"Run {subject}" + ("" if proposal.location == "." else f" (in {proposal.location})")
    return f"Remember {subject}" if proposal.effect is Effect.NOTE else subject


def _permission_options(proposal: Proposal) -> list[schema.PermissionOption]:
    options = [schema.PermissionOption(option_id="yes", name="Allow", kind="allow_once")]
    always = f"Always allow {proposal.grants_text}"
    if proposal.grants:
        options.append(schema.PermissionOption(option_id="always", name=always, kind="allow_always"))
    if proposal.can_save_grants:
        name = f"{always}, and remember for this repository"
        options.append(schema.PermissionOption(option_id="repository", name=name, kind="allow_always"))
    return [*options, schema.PermissionOption(option_id="no", name="Reject", kind="reject_once")]
