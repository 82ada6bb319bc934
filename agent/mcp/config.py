"""Reads the configuration of MCP servers, and decides which of them may start."""

import io
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from agent.permissions.trust import is_trusted, read_mcp_configs
from indexer.common.errors import McError, describe_error
from indexer.common.folders import config_file
from indexer.common.secrets.detection import looks_random
from indexer.common.secrets.masking import Secret, environment_secrets
from indexer.common.settings import mcp_server_tables
from indexer.common.text import decode, pluralize, replace_surrogates

TransportKind = Literal["stdio", "http", "sse"]

_TRANSPORTS: dict[str, TransportKind] = {
    "stdio": "stdio",
    "http": "http",
    "streamablehttp": "http",
    "sse": "sse",
}
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_AUTH_SCHEME = re.compile(r"^(Bearer|Basic|Token) +", re.I)
_NAMED_VALUE = re.compile(r"(?:^|[?&])-*([\w-]+)(?:=|: +)([^&]+)")  # As in `--key=1`, `?key=1` or `Key: 1`.


@dataclass(frozen=True)
class McpServerConfig:
    """One entry of `mcpServers`."""

    name: str
    transport: TransportKind = "stdio"
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    env_file: str = ""
    cwd: str = ""  # Relative to the repository's root.
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    source: str = ""  # The file that defines it.
    disabled: bool = False

    @classmethod
    def parse(cls, name: str, entry: object, source: str) -> "McpServerConfig":
        """Parse an entry in any of the spellings that other tools use. Unknown keys are ignored."""
        if not isinstance(entry, dict):
            raise McError("It must be a table with a `command` or a `url`.")
        if entry.get("disabled") is True or entry.get("enabled") is False:
            return cls(name, source=source, disabled=True)
        command = _get_string(entry, "command")
        url = next(filter(None, (_get_string(entry, key) for key in _URL_KEYS)), "")
        headers = _get_table(entry, "http_headers") | _get_table(entry, "headers")
        if variable := _get_string(entry, "bearer_token_env_var"):
            headers["Authorization"] = f"Bearer ${{{variable}}}"
        return cls(
            name=name,
            transport=_parse_transport(_get_string(entry, "type"), command, url),
            command=command,
            args=_get_list(entry, "args"),
            env=_get_table(entry, "env"),
            env_file=_get_string(entry, "envFile"),
            cwd=_get_string(entry, "cwd"),
            url=url,
            headers=headers,
            source=source,
        )

    def secrets(self) -> list[Secret]:
        """Return the keys and passwords that the server is given."""
        return [
            secret
            for name, value in self._named_values()
            if "${" not in value
            for secret in environment_secrets({name: _AUTH_SCHEME.sub("", value)})
        ]

    def _named_values(self) -> Iterator[tuple[str, str]]:
        yield from self.env.items()
        for name, value in self.headers.items():
            is_secret = name.lower() == "cookie" or looks_random(_AUTH_SCHEME.sub("", value))
            yield ("token" if is_secret else name), value
        for argument in (self.url, *self.args):
            yield "url", argument
            yield from _NAMED_VALUE.findall(argument)
        for option, value in pairwise(self.args):
            if option.startswith("--") and "=" not in option and not value.startswith("-"):
                yield option.lstrip("-"), value


def _parse_transport(type_name: str, command: str, url: str) -> TransportKind:
    if not (command or url):
        raise McError("Give it a `command` or a `url`.")
    if not type_name:
        if command:
            return "stdio"
        return "sse" if url.partition("?")[0].rstrip("/").endswith("/sse") else "http"
    transport = _TRANSPORTS.get(re.sub("[-_]", "", type_name.lower()))
    if transport is None:
        raise McError(f"Its `type` must be stdio, http or sse, not {type_name!r}.")
    if transport == "stdio" and not command:
        raise McError("Give it a `command`, or change its `type` to http.")
    if transport != "stdio" and not url:
        raise McError("Give it a `url`, or change its `type` to stdio.")
    return transport


def _get_string(entry: dict[str, Any], key: str) -> str:
    value = entry.get(key)
    if not isinstance(value, str | None):
        raise McError(f"Its `{key}` must be a string.")
    return value or ""


def _get_list(entry: dict[str, Any], key: str) -> tuple[str, ...]:
    values = entry.get(key) or []
    if not isinstance(values, list):
        raise McError(f"Its `{key}` must be a list of strings.")
    return tuple(_scalar_to_string(value, key) for value in values)


def _get_table(entry: dict[str, Any], key: str) -> dict[str, str]:
    values = entry.get(key) or {}
    if not isinstance(values, dict):
        raise McError(f"Its `{key}` must be a table of names and values.")
    return {name: _scalar_to_string(value, key) for name, value in values.items() if value is not None}


def _scalar_to_string(value: object, key: str) -> str:
    """Accept numbers and booleans too, since people write a port or a flag without quotes."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str | int | float):
        raise McError(f"Its `{key}` must hold only strings.")
    return str(value)


# Config files

_JSON_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_JSON_COMMENT = re.compile(rf"{_JSON_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_TRAILING_COMMA = re.compile(rf"{_JSON_STRING}|,(?=\s*[\]}}])")


@dataclass
class ParsedServers:
    """The valid servers by name, and a message for each invalid one. The first with a name wins."""

    servers: dict[str, McpServerConfig] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def add_json(self, data: bytes, source: str) -> None:
        try:
            document = json.loads(_strip_jsonc(decode(data).text) or "{}")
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
            with _collect_error(self.problems, name, source):
                self.servers.setdefault(name, McpServerConfig.parse(replace_surrogates(name), entry, source))


@dataclass
class SelectedServers:
    servers: list[McpServerConfig] = field(default_factory=list)  # Ready to start.
    secrets: list[Secret] = field(default_factory=list)  # Including those of servers that do not start.
    warnings: list[str] = field(default_factory=list)


def parse_repository_servers(server_files: dict[str, bytes]) -> ParsedServers:
    parsed = ParsedServers()
    for name, data in server_files.items():
        parsed.add_json(data, name)
    return parsed


def _load_user_servers() -> ParsedServers:
    parsed = ParsedServers()
    file = config_file().with_name("mcp.json")
    try:
        for table in mcp_server_tables():
            parsed.add_table(table, str(config_file()))
        if file.is_file():
            parsed.add_json(file.read_bytes(), str(file))
    except (McError, OSError) as error:
        parsed.problems.append(f"Some of your MCP servers are left out. {describe_error(error)}")
    return parsed


def select_servers(root: Path, editor_servers: Sequence[McpServerConfig]) -> SelectedServers:
    """Choose the servers to start. On a name clash, the editor wins, then a trusted repository, then the user."""
    user = _load_user_servers()
    selected = SelectedServers(warnings=list(user.problems))
    try:
        files = read_mcp_configs(root)
    except OSError as error:
        files = {}
        selected.warnings.append(f"This repository's MCP servers are left out. {describe_error(error)}")
    repository = parse_repository_servers(files)
    for server in (*user.servers.values(), *repository.servers.values(), *editor_servers):
        selected.secrets += server.secrets()

    def is_enabled(server: McpServerConfig) -> bool:
        is_disabled_by_user = server.name in user.servers and user.servers[server.name].disabled
        return not (server.disabled or is_disabled_by_user or _is_own_server(server, root))

    from_files = dict(user.servers)
    if is_trusted(root, files):
        from_files |= repository.servers
        selected.warnings += repository.problems
    elif untrusted := list(filter(is_enabled, repository.servers.values())):
        selected.warnings.append(_untrusted_notice(untrusted))
    elif repository.problems:
        selected.warnings.append("This repository's MCP servers cannot be read. `mc trust` says why.")
    from_editor = {server.name: server for server in editor_servers}
    for server in filter(is_enabled, from_files.values()):
        if server.name not in from_editor:
            with _collect_error(selected.warnings, server.name, server.source):
                selected.servers.append(_expand_config(server, root))
                selected.secrets += selected.servers[-1].secrets()
    selected.servers += filter(is_enabled, from_editor.values())  # The editor has expanded their variables.
    return selected


def _untrusted_notice(servers: list[McpServerConfig]) -> str:
    files = " and ".join(dict.fromkeys(server.source for server in servers))
    return (
        f"This repository has {pluralize(len(servers), 'MCP server')} in {files}, which mc starts only once "
        "you trust the present text. `mc trust` shows it."
    )


@contextmanager
def _collect_error(problems: list[str], name: str, source: str) -> Iterator[None]:
    try:
        yield
    except (McError, OSError) as error:
        problems.append(f"The MCP server `{name}` in {source} is left out. {describe_error(error)}")


def _strip_jsonc(text: str) -> str:
    """Blank out the comments and trailing commas that editors allow in JSON, keeping line numbers."""

    def blank_out(match: re.Match[str]) -> str:
        return match[1] or re.sub(r"[^\n]", " ", match[0])

    return _TRAILING_COMMA.sub(blank_out, _JSON_COMMENT.sub(blank_out, text)).rstrip()


def own_server_instructions(root: Path) -> str:
    """Return the instructions that `mc mcp` sends. They identify it even when a wrapper has started it."""
    return f"A live index of this repository. Paths are relative to {root}. Secrets appear as [mc:masked]."


def _is_own_server(server: McpServerConfig, root: Path) -> bool:
    """Return whether a server is `mc mcp` for this repository, which would duplicate the built-in tools."""
    if os.path.basename(server.command) not in ("mc", "mini-cursor") or server.cwd:
        return False
    root_spellings = ("${workspaceFolder}", ".", str(root))
    return server.args in [("mcp",), *(("-C", spelling, "mcp") for spelling in root_spellings)]


# Variables

# Any other form, such as a shell's `${1}` or `${name%.txt}`, is left unchanged.
_VARIABLE = re.compile(r"\$\{(?:(env|input):)?([A-Za-z_][\w-]*|/)(?::-((?:\$\{[^{}]*\}|[^}])*))?\}")


def _expand_config(server: McpServerConfig, root: Path) -> McpServerConfig:
    def expand_path(text: str) -> str:
        expanded = _expand_variables(text, root)
        return os.path.expanduser(expanded) if expanded.startswith("~/") else expanded

    env = _read_env_file(root / expand_path(server.env_file)) if server.env_file else {}
    return replace(
        server,
        command=expand_path(server.command),
        args=tuple(map(expand_path, server.args)),
        env=env | {name: _expand_variables(value, root) for name, value in server.env.items()},
        cwd=expand_path(server.cwd),
        url=_expand_variables(server.url, root),
        headers={name: _expand_variables(value, root).strip() for name, value in server.headers.items()},
    )


def _expand_variables(text: str, root: Path) -> str:
    built_in = {
        "workspaceFolder": str(root),
        "workspaceFolderBasename": root.name,
        "userHome": str(Path.home()),
        "pathSeparator": os.sep,
        "/": os.sep,
    }

    def substitute(match: re.Match[str]) -> str:
        kind, name, default = match.groups()
        if kind == "input":
            raise McError(f"mc cannot ask for {match[0]}. Use a variable, as in ${{API_KEY}}.")
        if not kind and name in built_in:
            return built_in[name]
        if default is not None:
            return os.environ.get(name) or _expand_variables(default, root)
        if name not in os.environ:
            raise McError(f"The variable {name} is not set. Set it, or write ${{{name}:-DEFAULT}}.")
        return os.environ[name]

    return _VARIABLE.sub(substitute, text)


def _read_env_file(file: Path) -> dict[str, str]:
    from dotenv.parser import parse_stream

    if not os.path.isfile(file):
        raise McError(f"Its `envFile`, {file}, is not a file. Create it, or correct the path.")
    bindings = parse_stream(io.StringIO(decode(file.read_bytes()).text))
    return {name: value for name, value, _, _ in bindings if name and value is not None}
