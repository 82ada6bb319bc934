"""Look up a repository's sources by name."""

from pathlib import Path

from indexer.client import IndexClient
from indexer.common.errors import UsageError
from indexer.common.source_names import (
    ALL_SOURCES,
    COMMITS,
    CONVERSATIONS,
    DEPENDENCIES,
    added_sources,
    source_names,
)
from indexer.protocol import Listener
from indexer.sources.client import SourceClient
from indexer.sources.commits import CommitSource
from indexer.sources.conversations import ConversationSource
from indexer.sources.dependencies.definitions import scan_for_definitions
from indexer.sources.dependencies.source import DependencySource
from indexer.sources.source import RepositorySource, Source
from indexer.sources.types import DependencyDefinition, ListTranscripts, SourceFile, SourceInfo


class SourceRegistry:
    """One repository's sources. Conversations are served only if `transcripts` is given.

    A `conversation` argument is the id of the conversation in progress, which is left out.
    """

    def __init__(self, root: Path, transcripts: ListTranscripts | None) -> None:
        self._root = root
        self._transcripts = transcripts
        self._dependencies = DependencySource(root)  # Kept, because it caches the installed packages.

    def client(self, name: str, listener: Listener, conversation: str = "") -> IndexClient:
        names = self._names() if name == ALL_SOURCES else [name]
        sources = [self._source(source_name, conversation) for source_name in names]
        return SourceClient(self._root, listener, sources, include_root=name == ALL_SOURCES)

    def locate(self, name: str, path: str, update: bool = False, conversation: str = "") -> SourceFile:
        """Resolve a path in a source. With `update`, refresh the source first."""
        if name == ALL_SOURCES:
            raise UsageError(f"A file is in one source. Give its name: {', '.join(self._names())}.")
        if "\0" in path:
            raise UsageError(f"{path!r} is not a path.")
        return self._source(name, conversation).locate(path, update)

    def find_in_dependencies(self, name: str) -> list[DependencyDefinition]:
        return scan_for_definitions(self._dependencies.find_installed(), name)

    def describe(self) -> list[SourceInfo]:
        return [self._source(name).describe() for name in self._names()]

    def stop(self) -> list[str]:
        """Stop the sources' services, and return the names of those that were running."""
        return [name for name in self._names() if IndexClient(self._source(name).folder).stop()]

    def delete_conversation_index(self) -> None:
        """Delete the index of conversations. The next search indexes those that are still saved."""
        ConversationSource(self._root, lambda _: []).delete()

    def _names(self) -> list[str]:
        return [name for name in source_names(self._root) if name != CONVERSATIONS or self._transcripts]

    def _source(self, name: str, conversation: str = "") -> Source:
        if name == DEPENDENCIES:
            return self._dependencies
        if name == COMMITS:
            return CommitSource(self._root)
        if name == CONVERSATIONS and self._transcripts:
            return ConversationSource(self._root, self._transcripts, conversation)
        if name == CONVERSATIONS:
            raise UsageError(
                "Conversations are private. The user can allow this with `mc config --repo mcp_conversations yes`."
            )
        if other_root := added_sources(self._root).get(name):
            return RepositorySource(name, other_root)
        raise UsageError(
            f"There is no source `{name[:80]}`. The sources are {', '.join(self._names())} and {ALL_SOURCES}. "
            "Give none to search this repository."
        )
