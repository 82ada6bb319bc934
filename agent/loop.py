"""One turn: retrieve, ask the model, run its calls, and repeat until it answers."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol

from agent.checks.command import CheckCommand
from agent.checks.repeats import Repeats
from agent.checks.report import CheckReport
from agent.checks.runner import Inspection
from agent.connection import Connection
from agent.context.citations import check_citations, with_source
from agent.conversation.inputs import Inbox, UserPrompt
from agent.conversation.messages import (
    CallPart,
    InputMessage,
    NoticePart,
    ResultPart,
    ToolMessage,
    UserMessage,
)
from agent.events import Done, Emit, Failure, Notice, Steered, StopReason, TextDiscarded
from agent.exchange import Exchange
from agent.index import AsyncIndex
from agent.models.errors import CostLimitError, IncompleteReplyError
from agent.models.inline_markup import has_unparsed_tool_call
from agent.models.types import ModelReply
from agent.sizes import truncate_middle
from agent.tools.base import Result
from agent.undo.recorder import UndoRecorder
from indexer.api import Finding
from indexer.common.errors import McError, UsageError
from indexer.common.passages import fenced

Mentioning = Callable[[UserPrompt, Emit], Awaitable[UserPrompt]]  # Adds what a prompt names after `@`.

_CHECK_REPAIRS = 3
_WRITTEN_CALL_RETRIES = 2
_KEPT_ENDING = 150  # Characters of a dropped result. A command's ending says how it went.
_KEPT_NEWS = 600  # Bytes of a dropped message.
_CUT_OFF = "[mc] Your reply reached its length limit. Do it in smaller pieces."
_WRITTEN_CALL = (
    "[mc] You wrote a tool call as text, so nothing was run. Make it as a real tool call, or answer in words."
)


class Teammate(Protocol):
    """What ties a helper's turn to the others."""

    recorder: UndoRecorder  # The lead's, so that one undo takes back the work of all.

    def take_news(self) -> list[CheckReport]:
        """What the others have sent since the last step."""

    def own_part(self, finding: Finding) -> Finding | None:
        """Tell the others what an edit leaves for them to mend, and return the rest."""

    async def is_needed_after(self, answer: str) -> bool:
        """Wait until there is news, or until all are done."""


class Turn:
    def __init__(
        self,
        connection: Connection,
        prompt: UserPrompt,
        emit: Emit,
        inbox: Inbox,
        with_mentions: Mentioning,
        teammate: Teammate | None = None,
    ) -> None:
        session = connection.session
        index = AsyncIndex.for_turn(session.workspace.root, emit)
        self.connection = connection
        self._session = session
        self._conversation = session.conversation
        self.emit = emit
        self.inbox = inbox
        self.with_mentions = with_mentions
        self._briefing = connection.briefing(prompt, index, emit)
        self._exchange = Exchange(connection, emit)
        self.meter = self._exchange.meter
        self._teammate = teammate
        self.recorder = teammate.recorder if teammate else self._new_recorder(prompt)
        self._executor = session.executor(self.recorder, index, emit)
        self._repeats = Repeats()
        self._inspection = Inspection(connection, emit, teammate.own_part if teammate else None)
        self._answer = ""
        self._written_calls = 0
        self._failed_checks = 0
        self._checked_changes = 0

    async def run(self) -> None:
        """Run the turn. Its last event is `Done`, also when its task is cancelled."""
        stop_reason: StopReason | None = None
        try:
            stop_reason = await self._take_steps()
        except asyncio.CancelledError:
            stop_reason = "cancelled"
            raise
        except UsageError:
            raise
        except CostLimitError as limit:
            stop_reason = "max_cost"
            self.emit(Notice(str(limit)))
        except McError as error:
            stop_reason = "error"
            ending = error.finish_reason if isinstance(error, IncompleteReplyError) else ""
            self.emit(Failure(self._session.workspace.secrets.mask(str(error)), ending))
        finally:
            changed = self._close()
            if stop_reason:
                self.emit(self._done(stop_reason, changed))

    def _new_recorder(self, prompt: UserPrompt) -> UndoRecorder:
        workspace = self._session.workspace
        request = workspace.secrets.mask(prompt.question)
        return UndoRecorder(
            workspace.tree, request, self._conversation.id, lambda text: self.emit(Notice(text))
        )

    async def _take_steps(self) -> StopReason:
        settings = self._session.settings
        await self._briefing.open_turn()
        self.connection.report_move()
        for _ in range(settings.max_steps):
            self._hear_the_team()
            await self._hear_the_user()
            reply = await self._exchange.next_reply(on_overflow=self._briefing.refit)
            self._answer = reply.message.content
            if reply.message.calls:
                await self._run_calls(reply)
                if why := self._repeats.why_stuck():
                    self.emit(Notice(why))
                    return "stuck"
                continue
            _require_answer(reply)
            if self._asks_for_real_call() or self.inbox.has_steering:
                continue
            if await self._inspection.has_late_findings():
                continue
            if self._teammate and await self._teammate.is_needed_after(self._answer):
                continue
            if await self._passes_check():
                return "complete"
            if self._failed_checks > _CHECK_REPAIRS:
                self.emit(Notice(f"`{settings.check}` still fails after {_CHECK_REPAIRS} tries to mend it."))
                return "check_failed"
        self.emit(
            Notice(
                f"Stopped at the limit of {settings.max_steps} steps. Use --continue, or raise --max-steps."
            )
        )
        return "check_failed" if self._failed_checks else "max_steps"

    def _hear_the_team(self) -> None:
        for news in self._teammate.take_news() if self._teammate else ():
            if not isinstance(self._conversation.messages[-1], InputMessage):
                self._conversation.messages.append(UserMessage([]))
            notice = NoticePart("", stand_in=truncate_middle(news.text, _KEPT_NEWS))
            self._conversation.last_input.add(notice)
            self.connection.tracker.extend(notice, news.text, news.quotes)

    async def _hear_the_user(self) -> None:
        """Pass on what the user has said and set since the last step. A line that cannot go stays in the inbox."""
        while self.inbox.has_steering:
            line = self.inbox.lines.pop(0)
            try:
                await self._briefing.steer(await self.with_mentions(UserPrompt(line), self.emit))
            except BaseException:
                self.inbox.lines.insert(0, line)
                raise
            self.emit(Steered(line))
        await self._session.workspace.files.buffers.refresh_all()
        self.connection.report_mode()

    async def _run_calls(self, reply: ModelReply) -> None:
        limit = self.connection.window.result_limit
        self._written_calls = 0
        self._repeats.begin_step()
        await self._executor.run_calls(
            reply.message.calls, limit, on_result=partial(self._keep_result, reply)
        )
        await self._inspection.after_calls()

    def _asks_for_real_call(self) -> bool:
        """Whether the model must go on, because what looks like its answer is a call written as text."""
        if not has_unparsed_tool_call(self._answer, [tool["name"] for tool in self._session.toolset.specs]):
            self._written_calls = 0
            return False
        self._answer = ""
        self._written_calls += 1
        self.emit(TextDiscarded("That was a tool call written as text, so nothing was run."))
        if self._written_calls > _WRITTEN_CALL_RETRIES:
            raise McError(
                "The model keeps writing its tool calls as text. Turn on tool calling for it in the server, "
                "or use another model."
            )
        self._conversation.messages.append(UserMessage([NoticePart(_WRITTEN_CALL, stand_in=_WRITTEN_CALL)]))
        return True

    def _keep_result(self, reply: ModelReply, call: CallPart, result: Result) -> None:
        message = ToolMessage([], call.id)
        self._conversation.messages.append(message)
        part = ResultPart(result.text, _stand_in(result), failed=result.failed)
        self.connection.tracker.add(message, part, result.quotes, result.revision)
        self._inspection.note_result(part, result)
        for image in result.images:
            message.add(image)
        if result.failed and not result.skipped and reply.cut_off:
            message.add(NoticePart(_CUT_OFF, stand_in=_CUT_OFF))
        if nudge := self._repeats.note(call, result, self.recorder.change_count):
            message.add(NoticePart(nudge, stand_in=nudge))
        self.save()

    async def _passes_check(self) -> bool:
        """Run the user's check if files have changed. A failure goes to the model, as the next thing to mend."""
        if self._session.modes.current == "plan":
            return True
        command = self._session.settings.check
        if command and self._conversation.unchecked:
            limit = self.connection.window.result_limit
            result = await self._executor.run_internal_call(CheckCommand(), {"command": command}, limit)
            if result.failed:
                self._failed_checks += 1
                self._ask_to_mend(command, result)
                return False
        self._conversation.unchecked = False
        self._checked_changes = self.recorder.change_count
        return True

    def _ask_to_mend(self, command: str, result: Result) -> None:
        message = UserMessage([])
        self._conversation.messages.append(message)
        output = ResultPart(fenced(result.text), "[mc] The check's output was dropped to save room.")
        self.connection.tracker.add(message, output, result.quotes)
        request = f"[mc] The user's check, `{command}`, failed with the output above. Mend the cause."
        message.add(NoticePart(request, stand_in=request))

    def save(self) -> None:
        if self.recorder.change_count > self._checked_changes:
            self._conversation.unchecked = True
        self._session.save()

    def _close(self) -> list[str]:
        """Leave a conversation that can go on, and return the files that the turn changed."""
        self._inspection.close()
        try:
            self._conversation.answer_open_calls()
            self.save()
        finally:
            changed = [] if self._teammate else self.recorder.close()
        return changed

    def _done(self, stop_reason: StopReason, changed: list[str]) -> Done:
        tracker = self.connection.tracker
        checked = check_citations(self._answer, tracker.ledger, self._conversation.root)
        citations = [with_source(citation, tracker.sources) for citation in checked]
        saved_as = self._conversation.id if self._conversation.messages else None
        return Done(stop_reason, self._answer, citations, self.meter.usage, saved_as, changed)


def _require_answer(reply: ModelReply) -> None:
    if reply.finish_reason == "refused":
        raise IncompleteReplyError(
            "The provider's filter stopped the model's reply. Word the request differently.",
            reply.finish_reason,
        )
    if reply.cut_off:
        raise IncompleteReplyError("The model's reply was cut off. Ask it to go on.", reply.finish_reason)


def _stand_in(result: Result) -> str:
    """What is left of a result once it has been dropped."""
    dropped = "[mc] This result was dropped to save room."
    if result.revision:
        return f"{dropped} {result.revision.path} was changed, so any earlier text of it is void."
    if result.quotes:
        return f"{dropped} It ended with {result.summary}." if result.failure_folder else dropped
    return f"{dropped} It ended:\n" + result.text[-_KEPT_ENDING:].partition("\n")[2]
