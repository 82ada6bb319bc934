"""The languages and language servers that servers.toml describes."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import msgspec
from msgspec import Struct

from indexer.common.errors import McError


class LanguageConfig(Struct, frozen=True, forbid_unknown_fields=True):
    suffixes: dict[str, str]  # Each file suffix, with its LSP language id.
    import_pattern: str  # A regular expression for a line that imports {module}.
    index_stems: list[str] = []  # The stems of files that are imported by their folder's name.
    folder_is_module: bool = False  # The files of a folder see each other's names without an import.
    empty_text: str = ""  # Sent as the old text of a new file.
    package_globs: list[str] = []  # The ignored folders into which dependencies are installed.


class LanguageServerConfig(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    language: str
    command: list[str]
    runs_repository_code: bool
    writes_to_repository: bool = False  # It then runs in the sandbox, even in a trusted repository.
    diagnostics_method: Literal["pull", "push", "tsserver"] = "pull"
    reports_status: bool = False  # Its answers are empty until `experimental/serverStatus` says it is ready.
    literal_quote: str = '"'  # The quote character around string literals in its messages.
    environment: dict[str, str] = {}  # {scratch} is a temporary folder.
    options: dict[str, Any] = {}  # Its `initializationOptions`.
    settings: dict[str, Any] = {}  # The answers to `workspace/configuration`, by section.


class KnownServers(Struct, frozen=True):
    languages: dict[str, LanguageConfig]
    servers: list[LanguageServerConfig]

    def language_of(self, path: str) -> str | None:
        suffix = PurePosixPath(path).suffix
        return next((name for name, language in self.languages.items() if suffix in language.suffixes), None)

    def select(self, names: Sequence[str]) -> list[LanguageServerConfig]:
        """Return the servers that the setting `language_servers` names, in its order."""
        choices = {"all": self.servers, "none": []} | {server.name: [server] for server in self.servers}
        if unknown := [name for name in names if name not in choices]:
            raise McError(
                f"`language_servers` takes {', '.join(choices)}, not {unknown[0]!r}. See `mc config`."
            )
        return [server for name in names for server in choices[name]]


@cache
def known_servers() -> KnownServers:
    return msgspec.toml.decode(Path(__file__).with_name("servers.toml").read_bytes(), type=KnownServers)
