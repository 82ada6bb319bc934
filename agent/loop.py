"""The agent: retrieve, ask the model, run its calls, and repeat until it answers."""

import json
from collections import Counter
from collections.abc import Generator, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial

from agent.context.briefing import Briefing
from agent.context.citations import check_citations
from agent.conversation.messages import Block, Call, Message, new_id
from agent.events import Done, Event, Failure, Notice, Retrieved, StopReason
from agent.exchange import Exchange
from agent.models.client import Model
from agent.models.protocol import Reply
from agent.session import Pins, Session
from agent.tools.base import Result
from agent.tools.commands import run_check
from agent.tools.toolbox import finished, perform
from indexer.base.errors import McError, UsageError

CHECK_REPAIRS = 3
_NUDGE_AT, _STUCK_AT = 2, 4
_NO_MODEL = (
    "No model answered, because none is named. To connect one, run `mc config model PROVIDER:NAME` "
    "(such as ollama:qwen3:8b or deepseek:deepseek-v4-pro), and `mc auth PROVIDER` if it needs a key."
)


def run_turn(
    session: Session, question: str, pins: Pins = (), attached: str = ""
) -> Generator[Event, None, None]:
    """The events of one turn. The last is always `Done`."""
    if not question.strip():
        raise UsageError("The question is empty. Say what you want to know or to have done.")
    briefing = Briefing(session, question, pins, attached)
    try:
        if not session.settings.model:
            yield from (Retrieved(briefing.retrieve()), Notice(_NO_MODEL), Done("no_model"))
            return
        model = session.model or session.use_model(session.settings.model)
    except UsageError:
        raise
    except McError as error:
        yield from (Failure(str(error)), Done("error"))
        return
    if model.drops_tools:
        yield Notice("This model's chat template has no tools, so it can only answer from retrieved code.")
    yield from _Turn(session, model, briefing).run()


class _Turn:
    def __init__(self, session: Session, model: Model, briefing: Briefing) -> None:
        self._session, self._briefing, self._bench = session, briefing, session.bench(briefing.question)
        self._exchange = Exchange(session, model, briefing)
        self._failures: Counter[tuple[str, str, int]] = Counter()
        self._answer, self._checked_at = "", 0

    def run(self) -> Iterator[Event]:
        conversation, recorder = self._session.conversation, self._bench.recorder
        reason: StopReason
        try:
            yield from self._briefing.open_turn()
            reason = yield from self._work()
        except KeyboardInterrupt:
            reason = "cancelled"
        except UsageError:
            raise
        except McError as error:
            reason = "error"
            yield Failure(self._session.files.masker.mask(str(error)))
        finally:
            conversation.answer_open_calls()
            self._save()
            changed = recorder.close()
        ledger = deepcopy(conversation.ledger)  # The model is told of changes with its next request.
        ledger.follow(self._session.files.lines, ())
        citations = check_citations(self._answer, ledger, conversation.root)
        saved_as = conversation.id if conversation.messages else None
        yield Done(reason, self._answer, citations, self._exchange.usage, saved_as, changed)

    def _work(self) -> Generator[Event, None, StopReason]:
        settings, repairs = self._session.settings, 0
        for _ in range(settings.max_steps):
            reply = yield from self._exchange.next_reply()
            self._answer = reply.message.text
            if reply.message.calls:
                yield from self._run_calls(reply)
                if max(self._failures.values(), default=0) >= _STUCK_AT:
                    yield Notice(f"Stopped: the model made the same failing call {_STUCK_AT} times.")
                    return "stuck"
            elif reply.cut_off or not self._answer.strip():
                raise McError(
                    f"The model's reply was {'cut off' if reply.cut_off else 'empty'}. Ask it to go on."
                )
            elif (yield from self._passes_check(settings.check)):
                return "complete"
            elif (repairs := repairs + 1) > CHECK_REPAIRS:
                yield Notice(f"`{settings.check}` still fails after {CHECK_REPAIRS} tries to mend it.")
                return "check_failed"
        yield Notice(
            f"Stopped at the limit of {settings.max_steps} steps. Use --continue, or raise --max-steps."
        )
        return "check_failed" if repairs else "max_steps"

    def _run_calls(self, reply: Reply) -> Iterator[Event]:
        bench = replace(self._bench, limit=self._session.window.result_limit)
        return self._session.toolbox.run(bench, reply.message.calls, partial(self._keep, reply.cut_off))

    def _keep(self, cut_off: bool, call: Call, result: Result) -> None:
        if result.failed:
            attempt = (call.name, "".join(call.arguments.split()), self._bench.recorder.count())
            self._failures[attempt] += 1
            if cut_off:
                result.text += "\nYour reply reached its length limit. Do it in smaller pieces."
            if self._failures[attempt] >= _NUDGE_AT:
                result.text += "\n[mc] This same call has failed before. Try another way, or tell the user."
        ending = "" if result.quotes else " It ended:\n" + result.text[-150:].partition("\n")[2]
        block = Block(result.text, f"[mc] This result was dropped to save room.{ending}")
        message = Message("tool", call_id=call.id)
        self._session.conversation.messages.append(message)
        self._session.keeper.attach(message, block, result.quotes, result.paths)
        self._save()

    def _passes_check(self, command: str) -> Generator[Event, None, bool]:
        conversation = self._session.conversation
        if command and conversation.unchecked:
            call = Call(f"check_{new_id()}", "check", json.dumps({"command": command}))
            bench = replace(self._bench, limit=self._session.window.result_limit)
            result = yield from perform(bench, call, partial(run_check, bench, command))
            yield finished(call, result)
            if result.failed:
                output = Block(result.text, "[mc] The check's output was dropped to save room.")
                request = f"[mc] The user's check, `{command}`, failed with the output above. Mend the cause."
                conversation.messages.append(Message("user", request, [output], origin="mc"))
                return False
        conversation.unchecked, self._checked_at = False, self._bench.recorder.count()
        return True

    def _save(self) -> None:
        self._session.conversation.unchecked |= self._bench.recorder.count() > self._checked_at
        self._session.save()
