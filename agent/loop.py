"""The agent loop: retrieve, call the model, run its tools, check, repeat."""

import json
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Protocol

from msgspec import structs

from agent import prompts
from agent.checks.command import CheckCommand
from agent.checks.language_servers.diagnostics import LanguageServerCheck
from agent.checks.repeats import RepeatDetector
from agent.checks.report import EditCheck
from agent.checks.runner import CheckRunner
from agent.checks.unfinished import UnfinishedEdits
from agent.context.citations import check_citations, split_source
from agent.context.compaction import Compactor
from agent.context.overview import describe_location
from agent.context.retrieval import UserMessageBuilder, resolve_mentions
from agent.context.window import WindowTooSmall
from agent.conversation.history import Conversation
from agent.conversation.inputs import Inbox, UserPrompt
from agent.conversation.messages import (
    CallPart,
    ModelMessage,
    NoticePart,
    ResultPart,
    TextPart,
    ToolMessage,
    UserMessage,
)
from agent.conversation.quotes import QuotedText
from agent.errors import ToolError
from agent.events import Done, Emit, Notice, Steered, StopReason, TextDiscarded, Usage
from agent.executor import Executor
from agent.hooks.config import Hooks
from agent.hooks.runner import HookResult
from agent.index import AsyncIndex
from agent.models.cost import UsageMeter
from agent.models.errors import BadRequestError, ContextOverflowError, CostLimitError, IncompleteReplyError
from agent.models.inline_markup import has_unparsed_tool_call
from agent.models.types import ModelReply, ModelRequest
from agent.session import ModelConnection, Session
from agent.skills.library import SKILL_FILE
from agent.skills.loading import UseSkill
from agent.tools.arguments import parse_json_object
from agent.tools.base import ToolOutcome, safe_tool_name
from agent.tools.builtin.ask_user import AskUserTool
from agent.undo.recorder import UndoRecorder
from agent.web.addresses import typed_url_keys
from indexer.client import IndexClient
from indexer.common.errors import McError, UsageError
from indexer.common.text import replace_surrogates, truncate_middle
from indexer.passages import code_fence
from indexer.protocol import UnfinishedEdit

_MAX_CHECK_RETRIES = 3
_HOOK_OUTPUT_FRACTION = 0.15  # Of the context window.
_MAX_UNPARSED_CALL_RETRIES = 2
_MAX_OVERFLOW_RETRIES = 3
_MIN_OVERFLOW_TOKENS = 3000  # Below this, an unrecognized error is assumed not to be an overflow.
_RESULT_TAIL_CHARACTERS = 150  # Kept of a dropped result, because a command's output ends with its outcome.
_MESSAGE_PLACEHOLDER_BYTES = 600  # Kept of the user's answer, or of a message from another subagent.


class Turn:
    """One run of the loop, from the user's prompt to the model's final answer."""

    def __init__(
        self,
        session: Session,
        connection: ModelConnection,
        prompt: UserPrompt,
        emit: Emit,
        inbox: Inbox,
        subagent: "SubagentLink | None" = None,
    ) -> None:
        self.session = session
        self.connection = connection
        self.emit = emit
        self.inbox = inbox
        has_price = connection.model.info.price is not None
        self.meter = UsageMeter(session.bill, Usage(cost=0.0 if has_price else None))
        if subagent:
            self.recorder = subagent.recorder
        else:
            request = session.mask(prompt.question)
            self.recorder = UndoRecorder(
                session.workspace.tree, request, session.conversation.id, self._notify
            )
        self._prompt = prompt
        self._subagent = subagent
        self._conversation = session.conversation
        self._window = connection.window
        self._tracker = connection.tracker

        index = self._index = AsyncIndex.for_turn(session.root, emit)
        mask = session.mask
        self._message_builder = UserMessageBuilder(self._tracker, index, session.settings.budget, mask, emit)
        self._compactor = Compactor(
            self._conversation, self._window, connection.model, self.meter, mask, emit
        )
        self._executor = Executor(session, connection.toolset, self.recorder, index, emit)
        self._hooks = session.hook_runner(self.recorder, emit)
        # A subagent's turn is only a part of the user's, so no hook sees it start or end.
        self._turn_hooks = replace(self._hooks, hooks=Hooks()) if subagent else self._hooks
        self._edit_checks = CheckRunner(_edit_checks(session, subagent), self._tracker, mask, emit)
        self._repeats = RepeatDetector()

        self._answer = ""
        self._changed_files: list[str] = []
        self._unparsed_calls = 0  # Consecutive replies that held a tool call as plain text.
        self._check_command_failures = 0
        self._changes_at_last_pass = 0  # The undo recorder's count when `--check` last passed.

    async def run(self) -> Done:
        """Run the loop and return how it ended. The conversation is saved, even if the task is cancelled."""
        stop_reason: StopReason
        finish_reason = ""
        try:
            stop_reason, reason = await self._loop()
        except UsageError:
            raise
        except CostLimitError as limit:
            stop_reason, reason = "max_cost", str(limit)
        except McError as error:
            stop_reason, reason = "error", self.session.mask(str(error))
            finish_reason = error.finish_reason if isinstance(error, IncompleteReplyError) else ""
        finally:
            self._close()
        return replace(self.done_event(stop_reason), reason=reason, finish_reason=finish_reason)

    async def _loop(self) -> tuple[StopReason, str]:
        """Take steps until the model is done. Return the stop reason, and an explanation if it stopped early."""
        settings = self.session.settings
        await self._add_request()
        for _ in range(settings.max_steps):
            self._add_subagent_messages()
            await self._add_steering()
            await self.session.workspace.files.buffers.refresh_all()
            self._tell_model_of_mode()
            reply = await self._call_model()
            if reply.message.calls:
                await self._run_tools(reply)
                if reason := self._repeats.stuck_reason():
                    return "stuck", reason
            elif await self._try_to_finish(reply):
                _raise_if_tools_rejected(reply)
                return "complete", ""
            elif self._check_command_failures > _MAX_CHECK_RETRIES:
                reason = f"`{settings.check}` still fails after {_MAX_CHECK_RETRIES} tries to fix it."
                return "check_failed", reason
        reason = f"Stopped at the limit of {settings.max_steps} steps. Use --continue, or raise --max-steps."
        return "check_failed" if self._check_command_failures else "max_steps", reason

    def _notify(self, message: str) -> None:
        self.emit(Notice(message))

    # Before each model call.

    async def _add_request(self) -> None:
        """Add the request with its code. Hooks see it first, before any of it is sent to a model."""
        conversation, folder = self._conversation, self.session.folder
        hook_output = await self._turn_hooks.on_request(self._prompt.question)
        self._prompt = await self.connection.search_terms.add_terms(
            self._prompt, conversation, self._index, self.meter, self.emit
        )
        await self._message_builder.add_request(self._prompt)
        conversation.typed_urls.update(typed_url_keys(self._prompt.typed))
        self._add_hook_output(hook_output)
        self._turn_hooks.mark_session_started()
        if folder != conversation.folder:  # The user has resumed the conversation from elsewhere.
            conversation.folder = folder
            conversation.last_input.add_notice(f"[mc] {describe_location(folder, self.session.mask)}")

    def _add_hook_output(self, texts: list[str]) -> None:
        if text := self._hooks.for_model(texts, self._window.byte_budget(_HOOK_OUTPUT_FRACTION)):
            self._conversation.last_input.add(NoticePart(text, prompts.HOOK_OUTPUT_DROPPED))

    def _add_subagent_messages(self) -> None:
        """In a subagent's turn, add the messages that the other subagents have sent."""
        for message in self._subagent.take_messages() if self._subagent else ():
            if isinstance(self._conversation.messages[-1], ModelMessage):
                self._conversation.messages.append(UserMessage([]))
            part = NoticePart("", placeholder=truncate_middle(message.text, _MESSAGE_PLACEHOLDER_BYTES))
            self._conversation.last_input.add(part)
            self._tracker.extend(part, message.text, message.quotes)

    async def _add_steering(self) -> bool:
        """Add the lines that the user has sent, and return whether any was. One that fails stays in the inbox."""
        session = self.session
        has_added = False
        while self.inbox.has_steering:
            line = self.inbox.lines.pop(0)
            try:
                hooked = await self._hooks.on_prompt(line, HookResult())
                if reasons := hooked.blocks + hooked.stops:
                    self._notify(f"Your message was not sent. {self._hooks.for_user(reasons)}")
                    continue
                prompt = await resolve_mentions(UserPrompt(line), session.root, session.folder, self.emit)
                await self._message_builder.add_steering(prompt)
            except BaseException:
                self.inbox.lines.insert(0, line)
                raise
            self._conversation.typed_urls.update(typed_url_keys(self.inbox.typed_part(line)))
            self._add_hook_output(hooked.context)
            self.emit(Steered(line))
            has_added = True
        return has_added

    def _tell_model_of_mode(self) -> None:
        """Tell the model if the user changed the mode. Plan mode is repeated at the start of every turn."""
        conversation = self._conversation
        mode = self.session.modes.current
        if self.session.read_only and mode != "plan":
            return
        notice = prompts.mode_notice(conversation.mode, mode, self.session.started_in_sandbox)
        is_first_step = conversation.last_input.request is not None
        if notice and (is_first_step or conversation.mode != mode):
            conversation.mode = mode
            conversation.last_input.add_notice(notice)

    # Calling the model.

    async def _call_model(self) -> ModelReply:
        """Report changed files, compact the history, call the model and save its reply."""
        with ExitStack() as rollback:
            reply = await self._send_until_it_fits(rollback)
            rollback.pop_all()
        self._tracker.mark_seen_by_model()
        self._window.calibrate(self._conversation.messages, reply.usage.input_tokens)
        self._save_reply(reply.message)
        self._answer = reply.message.content
        return reply

    async def _send_until_it_fits(self, rollback: ExitStack) -> ModelReply:
        """Send the request, and retry with a smaller window if the server rejects it as too long.

        Servers word that error in many ways, so an unrecognized error gets a shorter request too.
        If that does not help, `rollback` restores what was dropped to shorten it.
        """
        retries = 0
        unrecognized: BadRequestError | None = None
        while True:
            try:
                if retries:
                    await self._message_builder.resize_request(self._prompt)
                request = await self._build_request()
            except WindowTooSmall as too_small:
                raise unrecognized or too_small from None  # The smaller window was only a guess.
            can_retry = retries < _MAX_OVERFLOW_RETRIES
            try:
                return await self.connection.model.ask(request, self.emit, self.meter)
            except ContextOverflowError as overflow:
                if not can_retry:
                    raise McError(f"{overflow} {self._window.resize_hint}") from None
                self._window.shrink(request.messages, reported_size=overflow.window)
                self._notify("The request was too long for the model. Trying a shorter one.")
            except BadRequestError as error:
                if not can_retry or request.size <= max(self._window.largest_accepted, _MIN_OVERFLOW_TOKENS):
                    raise
                unrecognized = error
                rollback.callback(self._restore, deepcopy(self._conversation), self._window.size)
                self._window.shrink(request.messages)
                self._notify(f"{error} Trying a shorter request, in case that helps.")
            retries += 1

    async def _build_request(self) -> ModelRequest:
        self.meter.check_cost_limit()
        await self.session.refresh_secrets()
        self._tracker.add_file_change_notices()
        if compacted := await self._compactor.compact_if_full():
            self._add_hook_output((await self._turn_hooks.on_session_start()).context)
            self._turn_hooks.mark_session_started()
            self._tracker.add_file_change_notices()  # Files may have changed while the summary was written.
            await self._compactor.compact_if_full()
            self._notify(compacted)
        for warning in self.session.take_unseen(self._tracker.warnings):
            self._notify(warning)
        self.session.save()  # This also masks secrets, so it must come before the request.
        messages = self._conversation.messages
        self._window.require_fit(messages)
        size = self._window.request_size(messages)
        return ModelRequest(self.connection.system_prompt, messages, self.connection.toolset.specs, size)

    def _restore(self, earlier: Conversation, window_size: int) -> None:
        self._conversation.restore_messages(earlier)
        self._window.size = window_size

    def _save_reply(self, message: ModelMessage) -> None:
        """Save a copy of the reply that any server accepts as history. Tools still get the original arguments."""
        self._conversation.assign_unique_ids(message.calls)
        for part in message.parts:
            if isinstance(part, TextPart):
                part.mask(self.session.mask)
        if message.calls or message.content.strip():
            parts = [_normalize_call(part) if isinstance(part, CallPart) else part for part in message.parts]
            self._conversation.messages.append(structs.replace(message, parts=parts))
            self.session.save()

    # Running tools.

    async def _run_tools(self, reply: ModelReply) -> None:
        """Run the reply's tool calls, then check the edits that they made."""
        self._unparsed_calls = 0
        self._repeats.start_step()
        save_result = partial(self._save_result, reply)
        await self._executor.run_calls(reply.message.calls, self._window.result_limit, save_result)
        await self._edit_checks.check_step()

    def _save_result(self, reply: ModelReply, call: CallPart, result: ToolOutcome) -> None:
        message = ToolMessage([], call.id)
        self._conversation.messages.append(message)
        part = ResultPart(result.text, _placeholder_for(call, result), failed=result.failed)
        self._tracker.add(message, part, result.quotes, result.revision)
        self._edit_checks.record_result(part, result)
        for image in result.images:
            message.add(image)
        if result.hook_output:
            message.add(NoticePart(result.hook_output, prompts.HOOK_OUTPUT_DROPPED))
        if result.failed and not result.skipped and reply.cut_off:
            message.add_notice(prompts.REPLY_CUT_OFF)
        if warning := self._repeats.record(call, result, self.recorder.change_count):
            message.add_notice(warning)
        self.save()

    # Checking the answer.

    async def _try_to_finish(self, reply: ModelReply) -> bool:
        """Return whether a reply without tool calls ends the turn. If not, the model has more to respond to."""
        _raise_if_incomplete(reply)
        if self._reject_unparsed_call() or await self._add_steering():
            return False
        if late_findings := await self._edit_checks.collect_late_findings():
            self._conversation.messages.append(UserMessage([late_findings]))
            return False
        if self._subagent and await self._subagent.report_and_wait(self._answer):
            return False
        if not await self._passes_check_command():
            return False
        if reasons := await self._turn_hooks.on_stop(self._answer):
            self._conversation.messages.append(UserMessage([]))
            self._add_hook_output(reasons)
            self.save()
        return not reasons

    def _reject_unparsed_call(self) -> bool:
        """If the answer is a tool call written as plain text, ask for a real call and return True."""
        if not has_unparsed_tool_call(self._answer, [tool["name"] for tool in self.connection.toolset.specs]):
            self._unparsed_calls = 0
            return False
        self._answer = ""
        self._unparsed_calls += 1
        self.emit(TextDiscarded("That was a tool call written as text, so nothing was run."))
        if self._unparsed_calls > _MAX_UNPARSED_CALL_RETRIES:
            raise McError(
                "The model keeps writing its tool calls as text. Turn on tool calling for it in the server, "
                "or use another model."
            )
        self._conversation.messages.append(UserMessage([NoticePart.permanent(prompts.CALL_WRITTEN_AS_TEXT)]))
        return True

    async def _passes_check_command(self) -> bool:
        """Run the `--check` command if files have changed. If it fails, tell the model and return False."""
        if self.session.modes.current == "plan":
            return True
        command = self.session.settings.check
        if command and self._conversation.needs_check_command:
            limit = self._window.result_limit
            result = await self._executor.run_internal_call(CheckCommand(), {"command": command}, limit)
            if result.failed:
                self._check_command_failures += 1
                message = UserMessage([])
                self._conversation.messages.append(message)
                output = ResultPart(code_fence(result.text), prompts.CHECK_OUTPUT_DROPPED)
                self._tracker.add(message, output, result.quotes)
                message.add_notice(prompts.CHECK_FAILED.format(command=command))
                return False
        self._conversation.needs_check_command = False
        self._changes_at_last_pass = self.recorder.change_count
        return True

    # Ending the turn.

    def save(self) -> None:
        if self.recorder.change_count > self._changes_at_last_pass:
            self._conversation.needs_check_command = True
        self.session.save()

    def _close(self) -> None:
        """Save the conversation in a state that can be resumed, and finish the undo record."""
        self._edit_checks.close()
        try:
            self._conversation.close_interrupted_calls()
            self.save()
        finally:
            if not self._subagent:
                self._changed_files = self.recorder.close()

    def done_event(self, stop_reason: StopReason) -> Done:
        """Return the last event of the turn, with the answer's citations checked."""
        checked = check_citations(self._answer, self._tracker.shown_lines, self.session.root)
        citations = [split_source(citation, self._tracker.files.sources) for citation in checked]
        saved_id = self._conversation.id if self._conversation.messages else None
        return Done(stop_reason, self._answer, citations, self.meter.usage, saved_id, self._changed_files)


class SubagentLink(Protocol):
    """What the loop calls when it runs as a subagent."""

    recorder: UndoRecorder  # The lead's, so that one undo reverts the work of all subagents.

    def take_messages(self) -> list[QuotedText]:
        """Return the messages that have arrived since the last step."""

    def route_finding(self, finding: UnfinishedEdit) -> UnfinishedEdit | None:
        """Send other subagents the parts of a finding that are in their files, and return the rest."""

    async def report_and_wait(self, answer: str) -> bool:
        """Report an answer. Return True when a new message arrives, or False when all subagents are done."""


def _edit_checks(session: Session, subagent: SubagentLink | None) -> list[EditCheck]:
    index = AsyncIndex(IndexClient(session.root))
    return [
        UnfinishedEdits(index, subagent.route_finding if subagent else None),
        LanguageServerCheck(
            session.language_servers, session.workspace, index, lambda: session.modes.sandbox is not None
        ),
    ]


def _raise_if_incomplete(reply: ModelReply) -> None:
    if reply.finish_reason == "refused":
        message = "The provider's filter stopped the model's reply. Word the request differently."
        raise IncompleteReplyError(message, reply.finish_reason)
    if reply.cut_off:
        raise IncompleteReplyError("The model's reply was cut off. Ask it to go on.", reply.finish_reason)


def _raise_if_tools_rejected(reply: ModelReply) -> None:
    if reply.has_lost_tools:
        raise IncompleteReplyError(
            "The server rejected the tools, so the model could not read, edit or run anything. "
            "Turn on tool calling in the server, or use another model.",
            "no_tools",
        )


def _normalize_call(call: CallPart) -> CallPart:
    """Return the call with a valid tool name, and with arguments that are valid JSON."""
    try:
        arguments = json.dumps(parse_json_object(call.arguments), ensure_ascii=False)
    except ToolError:
        arguments = "{}"
    return structs.replace(call, name=safe_tool_name(call.name), arguments=replace_surrogates(arguments))


def _loads_instructions(call: CallPart) -> bool:
    """Return whether a `use_skill` call asks for a skill itself, not for the list or for another file."""
    arguments = parse_json_object(call.arguments)
    return bool(arguments.get("name")) and arguments.get("file") in (None, "", SKILL_FILE)


def _placeholder_for(call: CallPart, result: ToolOutcome) -> str:
    """Return the text that replaces a result when compaction drops it."""
    if call.name == UseSkill.name and not result.failed and _loads_instructions(call):
        return prompts.SKILL_DROPPED  # Compaction recognizes a skill by this, and keeps it while it can.
    if call.name == AskUserTool.name:
        return truncate_middle(result.text, _MESSAGE_PLACEHOLDER_BYTES)
    if result.revision:
        return prompts.EDIT_RESULT_DROPPED.format(path=result.revision.path)
    if not result.quotes:
        tail = result.text[-_RESULT_TAIL_CHARACTERS:].partition("\n")[2]
        return prompts.RESULT_DROPPED_WITH_TAIL.format(tail=tail)
    if result.failed_command_cwd:
        return prompts.FAILED_RESULT_DROPPED.format(summary=result.summary)
    return prompts.RESULT_DROPPED
