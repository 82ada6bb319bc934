"""The message that opens a turn: the request, attached text and retrieved code, sized for the window."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass

from agent.context import prompts as prompt
from agent.conversation.messages import Block, Message, clip, size_of
from agent.conversation.storage import Conversation
from agent.events import Event, Notice, Retrieved
from agent.permissions.policy import Approvals
from agent.session import Pins, Session
from agent.tools.searching import quote_of
from indexer.api import GetContext, IndexClient, LineRange
from indexer.base.errors import McError
from indexer.base.passages import CHARACTERS_PER_TOKEN, Context, render_context
from indexer.base.settings import Settings

_RETRIEVAL_SHARE, _ATTACHED_SHARE = 0.45, 0.3  # Of the window's room.


@dataclass
class Briefing:
    session: Session
    question: str
    pins: Pins = ()
    attached: str = ""

    def open_turn(self) -> list[Event]:
        conversation = self.session.conversation
        self.session.require_room(self.question)
        message, ledger = Message("user", self.question, origin="user"), deepcopy(conversation.ledger)
        try:
            events = list(self.fill(message))
        except BaseException:
            conversation.ledger = ledger  # The message is not sent, so its notices are still owed.
            raise
        conversation.messages.append(message)
        return events

    def fill(self, message: Message) -> Iterator[Event]:
        """Called again if the window turns out smaller than was thought."""
        session, window = self.session, self.session.window
        message.blocks = [block for block in message.blocks if block.stand_in != prompt.MATERIAL_DROPPED]
        session.keeper.follow_disk(message)
        limit = min(window.bytes(_ATTACHED_SHARE), window.bytes(0.85) - size_of(message.content))
        if size_of(self.attached) > limit:
            yield Notice(f"Only the start and end of the attached text, {limit:,} bytes, fit the window.")
        if self.attached:
            text = prompt.ATTACHED + clip(session.files.masker.mask(self.attached), limit)
            message.blocks.append(Block(text, prompt.MATERIAL_DROPPED))
        context = self.retrieve(taken=size_of(message.content))
        if rendered := render_context(context):
            block = Block(prompt.RETRIEVED + rendered, prompt.MATERIAL_DROPPED)
            session.keeper.attach(message, block, [quote_of(passage) for passage in context["passages"]])
        yield Retrieved(context)

    def retrieve(self, taken: int = 0) -> Context:
        """The code for the question, less what the model already has."""
        conversation, window, budget = (
            self.session.conversation,
            self.session.window,
            self.session.settings.budget,
        )
        if self.session.model is None:
            return self._context(budget)
        # A later turn leaves room for its own work, which would otherwise push this out at once.
        free = 1 - window.used(conversation.messages[:-1]) / max(window.room, 1)
        limit = min(window.bytes(min(max(free / 2, 0.2), _RETRIEVAL_SHARE)), window.bytes(0.85) - taken)
        budget = min(budget, limit // CHARACTERS_PER_TOKEN)
        context = self._context(budget)
        while (size := size_of(render_context(context))) > max(
            limit, 0
        ):  # Some scripts take 3 bytes a character.
            budget = min(budget, context["tokens"]) * max(limit, 0) // size * 9 // 10
            context = self._context(budget)
        return context

    def _context(self, budget: int) -> Context:
        conversation = self.session.conversation
        answers = [message.text for message in conversation.messages if message.role == "assistant"]
        query = prompt.retrieval_query(
            [*conversation.requests, self.question], "".join(answers[-1:]), self.attached
        )
        pins = tuple(self.pins)
        held = tuple(LineRange(*lines) for lines in conversation.ledger.held())
        return self.session.index.ask(GetContext(query, max(budget, 1), pins, held))


def preview_context(index: IndexClient, settings: Settings, question: str, pins: Pins) -> Context:
    """What a new conversation would retrieve, which depends on the named model's window."""
    session = Session(Conversation(index.root), index, settings, Approvals())
    with suppress(McError):  # With no key there is no window to learn, and still code to show.
        session.use_model(settings.model)
    return Briefing(session, question, pins).retrieve(taken=size_of(question))
