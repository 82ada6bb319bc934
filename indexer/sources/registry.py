"""All the sources of one repository, by name."""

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
from indexer.sources.commits.source import Commits
from indexer.sources.conversations import Conversations
from indexer.sources.dependencies.source import Dependencies
from indexer.sources.source import Repository, Source
from indexer.sources.types import Lead, ListTranscripts, SourceFile, SourceInfo


class Registry:
    """See `indexer.protocol.Sources`."""

    def __init__(self, root: Path, transcripts: ListTranscripts | None) -> None:
        self._root = root
        self._transcripts = transcripts
        self._dependencies = Dependencies(root)  # It remembers where the packages are.

    def client(self, name: str, listener: Listener, conversation: str = "") -> IndexClient:
        names = self._names() if name == ALL_SOURCES else [name]
        sources = [self._source(each, conversation) for each in names]
        return SourceClient(self._root, listener, sources, with_own=name == ALL_SOURCES)

    def locate(self, name: str, path: str, update: bool = False, conversation: str = "") -> SourceFile:
        if name == ALL_SOURCES:
            raise UsageError(f"A file is in one source. Give its name: {', '.join(self._names())}.")
        if "\0" in path:
            raise UsageError(f"{path!r} is not a path.")
        return self._source(name, conversation).locate(path, update)

    def definers(self, name: str) -> list[Lead]:
        return self._dependencies.definers(name)

    def describe(self) -> list[SourceInfo]:
        return [self._source(name).describe() for name in self._names()]

    def stop(self) -> list[str]:
        return [name for name in self._names() if IndexClient(self._source(name).served_root()).stop()]

    def forget_conversations(self) -> None:
        Conversations(self._root, lambda _: []).forget()

    def _names(self) -> list[str]:
        return [name for name in source_names(self._root) if name != CONVERSATIONS or self._transcripts]

    def _source(self, name: str, conversation: str = "") -> Source:
        if name == DEPENDENCIES:
            return self._dependencies
        if name == COMMITS:
            return Commits(self._root)
        if name == CONVERSATIONS and self._transcripts:
            return Conversations(self._root, self._transcripts, conversation)
        if name == CONVERSATIONS:
            raise UsageError(
                "Conversations are private. The user can allow this with `mc config --repo mcp_conversations yes`."
            )
        if place := added_sources(self._root).get(name):
            return Repository(name, place)
        raise UsageError(
            f"There is no source `{name[:80]}`. The sources are {', '.join(self._names())} and {ALL_SOURCES}. "
            "Give none to search this repository."
        )
