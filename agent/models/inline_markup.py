"""Finds what a server left unparsed in the text of a reply: `<think>` blocks and tool calls."""

import re
from collections.abc import Collection, Iterator

from agent.models.types import Delta

_THINKING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "[THINK]": "[/THINK]",
}
# Some chat templates put the opening tag in the prompt, so the reply has only the closing tag.
_UNOPENED_CLOSING_TAG = re.compile(r"(?<![`'\" ])</think>[ \t]*\n\s*")

_CODE_BLOCK = re.compile(r"^ *```.*?(?:^ *```|\Z)", re.M | re.S)
_INLINE_CODE = re.compile(r"`[^`\n]+`")
_FINAL_CODE_BLOCK = re.compile(r"```\w*\n((?:(?!```).)*)```\s*\Z", re.S)
_TOOL_CALL_MARKER = (
    r"<[^<>\s]{0,12}(tool.?call|function.?call|tool.?use)[^<>\n]{0,20}>\s*([<\[{]|\w+\s*[<({]|\Z)"
    r"|\[TOOL_CALLS\]"
)


class ThinkingFilter:
    """Splits streamed text into reasoning and answer. Only a tag at the start of the text counts."""

    def __init__(self) -> None:
        self._pending = ""  # Held back, because it may be the start of a tag.
        self._closing_tag = ""  # Set while inside a thinking block.
        self._saw_thinking = False
        self._is_in_answer = False

    def feed(self, text: str) -> Iterator[Delta]:
        self._pending += text
        while self._pending:
            if self._is_in_answer:
                yield Delta("text", self._pending)
                self._pending = ""
            elif self._closing_tag:
                yield Delta("reasoning", self._take_reasoning())
                if self._closing_tag:
                    return
            elif not self._read_opening_tag():
                return

    def flush(self) -> str:
        """Return the answer text that is still held back at the end of the stream."""
        return "" if self._closing_tag else self._pending.lstrip()

    def _read_opening_tag(self) -> bool:
        """Enter a thinking block or the answer. Return False if more text is needed to decide."""
        start = self._pending.lstrip()
        opening_tag = next((tag for tag in _THINKING_TAGS if start.startswith(tag)), "")
        if opening_tag:
            self._closing_tag = _THINKING_TAGS[opening_tag]
            self._pending = start.removeprefix(opening_tag)
            self._saw_thinking = True
        elif any(tag.startswith(start) for tag in _THINKING_TAGS):
            return False
        else:
            self._is_in_answer = True
            self._pending = start if self._saw_thinking else self._pending
        return True

    def _take_reasoning(self) -> str:
        reasoning, closing_tag, rest = self._pending.partition(self._closing_tag)
        if closing_tag:
            self._closing_tag = ""
            self._pending = rest
            return reasoning
        self._pending = reasoning[-len(self._closing_tag) :]
        return reasoning.removesuffix(self._pending)


def strip_thinking(text: str, may_lack_opening_tag: bool = True) -> str:
    """Remove the reasoning from a complete text."""
    thinking = ThinkingFilter()
    answer = "".join(delta.text for delta in thinking.feed(text) if delta.kind == "text") + thinking.flush()
    closing = _UNOPENED_CLOSING_TAG.search(answer) if may_lack_opening_tag else None
    before = answer[: closing.start()] if closing else ""
    if closing and "<think>" not in before and before.count("```") % 2 == 0:
        return answer[closing.end() :]
    return answer


def has_unparsed_tool_call(answer: str, tool_names: Collection[str]) -> bool:
    """Return whether the model wrote a tool call as text.

    A code block counts as an example, unless it ends the answer and calls an offered tool. Such a call is
    never run, because the text may be quoted from a file.
    """
    tool = "(" + "|".join(map(re.escape, tool_names)) + ")"
    name = rf'"(name|tool)":\s*"{tool}"'
    as_json = rf'{name},\s*"(arguments|parameters|args|input)"|"arguments":.{{0,500}}{name}'
    as_tag = rf'<[^<>\n]{{0,20}}(function|invoke)[ =]+(name=)?"?{tool}\b|<{tool}>|to=functions\.{tool}'
    as_code = rf"\A\s*(\[|print\()?(\w*api\.)?{tool}\(\s*(\w+=|\{{).*\)\]?\s*\Z"
    call = re.compile("|".join([as_json, as_tag, as_code]), re.S)
    prose = _INLINE_CODE.sub("", _CODE_BLOCK.sub("", answer))
    final_block = _FINAL_CODE_BLOCK.search(answer)
    ends_with_call = final_block and call.search(final_block[1])
    return bool(re.search(_TOOL_CALL_MARKER, prose) or call.search(prose) or ends_with_call)
