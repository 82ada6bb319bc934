"""Lines of files that a model was shown. `agent.context.shown_lines` keeps the record of them true."""

import zlib
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct, field

from indexer.common.passages import Passage
from indexer.common.text import digest

Cells = dict[int, list[str]]  # The lines of each cell of a notebook. Any other file is cell 0.

_MOST_SAVED_CHECKSUMS = 20_000


class FileLines(list[str]):
    """The lines of one version of a file, which nobody changes. Each step asks what version they are."""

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
    cut: bool = False  # The model got only part of a line.

    @classmethod
    def of(cls, passage: Passage) -> "Quote":
        return cls(
            passage["path"], passage["start_line"], passage["text"].split("\n"), passage.get("cell", 0)
        )

    @property
    def end(self) -> int:
        return self.start + len(self.lines) - 1

    def contains(self, other: "Quote") -> bool:
        """Whether this quote gives every line of the other, whole."""
        if self.cut or (self.path, self.cell) != (other.path, other.cell) or other.start < self.start:
            return False
        return self.lines[other.start - self.start :][: len(other.lines)] == other.lines


class FileRevision(NamedTuple):
    """A file before and after an edit of the model's."""

    path: str
    before: Cells
    after: Cells
    kept_cells: dict[int, int]  # The new number of each cell that is still there.

    @property
    def removed_cells(self) -> list[int]:
        return [cell for cell in self.before if cell not in self.kept_cells]


class ShownRange(NamedTuple):
    """Where a quote's lines stand in one version of their file."""

    path: str
    cell: int
    version: str
    part_id: str  # Of the part that holds the text. Empty once that was dropped.
    start: int
    end: int


class ShownRanges(Struct):
    ranges: list[ShownRange] = field(default_factory=list)
    versions: dict[str, list[int]] = field(default_factory=dict)  # A checksum for each line.

    def for_saving(self) -> "ShownRanges":
        """Each step saves this, so a very long file goes without its checksums. The disk gives them back."""
        versions = {
            version: checksums if len(checksums) <= _MOST_SAVED_CHECKSUMS else []
            for version, checksums in self.versions.items()
        }
        return ShownRanges(self.ranges, versions)
