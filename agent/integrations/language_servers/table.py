"""The languages and servers of servers.toml."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, Literal

import msgspec
from msgspec import Struct

from indexer.common.errors import McError


class Language(Struct, frozen=True, forbid_unknown_fields=True):
    suffixes: dict[str, str]  # Each with the protocol's name for its language.
    imports: str  # A regular expression for a line that imports {module}.
    folder_modules: list[str] = []  # The stems of files that are imported by their folder's name.
    is_folder_a_module: bool = False  # All files of a folder share their names, with no import.
    blank: str = ""  # The text that stands for a file that did not exist.
    packages: list[str] = []  # Globs of ignored folders into which dependencies are installed.


class Server(Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    language: str
    command: list[str]
    runs_repository_code: bool
    may_write: bool = False  # Into the repository. So it stays in the sandbox, where one starts.
    asking: Literal["pull", "push", "tsserver"] = "pull"  # How it gives a file's errors.
    reports_status: bool = False  # Its answers are empty until `experimental/serverStatus` says it is ready.
    literal_quote: str = '"'  # What stands around the value of a string in its messages.
    environment: dict[str, str] = {}  # {scratch} is a temporary folder.
    options: dict[str, Any] = {}  # Its `initializationOptions`.
    settings: dict[str, Any] = {}  # The answers to `workspace/configuration`, by section.


class Table(Struct, frozen=True):
    languages: dict[str, Language]
    servers: list[Server]

    def language_of(self, path: str) -> str | None:
        suffix = PurePosixPath(path).suffix
        return next((name for name, language in self.languages.items() if suffix in language.suffixes), None)

    def chosen(self, names: Sequence[str]) -> list[Server]:
        """The servers that the setting `language_servers` names, in its order."""
        choices = {"all": self.servers, "none": []} | {server.name: [server] for server in self.servers}
        if unknown := [name for name in names if name not in choices]:
            raise McError(
                f"`language_servers` takes {', '.join(choices)}, not {unknown[0]!r}. See `mc config`."
            )
        return [server for name in names for server in choices[name]]


@cache
def load_table() -> Table:
    return msgspec.toml.decode(Path(__file__).with_name("servers.toml").read_bytes(), type=Table)
