"""The interface that front ends use: run a turn, switch the model, compact, rewind or start over."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from msgspec import structs

from agent import prompts
from agent.context.compaction import Compactor
from agent.context.pins import missing_pin_warnings
from agent.context.retrieval import UserMessageBuilder, context_request, resolve_mentions
from agent.context.shown_lines import ShownLines
from agent.context.tracker import why_shown
from agent.conversation.history import Conversation, rewind_to
from agent.conversation.inputs import Inbox, UserPrompt
from agent.conversation.messages import CallPart, ModelMessage, RequestPart, TextPart, UserMessage, new_id
from agent.conversation.storage import conversation_file, lock_conversation, save_conversation
from agent.events import (
    Done,
    Emit,
    Failure,
    InfoNotice,
    Notice,
    Retrieved,
    ToolCalled,
    ToolOutput,
    ToolResult,
)
from agent.execution.jobs import wait_for_job
from agent.hooks.config import Hooks
from agent.index import AsyncIndex
from agent.loop import Turn
from agent.mcp.servers import McpStatus
from agent.models.cost import UsageMeter
from agent.permissions.effects import Effect
from agent.session import ModelConnection, Session, take_setup_warnings
from agent.skills.library import SkillLibrary
from agent.skills.loading import expand_skill_command
from agent.subagents.delegate import Delegate
from agent.tools.builtin.fetch_url import FetchUrl
from agent.tools.builtin.shell import job_result
from agent.workspace.files import ReadLog
from indexer.common.errors import McError, UsageError
from indexer.common.settings import Settings
from indexer.common.text import byte_size, pluralize
from indexer.protocol import CodeContext, Pointer

if TYPE_CHECKING:
    from agent.models.client import ModelClient

_NO_MODEL_MESSAGE = (
    "No model answered, because none is named. To connect one, run `mc config model PROVIDER:NAME` "
    "(such as ollama:qwen3:8b or deepseek:deepseek-v4-pro), and `mc auth PROVIDER` if it needs a key."
)
_LOCKED_MESSAGE = "Another mc is in a turn of this conversation. Waiting for that turn to end."
_MAX_IMAGES = 20
_SKILL_FRACTION = 0.5  # Of the context window, for a skill that the user invokes.
_USER_CALL_ID = "user"  # The call id of a command that the user types.


class ContextUsage(NamedTuple):
    used: int  # Tokens in the next request.
    size: int  # Tokens in the context window.


class Agent:
    """Runs turns in a session. It connects to the model on first use. One process can hold many agents."""

    def __init__(self, session: Session) -> None:
        toolset = session.toolset.with_tools([FetchUrl(), Delegate(lambda: self._turn)])
        self.session = replace(session, toolset=toolset, hooks=Hooks(session.root))
        self.model_name = session.settings.model
        self.connection: ModelConnection | None = None
        self._turn: Turn | None = None
        # These stay the same when the session is replaced.
        self.root = session.root
        self.workspace = session.workspace
        self.modes = session.modes
        self.bill = session.bill
        self.jobs = session.jobs
        self.read_only = session.read_only
        self.mask = session.mask

    async def run_turn(self, prompt: UserPrompt, emit: Emit, inbox: Inbox | None = None) -> None:
        """Answer a prompt. The last event is `Done`, unless an invalid prompt raises `UsageError`.

        To steer the turn, add a line to `inbox`. To stop it, cancel its task.
        """
        if not prompt.question.strip():
            raise UsageError("The question is empty. Say what you want to know or to have done.")
        self._turn = None
        try:
            done = await self._answer(prompt, emit, inbox or Inbox())
        except asyncio.CancelledError:
            emit(self._turn.done_event("cancelled") if self._turn else Done("cancelled"))
            raise
        except UsageError:
            raise
        except McError as error:
            done = Done("error", reason=str(error))
        if done.stop_reason == "error":
            emit(Failure(done.reason, done.finish_reason))
        elif done.reason:
            emit(Notice(done.reason))
        emit(done)

    async def _answer(self, prompt: UserPrompt, emit: Emit, inbox: Inbox) -> Done:
        prompt = await resolve_mentions(prompt, self.root, self.session.folder, emit)
        if len(prompt.images) > _MAX_IMAGES:
            raise UsageError(f"A request can have {_MAX_IMAGES} images at most. Send fewer.")
        if not self.model_name:
            request = context_request(prompt, self.conversation, self.settings.budget)
            context = await AsyncIndex.for_turn(self.root, emit).ask(request)
            emit(Retrieved(context, is_answer=True))
            for warning in missing_pin_warnings(self.root, prompt.pins, context):
                emit(Notice(warning))
            return Done("no_model", reason=_NO_MODEL_MESSAGE)
        async with self._lock(emit):
            connection = await self._ensure_connected()
            limit = max(connection.window.byte_budget(_SKILL_FRACTION) - byte_size(prompt.question), 0)
            prompt = replace(
                prompt, skill=expand_skill_command(self.skills, prompt.question, limit, self.mask)
            )
            for warning in take_setup_warnings(self.session, connection.model):
                emit(InfoNotice(warning))
            self.session.policy.unanswered.clear()
            self._turn = Turn(self.session, connection, prompt, emit, inbox)
            return _mark_declined(await self._turn.run(), self.session.policy.unanswered)

    async def run_shell_command(self, command: str, emit: Emit) -> str:
        """Run a command that the user typed, without approval, sandbox or undo. Return its report for the model."""
        if not command or "\0" in command:
            raise UsageError("Give a command after the !, as in `!git status`.")
        folder = self.session.folder
        subject = " ".join(command.split())
        emit(ToolCalled(_USER_CALL_ID, "execute_command", {"command": command}, "$", subject, Effect.COMMAND))
        job = self.jobs.start(command, self.root / folder, sandbox=None)
        timeout = self.settings.command_timeout
        await wait_for_job(job, timeout, lambda text: emit(ToolOutput(_USER_CALL_ID, text)))
        if not job.is_running():
            del self.jobs[job.id]
        await self.session.refresh_secrets()
        result = job_result(job)
        emit(ToolResult(_USER_CALL_ID, "execute_command", result.text, result.failed, result.summary))
        return self.mask(prompts.user_command(command, folder, result.text))

    async def preview_context(self, prompt: UserPrompt, index: AsyncIndex) -> CodeContext:
        """Return the code that a turn would start with, which depends on the model's context window."""
        with suppress(McError):  # Without a model or an API key, the code is retrieved with no window limit.
            await self._ensure_connected()
        if self.connection is None:
            return await index.ask(context_request(prompt, self.conversation, self.settings.budget))
        builder = UserMessageBuilder(
            self.connection.tracker, index, self.settings.budget, self.mask, lambda _: None
        )
        return await builder.preview(prompt)

    async def aclose(self) -> None:
        await self.session.close()
        await self._disconnect()

    # The model.

    async def connect(self) -> "ModelClient":
        return (await self._ensure_connected()).model

    async def switch_model(self, name: str) -> "ModelClient":
        return (await self._open_connection(name)).model

    async def set_effort(self, effort: str) -> None:
        await self._disconnect()
        self.session = replace(self.session, settings=replace(self.settings, effort=effort))

    # MCP servers.

    async def mcp_status(self) -> list[McpStatus]:
        return await self.session.mcp.status(self.settings.mcp_wait)

    async def mcp_sign_in(self, name: str, show_url: Callable[[str], None]) -> None:
        """Open a browser, and wait until the user has signed in. The next turn has the server's tools."""
        await self.session.mcp.sign_in(name, show_url)
        await self._disconnect()

    async def mcp_sign_out(self, name: str) -> None:
        await self.session.mcp.sign_out(name)
        await self._disconnect()

    # The conversation.

    async def start_over(self, conversation: Conversation | None = None) -> None:
        """Switch to a saved conversation or to a new one, without this one's approvals. Jobs keep running."""
        await self._replace_conversation(conversation or Conversation(self.root))
        skills = SkillLibrary(self.root, self.settings.skill_folders)
        self.session = replace(
            self.session, policy=replace(self.session.policy, granted=set()), skills=skills
        )

    async def compact(self, focus: str, emit: Emit) -> None:
        """Replace the conversation's earlier steps with a summary. `focus` says what the summary should keep."""
        if not (self.model_name and self.conversation.messages):
            raise UsageError("There is nothing to compact yet.")
        async with self._lock(emit):
            connection = await self._ensure_connected()
            window = connection.window
            before = window.request_size(self.conversation.messages)
            await self.session.refresh_secrets()
            compactor = Compactor(
                self.conversation, window, connection.model, UsageMeter(self.bill), self.mask, emit
            )
            await compactor.compact_now(focus)
            self.session.save()
            after = window.request_size(self.conversation.messages)
            emit(Notice(f"Compacted from about {before:,} tokens to {after:,}."))

    async def rewind(self, position: int, on_wait: Callable[[], None]) -> str:
        """Go back to before a request, counted from 0. Return the id of a backup of the whole conversation."""
        async with self._lock(lambda notice: on_wait()):
            conversation = self.conversation
            if position >= len(conversation.requests):
                raise UsageError("Another mc has rewound this conversation. /rewind lists what is left.")
            backup = structs.replace(conversation, id=new_id())
            save_conversation(backup)
            await self._replace_conversation(rewind_to(conversation, position))
            if self.conversation.messages:
                self.session.save()
            else:
                conversation_file(conversation).unlink(missing_ok=True)
        return backup.id

    async def append_exchange(self, request: str, answer: str, emit: Emit) -> None:
        """Add a request and an answer that was produced outside the conversation, such as a review."""
        async with self._lock(emit):
            self.conversation.messages += [
                UserMessage([RequestPart(request)]),
                ModelMessage([TextPart(answer)], self.model_name),
            ]
            self.session.save()

    # What front ends display.

    @property
    def conversation(self) -> Conversation:
        return self.session.conversation

    @property
    def settings(self) -> Settings:
        return self.session.settings

    @property
    def skills(self) -> SkillLibrary:
        return self.session.skills

    def describe_call(self, call: CallPart) -> ToolCalled:
        return self.session.toolset.describe(call, self.mask)

    def context_usage(self) -> ContextUsage | None:
        """Return how full the context window is, or None if the model is not connected yet."""
        if self.connection is None:
            return None
        window = self.connection.window
        return ContextUsage(window.request_size(self.conversation.messages), window.size)

    def shown_code(self) -> Iterator[tuple[Pointer, str]]:
        """Yield each range of lines that is in the model's context, with the reason why."""
        files = self.workspace.files
        for lines in ShownLines(self.conversation.shown, files.lines).in_context():
            span = Pointer(path=lines.path, start_line=lines.start, end_line=lines.end, symbol="")
            if lines.cell:
                span["cell"] = lines.cell
            if external := files.sources.find(lines.path):
                span["file"] = str(external.file)
            yield span, why_shown(self.conversation, lines)

    # Internals.

    async def _ensure_connected(self) -> ModelConnection:
        return self.connection or await self._open_connection(self.model_name)

    async def _open_connection(self, model_name: str) -> ModelConnection:
        connection = await ModelConnection.open(self.session, model_name)
        await self._disconnect()
        self.connection = connection
        self.model_name = model_name
        self.conversation.model = connection.model.endpoint.label
        return connection

    async def _disconnect(self) -> None:
        if self.connection:
            await self.connection.close()
        self.connection = None

    @asynccontextmanager
    async def _lock(self, emit: Emit) -> AsyncIterator[None]:
        """Lock the conversation, and load whatever another process has added to it."""
        async with lock_conversation(self.conversation, lambda: emit(Notice(_LOCKED_MESSAGE))) as latest:
            if latest is not self.conversation:
                await self._replace_conversation(latest)
            yield

    async def _replace_conversation(self, conversation: Conversation) -> None:
        await self._disconnect()
        self.session = replace(self.session, conversation=conversation, reads=ReadLog(self.workspace.files))


def _mark_declined(done: Done, unanswered: list[str]) -> Done:
    """End a turn as `declined` if it needed approvals that nobody could give. An early stop keeps its name."""
    if not unanswered or done.stop_reason == "error":
        return done
    problem = f"mc declined {pluralize(len(unanswered), 'call')}, because there is no terminal to ask at."
    reason = " ".join([done.reason, problem, *dict.fromkeys(unanswered)]).strip()
    return replace(
        done, stop_reason="declined" if done.stop_reason == "complete" else done.stop_reason, reason=reason
    )
