"""The files that tools may access, their masked text, unsaved editor text, and what the model has read."""

import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path
from posixpath import basename
from typing import NamedTuple

from agent.conversation.quotes import Cells, FileLines, Quote
from agent.errors import ToolError
from agent.workspace.masked_text import MaskedText
from agent.workspace.secrets import Secrets
from agent.workspace.sources import CredentialFileError, SourceFiles
from agent.workspace.textfile import DecodedFile, TextFile, normalize_encoding
from indexer.common.errors import SkippedFileError
from indexer.common.filesystem import RACY_STAMP, Stamp, file_stamp
from indexer.common.paths import MAX_FILE_BYTES
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.secrets.masking import Masker
from indexer.common.text import decode, digest, is_binary, normalize_newlines, replace_surrogates, split_lines
from indexer.files.content import decode_sections
from indexer.files.tree import WorkingTree

ReadBuffer = Callable[[Path], Awaitable[str | None]]  # Returns None if the editor does not answer.

_MAX_SUGGESTIONS = 3
_MAX_REREAD_BYTES = 250_000  # A smaller file is checked for changes by content, a larger one by `stat`.


class FileView(NamedTuple):
    """One version of a file, decoded and masked."""

    digest: str  # Of its bytes.
    masker: Masker
    cells: Cells
    encoding_note: str  # A warning for the model, if the encoding was guessed.


class Files:
    """Resolves the paths that tools are given, and reads their files."""

    def __init__(self, tree: WorkingTree, secrets: Secrets) -> None:
        self.root = tree.root
        self.buffers = EditorBuffers(tree.root)
        self.sources = SourceFiles(tree.root, secrets)
        self._tree = tree
        self._secrets = secrets
        self._views: dict[str, FileView] = {}
        self._stamps: dict[str, Stamp] = {}  # Of the large files whose cached view matches the disk.
        self._encodings: dict[tuple[str, str], str] = {}  # Those that the model gave, by path and digest.

    def resolve(self, name: str, writing: bool = False) -> str:
        """Return the path relative to the root, with symlinks resolved. Raise if tools may not access it."""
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
            raise CredentialFileError(name)
        return path

    def absolute_path(self, path: str) -> Path:
        """Return the file for a path that is resolved, or has a source prefix."""
        source, inner_path = self.sources.split(path)
        return self.sources.locate(source, inner_path).file if source else self.root / path

    def read_bytes(self, path: str) -> bytes:
        file = self.absolute_path(path)
        if not file.is_file() and file != self.root / path:
            raise ToolError(f"There is no regular file at {path}. Search that source for its path.")
        if file.is_dir():
            raise ToolError(f"{path} is a folder. Use list_directory.")
        if not file.is_file():
            raise ToolError(f"There is no regular file at {path}. {self._suggest_paths(file.name)}")
        if file.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(
                f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes. Use a command such as head."
            )
        return file.read_bytes()

    async def refresh_buffer(self, name: str) -> None:
        """Fetch the file's unsaved text, if an editor is connected."""
        source, _ = self.sources.split(name)
        if self.buffers.read and not source:
            await self.buffers.refresh(self.resolve(name))

    def is_unsaved(self, path: str) -> bool:
        return self.buffers.read is not None and self.buffers.unsaved(path, self.read_bytes(path)) is not None

    def view(self, path: str) -> FileView:
        """Return the file's masked text, from the editor if it has unsaved changes."""
        file = self.absolute_path(path)  # First, because locating another repository adds its secrets.
        cached = self._views.get(path)
        if cached and cached.masker != self._secrets.masker:
            cached = None
        current_stamp = None if path in self.buffers else file_stamp(str(file), time.time_ns())
        if cached and current_stamp and current_stamp == self._stamps.get(path):
            return cached
        self._stamps.pop(path, None)
        data = self.read_bytes(path)
        if (unsaved := self.buffers.unsaved(path, data)) is not None:
            data = unsaved
        if not cached or cached.digest != digest(data):
            self._views[path] = self.view_of_bytes(path, data)
        if current_stamp and current_stamp != RACY_STAMP and len(data) > _MAX_REREAD_BYTES:
            self._stamps[path] = current_stamp
        return self._views[path]

    def view_if_readable(self, path: str) -> FileView | None:
        try:
            source, _ = self.sources.split(path)
            return self.view(path if source else self.resolve(path))
        except (ToolError, OSError):
            return None

    def view_of_bytes(self, path: str, data: bytes) -> FileView:
        """Decode and mask a version of a file that need not be on disk."""
        data_digest = digest(data)
        masker = self._secrets.masker
        decoded = DecodedFile(path, data, self._encodings.get((path, data_digest), ""))
        try:
            sections = decode_sections(path, data if decoded.is_binary else decoded.text.encode(), masker)
        except SkippedFileError as reason:
            raise ToolError(f"{path} cannot be read: {reason}.") from None
        cells: Cells = {section.cell: FileLines(split_lines(section.text)) for section in sections}
        return FileView(data_digest, masker, cells, decoded.encoding_note)

    def lines(self, path: str, cell: int = 0) -> list[str] | None:
        """Return the masked lines of a file or a cell, or None if it is missing or not accessible."""
        view = self.view_if_readable(path)
        return view.cells.get(cell) if view else None

    def masked_lines(self, text: str) -> list[str]:
        return split_lines(self._secrets.mask(text))

    def masked_text(self, text: str) -> MaskedText:
        return MaskedText(text, self._secrets.masker)

    def set_encoding(self, path: str, data: bytes, encoding: str) -> None:
        """Decode this version of the file with `encoding` from now on. Raise if it is not valid in it."""
        decoded = DecodedFile(path, data, normalize_encoding(encoding))
        self._encodings[path, digest(data)] = decoded.explicit_encoding
        self._views.pop(path, None)

    def open_for_edit(self, path: str, data: bytes | None, encoding: str) -> TextFile:
        """Open the file in `encoding`, or else in the encoding that it was last read with."""
        if data is not None and self.is_unsaved(path):
            raise ToolError(
                f"{path} has unsaved changes in the editor, so nothing was written. Ask the user to save it."
            )
        last_encoding = self._encodings.get((path, digest(data or b"")), "")
        file = TextFile(self.root / path, data, normalize_encoding(encoding) if encoding else last_encoding)
        if file.explicit_encoding != last_encoding and file.conflicts_with_utf8:
            raise ToolError(
                f"{path} is valid UTF-8, and {encoding} text would damage it. Leave out encoding, "
                "or first read_file with it."
            )
        return file

    def _suggest_paths(self, name: str) -> str:
        same_name = sorted(path for path in self._tree.files if basename(path).lower() == name.lower())
        if same_name:
            return f"Did you mean {', '.join(same_name[:_MAX_SUGGESTIONS])}?"
        return "Try list_directory or search_code."


class EditorBuffers:
    """Text that the user has changed in a connected editor, and not yet saved."""

    def __init__(self, root: Path) -> None:
        self.read: ReadBuffer | None = None  # Set by a front end whose editor provides its buffers.
        self._root = root
        self._unsaved: dict[str, tuple[str, bytes]] = {}  # The digest of the file on disk, and the buffer.
        self._disk_fingerprints: dict[str, set[str]] = defaultdict(set)

    def __contains__(self, path: str) -> bool:
        return path in self._unsaved

    def unsaved(self, path: str, on_disk: bytes) -> bytes | None:
        """Return the unsaved text, unless the file has changed on disk since it was fetched."""
        disk_digest, data = self._unsaved.get(path, ("", b""))
        return data if disk_digest and disk_digest == digest(on_disk) else None

    async def refresh(self, path: str) -> None:
        self._unsaved.pop(path, None)
        file = self._root / path
        if self.read is None or not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            return
        on_disk = file.read_bytes()
        if is_binary(on_disk):
            return
        self._disk_fingerprints[path].add(_fingerprint(decode(on_disk).text))
        text = await self.read(file)
        # A buffer that equals an earlier version on disk is stale, not edited.
        if text is not None and _fingerprint(text) not in self._disk_fingerprints[path]:
            self._unsaved[path] = (digest(on_disk), text.encode(errors="replace"))

    async def refresh_all(self) -> None:
        for path in list(self._unsaved):
            await self.refresh(path)


def _fingerprint(text: str) -> str:
    """Hash a text, ignoring the line endings and byte order mark, which editors normalize."""
    return digest(normalize_newlines(text).removeprefix("\ufeff").rstrip("\n").encode(errors="replace"))


class ReadLog:
    """Tracks which files the model has seen completely. Only those may be overwritten."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._seen_lines: dict[tuple[str, str], set[int]] = defaultdict(set)  # By path and digest.
        self._seen_digests: dict[str, str] = {}

    def record_quote(self, quote: Quote) -> None:
        """Record lines that the model was shown, if they were not truncated and are still current."""
        view = self._files.view_if_readable(quote.path)
        if view is None or 0 not in view.cells or quote.cut:
            return
        lines = view.cells[0]
        if lines[quote.start - 1 : quote.end] != quote.lines:
            return
        seen = self._seen_lines[quote.path, view.digest]
        seen.update(range(quote.start, quote.end + 1))
        if all(number in seen or not line.strip() for number, line in enumerate(lines, 1)):
            self._seen_digests[quote.path] = view.digest

    def record_write(self, path: str, data: bytes) -> None:
        """Record content that the model knows because it wrote it."""
        self._seen_digests[path] = digest(data)

    def has_seen(self, path: str, data: bytes) -> bool:
        return self._seen_digests.get(path) == digest(data)

    def has_seen_any_version(self, path: str) -> bool:
        return path in self._seen_digests
