"""The agent as a front end drives it. Any number can run in one process."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from agent.connection import Connection
from agent.context.pins import mentioned_pins, missing_pin_warnings
from agent.context.reasons import why_shown
from agent.context.retrieval import retrieval_query
from agent.context.shown_lines import ShownLines
from agent.conversation.history import Conversation, rewind_to
from agent.conversation.images import image_from_file
from agent.conversation.inputs import Inbox, UserPrompt
from agent.conversation.locking import lock_conversation
from agent.conversation.messages import CallPart, RequestPart, UserMessage, new_id
from agent.conversation.storage import conversation_file, save_conversation
from agent.events import Done, Emit, Failure, InfoNotice, Notice, Retrieved, ToolCalled
from agent.exchange import Exchange
from agent.execution.jobs import Jobs
from agent.index import AsyncIndex
from agent.loop import Turn
from agent.models.cost import Bill
from agent.permissions.modes import Modes
from agent.session import Session
from agent.skills.library import SkillLibrary
from agent.subagents.delegate import Delegate
from agent.tasks import run_in_daemon_thread
from agent.user_command import run_user_command
from agent.workspace.files import ReadLog
from agent.workspace.workspace import Workspace
from indexer.api import GetContext, LineRange, ReadMentions
from indexer.common.errors import McError, UsageError, describe_error
from indexer.common.passages import Context
from indexer.common.settings import Settings

if TYPE_CHECKING:
    from agent.models.client import ModelClient

_NO_MODEL = (
    "No model answered, because none is named. To connect one, run `mc config model PROVIDER:NAME` "
    "(such as ollama:qwen3:8b or deepseek:deepseek-v4-pro), and `mc auth PROVIDER` if it needs a key."
)
_IN_USE = "Another mc is in a turn of this conversation. This one goes on when that has ended."
_MOST_IMAGES = 20


class ContextUsage(NamedTuple):
    used: int
    size: int


class ShownCode(NamedTuple):
    lines: LineRange
    reason: str
    file: Path | None


class Agent:
    """A session, and the model that it talks to. The model is first contacted when it is needed."""

    def __init__(self, session: Session, has_helpers: bool = True) -> None:
        if has_helpers:
            session = replace(session, toolset=session.toolset.with_tools([Delegate(lambda: self._turn)]))
        self.session = session
        self._turn: Turn | None = None  # The latest.
        self.model_name = session.settings.model
        self.connection: Connection | None = None

    @property
    def root(self) -> Path:
        return self.session.workspace.root

    @property
    def conversation(self) -> Conversation:
        return self.session.conversation

    @property
    def settings(self) -> Settings:
        return self.session.settings

    @property
    def modes(self) -> Modes:
        return self.session.modes

    @property
    def bill(self) -> Bill:
        return self.session.bill

    @property
    def skills(self) -> SkillLibrary:
        return self.session.skills

    @property
    def jobs(self) -> Jobs:
        return self.session.jobs

    @property
    def workspace(self) -> Workspace:
        return self.session.workspace

    @property
    def read_only(self) -> bool:
        return self.session.toolset.read_only

    @property
    def warnings(self) -> Sequence[str]:
        return self.session.warnings

    def mask(self, text: str) -> str:
        return self.workspace.secrets.mask(text)

    def context_usage(self) -> ContextUsage | None:
        return self.connection and ContextUsage(self.connection.used_tokens(), self.connection.window.size)

    def shown_code(self) -> list[ShownCode]:
        files = self.workspace.files
        shown = []
        for lines in ShownLines(self.conversation.shown, files.lines).held():
            external = files.sources.find(lines.path)
            shown.append(
                ShownCode(lines, why_shown(self.conversation, lines), external.file if external else None)
            )
        return shown

    def describe_call(self, call: CallPart) -> ToolCalled:
        return self.session.toolset.describe(call, self.mask)

    async def run_shell_command(self, command: str, emit: Emit) -> str:
        return await run_user_command(self.session, command, emit)

    async def run_turn(self, prompt: UserPrompt, emit: Emit, inbox: Inbox | None = None) -> None:
        """Answer a prompt. The last event is `Done`, unless the prompt itself is wrong.

        To steer the turn, add a line to `inbox`. To stop it, cancel its task.
        """
        if not prompt.question.strip():
            raise UsageError("The question is empty. Say what you want to know or to have done.")
        async with AsyncExitStack() as held:
            try:
                prompt = await self._with_mentions(prompt, emit)
                if len(prompt.images) > _MOST_IMAGES:
                    raise UsageError(f"A request can have {_MOST_IMAGES} images at most. Send fewer.")
                if not self.model_name:
                    await self._answer_with_code(prompt, emit)
                    return
                await held.enter_async_context(self._sole_use(lambda: emit(Notice(_IN_USE))))
                connection = await self._connect()
                prompt = connection.with_skill(prompt)
            except asyncio.CancelledError:
                emit(Done("cancelled"))
                raise
            except UsageError:
                raise
            except McError as error:
                emit(Failure(str(error)))
                emit(Done("error"))
                return
            if assumed := connection.model.take_assumption_notice():
                emit(InfoNotice(assumed))
            for warning in (*self.session.mcp.take_warnings(), *self.session.skills.take_warnings()):
                emit(InfoNotice(warning))
            self._turn = Turn(connection, prompt, emit, inbox or Inbox(), self._with_mentions)
            await self._turn.run()

    async def connect(self) -> "ModelClient":
        return (await self._connect()).model

    async def switch_model(self, name: str) -> "ModelClient":
        return (await self._open_connection(name)).model

    async def _connect(self) -> Connection:
        return self.connection or await self._open_connection(self.model_name)

    async def _open_connection(self, name: str) -> Connection:
        connection = await Connection.open(self.session, name)
        await self._disconnect()
        self.connection = connection
        self.model_name = name
        self.session.conversation.model = connection.model.endpoint.label
        return connection

    async def start_over(self, conversation: Conversation | None = None) -> None:
        """Leave this conversation for a saved one, or for a new one."""
        await self._disconnect()
        self.session = self.session.with_conversation(
            conversation or Conversation(self.session.workspace.root)
        )

    async def compact(self, focus: str, emit: Emit) -> None:
        """Replace the conversation's steps by a summary now, and say what that saved."""
        if not (self.model_name and self.session.conversation.messages):
            raise UsageError("There is nothing to compact yet.")
        async with self._sole_use(lambda: emit(Notice(_IN_USE))):
            connection = await self._connect()
            before = connection.used_tokens()
            await Exchange(connection, emit).compact_now(focus)
            emit(Notice(f"Compacted from about {before:,} tokens to {connection.used_tokens():,}."))

    async def rewind(self, position: int, on_wait: Callable[[], None]) -> str:
        """Go back to before a request, counted from 0. Returns the id under which the whole is kept."""
        async with self._sole_use(on_wait):
            conversation = self.session.conversation
            if position >= len(conversation.requests):
                raise UsageError("Another mc has rewound this conversation. /rewind lists what is left.")
            whole = structs.replace(conversation, id=new_id())
            save_conversation(whole)
            await self._go_on_with(rewind_to(conversation, position))
            if self.session.conversation.messages:
                self.session.save()
            else:
                conversation_file(conversation).unlink(missing_ok=True)
        return whole.id

    async def preview_context(self, prompt: UserPrompt, index: AsyncIndex) -> Context:
        """The code that a turn would start with, which depends on the model's window."""
        with suppress(McError):  # With no key there is no window to learn, and still code to show.
            await self._connect()
        if self.connection is None:
            return await self._retrieve_unfitted(prompt, index)
        briefing = self.connection.briefing(prompt, index, emit=lambda event: None)
        material = await briefing.gather(
            UserMessage([RequestPart(prompt.question)]), self.session.conversation
        )
        return material.context

    async def aclose(self) -> None:
        await self.session.close()
        await self._disconnect()

    @asynccontextmanager
    async def _sole_use(self, on_wait: Callable[[], None]) -> AsyncIterator[None]:
        async with lock_conversation(self.session.conversation, on_wait) as latest:
            if latest is not self.session.conversation:
                await self._go_on_with(latest)
            yield

    async def _go_on_with(self, conversation: Conversation) -> None:
        """Take another version of the same conversation. What the user has granted stays."""
        await self._disconnect()
        reads = ReadLog(self.session.workspace.files)
        self.session = replace(self.session, conversation=conversation, reads=reads)

    async def _with_mentions(self, prompt: UserPrompt, emit: Emit) -> UserPrompt:
        if "@" not in prompt.question:
            return prompt
        index = AsyncIndex.for_turn(self.session.workspace.root, emit)
        mentions = await index.ask(ReadMentions(prompt.question, self.session.folder))
        for warning in mentions["warnings"]:
            emit(Notice(warning))
        images = list(prompt.images)
        for mention in mentions["images"]:
            try:
                images.append(
                    await run_in_daemon_thread(
                        partial(image_from_file, Path(mention["file"]), mention["name"])
                    )
                )
            except (McError, OSError) as error:
                emit(Notice(f"@{mention['name']} is not attached. {describe_error(error)}"))
        return replace(prompt, pins=prompt.pins + mentioned_pins(mentions), images=tuple(images))

    async def _answer_with_code(self, prompt: UserPrompt, emit: Emit) -> None:
        index = AsyncIndex.for_turn(self.session.workspace.root, emit)
        context = await self._retrieve_unfitted(prompt, index)
        emit(Retrieved(context, is_answer=True))
        for warning in missing_pin_warnings(self.session.workspace.root, prompt.pins, context):
            emit(Notice(warning))
        emit(Notice(_NO_MODEL))
        emit(Done("no_model"))

    async def _retrieve_unfitted(self, prompt: UserPrompt, index: AsyncIndex) -> Context:
        query = retrieval_query(self.session.conversation, prompt.question, prompt.attached)
        return await index.ask(GetContext(query, self.session.settings.budget, prompt.pins))

    async def _disconnect(self) -> None:
        if self.connection:
            await self.connection.model.close()
        self.connection = None
