"""Reasoning that a server has left in the text of a reply, between tags such as `<think>`."""

import re
from collections.abc import Iterator

from agent.models.apis.base import Piece

_TAGS = {"<think>": "</think>", "<thinking>": "</thinking>", "<thought>": "</thought>", "[THINK]": "[/THINK]"}
# Some chat templates put the opening tag in the prompt, so that the reply has only the closing one.
_LONE_CLOSING = re.compile(r"(?<![`'\" ])</think>[ \t]*\n\s*")


class ThinkingFilter:
    """Tells reasoning from the answer as text arrives. Only a tag that opens the text counts."""

    def __init__(self) -> None:
        self._held = ""  # It may turn out to be a tag.
        self._closing_tag = ""
        self._has_thought = False
        self._is_answering = False

    def add(self, text: str) -> Iterator[Piece]:
        self._held += text
        while self._held:
            if self._is_answering:
                yield Piece("text", self._held)
                self._held = ""
            elif self._closing_tag:
                yield Piece("reasoning", self._take_reasoning())
                if self._closing_tag:
                    return
            elif not self._read_opening():
                return

    def rest(self) -> str:
        """What is left of the answer when the text has ended."""
        return "" if self._closing_tag else self._held.lstrip()

    def _read_opening(self) -> bool:
        """Returns whether enough has come to tell how the text opens."""
        start = self._held.lstrip()
        opening_tag = next((tag for tag in _TAGS if start.startswith(tag)), "")
        if opening_tag:
            self._closing_tag = _TAGS[opening_tag]
            self._held = start.removeprefix(opening_tag)
            self._has_thought = True
        elif any(tag.startswith(start) for tag in _TAGS):
            return False
        else:
            self._is_answering = True
            self._held = start if self._has_thought else self._held
        return True

    def _take_reasoning(self) -> str:
        reasoning, closed, after = self._held.partition(self._closing_tag)
        if closed:
            self._closing_tag = ""
            self._held = after
            return reasoning
        self._held = reasoning[-len(self._closing_tag) :]
        return reasoning.removesuffix(self._held)


def answer_in(text: str, may_lack_opening: bool = True) -> str:
    """A whole text, less its reasoning."""
    thinking = ThinkingFilter()
    answer = "".join(piece.text for piece in thinking.add(text) if piece.kind == "text") + thinking.rest()
    closing = _LONE_CLOSING.search(answer) if may_lack_opening else None
    before = answer[: closing.start()] if closing else ""
    if closing and "<think>" not in before and before.count("```") % 2 == 0:
        return answer[closing.end() :]
    return answer
