"""Builds a reply from the chunks of a Chat Completions stream. The SDK's own way fails on calls with no index."""

import json
from typing import Any

from agent.conversation.messages import ModelMessage, OutputPart
from agent.conversation.parts import CallPart, ReasoningPart, TextPart
from agent.events import Usage
from agent.models.protocol import Reply, StreamFailed
from indexer.base.text import encodable, is_json

Json = dict[str, Any]


class ReplyBuilder:
    def __init__(self) -> None:
        self._text = ""
        self._reasoning: Json = {}
        self._calls: list[CallPart] = []
        self._calls_by_index: dict[int | None, CallPart] = {}
        self._usage = Usage()
        self._finish_reason: str | None = None

    def add(self, chunk: Json) -> str:
        """Take in one chunk, and return its text."""
        if chunk.get("usage"):
            self._usage = _usage(chunk["usage"])
        text = ""
        for choice in chunk.get("choices") or ():
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            if self._finish_reason == "error":
                raise StreamFailed(choice.get("error"))
            delta = choice.get("delta") or {}
            self._add_reasoning(delta)
            for fragment in delta.get("tool_calls") or ():
                self._add_to_call(fragment)
            text += delta.get("content") or delta.get("refusal") or ""
        self._text += text
        return text

    def finish(self, model: str) -> Reply:
        if self._finish_reason is None:
            raise StreamFailed
        parts: list[OutputPart] = []
        if self._reasoning:
            parts.append(ReasoningPart(self._reasoning))
        if self._text:
            parts.append(TextPart(encodable(self._text)))
        cut_off = self._finish_reason in ("length", "content_filter")
        return Reply(ModelMessage([*parts, *self._calls], model), self._usage, cut_off)

    def _add_to_call(self, fragment: Json) -> None:
        call = self._call_continued_by(fragment)
        if call is None:
            call = CallPart(id="", name="", arguments="")
            self._calls.append(call)
        self._calls_by_index[fragment.get("index")] = call
        function = fragment.get("function") or {}
        arguments = function.get("arguments") or ""
        call.id = call.id or fragment.get("id") or ""
        call.name = call.name or function.get("name") or ""
        call.arguments += arguments if isinstance(arguments, str) else json.dumps(arguments)
        if fragment.get("extra_content"):
            call.vendor_fields["extra_content"] = fragment["extra_content"]

    def _call_continued_by(self, fragment: Json) -> CallPart | None:
        """An index may be absent or always 0, so a new id starts a new call. So does a second name."""
        if fragment.get("index") is None:
            call = self._calls[-1] if self._calls else None
        else:
            call = self._calls_by_index.get(fragment["index"])
        if call is None:
            return None
        if fragment.get("id") and call.id and fragment["id"] != call.id:
            return next((earlier for earlier in self._calls if earlier.id == fragment["id"]), None)
        function = fragment.get("function") or {}
        is_whole_call = function.get("name") and function.get("arguments")
        if is_whole_call and call.name and is_json(call.arguments):
            return None
        return call

    def _add_reasoning(self, delta: Json) -> None:
        for name in ("reasoning_content", "reasoning"):
            if isinstance(delta.get(name), str) and delta[name]:
                self._reasoning[name] = self._reasoning.get(name, "") + delta[name]
        for fragment in delta.get("reasoning_details") or ():
            _add_detail(self._reasoning.setdefault("reasoning_details", []), fragment)


def _add_detail(details: list[Json], fragment: Json) -> None:
    """A signature covers a detail's whole text, so its fragments are joined."""
    last = details[-1] if details else {}
    continues = all(last.get(key) == fragment.get(key) for key in ("type", "index"))
    if not continues or fragment.get("type") == "reasoning.encrypted":
        details.append(dict(fragment))
        return
    for key, value in fragment.items():
        if value and key in ("text", "summary"):
            last[key] = (last.get(key) or "") + value
        elif value:
            last[key] = value


def _usage(reported: Json) -> Usage:
    details = reported.get("prompt_tokens_details") or {}
    return Usage(
        input_tokens=reported.get("prompt_tokens") or 0,
        cached_tokens=details.get("cached_tokens") or reported.get("prompt_cache_hit_tokens") or 0,
        output_tokens=reported.get("completion_tokens") or 0,
    )
