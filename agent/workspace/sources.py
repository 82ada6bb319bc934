"""The files of other sources, which tools may read and never write. A path such as `commits:3f2a.md` names one."""

from functools import cached_property
from pathlib import Path

from agent.conversation.transcripts import list_transcripts
from agent.errors import ToolError
from agent.workspace.secrets import Secrets
from indexer.api import SourceFile, Sources, open_sources
from indexer.common.errors import McError
from indexer.common.secrets.credential_files import is_credential_file
from indexer.common.source_names import added_sources, split_label


class SourceFiles:
    def __init__(self, root: Path, secrets: Secrets) -> None:
        self._root = root
        self._secrets = secrets

    @cached_property
    def registry(self) -> Sources:
        return open_sources(self._root, list_transcripts)

    def split(self, path: str) -> tuple[str, str]:
        """The source and the path within it. The source is "" for a path in the repository.

        A source's name always wins, or a link of that name in the repository could pose as its file.
        """
        return split_label(self._root, path)

    def locate(self, source: str, path: str, update: bool = False, conversation: str = "") -> SourceFile:
        try:
            place = self.registry.locate(source, path, update, conversation)
        except McError as error:
            raise ToolError(str(error)) from None
        if (is_credential_file(path) or is_credential_file(place.path)) and not place.file.is_dir():
            raise ToolError(f"{path} may hold credentials, so it is closed to mc. Ask the user instead.")
        if other_root := added_sources(self._root).get(source):
            self._secrets.follow(other_root)
        return place

    def find(self, label: str) -> SourceFile | None:
        """None for a path in the repository, and for a file that is gone."""
        source, path = self.split(label)
        try:
            return self.locate(source, path) if source else None
        except ToolError:
            return None
