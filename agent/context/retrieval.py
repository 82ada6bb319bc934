"""The message that opens a turn: the request, attached text and retrieved code, sized for the window."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from msgspec import structs

from agent import prompts
from agent.context.dependency_hints import traceback_hint
from agent.context.pins import missing_pin_warnings
from agent.context.tracker import ContextTracker
from agent.context.window import Window
from agent.conversation.history import Conversation
from agent.conversation.images import fit_image
from agent.conversation.inputs import UserPrompt
from agent.conversation.messages import (
    AttachmentPart,
    ImagePart,
    Mask,
    ModelMessage,
    NoticePart,
    RequestPart,
    RetrievedPart,
    SteeringPart,
    UserMessage,
)
from agent.conversation.quotes import Quote
from agent.events import Emit, Event, Notice, Retrieved
from agent.index import AsyncIndex
from agent.sizes import byte_size, truncate_middle
from agent.tasks import run_in_daemon_thread
from indexer.api import GetContext
from indexer.common.passages import CHARACTERS_PER_TOKEN, Context, empty_context, render_context
from indexer.common.routine_requests import is_routine_request
from indexer.common.words import split_words

_REFERS_BACK = re.compile(r"it|its|they|them|their|that|those|these|there|same|instead|again")
_OPENS_A_FOLLOW_UP = re.compile(r"(and|also|but|so|now|then|ok|yes|no|what about|how about)\b", re.I)
_NAME_IN_BACKTICKS = re.compile(r"`([A-Za-z_][\w.]*)(?:\(\))?`")
_MOST_EARLIER_REQUESTS = 3
_WORDS_OF_EACH = 30
_MOST_NAMES = 3
_LONGEST_REQUESTS = 20_000
_LONGEST_ATTACHED = 6000


def retrieval_query(conversation: Conversation, question: str, attached: str) -> str:
    """The question, with the earlier requests that it leans on, as "and who calls it?" does."""
    pieces = [question]
    for earlier in reversed(conversation.requests[-_MOST_EARLIER_REQUESTS:]):
        if not _is_follow_up(pieces[-1]):
            break
        pieces.append(" ".join(earlier.split()[:_WORDS_OF_EACH]))
    if len(pieces) > 1:
        pieces += _names_in_last_answer(conversation)[:_MOST_NAMES]
    lines = [
        truncate_middle(" ".join(pieces), _LONGEST_REQUESTS),
        truncate_middle(attached, _LONGEST_ATTACHED),
    ]
    return "\n".join(filter(None, lines))


def _is_follow_up(request: str) -> bool:
    if is_routine_request(request):
        return False
    said = split_words(request)
    if len(said) <= 2 or _OPENS_A_FOLLOW_UP.match(request):
        return True
    refers_back = any(map(_REFERS_BACK.fullmatch, said)) or said[-1] == "this"
    return refers_back and len(said) <= 12


def _names_in_last_answer(conversation: Conversation) -> list[str]:
    answers = (
        message.content for message in reversed(conversation.messages) if isinstance(message, ModelMessage)
    )
    return list(dict.fromkeys(_NAME_IN_BACKTICKS.findall(next(answers, ""))))


# Shares of the window's room.
_WHOLE_MESSAGE = 0.85
_ATTACHED = 0.3
_IMAGES = 0.4
_LEAST_RETRIEVED = 0.2
_MOST_RETRIEVED = 0.45


class Material(NamedTuple):
    """What comes with a request."""

    attached: str
    images: list[ImagePart]
    context: Context


@dataclass(frozen=True)
class Briefing:
    prompt: UserPrompt
    conversation: Conversation
    tracker: ContextTracker
    window: Window
    index: AsyncIndex
    budget: int
    mask: Mask
    emit: Emit

    async def open_turn(self) -> None:
        """Add the request to the conversation. If retrieval fails or is cancelled, nothing is added."""
        self.window.require_room_for_question(self.prompt.question)
        message = UserMessage([RequestPart(self.prompt.question)])
        if self.prompt.skill:
            message.add(NoticePart(self.prompt.skill, prompts.SKILL_DROPPED))
        pasted = f"{self.prompt.question}\n{self.prompt.attached}"
        if hint := await run_in_daemon_thread(lambda: traceback_hint(pasted, self.tracker.sources)):
            message.add(NoticePart(hint, stand_in=hint))
        material = await self.gather(message, earlier=self.conversation)
        self.conversation.messages.append(message)
        self._add(message, material)

    async def steer(self, prompt: UserPrompt) -> None:
        """Add a line that was sent during the turn, with what it pins. Nothing else is retrieved for it."""
        self.window.require_room_for_question(prompt.question)
        steering = replace(self, prompt=prompt, budget=0, emit=self._emit_notices)
        message = UserMessage([NoticePart(prompts.STEERING, prompts.STEERING), SteeringPart(prompt.question)])
        material = await steering.gather(message, earlier=self.conversation)
        self.conversation.messages.append(message)
        steering._add(message, material)

    def _emit_notices(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.emit(event)

    async def refit(self) -> None:
        """Size the material anew for a window that turned out smaller, unless the model has already had it."""
        *earlier_messages, message = self.conversation.messages
        if not isinstance(message, UserMessage) or message.request is None:
            return
        message.parts = [
            part for part in message.parts if not isinstance(part, AttachmentPart | ImagePart | RetrievedPart)
        ]
        earlier = structs.replace(self.conversation, messages=earlier_messages)
        self._add(message, await self.gather(message, earlier))

    async def gather(self, message: UserMessage, earlier: Conversation) -> Material:
        """The material that fits in a message beside what it has. This changes nothing."""
        forecast = self.tracker.forecast()
        room = self.window.share(_WHOLE_MESSAGE) - byte_size(message.content) - forecast.notices_size
        images = self._fit_images(min(self.window.share(_IMAGES), room))
        room -= sum(image.size + byte_size(image.text) for image in images)
        attached = self._fit_attached(min(self.window.share(_ATTACHED), room))
        # A later turn leaves room for its own work, which would otherwise push this code out at once.
        free = 1 - self.window.used(earlier.messages) / max(self.window.room, 1)
        share = min(max(free / 2, _LEAST_RETRIEVED), _MOST_RETRIEVED)
        limit = max(min(self.window.share(share), room - byte_size(attached)), 0)
        query = retrieval_query(earlier, self.prompt.question, self.prompt.attached)
        request = GetContext(query, self.budget, self.prompt.pins, forecast.held)
        return Material(attached, images, await self._retrieve(request, limit))

    def _fit_images(self, limit: int) -> list[ImagePart]:
        images = [fit_image(image, limit // len(self.prompt.images)) for image in self.prompt.images]
        for given, image in zip(self.prompt.images, images, strict=True):
            if image is not given:
                self.emit(
                    Notice(f"{image.name} is scaled down to {image.width}x{image.height} to fit the window.")
                )
        return images

    def _fit_attached(self, limit: int) -> str:
        if not self.prompt.attached:
            return ""
        if byte_size(self.prompt.attached) > limit:
            self.emit(
                Notice(f"Only the start and end of the attached text, {limit:,} bytes, fit the window.")
            )
        return prompts.ATTACHED + truncate_middle(self.mask(self.prompt.attached), limit)

    async def _retrieve(self, request: GetContext, limit: int) -> Context:
        """Code of at most `limit` bytes. The index counts characters, and some scripts take three bytes for one."""
        if not request.pins and (not request.budget or is_routine_request(request.question)):
            return empty_context()  # The turn need not wait for the index.
        room = limit // CHARACTERS_PER_TOKEN
        while True:
            context = await self.index.ask(replace(request, room=room))
            size = byte_size(render_context(context))
            if size <= limit or room <= 1:
                return context
            room = min(room, context["tokens"]) * limit // size * 9 // 10

    def _add(self, message: UserMessage, material: Material) -> None:
        self.tracker.report_changes()
        for image in material.images:
            message.add(structs.replace(image))  # A copy, as the message's may be dropped.
        if exhibit := self.prompt.exhibit:
            # A part that is its own stand-in is never lost to compaction.
            self.tracker.add(message, RetrievedPart(exhibit.text, stand_in=exhibit.text), exhibit.quotes)
            self.window.require_room_for([message])
        if material.attached:
            message.add(AttachmentPart(material.attached, prompts.MATERIAL_DROPPED))
        if code := render_context(material.context):
            passages = material.context["passages"]
            reasons = {passage["path"]: passage["reason"] for passage in reversed(passages)}
            part = RetrievedPart(prompts.RETRIEVED + code, prompts.MATERIAL_DROPPED, reasons=reasons)
            self.tracker.add(message, part, [Quote.of(passage) for passage in passages])
        self.emit(Retrieved(material.context))
        if not material.context["complete"]:
            self.emit(Notice("The first index is not finished, so this code comes from the likeliest files."))
        for warning in missing_pin_warnings(self.conversation.root, self.prompt.pins, material.context):
            self.emit(Notice(warning))
