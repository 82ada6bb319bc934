"""The agent: retrieve, ask the model, run its calls, and repeat until it answers."""

import json
import re
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial

from agent import prompt
from agent.conversation.citations import check_citations
from agent.conversation.messages import Block, Call, Message, clip, new_id
from agent.conversation.window import shrink
from agent.events import Done, Event, Failure, Notice, Retrieved, StopReason, Usage
from agent.models.client import Model
from agent.models.failures import Overflow
from agent.models.protocol import Reply, Request
from agent.session import Pins, Session
from agent.tools.base import Bench, Result, parse_arguments
from agent.tools.commands import run_check
from agent.tools.searching import quote_of
from agent.tools.toolbox import finished, perform
from agent.workspace.files import ToolError
from indexer.errors import McError, UsageError
from indexer.passages import render_context

CHECK_REPAIRS = 3
_NUDGE_AT, _STUCK_AT = 2, 4
_OVERFLOW_RETRIES = 3


NO_MODEL = (
    "No model answered, because none is named. To connect one, run `mc config model PROVIDER:NAME` "
    "(such as ollama:qwen3:8b or deepseek:deepseek-v4-pro), and `mc auth PROVIDER` if it needs a key."
)


def run_turn(
    session: Session, question: str, pins: Pins = (), attached: str = ""
) -> Generator[Event, None, None]:
    """The events of one turn. The last is always `Done`."""
    if not question.strip():
        raise UsageError("The question is empty. Say what you want to know or to have done.")
    try:
        if (
            session.model is None
            and session.settings.model
            and session.use_model(session.settings.model).drops_tools
        ):
            yield Notice(
                "This model's chat template has no tools, so it can only answer from retrieved code."
            )
        if session.model is None:
            yield Retrieved(session.retrieve(question, pins, attached))
            yield Notice(NO_MODEL)
            yield Done("no_model")
            return
    except UsageError:
        raise
    except McError as error:
        yield Failure(str(error))
        yield Done("error")
        return
    yield from _Turn(session, session.model, session.bench(question), question, pins, attached).run()


@dataclass
class _Turn:
    session: Session
    model: Model
    bench: Bench
    question: str
    pins: Pins
    attached: str
    usage: Usage = field(default_factory=Usage)
    answer: str = ""
    _edited: set[str] = field(default_factory=set)  # In the last step.
    _failures: Counter[tuple[str, str, int]] = field(default_factory=Counter)

    def run(self) -> Iterator[Event]:
        conversation = self.session.conversation
        reason: StopReason
        try:
            yield from self._open()
            reason = yield from self._work()
        except KeyboardInterrupt:
            reason = "cancelled"
        except UsageError:
            raise
        except McError as error:
            reason = "error"
            yield Failure(self.bench.files.masker.mask(str(error)))
        finally:
            conversation.answer_open_calls()
            self.session.save()
            changed = self.bench.recorder.changed()
            self.bench.recorder.close()
        ledger = deepcopy(conversation.ledger)  # The model is told of changes with its next request.
        ledger.follow(self.bench.files.lines, ())
        citations = check_citations(self.answer, ledger, conversation.root)
        saved_as = conversation.id if conversation.messages else None
        yield Done(reason, self.answer, citations, self.usage, saved_as, changed)

    def _work(self) -> Generator[Event, None, StopReason]:
        settings, repairs = self.session.settings, 0
        for _ in range(settings.max_steps):
            reply = yield from self._ask()
            if reply.message.calls:
                yield from self._run_calls(reply)
                if max(self._failures.values(), default=0) >= _STUCK_AT:
                    yield Notice(f"Stopped: the model made the same failing call {_STUCK_AT} times.")
                    return "stuck"
                continue
            if reply.cut_off or not self.answer.strip():
                raise McError(
                    f"The model's reply was {'cut off' if reply.cut_off else 'empty'}. Ask it to go on."
                )
            if not (settings.check and self.bench.recorder.count()) or (
                yield from self._check(settings.check)
            ):
                return "complete"
            if (repairs := repairs + 1) > CHECK_REPAIRS:
                yield Notice(f"`{settings.check}` still fails after {CHECK_REPAIRS} tries to mend it.")
                return "check_failed"
        yield Notice(
            f"Stopped at the limit of {settings.max_steps} steps. Go on with --continue, or raise --max-steps."
        )
        return "check_failed" if repairs else "max_steps"

    def _open(self) -> Iterator[Event]:
        conversation = self.session.conversation
        self.session.require_room(self.question)
        message, ledger = Message("user", self.question, origin="user"), deepcopy(conversation.ledger)
        try:
            events = list(self._add_material(message))
        except BaseException:
            conversation.ledger = ledger  # The message is not sent, so its notices are still owed.
            raise
        conversation.messages.append(message)
        yield from events

    def _add_material(self, message: Message) -> Iterator[Event]:
        """Attached text and retrieved code, sized for the window as it is now known."""
        session, window = self.session, self.session.window
        message.blocks = [block for block in message.blocks if block.stand_in != prompt.MATERIAL_DROPPED]
        session.keeper.follow_disk(message)
        spare = window.characters(0.85) - len(message.content.encode())
        limit = min(window.characters(0.3), spare)
        if len(self.attached) > limit:
            yield Notice(
                f"The attached text is cut to {limit:,} characters, its start and end, to fit the window."
            )
        if self.attached:
            text = prompt.ATTACHED + clip(session.files.masker.mask(self.attached), limit)
            message.blocks.append(Block(text, prompt.MATERIAL_DROPPED))
            spare -= len(text)
        if session.conversation.messages and session.conversation.messages[0] is not message:
            # Later turns leave room for their own work, which would otherwise push this out at once.
            free = 1 - window.used(session.conversation.messages) / window.room
            spare = min(spare, window.characters(max(free / 2, 0.2)))
        context = session.retrieve(self.question, self.pins, self.attached, max(spare, 1))
        if rendered := render_context(context):
            quotes = [quote_of(passage) for passage in context["passages"]]
            session.keeper.attach(
                message, Block(prompt.RETRIEVED + rendered, prompt.MATERIAL_DROPPED), quotes
            )
        yield Retrieved(context)

    def _ask(self) -> Generator[Event, None, Reply]:
        session, window, conversation = self.session, self.session.window, self.session.conversation
        session.files.find_secrets()
        session.keeper.follow_disk(conversation.messages[-1], self._edited)
        self._edited.clear()
        for retries_left in range(_OVERFLOW_RETRIES, -1, -1):
            if done := shrink(conversation, window, self._summarise):
                session.keeper.follow_disk(conversation.messages[-1])  # A summary takes time.
                yield Notice(done)
            session.save()
            session.require_room()
            try:
                request = Request(session.system, conversation.messages, session.toolbox.specs)
                reply = yield from self.model.ask(request, self.bench.cancel)
                break
            except Overflow as overflow:
                if not retries_left:
                    raise McError(f"{overflow} {self.model.endpoint.provider.raise_window}") from None
                window.overflowed(conversation.messages, overflow.window)
                yield Notice("The request was too long for the model. Trying a shorter one.")
                if conversation.messages[-1].origin == "user":
                    yield from self._add_material(conversation.messages[-1])
        window.learn(conversation.messages, reply.usage.input_tokens)
        self.usage.add(reply.usage)
        reply.message.text = self.answer = session.files.masker.mask(reply.message.text)
        if reply.message.calls or reply.message.text.strip():
            conversation.messages.append(_storable(reply.message, conversation.messages))
            session.save()
        return reply

    def _run_calls(self, reply: Reply) -> Iterator[Event]:
        bench = replace(self.bench, limit=self.session.window.result_limit)
        yield from self.session.toolbox.run(bench, reply.message.calls, partial(self._keep, reply.cut_off))

    def _keep(self, cut_off: bool, call: Call, result: Result) -> None:
        if result.failed and cut_off:
            result.text += "\nYour reply reached its length limit. Do it in smaller pieces."
        if result.failed:
            attempt = (call.name, "".join(call.arguments.split()), self.bench.recorder.count())
            self._failures[attempt] += 1
            if self._failures[attempt] >= _NUDGE_AT:
                result.text += (
                    "\n[mc] This same call has failed before. Try something else, or tell the user."
                )
        message = Message("tool", call_id=call.id)
        self.session.conversation.messages.append(message)
        self._edited.update(result.paths)
        ending = "" if result.quotes else f" It ended:\n{result.text[-150:].partition(chr(10))[2]}"
        stand_in = f"[mc] This result was dropped to save room.{ending}"
        self.session.keeper.attach(message, Block(result.text, stand_in), result.quotes, result.paths)
        self.session.save()

    def _check(self, command: str) -> Generator[Event, None, bool]:
        call = Call(f"check_{new_id()}", "check", json.dumps({"command": command}))
        bench = replace(self.bench, limit=self.session.window.result_limit)
        result = yield from perform(bench, call, partial(run_check, bench, command))
        if result.failed:
            output = Block(result.text, "[mc] The check's output was dropped to save room.")
            request = f"[mc] The user's check, `{command}`, failed with the output above. Mend the cause."
            self.session.conversation.messages.append(Message("user", request, [output], origin="mc"))
        yield finished(call, result)
        return not result.failed

    def _summarise(self, transcript: str, characters: int) -> str:
        """The model's summary; failing that, the transcript itself, which the caller cuts to size."""
        text = self.session.files.masker.mask(transcript)
        request = Request(prompt.SUMMARISE.format(words=characters // 7), [Message("user", text)], [])
        asking = self.model.ask(request, self.bench.cancel)
        with suppress(McError):
            try:
                while True:
                    next(asking)
            except StopIteration as stop:
                self.usage.add(stop.value.usage)
                return str(stop.value.message.text.strip() or text)
        return text


def _storable(message: Message, earlier: list[Message]) -> Message:
    """A copy that any server will take back: valid JSON in every call, under an id of its own."""
    taken = {call.id for item in earlier for call in item.calls}
    stored = replace(message, calls=[])
    for call in message.calls:
        if call.id in taken or not re.fullmatch(r"[\w-]{1,40}", call.id, re.ASCII):
            call.id = f"call_{new_id()}"
        taken.add(call.id)
        try:
            arguments = json.dumps(parse_arguments(call.arguments), ensure_ascii=False)
            arguments.encode()
        except (ToolError, UnicodeEncodeError):
            arguments = "{}"
        stored.calls.append(
            replace(call, name=re.sub(r"[^\w-]", "_", call.name)[:64] or "_", arguments=arguments)
        )
    return stored
