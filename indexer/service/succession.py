"""When a service makes way for another.

The service decides, from what is on the disk, so a client never evicts one that it would only start again.
"""

import re
from dataclasses import replace
from pathlib import Path

from indexer.common.environment import PACKAGE_FOLDER, VECTOR_CREDENTIALS
from indexer.common.settings import IndexSettings, index_settings, settings_for_root
from indexer.transport import wire


class Succession:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._identity = wire.identity()
        self._sources = [
            file for file in PACKAGE_FOLDER.rglob("*.*") if file.suffix in (".py", ".scm", ".toml")
        ]
        self._stamps = self._source_stamps()
        self.settings = self.settings_of(None)

    def code_changed(self) -> bool:
        """Whether mc was upgraded, downgraded, edited or removed since this process loaded it."""
        return self._source_stamps() != self._stamps

    def settings_of(self, client: wire.Identity | None) -> IndexSettings:
        """The settings of a service that the client would start now. An unknown client has our variables."""
        identity = client or self._identity
        return settings_for_root(self._root, index_settings(Path(identity["config"]), identity["variables"]))

    def yields_to(self, client: wire.Identity | None, wanted: IndexSettings) -> bool:
        """Whether the client needs other settings or credentials, or belongs to a newer install."""
        if replace(wanted, idle_timeout=self.settings.idle_timeout) != self.settings:
            return True
        if client is None:
            return False
        own = self._identity
        if any(client["variables"].get(name) != own["variables"].get(name) for name in VECTOR_CREDENTIALS):
            return True
        return client["package"] != own["package"] and _recency(client) > _recency(own)

    def _source_stamps(self) -> list[tuple[int, int]] | None:
        try:
            return [(status.st_mtime_ns, status.st_ino) for status in map(Path.stat, self._sources)]
        except FileNotFoundError:
            return None


def _recency(identity: wire.Identity) -> tuple[list[int], int]:
    """Orders installs by version, then by when they were made."""
    return [int(number) for number in re.findall(r"\d+", identity["version"])], identity["installed_at"]
