"""The text of one file or notebook cell, and the snippets that are cut from it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple, cast

from indexer.common.compat import cached_property
from indexer.common.text import split_lines
from indexer.parsing.names import MAX_SIGNATURE_LENGTH, join_signature
from indexer.protocol import Passage, Pointer
from indexer.storage.records import Definition, ParsedSection
from indexer.storage.snapshot import IndexSnapshot

_CACHED_FILES = 200  # Successive queries tend to read the same files.
_MAX_SIGNATURE_LINES = 12  # Annotations may precede a definition's name, and parameters follow it.

# A definition's preamble is the doc comment, decorators and attributes above it.
_PREAMBLE_LINE = re.compile(
    r"@\w|//|/\*|--|;;|\{-|\(\*|%|template\s*<|sig\b|\[[A-Z].*[\](,]$"
    r"|#(?!!|(include|define|undef|if|ifdef|ifndef|else|elif|endif|pragma|import|region|endregion)\b)"
)
_MULTILINE_DECORATOR_END = re.compile(r"[)\]}>]|end$")
_BLOCK_COMMENT_OPENERS = {"*/": "/*", "-}": "{-", "*)": "(*", '"""': "@doc"}  # By closer.

# Comments and docstrings of the common languages, roughly. Each alternative starts with a newline or a
# quote, which the regex engine can skip to quickly.
_COMMENT = re.compile(
    r'"""(?<!\'""")(?s:.*?)"""'
    r"|'''(?<!\"''')(?s:.*?)'''"
    r"|\n[ \t]*+(?:/\*(?s:.*?)(?:\*/|\Z)|(?://|#(?![\[!a-z])|--).*)"  # `#include` and `#[derive]` are code.
)


@dataclass(frozen=True)
class Document:
    """Documents are equal if they have the same path and cell."""

    path: str
    cell: int
    language: str = field(compare=False)
    content: str = field(compare=False)
    read_definitions: Callable[[], Sequence[Definition]] = field(compare=False)

    @classmethod
    def from_parsed(cls, path: str, section: ParsedSection) -> "Document":
        return cls(path, section.cell, section.language, section.text, lambda: section.definitions)

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.content)

    @cached_property
    def definitions(self) -> Sequence[Definition]:
        """In source order."""
        return self.read_definitions()

    @cached_property
    def code_lengths(self) -> list[int]:
        return code_lengths(self.content)

    def text(self, start: int, end: int) -> str:
        return "\n".join(self.lines[start - 1 : end])

    def enclosing(self, line: int) -> list[Definition]:
        """Return the definitions that contain a line, outermost first."""
        return [item for item in self.definitions if item.start <= line <= item.end]

    def snippet_of(self, definition: Definition, score: float = 0.0, reason: str = "") -> "Snippet":
        """Return a definition's lines, with its preamble."""
        start = preamble_start(self.lines, definition.start)
        return Snippet(self, start, definition.end, definition.qualified, score, reason)

    def signature(self, definition: Definition) -> str:
        """Return the line that names a definition, joined with the rest of its parameter list."""
        head = self.lines[definition.start - 1 : definition.end][:_MAX_SIGNATURE_LINES]
        first = next((row for row, line in enumerate(head) if definition.name in line), None)
        return definition.name if first is None else join_signature(head[first:])[:MAX_SIGNATURE_LENGTH]


class Snippet(NamedTuple):
    """An inclusive range of a document's lines, counted from 1."""

    document: Document
    start: int
    end: int
    symbol: str = ""
    score: float = 0.0  # In a context, the probability that the request needs these lines.
    reason: str = ""
    is_selection: bool = False  # The user selected exactly these lines.

    @property
    def text(self) -> str:
        return self.document.text(self.start, self.end)

    @property
    def code_length(self) -> int:
        """How many characters are outside comments."""
        return sum(self.document.code_lengths[self.start - 1 : self.end])

    @property
    def definitions(self) -> list[Definition]:
        """Those that overlap these lines."""
        document, start, end, *_ = self
        return [item for item in document.definitions if item.start <= end and start <= item.end]

    @property
    def functions(self) -> list[Definition]:
        return [item for item in self.definitions if item.kind == "function"]

    def extended_to(self, other: "Snippet") -> "Snippet":
        return self._replace(start=min(self.start, other.start), end=max(self.end, other.end))

    def with_whole_functions(self, max_chars: int) -> "Snippet":
        """Grow to cover each overlapping function that is short enough."""
        grown = self
        for function in self.functions:
            if len(self.document.text(function.start, function.end)) <= max_chars:
                grown = grown.extended_to(self.document.snippet_of(function))
        return grown

    def passage(self) -> Passage:
        document = self.document
        pointer = pointer_to(document.path, document.cell, self.start, self.end, self.symbol)
        return cast(
            Passage, dict(pointer, language=document.language, score=round(self.score, 4), text=self.text)
        )

    def pointer(self, reason: str, signature: str | None = None) -> Pointer:
        """The default signature is that of the definition which gives the snippet its symbol."""
        if signature is None:
            named = (item for item in self.definitions if item.qualified == self.symbol)
            signature = next(map(self.document.signature, named), "")
        pointer = pointer_to(self.document.path, self.document.cell, self.start, self.end, self.symbol)
        return {**pointer, "signature": signature, "reason": reason}


def document_loader(index: IndexSnapshot) -> Callable[[int], dict[int, Document]]:
    """Return a function that gives a file's documents by cell. Share it through `index.cached`."""
    catalog = index.catalog

    def definitions(file: int, cell: int) -> list[Definition]:
        return [row.definition for row in catalog.definitions_in([file]) if row.cell == cell]

    @lru_cache(_CACHED_FILES)
    def load(file: int) -> dict[int, Document]:
        path = catalog.paths[file]
        return {
            cell: Document(path, cell, section.language, section.text, partial(definitions, file, cell))
            for cell, section in catalog.sections(file).items()
        }

    return load


def pointer_to(path: str, cell: int, start: int, end: int, symbol: str) -> Pointer:
    pointer = Pointer(path=path, start_line=start, end_line=end, symbol=symbol)
    return {**pointer, "cell": cell} if cell else pointer


def is_within(inner: Pointer, outer: Pointer) -> bool:
    if outer["path"] != inner["path"] or outer.get("cell") != inner.get("cell"):
        return False
    return outer["start_line"] <= inner["start_line"] <= inner["end_line"] <= outer["end_line"]


def preamble_start(lines: Sequence[str], start: int, stop_line: int = 0) -> int:
    """Return the first line of the preamble of the definition at `start`, looking only below `stop_line`."""
    depth = indentation(lines[start - 1])
    opener = ""  # Set while walking up through a block comment.
    for number in range(start - 1, stop_line, -1):
        line = lines[number - 1]
        text = line.strip()
        openers = (opener for closer, opener in _BLOCK_COMMENT_OPENERS.items() if text.endswith(closer))
        opener = opener or next(openers, "")
        if opener and opener not in text:
            continue
        opener = ""
        if indentation(line) == depth and _PREAMBLE_LINE.match(text):
            start = number
        elif not text or not (indentation(line) > depth or _MULTILINE_DECORATOR_END.match(text)):
            break
    return start


def code_lengths(text: str) -> list[int]:
    """Count each line's characters outside comments."""
    code = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), f"\n{text}")
    return [len(line) for line in code.split("\n")[1:]]


def comment_ratio(text: str) -> float:
    """Return the fraction of the characters that are in comments."""
    return 1 - len(_COMMENT.sub("", f"\n{text}")) / (len(text) + 1)


def indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
