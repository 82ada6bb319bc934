"""Reads a stream of the Messages API."""

from collections.abc import Iterator

from agent.conversation.messages import CallPart, OutputPart, ReasoningPart, TextPart
from agent.events import Usage
from agent.models.apis.base import Piece, Reader, arguments_text, call_part
from agent.models.refusals import ending_of
from indexer.common.lenient_json import LenientJson

THINKING_BLOCKS = ("thinking", "redacted_thinking")


class MessagesReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._parts: list[OutputPart] = []
        self._open: dict[str, OutputPart] = {}  # By index.
        self._counts: dict[str, int] = {}

    def add(self, event: LenientJson) -> Iterator[Piece]:
        match event["type"].text:
            case "message_start":
                self._count(event["message"]["usage"])
            case "content_block_start":
                yield from self._start(event["index"].text, event["content_block"])
            case "content_block_delta":
                yield from self._extend(event["index"].text, event["delta"])
            case "message_delta":
                self._count(event["usage"])
                if reason := event["delta"]["stop_reason"].text:
                    self.ending = ending_of(
                        reason, has_calls=any(isinstance(part, CallPart) for part in self._parts)
                    )
            case "message_stop":
                self.ending = self.ending or "complete"
            case "message":
                for block in event["content"]:
                    yield from self._start("", block)
                self._count(event["usage"])
                self.ending = ending_of(event["stop_reason"].text)

    def parts(self) -> list[OutputPart]:
        parts = list(self._parts)
        while parts and isinstance(parts[-1], ReasoningPart):  # The server refuses it with nothing after it.
            parts.pop()
        return parts

    def _start(self, index: str, block: LenientJson) -> Iterator[Piece]:
        part: OutputPart
        match block["type"].text:
            case "text":
                part = TextPart(block["text"].text)
                if part.text:
                    yield Piece("text", part.text)
            case "tool_use":
                part = call_part(block["id"], block["name"], block["input"] or LenientJson())
            case kind if kind in THINKING_BLOCKS:
                part = ReasoningPart(dict(block.fields))
                yield Piece("reasoning", block["thinking"].text)
            case _:
                self._open.pop(index, None)
                return
        self._parts.append(part)
        self._open[index] = part

    def _extend(self, index: str, delta: LenientJson) -> Iterator[Piece]:
        if delta["text"].text and not isinstance(self._open.get(index), TextPart):
            yield from self._start(
                index, LenientJson({"type": "text"})
            )  # The server left out the block's start.
        match self._open.get(index):
            case TextPart() as part if delta["text"].text:
                part.text += delta["text"].text
                yield Piece("text", delta["text"].text)
            case CallPart() as call if delta["partial_json"]:
                arguments = arguments_text(delta["partial_json"])
                call.arguments += arguments
                yield Piece("call", arguments)
            case ReasoningPart(data) if delta["thinking"] or delta["signature"]:
                for name in ("thinking", "signature"):
                    data[name] = LenientJson(data)[name].text + delta[name].text
                yield Piece("reasoning", delta["thinking"].text)

    def _count(self, reported: LenientJson) -> None:
        """Counts are running totals. This API alone leaves cached tokens out of `input_tokens`."""
        self._counts |= {name: reported[name].count for name in reported.fields if reported[name].count}
        read = self._counts.get("cache_read_input_tokens", 0)
        written = self._counts.get("cache_creation_input_tokens", 0)
        self.usage = Usage(
            input_tokens=self._counts.get("input_tokens", 0) + read + written,
            cached_tokens=read,
            cache_write_tokens=written,
            output_tokens=self._counts.get("output_tokens", 0),
        )
