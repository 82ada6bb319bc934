"""The language servers of one session. None starts before a file of its language is edited."""

from pathlib import Path
from typing import TYPE_CHECKING

from indexer.common.errors import McError
from indexer.common.settings import Settings

if TYPE_CHECKING:
    from agent.integrations.language_servers.checker import Checker


class LanguageServers:
    def __init__(self, root: Path, settings: Settings) -> None:
        self.warnings: list[str] = []  # For the user, who has not been told yet.
        self._root = root
        self._names = settings.language_servers
        self._also_readable = settings.sandbox_read
        self._checkers: dict[str, Checker] = {}  # By language.
        self._failed: set[str] = set()

    def checker_for(self, language: str) -> "Checker | None":
        """The first server for a language that is installed and has not failed."""
        # Not at the top, where they would delay the first prompt of a chat.
        from agent.integrations.language_servers.checker import Checker
        from agent.integrations.language_servers.launch import is_installed
        from agent.integrations.language_servers.table import load_table

        if language not in self._checkers:
            table = load_table()
            try:
                chosen = table.chosen(self._names)
            except McError as error:
                self.warnings.append(str(error))
                self._names = ()
                return None
            for server in chosen:
                is_candidate = server.language == language and server.name not in self._failed
                if is_candidate and is_installed(server, self._root):
                    details = table.languages[language]
                    self._checkers[language] = Checker(server, details, self._root, self._also_readable)
                    break
        return self._checkers.get(language)

    def give_up(self, checker: "Checker", reason: str) -> None:
        """Do without a stopped server for the rest of the session."""
        server = checker.server
        if server.name in self._failed:  # Another helper's check has met the same failure.
            return
        self._failed.add(server.name)
        del self._checkers[server.language]
        self.warnings.append(f"The language server {server.name} {reason.rstrip('.')}.")

    async def close(self) -> None:
        for checker in self._checkers.values():
            await checker.stop()
