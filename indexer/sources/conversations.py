"""The `conversations` source: the repository's earlier requests and answers."""

import time
from dataclasses import replace
from pathlib import Path

from indexer.common.errors import McError
from indexer.common.filesystem import RACY_STAMP, file_stamp
from indexer.common.source_names import CONVERSATIONS
from indexer.common.text import pluralize
from indexer.sources.generated import SUFFIX, GeneratedSource
from indexer.sources.source import NothingToSearch, RoutedRequest, SourceRequest, scope_of, with_scope
from indexer.sources.types import ListTranscripts, SourceFile, SourceInfo


class ConversationSource(GeneratedSource):
    name = CONVERSATIONS
    noun = "conversation"

    def __init__(self, root: Path, list_transcripts: ListTranscripts, current: str = "") -> None:
        """The `current` conversation is left out, because its own request would be the best hit."""
        super().__init__(root)
        self._list_transcripts = list_transcripts
        self._current = current
        self._damaged: list[str] = []

    def route(self, request: SourceRequest) -> RoutedRequest:
        paths = {name + SUFFIX for name in self.update() if name != self._current}
        damaged = ", ".join(self._damaged)
        notice = f"These conversations could not be read: {damaged}." if damaged else ""
        if not paths:
            raise NothingToSearch("This repository has no earlier conversation.", notice)

        def resolve_path(path: str) -> SourceFile | None:
            return self._source_file(path) if path in paths else None

        scope = replace(scope_of(request), folder="", within=tuple(paths))
        return RoutedRequest(with_scope(request, scope), resolve_path, notice)

    def describe(self) -> SourceInfo:
        saved = pluralize(len(self._list_transcripts(self._root)), "conversation")
        return SourceInfo(name=self.name, kind="built in", about=f"{saved} saved")

    def update(self) -> set[str]:
        """Write the new and changed conversations, and return the ids of all that can be searched."""
        is_first = all(transcript.id == self._current for transcript in self._list_transcripts(self._root))
        if is_first and not self.folder.exists():
            return set()
        with self._updating():
            transcripts = self._list_transcripts(self._root)  # Again: one may have been deleted meanwhile.
            if self._record_ids() - {transcript.id for transcript in transcripts}:
                self._erase()
            masker = self._refresh_secrets()
            stamps = dict(self._state.get("stamps", {}))
            written = self._record_ids()
            for transcript in transcripts:
                stamp = file_stamp(str(transcript.file), time.time_ns()) or RACY_STAMP
                is_unchanged = stamp != RACY_STAMP and stamps.get(transcript.id) == list(stamp)
                if (is_unchanged and transcript.id in written) or transcript.id == self._current:
                    continue
                try:
                    self._write(transcript.id, masker.mask(transcript.read()))
                    stamps[transcript.id] = list(stamp)
                except (McError, FileNotFoundError):
                    self._damaged.append(transcript.id)
            self._save_state(secrets=masker.fingerprint, stamps=stamps)
            return self._record_ids()
