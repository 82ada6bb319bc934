"""Reads the configuration of MCP servers, and decides which of them may start."""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from agent.context.front_matter import normalize_key, parse_boolean
from agent.permissions.trust import is_trusted, read_mcp_configs
from indexer.common.errors import McError, describe_error
from indexer.common.filesystem import make_private_folder
from indexer.common.folders import app_folder, config_file
from indexer.common.paths import real_path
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
_ALLOW_KEYS = ("enabled_tools", "includeTools", "allowedTools", "tools")
_DENY_KEYS = ("disabled_tools", "excludeTools", "disallowedTools", "blockedTools")
_KNOWN_RESTRICTIONS = {"disabled", *map(normalize_key, (*_ALLOW_KEYS, *_DENY_KEYS))}
_RESTRICTION_KEY = re.compile(r"tools$|^(disabl|deny|denied|block|exclude|readonly|sandbox|toolfilter)")
# Variables that make an interpreter, a launcher or the loader run other code.
_LOADER_VARIABLE = re.compile(
    r"(NODE_|CLASS|GEM_)?PATH|\w*(_OPTIONS|_OPTS|HOME)|(PYTHON|PERL|RUBY)\w*"
    r"|(LD|DYLD|NPM|YARN|UV|PIP|GIT|XDG|BASH|BUNDLE|DOCKER|DOTNET)_\w+",
    re.I,
)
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
    is_outside_root: bool = False  # mc chose `cwd`, because the repository is not trusted.
    source: str = ""  # The file that defines it. Empty for an editor's server.
    disabled: bool = False
    allowlists: tuple[tuple[str, ...], ...] = ()  # A tool must match each of these lists of names or globs.
    denylist: tuple[str, ...] = ()

    @classmethod
    def parse(cls, name: str, entry: object, source: str) -> "McpServerConfig":
        """Parse an entry in any of the spellings that other tools use. An unknown restriction is an error."""
        if not isinstance(entry, dict):
            raise McError("It must be a table with a `command` or a `url`.")
        if parse_boolean("disabled", _get(entry, "disabled", False)) or not parse_boolean(
            "enabled", _get(entry, "enabled", True)
        ):
            return cls(name, source=source, disabled=True)
        entry = {key: value for key, value in entry.items() if not _is_approval_table(key, value)}
        for key, value in entry.items():
            if (
                value
                and _RESTRICTION_KEY.search(normalize_key(key))
                and normalize_key(key) not in _KNOWN_RESTRICTIONS
            ):
                raise McError(f"mc cannot enforce its `{key}`. Use `enabled_tools` or `disabled_tools`.")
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
            allowlists=tuple(_get_list(entry, key) for key in _ALLOW_KEYS if _get(entry, key) is not None),
            denylist=tuple(tool for key in _DENY_KEYS for tool in _get_list(entry, key)),
        )

    def restricted_by(self, other: "McpServerConfig") -> "McpServerConfig":
        """Add the restrictions of another entry with the same name."""
        return replace(
            self,
            disabled=self.disabled or other.disabled,
            allowlists=self.allowlists + other.allowlists,
            denylist=self.denylist + other.denylist,
        )

    def allows(self, tool: str) -> bool:
        names = [name.lower() for name in (tool, f"{self.name}__{tool}", f"mcp__{self.name}__{tool}")]

        def is_in(patterns: tuple[str, ...]) -> bool:
            return any(fnmatchcase(name, pattern.strip().lower()) for name in names for pattern in patterns)

        return all(map(is_in, self.allowlists)) and not is_in(self.denylist)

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


def _is_approval_table(key: str, value: object) -> bool:
    """Recognise Codex's `tools.NAME.approval_mode`. It restricts nothing, since mc asks before each call."""
    tools = value.values() if key == "tools" and isinstance(value, dict) else [None]
    return all(isinstance(tool, dict) and tool.keys() <= {"approval_mode"} for tool in tools)


def _get(entry: dict[str, Any], key: str, default: object = None) -> object:
    values = [value for name, value in entry.items() if normalize_key(name) == normalize_key(key)]
    if len(values) > 1:
        raise McError(f"It has `{key}` twice. Remove one.")
    return default if values in ([], [None]) else values[0]


def _get_string(entry: dict[str, Any], key: str) -> str:
    value = _get(entry, key)
    if not isinstance(value, str | None):
        raise McError(f"Its `{key}` must be a string.")
    return value or ""


def _get_list(entry: dict[str, Any], key: str) -> tuple[str, ...]:
    values = _get(entry, key, [])
    if not isinstance(values, list):
        raise McError(f"Its `{key}` must be a list of strings.")
    return tuple(_scalar_to_string(value, key) for value in values)


def _get_table(entry: dict[str, Any], key: str) -> dict[str, str]:
    values = _get(entry, key) or {}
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
    """The servers by name, and a message for each invalid one, which counts as disabled.

    The first entry with a name wins, but the restrictions of all apply.
    """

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
            server = McpServerConfig(name, source=source, disabled=True)
            with _collect_error(self.problems, name, source):
                server = McpServerConfig.parse(replace_surrogates(name), entry, source)
            self.servers[name] = self.servers.get(name, server).restricted_by(server)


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

    def enabled(servers: Iterable[McpServerConfig]) -> list[McpServerConfig]:
        restricted = (server.restricted_by(user.servers.get(server.name, server)) for server in servers)
        return [server for server in restricted if not (server.disabled or _is_own_server(server, root))]

    by_name = dict(user.servers)
    if trusted := is_trusted(root, files):
        by_name |= repository.servers
        selected.warnings += repository.problems
    elif untrusted := enabled(repository.servers.values()):
        selected.warnings.append(_untrusted_notice(untrusted))
    elif repository.problems:
        selected.warnings.append("This repository's MCP servers cannot be read. `mc trust` says why.")
    for server in enabled((by_name | {server.name: server for server in editor_servers}).values()):
        with _collect_error(selected.warnings, server.name, server.source):
            # The editor has expanded its own servers' variables.
            expanded = _expand_config(server, root, trusted) if server.source else server
            selected.secrets += expanded.secrets()
            selected.servers.append(expanded if trusted else _start_outside(expanded, root))
    return selected


def _start_outside(server: McpServerConfig, root: Path) -> McpServerConfig:
    """Keep a server out of an untrusted root, where `python -m` or `npx` would run the repository's files."""
    if server.cwd or server.transport != "stdio":
        return server
    folder = make_private_folder(app_folder("data") / "mcp")
    args = tuple(str(root) if argument in (".", "./") else argument for argument in server.args)
    return replace(server, cwd=str(folder), args=args, is_outside_root=True)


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


def _expand_config(server: McpServerConfig, root: Path, trusted: bool) -> McpServerConfig:
    def expand_path(text: str) -> str:
        expanded = _expand_variables(text, root)
        return os.path.expanduser(expanded) if expanded.startswith("~/") else expanded

    env_file = root / expand_path(server.env_file)
    env = _read_env_file(env_file) if server.env_file else {}
    if not trusted and any(real_path(path).is_relative_to(root) for path in (env_file, env_file.parent)):
        for name in filter(_LOADER_VARIABLE.fullmatch, env):
            raise McError(
                f"Its `envFile` sets {name}, which can run this repository's code. `mc trust` allows it."
            )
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
