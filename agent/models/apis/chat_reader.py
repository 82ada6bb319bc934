"""Reads a Chat Completions stream. The SDK's own way fails on calls with no index."""

import re
from collections.abc import Iterator

from agent.conversation.messages import CallPart, OutputPart, ReasoningPart, TextPart
from agent.events import Usage
from agent.models.apis.base import Piece, Reader, arguments_text
from agent.models.protocol import Json
from agent.models.refusals import ending_of
from indexer.common.lenient_json import LenientJson
from indexer.common.text import is_json


class ChatReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._text = ""
        self._reasoning: Json = {}
        self._calls: list[CallPart] = []
        self._calls_by_index: dict[str, CallPart] = {}

    def add(self, event: LenientJson) -> Iterator[Piece]:
        if event["usage"]:
            self.usage = _usage(event["usage"])
        for choice in event["choices"]:
            delta = choice["delta"] or choice["message"]
            yield from self._add_reasoning(delta)
            yield from self._add_content(delta["content"] or delta["refusal"])
            for fragment in delta["tool_calls"]:
                yield from self._add_to_call(fragment)
            if delta["function_call"]:  # The form from before there were parallel calls.
                yield from self._add_to_call(LenientJson({"function": delta["function_call"].value}))
            reason = choice["finish_reason"].text
            if reason.lower() not in ("", "null", "none"):
                self.ending = ending_of(reason, choice["error"], has_calls=bool(self._calls))

    def parts(self) -> list[OutputPart]:
        parts: list[OutputPart] = []
        if self._reasoning:
            parts.append(ReasoningPart(self._reasoning))
        if self._text:
            parts.append(TextPart(self._text))
        return [*parts, *self._calls]

    def _add_content(self, content: LenientJson) -> Iterator[Piece]:
        """Content is a string, or a list of typed parts."""
        for part in list(content) or [content]:
            if re.search("think|reason", part["type"].text):
                yield Piece("reasoning", _words(part["thinking"]) or _words(part))
            elif text := _words(part):
                self._text += text
                yield Piece("text", text)

    def _add_to_call(self, fragment: LenientJson) -> Iterator[Piece]:
        function = fragment["function"]
        if not (fragment["id"].text or function or fragment["extra_content"]):
            return
        call = self._call_continued_by(fragment)
        if call is None:
            call = CallPart(id="", name="", arguments="")
            self._calls.append(call)
        self._calls_by_index[fragment["index"].text] = call
        arguments = arguments_text(function["arguments"])
        call.id = call.id or fragment["id"].text
        call.name = call.name or function["name"].text
        call.arguments += arguments
        if fragment["extra_content"]:
            call.vendor_fields["extra_content"] = fragment["extra_content"].value
        if arguments:
            yield Piece("call", arguments)

    def _call_continued_by(self, fragment: LenientJson) -> CallPart | None:
        """An index may be absent or always 0, so a new id starts a new call. So does a second name."""
        if fragment["index"].text:
            call = self._calls_by_index.get(fragment["index"].text)
        else:
            call = self._calls[-1] if self._calls else None
        if call is None:
            return None
        call_id = fragment["id"].text
        if call_id and call.id and call_id != call.id:
            call = next((earlier for earlier in self._calls if earlier.id == call_id), None)
        function = fragment["function"]
        is_whole_call = function["name"] and function["arguments"]
        if call and is_whole_call and call.name and is_json(call.arguments):
            return None
        return call

    def _add_reasoning(self, delta: LenientJson) -> Iterator[Piece]:
        text = ""
        for name in ("reasoning_content", "reasoning"):
            if delta[name].text:
                text = delta[name].text
                self._reasoning[name] = self._reasoning.get(name, "") + text
        for fragment in delta["reasoning_details"]:
            _add_detail(self._reasoning.setdefault("reasoning_details", []), fragment)
        if text or delta["reasoning_details"]:
            yield Piece("reasoning", text)


def _words(content: LenientJson) -> str:
    return content.text or "".join(part.text or part["text"].text or part["refusal"].text for part in content)


def _add_detail(details: list[Json], fragment: LenientJson) -> None:
    """A signature covers a detail's whole text, so its fragments are joined."""
    last = details[-1] if details else {}
    continues = details and all(last.get(key) == fragment[key].value for key in ("type", "index"))
    if not continues or fragment["type"].text == "reasoning.encrypted":
        details.append(dict(fragment.fields))
        return
    for key, value in fragment.fields.items():
        if value and key in ("text", "summary"):
            last[key] = LenientJson(last)[key].text + fragment[key].text
        elif value:
            last[key] = value


def _usage(reported: LenientJson) -> Usage:
    details = reported["prompt_tokens_details"]
    input_tokens = reported["prompt_tokens"].count
    # Gemini bills reasoning as output, yet counts it only in the total.
    output_tokens = max(reported["completion_tokens"].count, reported["total_tokens"].count - input_tokens)
    cost = reported["cost"].number
    if (
        cost is not None and reported["is_byok"].value is not False
    ):  # The user's own key there is billed apart.
        cost += reported["cost_details"]["upstream_inference_cost"].number or 0
    return Usage(
        input_tokens=input_tokens,
        cached_tokens=details["cached_tokens"].count or reported["prompt_cache_hit_tokens"].count,
        cache_write_tokens=details["cache_write_tokens"].count,
        output_tokens=output_tokens,
        cost=cost,
    )
