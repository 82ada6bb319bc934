"""Text that is changed in the user's editor, and not yet saved."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path

from indexer.base.paths import LARGEST_FILE
from indexer.base.text import decode, digest, is_binary, unify_newlines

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
        if self.read is None or not file.is_file() or file.stat().st_size > LARGEST_FILE:
            return
        on_disk = file.read_bytes()
        if is_binary(on_disk):
            return
        self._seen_on_disk[path].add(_fingerprint(decode(on_disk).text))
        text = await self.read(file)
        # A buffer that equals an earlier version is only waiting to be reloaded.
        if text is not None and _fingerprint(text) not in self._seen_on_disk[path]:
            self._unsaved[path] = (digest(on_disk), text.encode(errors="replace"))

    async def refresh_known(self) -> None:
        for path in list(self._unsaved):
            await self.refresh(path)


def _fingerprint(text: str) -> str:
    """Editors differ on line endings, the last one above all."""
    return digest(unify_newlines(text).removeprefix("\ufeff").rstrip("\n").encode(errors="replace"))
