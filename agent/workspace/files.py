"""The files that tools may touch, and their text as the model may see it."""

import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from agent.conversation.quotes import Cells, FileLines, Quote
from agent.errors import ToolError
from agent.workspace.masked_text import MaskedText
from agent.workspace.secrets import Secrets
from agent.workspace.sources import SourceFiles
from agent.workspace.textfile import Reading, TextFile, codec_named
from indexer.common.errors import SkippedFileError
from indexer.common.filesystem import RACY_STAMP, Stamp, file_stamp
from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.secrets.masking import Masker
from indexer.common.text import decode, digest, is_binary, normalize_newlines, replace_surrogates, split_lines
from indexer.files.content import decode_sections
from indexer.files.tree import WorkingTree

ReadBuffer = Callable[[Path], Awaitable[str | None]]  # None if the editor does not answer.


class Buffers:
    def __init__(self, root: Path) -> None:
        self.read: ReadBuffer | None = None  # Set where an editor offers its buffers.
        self._root = root
        self._unsaved: dict[
            str, tuple[str, bytes]
        ] = {}  # The version on disk, and the text that stands in for it.
        self._seen_on_disk: dict[str, set[str]] = defaultdict(set)

    def unsaved(self, path: str, on_disk: bytes) -> bytes | None:
        """The buffer, unless the file has been saved since the editor was asked."""
        version, data = self._unsaved.get(path, ("", b""))
        return data if version and version == digest(on_disk) else None

    def holds(self, path: str) -> bool:
        return path in self._unsaved

    async def refresh(self, path: str) -> None:
        self._unsaved.pop(path, None)
        file = self._root / path
        if self.read is None or not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            return
        on_disk = file.read_bytes()
        if is_binary(on_disk):
            return
        self._seen_on_disk[path].add(_fingerprint(decode(on_disk).text))
        text = await self.read(file)
        # A buffer that equals an earlier version is only waiting to be reloaded.
        if text is not None and _fingerprint(text) not in self._seen_on_disk[path]:
            self._unsaved[path] = (digest(on_disk), text.encode(errors="replace"))

    async def refresh_all(self) -> None:
        for path in list(self._unsaved):
            await self.refresh(path)


def _fingerprint(text: str) -> str:
    """Editors differ on line endings, the last one above all."""
    return digest(normalize_newlines(text).removeprefix("\ufeff").rstrip("\n").encode(errors="replace"))


_MOST_SUGGESTIONS = 3
_LARGEST_REREAD = 250_000  # Bytes. Each step compares a smaller file by content, and a larger by its stamp.


class FileView(NamedTuple):
    """One version of a file, decoded and masked."""

    version: str  # The digest of its bytes.
    masker: Masker
    cells: Cells
    guess: str  # A sentence that names the encoding, if that is only guessed.


class Files:
    def __init__(self, tree: WorkingTree, secrets: Secrets) -> None:
        self.root = tree.root
        self.buffers = Buffers(tree.root)
        self.sources = SourceFiles(tree.root, secrets)
        self._tree = tree
        self._secrets = secrets
        self._views: dict[str, FileView] = {}
        self._stamps: dict[str, Stamp] = {}  # Of the large files whose view is what the disk holds.
        self._encodings: dict[tuple[str, str], str] = {}  # Those that the model named, by path and version.

    def resolve(self, name: str, writing: bool = False) -> str:
        """The path from the root, with links resolved. A path that tools may not touch is refused."""
        if "\0" in name or replace_surrogates(name) != name or name.startswith("~/"):
            raise ToolError(f"{name!r} is not a path in the repository. Give one relative to its root.")
        source, _ = self.sources.split(name)
        if source:
            raise ToolError(
                f"{name} is in the source {source}, which can only be searched, or read by read_file."
            )
        target = Path(os.path.realpath(self.root / name))
        if not target.is_relative_to(self.root):
            raise ToolError(f"{name} is outside the repository. File tools work only inside it.")
        path = target.relative_to(self.root).as_posix()
        if writing and ".git" in path.lower().split("/"):
            raise ToolError(f"{name} is inside .git. Use a git command instead.")
        if (is_credential_file(name) or is_credential_file(path)) and not target.is_dir():
            raise ToolError(f"{name} may hold credentials, so it is closed to mc. Ask the user instead.")
        return path

    def file_of(self, path: str) -> Path:
        """Where a resolved path is, or one that names its source."""
        source, inner = self.sources.split(path)
        return self.sources.locate(source, inner).file if source else self.root / path

    def read_bytes(self, path: str) -> bytes:
        file = self.file_of(path)
        if not file.is_file() and file != self.root / path:
            raise ToolError(f"There is no regular file at {path}. Search that source for its path.")
        if file.is_dir():
            raise ToolError(f"{path} is a folder. Use list_directory.")
        if not file.is_file():
            raise ToolError(f"There is no regular file at {path}. {self._suggest(file.name)}")
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(
                f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes. Use a command such as head."
            )
        return file.read_bytes()

    async def consult_editor(self, name: str) -> None:
        """Learn whether a file has unsaved changes, where there is an editor to ask."""
        source, _ = self.sources.split(name)
        if self.buffers.read and not source:
            await self.buffers.refresh(self.resolve(name))

    def is_unsaved(self, path: str) -> bool:
        return self.buffers.read is not None and self.buffers.unsaved(path, self.read_bytes(path)) is not None

    def view(self, path: str) -> FileView:
        """The file as the user sees it, which is the editor's buffer if that is unsaved."""
        file = self.file_of(path)  # First, as another repository brings its own secrets.
        cached = self._views.get(path)
        if cached and cached.masker != self._secrets.masker:
            cached = None
        current = None if self.buffers.holds(path) else file_stamp(str(file), time.time_ns())
        if cached and current and current == self._stamps.get(path):
            return cached
        self._stamps.pop(path, None)
        data = self.read_bytes(path)
        if (unsaved := self.buffers.unsaved(path, data)) is not None:
            data = unsaved
        if not cached or cached.version != digest(data):
            self._views[path] = self.view_of_bytes(path, data)
        if current and current != RACY_STAMP and len(data) > _LARGEST_REREAD:
            self._stamps[path] = current
        return self._views[path]

    def view_of_bytes(self, path: str, data: bytes) -> FileView:
        """The view of a version that need not be on disk."""
        version = digest(data)
        masker = self._secrets.masker
        reading = Reading(path, data, self._encodings.get((path, version), ""))
        try:
            sections = decode_sections(path, data if reading.is_binary else reading.raw.encode(), masker)
        except SkippedFileError as reason:
            raise ToolError(f"{path} cannot be read: {reason}.") from None
        cells: Cells = {section.cell: FileLines(split_lines(section.text)) for section in sections}
        return FileView(version, masker, cells, reading.guess)

    def name_encoding(self, path: str, data: bytes, encoding: str) -> None:
        """From now on, read this version of a file in this encoding."""
        self._encodings[path, digest(data)] = Reading(path, data, codec_named(encoding)).named
        self._views.pop(path, None)

    def open_for_edit(self, path: str, data: bytes | None, encoding: str) -> TextFile:
        """The file in `encoding`, or else as it was last read."""
        if data is not None and self.is_unsaved(path):
            raise ToolError(
                f"{path} has unsaved changes in the editor, so nothing was written. Ask the user to save it."
            )
        last_named = self._encodings.get((path, digest(data or b"")), "")
        file = TextFile(self.root / path, data, codec_named(encoding) if encoding else last_named)
        if file.reading.named != last_named and file.reading.contradicts_utf8:
            raise ToolError(
                f"{path} is valid UTF-8, and {encoding} text would damage it. Leave out encoding, "
                "or first read_file with it."
            )
        return file

    def masked(self, text: str) -> MaskedText:
        return MaskedText(text, self._secrets.masker)

    def view_if_readable(self, path: str) -> FileView | None:
        try:
            source, _ = self.sources.split(path)
            return self.view(path if source else self.resolve(path))
        except (ToolError, OSError):
            return None

    def lines(self, path: str, cell: int = 0) -> list[str] | None:
        """The masked lines of a file or a cell, or None if it is gone or closed."""
        view = self.view_if_readable(path)
        return view.cells.get(cell) if view else None

    def masked_lines(self, text: str) -> list[str]:
        """The lines of a text as the model would be shown them."""
        return split_lines(self._secrets.mask(text))

    def _suggest(self, name: str) -> str:
        namesakes = sorted(
            path for path in self._tree.files if os.path.basename(path).lower() == name.lower()
        )
        if namesakes:
            return f"Did you mean {', '.join(namesakes[:_MOST_SUGGESTIONS])}?"
        return "Try list_directory or search_code."


class ReadLog:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._seen_lines: dict[tuple[str, str], set[int]] = defaultdict(set)  # By path and version.
        self._known_versions: dict[str, str] = {}

    def record_quote(self, quote: Quote) -> None:
        """The model has read these lines. They count if they are whole, and still on disk."""
        view = self._files.view_if_readable(quote.path)
        if view is None or 0 not in view.cells or quote.cut:
            return
        lines = view.cells[0]
        if lines[quote.start - 1 : quote.end] != quote.lines:
            return
        seen = self._seen_lines[quote.path, view.version]
        seen.update(range(quote.start, quote.end + 1))
        if all(number in seen or not line.strip() for number, line in enumerate(lines, 1)):
            self._known_versions[quote.path] = view.version

    def note_content(self, path: str, data: bytes) -> None:
        """The model knows all of this content, because it wrote it."""
        self._known_versions[path] = digest(data)

    def has_read(self, path: str) -> bool:
        """Whether the model has known any version of the file whole."""
        return path in self._known_versions

    def knows(self, path: str, data: bytes) -> bool:
        return self._known_versions.get(path) == digest(data)
