"""Builds the user's message: the question, its attachments and retrieved code, sized for the context window."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from agent import prompts
from agent.context.dependency_hints import traceback_hint
from agent.context.pins import mentioned_pins, missing_pin_warnings
from agent.context.tracker import ContextTracker
from agent.conversation.history import Conversation
from agent.conversation.images import fit_image, image_from_file
from agent.conversation.inputs import UserPrompt
from agent.conversation.messages import (
    AttachmentPart,
    ImagePart,
    Mask,
    NoticePart,
    RequestPart,
    RetrievedPart,
    SteeringPart,
    UserMessage,
)
from agent.conversation.quotes import Quote
from agent.errors import ToolError
from agent.events import Emit, Notice, Retrieved
from agent.index import AsyncIndex
from agent.tasks import run_in_daemon_thread
from agent.workspace.files import Files
from indexer.common.errors import McError, describe_error
from indexer.common.line_diff import unchanged_line_map
from indexer.common.text import byte_size, truncate_middle
from indexer.passages import CHARACTERS_PER_TOKEN, empty_context, render_context
from indexer.protocol import CodeContext, GetContext, Passage, ReadMentions

# Fractions of the context window.
_MESSAGE_FRACTION = 0.85
_ATTACHED_FRACTION = 0.3
_IMAGES_FRACTION = 0.4
_MIN_CODE_FRACTION = 0.2
_MAX_CODE_FRACTION = 0.45

_MAX_EARLIER_CHARACTERS = 20_000  # Of earlier text, which lets the index recognize a follow-up question.


class _Attachments(NamedTuple):
    """What is sent along with a question, already sized for the window."""

    text: str
    images: list[ImagePart]
    context: CodeContext


@dataclass(frozen=True)
class UserMessageBuilder:
    """Adds the user's messages to a conversation, with the code that the index finds for them."""

    tracker: ContextTracker
    index: AsyncIndex
    budget: int  # Tokens of retrieved code.
    mask: Mask
    emit: Emit

    async def add_request(self, prompt: UserPrompt) -> None:
        """Add the message that starts a turn. If retrieval fails or is cancelled, nothing is added."""
        message = UserMessage([RequestPart(prompt.question)])
        if prompt.skill:
            message.add(NoticePart(prompt.skill, prompts.SKILL_DROPPED))
        if prompt.active_file:
            message.add_notice(prompts.ACTIVE_FILE.format(path=prompt.active_file))
        pasted = f"{prompt.question}\n{prompt.attached}"
        if hint := await run_in_daemon_thread(traceback_hint, pasted, self.tracker.files.sources):
            message.add_notice(hint)
        await self._append(prompt, message, self.budget)

    async def add_steering(self, prompt: UserPrompt) -> None:
        """Add a line that the user sent during the turn. Only the code that it pins is retrieved."""
        message = UserMessage([NoticePart.permanent(prompts.STEERING), SteeringPart(prompt.question)])
        await self._append(prompt, message, budget=0)

    async def resize_request(self, prompt: UserPrompt) -> None:
        """Redo the request's attachments after the window has shrunk, unless the model has already seen them."""
        *earlier_messages, message = self.tracker.conversation.messages
        if not isinstance(message, UserMessage) or message.request is None:
            return
        message.parts = [
            part for part in message.parts if not isinstance(part, AttachmentPart | ImagePart | RetrievedPart)
        ]
        history = structs.replace(self.tracker.conversation, messages=earlier_messages)
        self._attach(prompt, message, await self._gather(prompt, message, history, self.budget))

    async def preview(self, prompt: UserPrompt) -> CodeContext:
        """Return the code that `add_request` would add."""
        message = UserMessage([RequestPart(prompt.question)])
        return (await self._gather(prompt, message, self.tracker.conversation, self.budget)).context

    async def _append(self, prompt: UserPrompt, message: UserMessage, budget: int) -> None:
        self.tracker.window.require_question_fits(prompt.question)
        attachments = await self._gather(prompt, message, self.tracker.conversation, budget)
        self.tracker.conversation.messages.append(message)
        self._attach(prompt, message, attachments)

    async def _gather(
        self, prompt: UserPrompt, message: UserMessage, history: Conversation, budget: int
    ) -> _Attachments:
        """Return the attachments that fit in `message`. This does not change the conversation."""
        window = self.tracker.window
        lines_in_context, notice_bytes = self.tracker.preview_changes()
        remaining = window.byte_budget(_MESSAGE_FRACTION) - byte_size(message.content) - notice_bytes
        images = self._fit_images(prompt.images, min(window.byte_budget(_IMAGES_FRACTION), remaining))
        remaining -= sum(image.size + byte_size(image.text) for image in images)
        text = self._fit_text(prompt.attached, min(window.byte_budget(_ATTACHED_FRACTION), remaining))
        # Take at most half of the free space, or the turn's own results would soon push this code out.
        free = 1 - window.count_tokens(history.messages) / max(window.capacity, 1)
        fraction = min(max(free / 2, _MIN_CODE_FRACTION), _MAX_CODE_FRACTION)
        limit = max(min(window.byte_budget(fraction), remaining - byte_size(text)), 0)
        request = replace(context_request(prompt, history, budget), already_shown=lines_in_context)
        return _Attachments(text, images, await self._retrieve(request, limit))

    def _fit_images(self, originals: tuple[ImagePart, ...], limit: int) -> list[ImagePart]:
        images = [fit_image(image, limit // len(originals)) for image in originals]
        for original, image in zip(originals, images, strict=True):
            if image is not original:
                size = f"{image.width}x{image.height}"
                self.emit(Notice(f"{image.name} is scaled down to {size} to fit the window."))
        return images

    def _fit_text(self, text: str, limit: int) -> str:
        if text and byte_size(text) > limit:
            warning = f"Only the start and end of the attached text, {limit:,} bytes, fit the window."
            self.emit(Notice(warning))
        return text and prompts.ATTACHED + truncate_middle(self.mask(text), limit)

    async def _retrieve(self, request: GetContext, limit: int) -> CodeContext:
        """Retrieve at most `limit` bytes of code. The index counts characters, so non-ASCII text needs a retry."""
        if not request.pins and not request.budget:
            return empty_context()  # The turn need not wait for the index.
        tokens = limit // CHARACTERS_PER_TOKEN
        while True:
            context = await self.index.ask(replace(request, free_tokens=tokens))
            await _apply_unsaved_text(context, self.tracker.files)
            size = byte_size(render_context(context))
            if size <= limit or tokens <= 1:
                return context
            tokens = min(tokens, context["tokens"]) * limit // size * 9 // 10

    def _attach(self, prompt: UserPrompt, message: UserMessage, attachments: _Attachments) -> None:
        self.tracker.add_file_change_notices()
        for image in attachments.images:
            message.add(structs.replace(image))  # A copy, because compaction may drop the message's image.
        if required := prompt.required_code:
            part = RetrievedPart(required.text, placeholder=required.text)
            self.tracker.add(message, part, required.quotes)
            self.tracker.window.require_fit([message])
        if attachments.text:
            message.add(AttachmentPart(attachments.text, prompts.ATTACHMENT_DROPPED))
        context = attachments.context
        if code := render_context(context):
            passages = context["passages"]
            reasons = {passage["path"]: passage["reason"] for passage in reversed(passages)}
            part = RetrievedPart(prompts.RETRIEVED + code, prompts.ATTACHMENT_DROPPED, reasons=reasons)
            self.tracker.add(message, part, [Quote.from_passage(passage) for passage in passages])
        if message.request is not None:
            self.emit(Retrieved(context, terms=prompt.terms or ""))
        if not context["complete"]:
            self.emit(Notice("The first index is not finished, so this code comes from the likeliest files."))
        for warning in missing_pin_warnings(self.tracker.conversation.root, prompt.pins, context):
            self.emit(Notice(warning))


async def resolve_mentions(prompt: UserPrompt, root: Path, folder: str, emit: Emit) -> UserPrompt:
    """Return the prompt with the pins and images that its `@` mentions name."""
    if "@" not in prompt.question:
        return prompt
    mentions = await AsyncIndex.for_turn(root, emit).ask(ReadMentions(prompt.question, folder))
    for warning in mentions["warnings"]:
        emit(Notice(warning))
    images = list(prompt.images)
    for mention in mentions["images"]:
        try:
            images.append(await run_in_daemon_thread(image_from_file, Path(mention["file"]), mention["name"]))
        except (McError, OSError) as error:
            emit(Notice(f"@{mention['name']} is not attached. {describe_error(error)}"))
    return replace(prompt, pins=prompt.pins + mentioned_pins(mentions), images=tuple(images))


def context_request(prompt: UserPrompt, history: Conversation, budget: int) -> GetContext:
    """Return the index request for a prompt that follows `history`."""
    if prompt.terms is None:
        return GetContext(prompt.query, 0, prompt.pins)
    earlier_text = "\n".join(text for _, text in history.utterances())[-_MAX_EARLIER_CHARACTERS:]
    # Beside other terms a whole path would outweigh them, so only its name is added.
    terms = f"{prompt.terms} {Path(prompt.active_file).stem}".strip() if prompt.terms else prompt.active_file
    return GetContext(prompt.query, budget, prompt.pins, terms=terms, earlier_text=earlier_text)


async def _apply_unsaved_text(context: CodeContext, files: Files) -> None:
    """Replace retrieved passages, which the index reads from disk, with the editor's unsaved text."""
    passages = context["passages"]
    for path in {item["path"] for item in passages if files.buffers.read and "cell" not in item}:
        with suppress(ToolError, OSError):
            await files.refresh_buffer(path)
            if files.is_unsaved(path):
                saved = files.view_of_bytes(path, files.read_bytes(path)).cells[0]
                unsaved = files.view(path).cells[0]
                moved = unchanged_line_map(saved, unsaved)
                for passage in (item for item in passages if item["path"] == path):
                    _move(passage, moved, unsaved)
    context["passages"] = [item for item in passages if item["start_line"] <= item["end_line"]]


def _move(passage: Passage, moved: dict[int, int], unsaved: list[str]) -> None:
    """Give a passage all that now lies between the nearest unchanged lines around it."""
    start = max((new + 1 for old, new in moved.items() if old + 1 < passage["start_line"]), default=0)
    end = min((new for old, new in moved.items() if old >= passage["end_line"]), default=len(unsaved))
    passage.update({"start_line": start + 1, "end_line": end, "text": "\n".join(unsaved[start:end])})
