"""Data types for the lines of files that the model is shown. `agent.context.shown_lines` tracks them."""

import zlib
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct, field

from indexer.common.text import digest
from indexer.protocol import Passage

Cells = dict[int, list[str]]  # The lines of each cell of a notebook. Any other file is cell 0.

_MAX_SAVED_CHECKSUMS = 20_000


class FileLines(list[str]):
    """The lines of one version of a file. They must not be mutated, because their hashes are cached."""

    @cached_property
    def version(self) -> str:
        return digest("\n".join([*self, ""]).encode())[:16]

    @cached_property
    def checksums(self) -> list[int]:
        return [zlib.crc32(line.encode()) for line in self]


class Quote(NamedTuple):
    """Consecutive lines of one file, or of one cell of a notebook."""

    path: str
    start: int
    lines: list[str]
    cell: int = 0
    cut: bool = False  # At least one line was shown truncated.

    @classmethod
    def from_passage(cls, passage: Passage) -> "Quote":
        return cls(
            passage["path"], passage["start_line"], passage["text"].split("\n"), passage.get("cell", 0)
        )

    @property
    def end(self) -> int:
        return self.start + len(self.lines) - 1

    def contains(self, other: "Quote") -> bool:
        """Return whether this quote shows every line of the other in full."""
        if self.cut or (self.path, self.cell) != (other.path, other.cell) or other.start < self.start:
            return False
        return self.lines[other.start - self.start :][: len(other.lines)] == other.lines


class QuotedText(NamedTuple):
    """Text for the model, and the lines of files that it shows."""

    text: str
    quotes: list[Quote]


class FileRevision(NamedTuple):
    """A file before and after the model edited it."""

    path: str
    before: Cells
    after: Cells
    kept_cells: dict[int, int]  # Maps the old number of each remaining cell to its new number.

    @property
    def removed_cells(self) -> list[int]:
        return [cell for cell in self.before if cell not in self.kept_cells]


class ShownRange(NamedTuple):
    """The position of shown lines in one version of their file."""

    path: str
    cell: int
    version: str
    part_id: str  # The message part that holds the text. Empty once that part is dropped.
    start: int
    end: int


class ShownRanges(Struct):
    ranges: list[ShownRange] = field(default_factory=list)
    versions: dict[str, list[int]] = field(default_factory=dict)  # The line checksums of each file version.

    def for_saving(self) -> "ShownRanges":
        """Return a copy without the checksums of very long files, which would slow the save after each step."""
        versions = {
            version: checksums if len(checksums) <= _MAX_SAVED_CHECKSUMS else []
            for version, checksums in self.versions.items()
        }
        return ShownRanges(self.ranges, versions)
