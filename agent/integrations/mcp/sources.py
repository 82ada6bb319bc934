"""The files that define MCP servers, and which of their servers may start."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from agent.integrations.mcp.definitions import ServerDefinition
from agent.integrations.mcp.own_server import is_own_command
from agent.integrations.mcp.variables import expanded
from agent.permissions.trust import is_trusted, read_mcp_configs
from indexer.common.errors import McError, describe_error
from indexer.common.folders import config_file
from indexer.common.secrets.masking import Secret
from indexer.common.settings import mcp_server_tables
from indexer.common.text import decode, pluralize, replace_surrogates

_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")


@dataclass
class Found:
    """Servers by name, and what was wrong with the rest. Of two with one name, the first holds."""

    servers: dict[str, ServerDefinition] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def add_json(self, data: bytes, source: str) -> None:
        try:
            document = json.loads(_without_extras(decode(data).text) or "{}")
        except (ValueError, RecursionError) as error:
            self.problems.append(f"{source} is not valid JSON, so its MCP servers are left out: {error}.")
            return
        if isinstance(document, dict) and (not document or document.keys() & {"mcpServers", "servers"}):
            self.add_table(document.get("mcpServers") or document.get("servers") or {}, source)
        else:
            self.add_table(None, source)

    def add_table(self, table: object, source: str) -> None:
        if not isinstance(table, dict):
            self.problems.append(f"{source} must have `mcpServers`, with an entry for each server's name.")
            return
        for name, entry in table.items():
            with _noting_failure(self.problems, name, source):
                self.servers.setdefault(name, ServerDefinition.parse(replace_surrogates(name), entry, source))


@dataclass
class Chosen:
    servers: list[ServerDefinition] = field(default_factory=list)  # Ready to start.
    secrets: list[Secret] = field(default_factory=list)  # Also of those that do not start.
    warnings: list[str] = field(default_factory=list)


def repository_servers(server_files: dict[str, bytes]) -> Found:
    found = Found()
    for name, data in server_files.items():
        found.add_json(data, name)
    return found


def user_servers() -> Found:
    found = Found()
    file = config_file().with_name("mcp.json")
    try:
        for table in mcp_server_tables():
            found.add_table(table, str(config_file()))
        if file.is_file():
            found.add_json(file.read_bytes(), str(file))
    except (McError, OSError) as error:
        found.problems.append(f"Some of your MCP servers are left out. {describe_error(error)}")
    return found


def choose_servers(root: Path, from_editor: Sequence[ServerDefinition]) -> Chosen:
    """For one name, the editor's server wins over the repository's, and that over the user's."""
    user = user_servers()
    chosen = Chosen(warnings=list(user.problems))
    try:
        files = read_mcp_configs(root)
    except OSError as error:
        files = {}
        chosen.warnings.append(f"This repository's MCP servers are left out. {describe_error(error)}")
    repository = repository_servers(files)
    for server in (*user.servers.values(), *repository.servers.values(), *from_editor):
        chosen.secrets += server.secrets()

    def is_wanted(server: ServerDefinition) -> bool:
        is_switched_off = server.name in user.servers and user.servers[server.name].disabled
        return not (server.disabled or is_switched_off or is_own_command(server, root))

    in_files = dict(user.servers)
    if is_trusted(root, files):
        in_files |= repository.servers
        chosen.warnings += repository.problems
    elif held_back := list(filter(is_wanted, repository.servers.values())):
        chosen.warnings.append(_untrusted_notice(held_back))
    elif repository.problems:
        chosen.warnings.append("This repository's MCP servers cannot be read. `mc trust` says why.")
    editors = {server.name: server for server in from_editor}
    for server in filter(is_wanted, in_files.values()):
        if server.name not in editors:
            with _noting_failure(chosen.warnings, server.name, server.source):
                chosen.servers.append(expanded(server, root))
                chosen.secrets += chosen.servers[-1].secrets()
    chosen.servers += filter(is_wanted, editors.values())  # The editor has filled in their variables.
    return chosen


def _untrusted_notice(servers: list[ServerDefinition]) -> str:
    files = " and ".join(dict.fromkeys(server.source for server in servers))
    return (
        f"This repository has {pluralize(len(servers), 'MCP server')} in {files}, which mc starts only once "
        "you trust the present text. `mc trust` shows it."
    )


@contextmanager
def _noting_failure(problems: list[str], name: str, source: str) -> Iterator[None]:
    try:
        yield
    except (McError, OSError) as error:
        problems.append(f"The MCP server `{name}` in {source} is left out. {describe_error(error)}")


def _without_extras(text: str) -> str:
    """JSON without the comments and trailing commas that editors allow. Every line keeps its number."""

    def blanked(found: re.Match[str]) -> str:
        return found[1] or re.sub(r"[^\n]", " ", found[0])

    return _TRAILING_COMMA.sub(blanked, _COMMENT.sub(blanked, text)).rstrip()
