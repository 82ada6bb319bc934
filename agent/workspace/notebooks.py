"""Where a notebook's JSON holds each cell's source, so that an edit changes that and no output."""

import json
import re
from typing import NamedTuple

from agent.workspace.textfile import Splice
from indexer.common.text import normalize_newlines, replace_surrogates

# The other three may hold any JSON, and so a "source" that is no cell's.
_KEY = re.compile(r'(?<!\\)"(source|outputs|metadata|attachments)"\s*:\s*')
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_LINE = re.compile(r".*\n|.+")


class Source(NamedTuple):
    start: int
    spelled: str  # As JSON: a list of lines, or one string.
    escapes_unicode: bool

    @property
    def text(self) -> str:
        return _text_of(self.spelled)

    def replaced_by(self, text: str) -> Splice:
        """The splice that gives the cell this text, laid out as before. A line that stays keeps its spelling."""
        end = self.start + len(self.spelled)
        if not self.spelled.startswith("["):
            return Splice(self.start, end, self._spell(text))
        old_lines = {_text_of(string): string for string in _STRING.findall(self.spelled)}
        opening, *separators, closing = _STRING.split(self.spelled)
        separator = separators[0] if separators else f",{opening[1:] or ' '}"
        lines = [old_lines.get(line) or self._spell(line) for line in _LINE.findall(text)]
        return Splice(self.start, end, opening + separator.join(lines) + closing if lines else "[]")

    def _spell(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=self.escapes_unicode)


def cell_sources(notebook: str) -> dict[int, Source]:
    """The source of each cell, by its number from 1. There are none in what is not a valid notebook."""
    escapes_unicode = notebook.isascii() and bool(re.search(r"\\u(?!00[0-7])", notebook))
    sources = []
    end = 0
    try:
        while key := _KEY.search(notebook, end):
            _, end = json.JSONDecoder().raw_decode(notebook, key.end())
            if key[1] == "source":
                sources.append(Source(key.end(), notebook[key.end() : end], escapes_unicode))
        expected = [_joined(cell["source"]) for cell in json.loads(notebook)["cells"]]
        return dict(enumerate(sources, 1)) if [source.text for source in sources] == expected else {}
    except (ValueError, KeyError, TypeError):
        return {}


def _text_of(spelled: str) -> str:
    return _joined(json.loads(spelled))


def _joined(source: str | list[str]) -> str:
    return replace_surrogates(normalize_newlines("".join(source)))
