"""The agent as a front end drives it. Any number can run in one process."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import structs

from agent.connection import Connection
from agent.context.briefing import Prompt
from agent.context.pins import pins_of, unfitted_warnings
from agent.context.query import retrieval_query
from agent.conversation.history import Conversation
from agent.conversation.locking import sole_use
from agent.conversation.messages import UserMessage
from agent.conversation.parts import RequestPart, new_id
from agent.conversation.rewinding import rewound
from agent.conversation.storage import conversation_file, save_conversation
from agent.events import Aside, Done, Emit, Failure, Notice, Retrieved
from agent.exchange import Exchange
from agent.helpers.delegate import Delegate
from agent.images import image_from_file
from agent.inbox import Inbox
from agent.index import AsyncIndex
from agent.loop import Turn
from agent.session import Session
from agent.tasks import run_abandonable
from agent.workspace.reads import ReadLog
from indexer.api import GetContext, ReadMentions
from indexer.base.errors import McError, UsageError, describe_error
from indexer.base.passages import Context

_NO_MODEL = (
    "No model answered, because none is named. To connect one, run `mc config model PROVIDER:NAME` "
    "(such as ollama:qwen3:8b or deepseek:deepseek-v4-pro), and `mc auth PROVIDER` if it needs a key."
)
_IN_USE = "Another mc is in a turn of this conversation. This one goes on when that has ended."
_MOST_IMAGES = 20


class Agent:
    """A session, and the model that it talks to. The model is first contacted when it is needed."""

    def __init__(self, session: Session, has_helpers: bool = True) -> None:
        if has_helpers:
            session = replace(session, toolset=session.toolset.with_more([Delegate(lambda: self._turn)]))
        self.session = session
        self._turn: Turn | None = None  # The latest.
        self.model_name = session.settings.model
        self.connection: Connection | None = None

    async def run_turn(self, prompt: Prompt, emit: Emit, inbox: Inbox | None = None) -> None:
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
                connection = await self.connect()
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
            if assumed := connection.model.introduction():
                emit(Aside(assumed))
            for warning in (*self.session.mcp.take_warnings(), *self.session.skills.take_warnings()):
                emit(Aside(warning))
            self._turn = Turn(connection, prompt, emit, inbox or Inbox(), self._with_mentions)
            await self._turn.run()

    async def connect(self) -> Connection:
        return self.connection or await self.switch_model(self.model_name)

    async def switch_model(self, name: str) -> Connection:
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
            connection = await self.connect()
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
            await self._go_on_with(rewound(conversation, position))
            if self.session.conversation.messages:
                self.session.save()
            else:
                conversation_file(conversation).unlink(missing_ok=True)
        return whole.id

    async def preview_context(self, prompt: Prompt, index: AsyncIndex) -> Context:
        """The code that a turn would start with, which depends on the model's window."""
        with suppress(McError):  # With no key there is no window to learn, and still code to show.
            await self.connect()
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
        async with sole_use(self.session.conversation, on_wait) as latest:
            if latest is not self.session.conversation:
                await self._go_on_with(latest)
            yield

    async def _go_on_with(self, conversation: Conversation) -> None:
        """Take another version of the same conversation. What the user has granted stays."""
        await self._disconnect()
        reads = ReadLog(self.session.workspace.files)
        self.session = replace(self.session, conversation=conversation, reads=reads)

    async def _with_mentions(self, prompt: Prompt, emit: Emit) -> Prompt:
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
                    await run_abandonable(partial(image_from_file, Path(mention["file"]), mention["name"]))
                )
            except (McError, OSError) as error:
                emit(Notice(f"@{mention['name']} is not attached. {describe_error(error)}"))
        return replace(prompt, pins=prompt.pins + pins_of(mentions), images=tuple(images))

    async def _answer_with_code(self, prompt: Prompt, emit: Emit) -> None:
        index = AsyncIndex.for_turn(self.session.workspace.root, emit)
        context = await self._retrieve_unfitted(prompt, index)
        emit(Retrieved(context, is_answer=True))
        for warning in unfitted_warnings(self.session.workspace.root, prompt.pins, context):
            emit(Notice(warning))
        emit(Notice(_NO_MODEL))
        emit(Done("no_model"))

    async def _retrieve_unfitted(self, prompt: Prompt, index: AsyncIndex) -> Context:
        query = retrieval_query(self.session.conversation, prompt.question, prompt.attached)
        return await index.ask(GetContext(query, self.session.settings.budget, prompt.pins))

    async def _disconnect(self) -> None:
        if self.connection:
            await self.connection.model.close()
        self.connection = None
