"""The files that tools may touch, and what the model has seen of them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from agent.context.ledger import Quote
from indexer.api import open_tree
from indexer.base.errors import McError, Skipped
from indexer.base.paths import LARGEST_FILE, is_closed
from indexer.base.secrets import Masker, Secret, env_secrets
from indexer.base.sections import sections_of
from indexer.base.text import digest, encodable, split_lines


class ToolError(McError):
    """Tells the model what went wrong, and what to do instead."""


class Files:
    def __init__(self, root: Path, keys: Iterable[str]) -> None:
        self.root, self.tree = root, open_tree(root)
        self._secrets = set(map(Secret, keys))
        self.masker = Masker.of(self._secrets)
        self._decoded: dict[str, tuple[str, dict[int, list[str]]]] = {}
        self._seen: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._known: dict[str, str] = {}

    def find_secrets(self, *more_keys: str) -> None:
        """A value stays masked after it leaves its `.env` file."""
        self.tree.follow_folders()
        self._secrets.update(map(Secret, more_keys))
        self._secrets.update(env_secrets(self.root / path for path in self.tree.env_files))
        masker = Masker.of(self._secrets)
        if masker != self.masker:
            self.masker, self._decoded = masker, {}

    def resolve(self, name: str, writing: bool = False) -> str:
        """The path from the root, with links resolved."""
        if "\0" in name or encodable(name) != name or name.startswith("~/"):
            raise ToolError(f"{name!r} is not a path in the repository. Give one relative to its root.")
        target = Path(os.path.realpath(self.root / name))
        if not target.is_relative_to(self.root):
            raise ToolError(f"{name} is outside the repository. File tools work only inside it.")
        path = target.relative_to(self.root).as_posix()
        if (is_closed(name) or is_closed(path)) and not target.is_dir():
            raise ToolError(f"{name} is a key or .env file, which is closed to mc. Ask the user instead.")
        if writing and ".git" in path.lower().split("/"):
            raise ToolError(f"{name} is inside .git. Use a git command instead.")
        return path

    def read_bytes(self, path: str) -> bytes:
        file = self.root / path
        if file.is_dir():
            raise ToolError(f"{path} is a folder. Use list_directory.")
        if not file.is_file():
            names = [
                other for other in self.tree.files if os.path.basename(other).lower() == file.name.lower()
            ]
            hint = (
                f"Did you mean {', '.join(sorted(names)[:3])}?"
                if names
                else "Try list_directory or search_code."
            )
            raise ToolError(f"There is no regular file at {path}. {hint}")
        if file.stat().st_size > LARGEST_FILE:
            raise ToolError(
                f"{path} is over the limit of {LARGEST_FILE:,} bytes. Use a command such as head."
            )
        return file.read_bytes()

    def cells(self, path: str) -> dict[int, list[str]]:
        """The masked lines of each cell of a notebook; any other file is cell 0."""
        data = self.read_bytes(path)
        cached = self._decoded.get(path)
        if cached is None or cached[0] != digest(data):
            try:
                sections = sections_of(path, data, self.masker)
            except Skipped as reason:
                raise ToolError(f"{path} cannot be read: {reason}.") from None
            cached = self._decoded[path] = (
                digest(data),
                {item.cell: split_lines(item.text) for item in sections},
            )
        return cached[1]

    def lines(self, path: str, cell: int = 0) -> list[str] | None:
        try:
            return self.cells(self.resolve(path)).get(cell)
        except (ToolError, OSError):
            return None

    def note_seen(self, quote: Quote) -> None:
        """Once the model has seen every line of one version of a file, it may overwrite that version."""
        lines = self.lines(quote.path, quote.cell)
        if quote.cell or quote.cut or lines is None or lines[quote.start - 1 : quote.end] != quote.lines:
            return
        version = self._decoded[quote.path][0]
        seen = self._seen[quote.path, version]
        seen.update(range(quote.start, quote.end + 1))
        if all(number in seen or not line.strip() for number, line in enumerate(lines, 1)):
            self._known[quote.path] = version

    def forget_reads(self) -> None:
        self._seen.clear()
        self._known.clear()

    def note_known(self, path: str, data: bytes) -> None:
        self._known[path] = digest(data)

    def knows(self, path: str, data: bytes) -> bool | None:
        """Whether the model knows these to be the file's bytes. None if it never read the file."""
        return self._known[path] == digest(data) if path in self._known else None
