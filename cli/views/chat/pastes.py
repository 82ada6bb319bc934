"""A long paste stands on the input line as a short label, and is put back when the line is sent."""

import re

from indexer.common.text import normalize_newlines, pluralize

_MOST_LINES = 5
_MOST_CHARACTERS = 800
_LABEL = re.compile(r"\[Paste \d+: [\d,]+ lines?\]")


class Pastes:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}

    def fold(self, pasted: str) -> str:
        text = normalize_newlines(pasted)
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= _MOST_LINES and len(text) <= _MOST_CHARACTERS:
            return text
        label = f"[Paste {len(self._texts) + 1}: {pluralize(lines, 'line')}]"
        self._texts[label] = text
        return label

    def unfold(self, line: str) -> str:
        return _LABEL.sub(lambda label: self._texts.get(label[0], label[0]), line)

    def refold(self, line: str) -> str:
        """A sent line as it was typed."""
        for label, text in reversed(self._texts.items()):
            line = line.replace(text, label).replace(text.strip() or text, label)
        return line
