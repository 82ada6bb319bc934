"""Locates each cell's source in a notebook's JSON, so that an edit changes nothing else in the file."""

import json
import re
from typing import NamedTuple

from agent.workspace.textfile import LINE_WITH_ENDING, Splice
from indexer.common.text import normalize_newlines, replace_surrogates

# The other three keys are matched in order to skip their values, which may contain an unrelated "source".
_KEY = re.compile(r'(?<!\\)"(source|outputs|metadata|attachments)"\s*:\s*')
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class CellSource(NamedTuple):
    start: int  # The offset in the notebook.
    raw_json: str  # A list of lines, or one string.
    escapes_unicode: bool

    @property
    def text(self) -> str:
        return _decode(self.raw_json)

    def replace(self, text: str) -> Splice:
        """Return the splice that sets the cell's text, keeping the JSON layout and unchanged lines' escapes."""
        end = self.start + len(self.raw_json)
        if not self.raw_json.startswith("["):
            return Splice(self.start, end, self._encode(text))
        old_lines = {_decode(string): string for string in _JSON_STRING.findall(self.raw_json)}
        opening, *separators, closing = _JSON_STRING.split(self.raw_json)
        separator = separators[0] if separators else f",{opening[1:] or ' '}"
        lines = [old_lines.get(line) or self._encode(line) for line in LINE_WITH_ENDING.findall(text)]
        return Splice(self.start, end, opening + separator.join(lines) + closing if lines else "[]")

    def _encode(self, text: str) -> str:
        return json.dumps(text, ensure_ascii=self.escapes_unicode)


def cell_sources(notebook: str) -> dict[int, CellSource]:
    """Return each cell's source by its number, from 1. An invalid notebook has none."""
    escapes_unicode = notebook.isascii() and bool(re.search(r"\\u(?!00[0-7])", notebook))
    sources = []
    end = 0
    try:
        while key := _KEY.search(notebook, end):
            _, end = json.JSONDecoder().raw_decode(notebook, key.end())
            if key[1] == "source":
                sources.append(CellSource(key.end(), notebook[key.end() : end], escapes_unicode))
        expected = [_join(cell["source"]) for cell in json.loads(notebook)["cells"]]
        return dict(enumerate(sources, 1)) if [source.text for source in sources] == expected else {}
    except (ValueError, KeyError, TypeError):
        return {}


def _decode(raw_json: str) -> str:
    return _join(json.loads(raw_json))


def _join(source: str | list[str]) -> str:
    return replace_surrogates(normalize_newlines("".join(source)))
