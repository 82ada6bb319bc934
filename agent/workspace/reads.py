"""Which files the model has read whole. Only those may be overwritten."""

from collections import defaultdict

from agent.conversation.quotes import Quote
from agent.workspace.files import Files
from indexer.base.text import digest


class ReadLog:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._seen_lines: dict[tuple[str, str], set[int]] = defaultdict(set)  # By path and version.
        self._known_versions: dict[str, str] = {}

    def note_quote(self, quote: Quote) -> None:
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
