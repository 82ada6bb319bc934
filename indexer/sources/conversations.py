"""The repository's earlier requests and answers."""

import time
from dataclasses import replace
from pathlib import Path

from indexer.common.errors import McError
from indexer.common.filesystem import RACY_STAMP, file_stamp
from indexer.common.source_names import CONVERSATIONS
from indexer.common.text import pluralize
from indexer.sources.generated import SUFFIX, GeneratedSource
from indexer.sources.source import NothingToSearch, RoutedRequest, SourceRequest, scope_of, with_scope
from indexer.sources.storage import locked
from indexer.sources.types import ListTranscripts, SourceFile, SourceInfo


class Conversations(GeneratedSource):
    name = CONVERSATIONS
    noun = "conversation"

    def __init__(self, root: Path, list_transcripts: ListTranscripts, current: str = "") -> None:
        """The `current` conversation is left out, as its own request would be the best hit."""
        super().__init__(root)
        self._list_transcripts = list_transcripts
        self._current = current

    def target(self, question: SourceRequest) -> RoutedRequest:
        paths = {name + SUFFIX for name in self.update() if name != self._current}
        if not paths:
            raise NothingToSearch("This repository has no earlier conversation.")

        def place(path: str) -> SourceFile | None:
            return self._place(path) if path in paths else None

        scope = replace(scope_of(question), folder="", within=tuple(paths))
        return RoutedRequest(self._folder, with_scope(question, scope), place)

    def describe(self) -> SourceInfo:
        saved = pluralize(len(self._list_transcripts(self._root)), "conversation")
        return SourceInfo(name=self.name, kind="built in", about=f"{saved} saved")

    def update(self) -> set[str]:
        """Returns the ids of those that can be searched."""
        is_first = all(saved.id == self._current for saved in self._list_transcripts(self._root))
        if is_first and not self._folder.exists():
            return set()
        with locked(self._folder):
            transcripts = self._list_transcripts(self._root)  # Again, as a deletion may have held the lock.
            state = self._load_state()
            if self._written() - {saved.id for saved in transcripts}:
                self._erase()
                state.clear()
            masker = self._masker()
            secrets = self._follow_secrets(masker, state)
            stamps = dict(state.get("stamps", {}))
            written = self._written()
            for saved in transcripts:
                current = file_stamp(str(saved.file), time.time_ns()) or RACY_STAMP
                is_same = (
                    saved.id in written and current != RACY_STAMP and stamps.get(saved.id) == list(current)
                )
                if is_same or saved.id == self._current:
                    continue
                try:
                    self._write(saved.id, masker.mask(saved.read()))
                except (McError, FileNotFoundError):  # `mc history` reports a damaged one.
                    continue
                stamps[saved.id] = list(current)
            self._save_state(state, secrets=secrets, stamps=stamps)
            return self._written()
