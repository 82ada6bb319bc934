"""Read-only access to other sources' files, which have prefixed paths such as `commits:3f2a.md`."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from agent.conversation.storage import list_transcripts
from agent.errors import ToolError
from agent.workspace.secrets import Secrets
from indexer.common.errors import McError
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.source_names import added_sources, split_label
from indexer.sources.types import SourceFile

if TYPE_CHECKING:
    from indexer.sources.registry import SourceRegistry


class CredentialFileError(ToolError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} may hold credentials, so access is blocked. Ask the user instead.")


class SourceFiles:
    def __init__(self, root: Path, secrets: Secrets) -> None:
        self._root = root
        self._secrets = secrets

    @cached_property
    def registry(self) -> "SourceRegistry":
        from indexer.sources.registry import SourceRegistry  # Slow to import, and most turns use no source.

        return SourceRegistry(self._root, list_transcripts)

    def split(self, path: str) -> tuple[str, str]:
        """Return the source and the path within it. The source is "" for a path in the repository.

        A source prefix takes precedence, or a symlink with such a name could pose as the source's file.
        """
        return split_label(self._root, path)

    def locate(self, source: str, path: str, update: bool = False, conversation_id: str = "") -> SourceFile:
        """Return a source's file, or raise a `ToolError`. With `update`, refresh the source first."""
        try:
            located = self.registry.locate(source, path, update, conversation_id)
        except McError as error:
            raise ToolError(str(error)) from None
        if (is_credential_file(path) or is_credential_file(located.path)) and not located.file.is_dir():
            raise CredentialFileError(path)
        if other_root := added_sources(self._root).get(source):
            self._secrets.add_repository(other_root)
        return located

    def find(self, prefixed_path: str) -> SourceFile | None:
        """Return the file, or None if the path is in the repository or cannot be located."""
        source, path = self.split(prefixed_path)
        try:
            return self.locate(source, path) if source else None
        except ToolError:
            return None
